//! What is stored about a stack, and the states that it can be in. Pure.
//!
//! A record is a [`Head`], and an [`Entry`] for each instance of a resource. Their lifecycle fields are private, and
//! change only by named transitions. `check.rs` states what must hold after each of them.

#[cfg(test)]
mod check;
mod entries;
mod entry;
mod head;
mod history;
pub mod key;
mod marker;
mod provenance;
mod rollout;
mod saved_data;
mod seen;
mod tokens;
mod transfer;
mod walk;

pub use entries::Entries;
pub use entry::{Entry, Phase, Role};
pub use head::{AppliedInputs, CloudScope, FORMAT, Grant, Head, Rollback, Started, StoredOutput};
pub use history::{ApplyEnd, ApplyOutcome, History, PastApply, PastStep};
pub use marker::Marker;
pub use provenance::{Given, Provenance};
pub use rollout::{FailedServer, Halt};
pub use saved_data::SavedData;
pub use tokens::{DueTokens, Tokens, WantedTokens};
pub use transfer::{Giver, ImportSource, Transfer, TransferFact};
pub use walk::walk;

use crate::template::Value;

/// From the old path to the new one.
pub type Renames = std::collections::BTreeMap<String, String>;

/// The paths of the groups and provider templates that hold this path, and then the path itself.
pub fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

/// The paths that `renames` leads from to this one, by itself or by what holds it.
pub fn former_paths<'a>(path: &'a str, renames: &'a Renames) -> impl Iterator<Item = String> + 'a {
    let leading_here = renames.iter().filter(move |(_, new)| ancestry(path).any(|above| above == *new));
    leading_here.map(move |(old, new)| format!("{old}{}", &path[new.len()..]))
}

/// Adds every text in the value, at any depth.
pub fn collect_strings<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, found)),
        Value::Object(map) => map.values().for_each(|item| collect_strings(item, found)),
        _ => {}
    }
}
