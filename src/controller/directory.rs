//! The few facts about every object, of any shard, that concern other objects.

use std::collections::{BTreeMap, HashSet};

use kube::ResourceExt;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::SHARD_LABEL;
use crate::store::{Kind, Owner, finalizer};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Brief {
    pub uid: String,
    pub shard: Option<String>,
    pub deleting: bool,
    /// It only shows a resource of a Stack, and has no task.
    pub view: bool,
    /// The name of its credentials Secret.
    pub credentials: Option<String>,
    /// The Stacks whose outputs it takes, or whose server it runs on.
    pub producers: Vec<String>,
    /// The reason of its Ready condition.
    pub state: String,
    /// Its status is about its present spec.
    pub observed: bool,
    /// Changes with whatever its own task must hear of, and not with what that task writes.
    pub cue: String,
}

impl Brief {
    pub fn of(object: &DynamicObject) -> Self {
        let list = |pointer| object.data.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let from_stacks = list("/spec/parametersFrom").filter(|source| source["kind"] == "Stack");
        let ready = list("/status/conditions").find(|condition| condition["type"] == "Ready");

        let deleting = object.metadata.deletion_timestamp.is_some();
        Self {
            uid: object.uid().unwrap_or_default(),
            shard: object.labels().get(SHARD_LABEL).cloned(),
            deleting,
            view: object.data.pointer("/spec/managedBy").is_some(),
            credentials: object.data.pointer("/spec/cloud/secretRef/name").and_then(text),
            // Once its finalizer is off, it has no resources that could be in a producer's way.
            producers: from_stacks
                .chain(object.data.pointer("/spec/server/stackRef"))
                .filter(|_| !deleting || finalizer::is_on(&object.metadata))
                .filter_map(|source| text(&source["name"]))
                .collect(),
            state: ready.and_then(|ready| text(&ready["reason"])).unwrap_or_else(|| "Pending".to_owned()),
            observed: object.data["status"]["observedGeneration"].as_i64() == object.metadata.generation,
            cue: super::steps::cue(&object.metadata),
        }
    }
}

#[derive(Debug, Default)]
pub struct Directory(Mutex<BTreeMap<Owner, Brief>>);

impl FromIterator<(Owner, Brief)> for Directory {
    fn from_iter<I: IntoIterator<Item = (Owner, Brief)>>(briefs: I) -> Self {
        Self(Mutex::new(briefs.into_iter().collect()))
    }
}

impl Directory {
    /// Returns what was there.
    pub fn set(&self, owner: &Owner, brief: Option<Brief>) -> Option<Brief> {
        match brief {
            Some(brief) => self.0.lock().insert(owner.clone(), brief),
            None => self.0.lock().remove(owner),
        }
    }

    pub fn get(&self, owner: &Owner) -> Option<Brief> {
        self.0.lock().get(owner).cloned()
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    pub fn select<T>(&self, pick: impl Fn(&Owner, &Brief) -> Option<T>) -> Vec<T> {
        self.0.lock().iter().filter_map(|(owner, brief)| pick(owner, brief)).collect()
    }

    pub fn any_in(&self, namespace: &str, test: impl Fn(&Owner, &Brief) -> bool) -> bool {
        let briefs = self.0.lock();
        [Kind::Stack, Kind::Deployment].into_iter().any(|kind| {
            let within = |(owner, _): &(&Owner, _)| owner.kind == kind && owner.namespace == namespace;
            briefs
                .range(Owner::new(kind, namespace, "")..)
                .take_while(within)
                .any(|(owner, brief)| test(owner, brief))
        })
    }

    /// The objects that depend on this Stack, each with whether it is being deleted.
    pub fn consumers(&self, stack: &Owner) -> Vec<(Owner, bool)> {
        self.select(|owner, brief| {
            let takes = owner.namespace == stack.namespace && brief.producers.contains(&stack.name);
            takes.then(|| (owner.clone(), brief.deleting))
        })
    }

    /// A chain of producers that starts at one of `producers` and leads back to `stack`.
    pub fn cycle(&self, stack: &Owner, producers: &[String]) -> Option<Vec<String>> {
        let briefs = self.0.lock();
        let mut seen = HashSet::new();
        let mut chains: Vec<Vec<String>> = producers.iter().map(|name| vec![name.clone()]).collect();
        while let Some(chain) = chains.pop() {
            let last = chain.last()?;
            if *last == stack.name {
                return Some(chain);
            }
            if let Some(brief) = briefs.get(&Owner::new(Kind::Stack, &stack.namespace, last))
                && seen.insert(last.clone())
            {
                chains.extend(
                    brief.producers.iter().map(|next| [&chain[..], std::slice::from_ref(next)].concat()),
                );
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stack_on_a_cycle_is_in_one() {
        let stack = |name| Owner::new(Kind::Stack, "n", name);
        let takes = |producer: &str| Brief { producers: vec![producer.to_owned()], ..Brief::default() };
        let directory: Directory = [(stack("a"), takes("b")), (stack("b"), takes("a"))].into_iter().collect();
        assert_eq!(directory.cycle(&stack("a"), &["b".into()]), Some(vec!["b".into(), "a".into()]));
        assert_eq!(directory.cycle(&stack("c"), &["a".into()]), None);
    }
}
