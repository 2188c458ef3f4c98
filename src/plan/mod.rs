//! Desired + recorded + observed → changes. Pure; serves preview, apply and drift alike.

mod marker;
mod rules;

pub use marker::Marker;
pub use rules::{Config, Difference, Impact, Local, Rules};
