//! The HOT language. Pure: no I/O, no clock, no cloud.
//!
//! [`Program::load`] parses and checks a set of [`Sources`]. A [`Walk`] then unfolds the program into one
//! flat graph, handing out each resource once everything it depends on is finished. Whoever drives the
//! walk decides what finishing means: a prediction for a preview, a cloud call for an apply.

mod contract;
pub mod limits;
pub mod python;
pub mod schema;
pub mod value;
pub mod yaml;
pub mod yaql;

pub use contract::*;
pub use schema::Schema;
pub use value::{Map, Properties, Value};
