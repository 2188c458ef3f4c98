//! The lifecycle of one instance. `step.rs` matches on the planner's decision, and the other files make the calls.

pub mod adopt;
pub mod attributes;
pub mod create;
pub mod find_or_create;
mod foreign_deletes;
pub mod job;
pub mod normalised;
pub mod observe;
pub mod remove;
pub mod step;
pub mod update;
