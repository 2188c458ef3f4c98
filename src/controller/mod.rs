//! Watches objects, loads their inputs, starts or cancels runs, and writes status and events.

pub mod endpoint;
