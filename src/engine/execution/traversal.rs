//! A walk over the template, and the entries that stand for what it has handed out.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::engine::run::Run;
use crate::engine::{ApplyRequest, Failure, evaluate};
use crate::plan::Visited;
use crate::record::key::{MASKED_TYPE, MEMORY};
use crate::record::{Entry, Marker, Role};
use crate::template::{Composite, DeletionPolicy, Scrubber, Walk};

pub struct Traversal<'a> {
    run: &'a Run,
    pub walk: Walk,
    pub visited: Visited,
    /// What stands for each path that is finished, or for a composite unfolded.
    markers: HashMap<String, Marker>,
    /// The composites that the template no longer retains. They do until the members that leave now have left.
    pub no_longer_retained: Vec<Marker>,
}

impl<'a> Traversal<'a> {
    pub async fn new(run: &'a Arc<Run>, request: &ApplyRequest) -> Result<Self, Failure> {
        let (shared, wanted) = (run.clone(), request.clone());
        let walk = evaluate(move || shared.walk(&wanted, &shared.record().snapshot())).await??;
        Ok(Self {
            run,
            walk,
            visited: Visited::default(),
            markers: HashMap::new(),
            no_longer_retained: Vec::new(),
        })
    }

    /// The parent of `path`, and all that must outlive it.
    pub fn edges(&self, path: &str, requires: &[String]) -> (Option<Marker>, BTreeSet<Marker>) {
        let parent = path.rsplit_once('/').and_then(|(parent, _)| self.markers.get(parent));
        let inherited =
            |marker| self.run.record().read(|entries| Some(entries.get(marker)?.requires.clone()));
        let mut all = parent.and_then(inherited).unwrap_or_default();
        all.extend(requires.iter().filter_map(|path| self.markers.get(path)).cloned());
        (parent.cloned(), all)
    }

    pub fn record_composite(&mut self, composite: Composite) {
        let path = Entry::composite_path(&composite.path);
        let role = if composite.group { Role::Group } else { Role::Nested };
        let recorded = self.run.record().read(|entries| entries.current(&path).cloned());
        if recorded.as_ref().is_some_and(|entry| entry.type_name != composite.type_name) {
            self.visited.retyped.insert(path.clone());
        }
        let mut entry = recorded.unwrap_or_else(|| Entry::new(self.run.new_marker(&path), &path, "", role));
        let (parent, requires) = self.edges(&composite.path, &composite.requires);
        entry.parent = parent;
        entry.requires = requires;
        entry.role = role;
        if entry.type_name != composite.type_name {
            entry.data.remove(MASKED_TYPE.name());
        }
        entry.type_name = composite.type_name;
        entry.id = Some(composite.id);
        mask_type(self.run, &mut entry);
        match (entry.deletion_policy, composite.deletion_policy) {
            (DeletionPolicy::Retain, DeletionPolicy::Delete) => {
                self.no_longer_retained.push(entry.marker.clone())
            }
            (_, wanted) => entry.deletion_policy = wanted,
        }
        MEMORY.set(&mut entry.data, composite.memory);
        self.markers.insert(composite.path, entry.marker.clone());
        self.visited.kept.insert(entry.marker.clone());
        self.visited.paths.insert(path);
        self.run.record().put(entry);
    }

    /// The instance stands for the resource at `path`, and what waits for that can go on.
    pub fn finish(&mut self, path: &str, instance: Marker) {
        let outcome =
            self.run.record().read(|entries| entries.get(&instance).map(|entry| entry.outcome.clone()));
        self.walk.finish(path, outcome.unwrap_or_default());
        self.visited.paths.insert(path.to_owned());
        self.visited.kept.insert(instance.clone());
        self.markers.insert(path.to_owned(), instance);
    }

    pub fn has_finished(&self, path: &str) -> bool {
        self.markers.contains_key(path)
    }
}

/// The type of a group's members may be computed from a secret, which status does not know.
pub fn mask_type(run: &Run, entry: &mut Entry) {
    let shown = run.scrub_also(&Scrubber::default(), &entry.type_name);
    if shown != entry.type_name {
        MASKED_TYPE.set(&mut entry.data, shown);
    }
}
