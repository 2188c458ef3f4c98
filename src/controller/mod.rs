//! Watches objects, loads their inputs, starts or cancels runs, and writes status and events.
//!
//! Each object has one task for as long as it exists. Watches only notify that task; it reads
//! the object afresh, so nothing is ever decided from a cache, and no spec or Secret is held in memory.

mod cancel;
mod conditions;
mod deployment;
mod endpoint;
mod events;
mod group;
mod health;
mod index;
mod known_objects;
mod lease;
mod limiter;
mod metrics;
mod notice;
mod operator;
mod places;
mod process;
mod reconcile_loop;
mod reconciler;
mod releaser;
mod schedule;
mod stack;
mod stack_metrics;
mod tasks;
mod watch;

pub use endpoint::Tls;
pub use index::{ObjectIndex, ObjectSummary, Outline};
pub use lease::Election;
use operator::Operator;
pub use operator::OperatorConfig;
pub use process::run;
