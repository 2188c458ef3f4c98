//! All entries of a stack, indexed by marker, path and id.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Entry, Marker, Phase, Transfer};
use crate::template::DeletionPolicy;

#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// An entry is large, and is shared so that a copy of all of them is not.
    by_marker: HashMap<Marker, Arc<Entry>>,
    by_path: BTreeMap<String, BTreeSet<(u32, Marker)>>,
    by_id_or_reference: HashMap<String, Vec<Marker>>,
}

impl Entries {
    pub fn get(&self, marker: &Marker) -> Option<&Entry> {
        self.by_marker.get(marker).map(Arc::as_ref)
    }

    /// By path, and oldest first within one.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.by_path.values().flatten().filter_map(|(_, marker)| self.get(marker))
    }

    /// The instances at a path, newest first.
    pub fn at(&self, path: &str) -> impl Iterator<Item = &Entry> {
        self.by_path
            .get(path)
            .into_iter()
            .flat_map(|all| all.iter().rev())
            .filter_map(|(_, marker)| self.get(marker))
    }

    pub fn current(&self, path: &str) -> Option<&Entry> {
        self.at(path).find(|entry| entry.phase() != Phase::Deleting)
    }

    /// Whether a resource or composite is recorded at this path.
    pub fn has(&self, path: &str) -> bool {
        self.by_path.contains_key(path) || self.by_path.contains_key(&Entry::composite_path(path))
    }

    pub fn is_current(&self, entry: &Entry) -> bool {
        self.current(&entry.path).is_some_and(|current| current.marker == entry.marker)
    }

    /// The newest instance at a path that is usable. An unfinished replacement may be above it.
    pub fn usable(&self, path: &str) -> Option<&Entry> {
        self.at(path).find(|entry| entry.is_live())
    }

    /// The entry with this id or reference. A link can share the id of what it links, as an attachment does
    /// its volume's. It then has that id among its properties too, and the resource itself is meant.
    pub fn by_reference(&self, reference: &str) -> Option<&Entry> {
        let is_link = |entry: &Entry| entry.properties.values.values().any(|value| value == reference);
        let claimants = self.by_id_or_reference.get(reference)?.iter().filter_map(|marker| self.get(marker));
        claimants.min_by_key(|entry| (is_link(entry), !self.is_current(entry), &entry.path))
    }

    pub fn next_serial(&self, path: &str) -> u32 {
        self.at(path).next().map_or(0, |newest| newest.serial().saturating_add(1))
    }

    /// Its parent, and so on upwards.
    pub fn ancestors<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        // A parent's path is shorter, which also ends the loop in a record that somebody edited.
        let parent = |child: &&'a Entry| {
            self.get(child.parent.as_ref()?).filter(|up| up.path.len() < child.path.len())
        };
        std::iter::successors(Some(entry), parent).skip(1)
    }

    /// Whether deleting the entry leaves its resource in the cloud.
    pub fn is_retained(&self, entry: &Entry) -> bool {
        let retains = |entry: &Entry| entry.deletion_policy == DeletionPolicy::Retain;
        // Until an import has worked, giving it up must leave the user with what they had.
        let is_on_trial =
            matches!(entry.transfer(), Some(Transfer::Claimed { .. } | Transfer::Taken { from: None }));
        is_on_trial || retains(entry) || self.ancestors(entry).any(retains)
    }

    /// Adds the entry, or replaces the one with its marker.
    pub fn put(&mut self, entry: Entry) {
        self.remove(&entry.marker);
        let instances = self.by_path.entry(entry.path.clone()).or_default();
        instances.insert((entry.serial(), entry.marker.clone()));
        for text in entry.id_and_reference() {
            self.by_id_or_reference.entry(text.to_owned()).or_default().push(entry.marker.clone());
        }
        self.by_marker.insert(entry.marker.clone(), Arc::new(entry));
    }

    pub fn remove(&mut self, marker: &Marker) -> Option<Arc<Entry>> {
        let entry = self.by_marker.remove(marker)?;
        if let Some(instances) = self.by_path.get_mut(&entry.path) {
            instances.remove(&(entry.serial(), entry.marker.clone()));
            if instances.is_empty() {
                self.by_path.remove(&entry.path);
            }
        }
        for text in entry.id_and_reference() {
            if let Some(claimants) = self.by_id_or_reference.get_mut(text) {
                claimants.retain(|claimant| claimant != marker);
                if claimants.is_empty() {
                    self.by_id_or_reference.remove(text);
                }
            }
        }
        Some(entry)
    }
}
