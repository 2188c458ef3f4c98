//! What is recorded about each resource. These shapes are stored data: every later release must read them.

mod echoes;
mod transitions;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Marker, SavedData, Transfer, collect_strings};
use crate::template::{DeletionPolicy, Existing, Map, Node, Outcome, Properties};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Made, changed and deleted by Hotplate.
    #[default]
    Own,
    /// Found, and never changed or deleted.
    External,
    /// Computed, with no life outside the record.
    Local,
    /// A provider template or chain.
    Nested,
    Group,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Creating,
    Ready,
    Updating,
    Deleting,
}

/// One instance of a resource. While it is being replaced, a path has two.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub marker: Marker,
    /// A composite's ends in a slash, so that it is never taken for an instance of a resource that had its name.
    pub path: String,
    /// Orders the instances of one path. The current one follows from it, so that a replacement needs no
    /// write that spans two shards.
    serial: u32,
    #[serde(rename = "type")]
    pub type_name: String,
    pub role: Role,
    phase: Phase,
    /// These three are as at its creation, so that generated names outlast a rename. A composite has the
    /// last two only if Heat made it, and they are then its own.
    pub name: String,
    pub stack_name: String,
    pub stack_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// A create call may have been sent, and its result is not known.
    #[serde(default, skip_serializing_if = "is_default")]
    open_intent: bool,
    /// When a create call was given up on. It may yet leave a duplicate.
    #[serde(default, skip_serializing_if = "is_default")]
    doubted: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: Properties,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Properties,
    /// The properties of an unfinished update. Their live values are in doubt.
    #[serde(default, skip_serializing_if = "is_default")]
    unsettled: BTreeSet<String>,
    /// The values that unfinished updates sent. The resource may have any of them.
    #[serde(default, skip_serializing_if = "is_default")]
    attempted: Vec<Map>,
    /// As of its last create or update. Other resources read this, so a change that Hotplate did not make
    /// never spreads through the stack.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// The attributes that have changed since. Only outputs read them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest: Map,
    /// What its type saved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: SavedData,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Marker>,
    /// What must outlive it, with all that its parents depend on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requires: BTreeSet<Marker>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub existing: Option<Existing>,
    /// The gate has let its replacement through, and it may have handed over ports, addresses or volumes.
    #[serde(default, skip_serializing_if = "is_default")]
    released: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    rebuilds: u32,
    /// The `rebuilds` of the server it runs on, as of its last run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_rebuilds: u32,
    /// Somebody else made it, and it is yet to get its marker and its mailbox.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transfer: Option<Box<Transfer>>,
    /// The serial of the last token that there was when it was made. Only later ones are about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_token: u64,
    /// The [stamp](super::Head::stamp) of the apply that made it, if a rollback could undo that apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub made_by: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    pub fn new(marker: Marker, path: &str, type_name: &str, role: Role) -> Self {
        let phase = if role == Role::Own { Phase::Creating } else { Phase::Ready };
        Self {
            marker,
            path: path.to_owned(),
            type_name: type_name.to_owned(),
            role,
            phase,
            ..Self::default()
        }
    }

    pub fn for_node(marker: Marker, node: &Node, role: Role) -> Self {
        Self {
            name: node.name.clone(),
            stack_name: node.stack_name.to_string(),
            stack_id: node.stack_id.to_string(),
            region: node.region.clone(),
            properties: node.properties.clone(),
            metadata: node.metadata.clone(),
            deletion_policy: node.deletion_policy,
            existing: node.existing.clone(),
            ..Self::new(marker, &node.path, node.type_name, role)
        }
    }

    /// The [`path`](Self::path) of the entry for the composite at `path`.
    pub fn composite_path(path: &str) -> String {
        format!("{path}/")
    }

    /// Its path as the template and the user know it.
    pub fn shown_path(&self) -> &str {
        self.path.trim_end_matches('/')
    }

    pub fn is_composite(&self) -> bool {
        matches!(self.role, Role::Nested | Role::Group)
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn serial(&self) -> u32 {
        self.serial
    }

    pub fn has_open_intent(&self) -> bool {
        self.open_intent
    }

    pub fn doubted(&self) -> Option<Timestamp> {
        self.doubted
    }

    pub fn unsettled(&self) -> &BTreeSet<String> {
        &self.unsettled
    }

    pub fn is_released(&self) -> bool {
        self.released
    }

    pub fn rebuilds(&self) -> u32 {
        self.rebuilds
    }

    /// Whether it ever became usable, and so may hold something of value. Only a finished create gives it a
    /// reference.
    pub fn was_ready(&self) -> bool {
        match self.phase {
            Phase::Creating => false,
            Phase::Ready | Phase::Updating => true,
            Phase::Deleting => !self.outcome.reference.is_null(),
        }
    }

    /// The properties that it may have in the cloud: those applied, and those of each unfinished update.
    pub fn possible_properties(&self) -> impl Iterator<Item = Properties> {
        let with = |attempt: &Map| {
            let mut properties = self.properties.clone();
            properties.values.extend(attempt.clone());
            properties
        };
        std::iter::once(self.properties.clone()).chain(self.attempted.iter().map(with))
    }

    /// Whether its create was completed, and no delete begun.
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Ready | Phase::Updating)
    }

    pub fn transfer(&self) -> Option<&Transfer> {
        self.transfer.as_deref()
    }

    /// Whether both stand for one resource, in the records of two stacks or at two paths.
    pub fn is_same_resource(&self, other: &Self) -> bool {
        if self.role != other.role || self.role == Role::Local {
            return self.role == other.role && self.marker.nonce() == other.marker.nonce();
        }
        // A type may have two names. An attachment shares the id of its volume, and has that among its properties too.
        let is_unique = |it: &Self| {
            let id = it.id.as_deref().unwrap_or_default();
            id.parse::<uuid::Uuid>().is_ok() && it.properties.values.values().all(|value| value != id)
        };
        self.id.is_some()
            && (&self.id, &self.region) == (&other.id, &other.region)
            && (self.type_name == other.type_name || is_unique(self) && is_unique(other))
    }

    /// Every text among its properties, attributes and saved data.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        let maps = [&self.properties.values, &self.outcome.attributes].into_iter().chain(&self.attempted);
        for value in maps.flat_map(Map::values).chain(self.data.values()) {
            collect_strings(value, &mut texts);
        }
        texts
    }

    /// Whether the id of `other` is among its properties, attributes or saved data.
    pub fn mentions(&self, other: &Self) -> bool {
        other.id.as_deref().is_some_and(|id| self.texts().contains(&id))
    }

    pub(super) fn id_and_reference(&self) -> impl Iterator<Item = &str> {
        let (id, reference) = (self.id.as_deref(), self.outcome.reference.as_str());
        id.into_iter().chain(reference.filter(|_| reference != id))
    }
}
