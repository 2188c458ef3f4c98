//! The resource types: one file each, with its schema and its cloud calls.

mod aodh;
mod aws;
mod barbican;
mod cinder;
mod collections;
mod config;
mod context;
pub mod deployment;
mod designate;
mod edits;
mod glance;
mod heat;
mod heat_resource;
mod key_values;
mod keystone;
mod library;
mod lifecycle;
mod lookup;
mod magnum;
mod manila;
mod members;
mod neutron;
mod nova;
mod octavia;
pub mod preflight;
mod quota;
#[cfg(test)]
mod reference;
mod registry;
mod resource_type;
mod rest;
mod signal;
mod specs_and_access;
mod swift;
mod unsupported;
mod values;

pub use context::{Context, Peer, RecordAccess};
pub use heat_resource::HeatResource;
pub use lifecycle::{
    Candidate, Described, Handover, Inspected, MarkedResource, Observed, Resource, UpdateRequest,
};
pub use nova::STOPPED as STOPPED_SERVER;
pub use registry::Registry;

use self::resource_type::{Computed, Replaceable, ResourceType};
use self::values::{
    address_entries, difference, is_blank, is_segment, is_uuid, items, map_of, moment, parsed,
};
use crate::error::{Class, Error, Result};
use crate::record::key::Key;
