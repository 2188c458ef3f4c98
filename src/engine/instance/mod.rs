//! The lifecycle of one instance. `step.rs` matches on the planner's decision, and the other files make the calls.

pub mod adopt;
pub mod attributes;
pub mod create;
pub mod find_or_create;
pub mod job;
pub mod normalised;
pub mod observe;
mod pushed_deletes;
pub mod remove;
pub mod step;
pub mod update;
