//! `spec.imports` and `spec.releases`. [`Transfer`](crate::record::Transfer) has the states, and says why a resource
//! never has two owners or none.

pub mod claims;
pub mod draft;
pub mod offers;
pub mod owners;
