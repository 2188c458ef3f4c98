//! Which recorded resources keep another from being deleted.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Planner;
use crate::record::{Entries, Entry, Marker, Role};

/// The record's edges, backwards. It may be older than the record, so it only suggests candidates.
#[derive(Debug, Default)]
pub struct Dependents {
    /// By path, since a port that waited for a new subnet can still get its address from the old one.
    requiring: HashMap<String, Vec<Marker>>,
    mentioning: HashMap<Marker, Vec<Marker>>,
    /// By server, the deployments that have a DELETE action on it.
    deleting_on: HashMap<Marker, Vec<Marker>>,
}

impl Dependents {
    pub fn of(planner: &Planner, entries: &Entries) -> Self {
        let mut index = Self::default();
        for entry in entries.iter().filter(|entry| planner.is_in_cloud(entry)) {
            for needed in entry.requires.iter().filter_map(|marker| entries.get(marker)) {
                index.requiring.entry(needed.path.clone()).or_default().push(entry.marker.clone());
            }
            for named in entry.texts().into_iter().filter_map(|text| entries.by_reference(text)) {
                index.mentioning.entry(named.marker.clone()).or_default().push(entry.marker.clone());
            }
        }
        for entry in entries.iter().filter(|entry| entry.role == Role::Own) {
            if let Some(rules) = planner.rules(entry)
                && let Some(host) = rules.runs_on(&entry.properties).and_then(|id| entries.by_reference(id))
                && rules.has_delete_action(entry)
            {
                index.deleting_on.entry(host.marker.clone()).or_default().push(entry.marker.clone());
            }
        }
        index
    }

    /// The deployments that have a DELETE action on `server`.
    pub(super) fn deleting_on<'a>(&self, entries: &'a Entries, server: &Entry) -> Vec<&'a Entry> {
        let all = self.deleting_on.get(&server.marker).into_iter().flatten();
        all.filter_map(|marker| entries.get(marker)).filter(|entry| !entries.is_retained(entry)).collect()
    }

    /// The resources that depend on `entry` in a way that the cloud enforces.
    pub(super) fn blocking<'a>(
        &self,
        planner: &Planner,
        entries: &'a Entries,
        entry: &Entry,
    ) -> Vec<&'a Entry> {
        let direct: BTreeSet<&Marker> = self.requiring.get(&entry.path).into_iter().flatten().collect();
        let named: BTreeSet<&Marker> = self.mentioning.get(&entry.marker).into_iter().flatten().collect();
        let blocks = |other: &&Entry| {
            other.path != entry.path
                && planner.is_in_cloud(other)
                && (other.id.is_some() || other.has_open_intent())
                && planner.rules(other).is_some_and(|rules| rules.blocks(other, entry))
                // A network names its subnets too, and does not depend on them.
                && (direct.contains(&other.marker) || depends_on(entries, other, entry))
        };
        direct.union(&named).filter_map(|marker| entries.get(marker)).filter(blocks).collect()
    }
}

/// Whether a chain of recorded edges leads from `from` to `to`, or to a composite that `to` is part of.
fn depends_on(entries: &Entries, from: &Entry, to: &Entry) -> bool {
    let is_outside = |composite: &&Entry| !from.path.starts_with(&composite.path);
    let goals: Vec<&Marker> =
        entries.ancestors(to).filter(is_outside).chain([to]).map(|it| &it.marker).collect();
    let (mut open, mut seen) = (vec![from], HashSet::new());
    while let Some(entry) = open.pop() {
        if goals.iter().any(|goal| entry.requires.contains(goal)) {
            return true;
        }
        open.extend(
            entry.requires.iter().filter(|next| seen.insert(*next)).filter_map(|next| entries.get(next)),
        );
    }
    false
}
