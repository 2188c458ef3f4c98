//! The few facts about every object, of any shard, that concern other objects.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::{Object, Selector, SelectorExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::api::{
    GROUP, SHARD_LABEL, ServerSelector, SoftwareDeployment, SoftwareDeploymentGroup, Stack,
    UNRECORDED_ANNOTATION,
};
use crate::store::{Owner, OwnerKind, finalizer};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectSummary {
    pub uid: String,
    pub shard: Option<String>,
    pub created: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    /// It has the finalizer, and so may have made something.
    pub has_finalizer: bool,
    pub protected: bool,
    /// For a Stack, what its resources are marked with.
    pub stack_name: Option<String>,
    /// It is annotated to take over marked resources.
    pub adopts: bool,
    /// It has `spec.imports`, or may have a resource that came by earlier ones.
    pub imports: bool,
    /// Its `actions` list DELETE, and it uses SSH.
    pub pushes_delete: bool,
    /// It only shows a resource of a Stack, and has no task.
    pub view: bool,
    /// The name of its credentials Secret.
    pub credentials: Option<String>,
    /// The Stacks whose outputs it takes, or whose server it runs on.
    pub producers: Vec<String>,
    /// The one among those whose server it only runs on.
    pub host: Option<String>,
    /// For a Stack, what a group can select it by.
    pub labels: BTreeMap<String, String>,
    /// For a group with a DELETE action, the Stacks on whose servers that runs.
    pub fleet: Option<Box<Fleet>>,
    /// The reason of its Ready condition.
    pub state: String,
    /// What its Drifted condition says, unless that is absent or Unknown.
    pub drifted: Option<bool>,
    /// When an apply or a repair last succeeded.
    pub last_success: Option<Timestamp>,
    /// Its status is about its present spec.
    pub observed: bool,
    /// Changes with whatever its own task must hear of, and not with what that task writes.
    pub fingerprint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    names: Vec<String>,
    selectors: Vec<Selector>,
}

impl Fleet {
    fn of(servers: &Value) -> Self {
        let mut fleet = Self::default();
        for entry in Vec::<ServerSelector>::deserialize(servers).unwrap_or_default() {
            fleet.names.extend(entry.stack_ref.map(|stack| stack.name));
            fleet.selectors.extend(entry.stack_selector.and_then(|selector| selector.try_into().ok()));
        }
        fleet
    }

    pub fn has(&self, stack: &Owner, labels: &BTreeMap<String, String>) -> bool {
        self.names.contains(&stack.name) || self.selectors.iter().any(|selector| selector.matches(labels))
    }
}

/// The fields of a spec that a summary takes. The rest may be large, and is passed over unparsed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SpecOutline {
    parameters_from: Value,
    input_values_from: Value,
    server: Value,
    servers: Value,
    actions: Value,
    cloud: Value,
    managed_by: Value,
    stack_name: Option<String>,
    deletion_protection: bool,
    imports: Option<serde::de::IgnoredAny>,
    ssh: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StatusOutline {
    observed_generation: Option<i64>,
    conditions: Value,
    history: Vec<HistoryOutline>,
    has_transfers: bool,
}

/// An entry of `status.history`, without its changes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct HistoryOutline {
    outcome: Value,
    finished_at: Value,
}

impl StatusOutline {
    fn condition(&self, type_name: &str) -> Option<&Value> {
        self.conditions.as_array()?.iter().find(|condition| condition["type"] == type_name)
    }

    fn drifted(&self) -> Option<bool> {
        match self.condition("Drifted")?["status"].as_str()? {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }
    }

    /// A Stack that has not changed since a release without history has only its Ready condition to go by.
    fn last_success(&self) -> Option<Timestamp> {
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        let succeeded = |entry: &&HistoryOutline| entry.outcome == "Succeeded" || entry.outcome == "Repaired";
        self.history.iter().find(succeeded).and_then(|entry| time(&entry.finished_at)).or_else(|| {
            time(&self.condition("Ready").filter(|ready| ready["status"] == "True")?["lastTransitionTime"])
        })
    }
}

/// A Stack, a SoftwareDeployment or a group, as far as other objects need to know it.
pub type Outline = Object<SpecOutline, StatusOutline>;

/// How many are listed with one call. Each may have 1.5 MB.
pub const PAGE_OF_OWNERS: u32 = 25;

impl ObjectSummary {
    pub fn of(kind: OwnerKind, object: &Outline) -> Self {
        fn items(list: &Value) -> std::slice::Iter<'_, Value> {
            list.as_array().map_or(&[][..], Vec::as_slice).iter()
        }
        let (spec, status) = (&object.spec, object.status.clone().unwrap_or_default());
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let sources = items(&spec.parameters_from).chain(items(&spec.input_values_from));
        let from_stacks = sources.filter(|source| source["kind"] == "Stack");
        let ready = status.condition("Ready");
        let host = text(&spec.server["stackRef"]["name"]);
        let host = host.filter(|host| from_stacks.clone().all(|source| source["name"] != *host));
        let has_delete_action = items(&spec.actions).any(|action| action == "DELETE");
        let default_name = || format!("{}-{}", object.namespace().unwrap_or_default(), object.name_any());
        Self {
            uid: object.uid().unwrap_or_default(),
            shard: object.labels().get(SHARD_LABEL).cloned(),
            created: object.metadata.creation_timestamp.as_ref().map(|time| time.0),
            deleted: object.metadata.deletion_timestamp.as_ref().map(|time| time.0),
            has_finalizer: finalizer::is_on(&object.metadata),
            protected: spec.deletion_protection,
            stack_name: (kind == OwnerKind::Stack)
                .then(|| spec.stack_name.clone().unwrap_or_else(default_name)),
            adopts: object.annotations().get(UNRECORDED_ANNOTATION).is_some_and(|choice| choice == "Adopt"),
            imports: spec.imports.is_some() || status.has_transfers,
            pushes_delete: has_delete_action
                && (spec.ssh.is_some() || items(&spec.servers).any(|it| !it["ssh"].is_null())),
            view: !spec.managed_by.is_null(),
            credentials: text(&spec.cloud["secretRef"]["name"]),
            producers: from_stacks
                .chain([&spec.server["stackRef"]])
                .filter_map(|source| text(&source["name"]))
                .collect(),
            host,
            labels: if kind == OwnerKind::Stack { object.labels().clone() } else { BTreeMap::new() },
            fleet: (kind == OwnerKind::Group && has_delete_action)
                .then(|| Box::new(Fleet::of(&spec.servers))),
            state: ready.and_then(|ready| text(&ready["reason"])).unwrap_or_else(|| "Pending".to_owned()),
            drifted: status.drifted(),
            last_success: status.last_success(),
            observed: status.observed_generation == object.metadata.generation,
            fingerprint: metadata_fingerprint(&object.metadata),
        }
    }
}

/// Tools delete a set of objects one after another, so a consumer may be deleted this long after its producer.
pub const CONSUMERS_FOLLOW: Duration = Duration::from_secs(2);

pub fn is_recent(deleted: Timestamp) -> bool {
    Timestamp::now().duration_since(deleted).unsigned_abs() < CONSUMERS_FOLLOW
}

/// By the label of an object, the Stacks that its inputs Secret says it has built on.
pub type BuiltOn = HashMap<String, BTreeSet<String>>;

#[derive(Debug, Default)]
pub struct ObjectIndex {
    summaries: Mutex<BTreeMap<Owner, ObjectSummary>>,
    /// By namespace.
    built_on: Mutex<HashMap<String, BuiltOn>>,
    /// How many watches have not finished their first list.
    unlisted: watch::Sender<usize>,
}

impl FromIterator<(Owner, ObjectSummary)> for ObjectIndex {
    fn from_iter<I: IntoIterator<Item = (Owner, ObjectSummary)>>(summaries: I) -> Self {
        Self { summaries: Mutex::new(summaries.into_iter().collect()), ..Self::default() }
    }
}

impl ObjectIndex {
    /// Returns what was there.
    pub fn set(&self, owner: &Owner, summary: Option<ObjectSummary>) -> Option<ObjectSummary> {
        match summary {
            Some(summary) => self.summaries.lock().insert(owner.clone(), summary),
            None => self.summaries.lock().remove(owner),
        }
    }

    pub fn get(&self, owner: &Owner) -> Option<ObjectSummary> {
        self.summaries.lock().get(owner).cloned()
    }

    pub fn clear(&self) {
        self.summaries.lock().clear();
        self.built_on.lock().clear();
    }

    pub fn expect_lists(&self, count: usize) {
        self.unlisted.send_replace(count);
    }

    pub fn count_list(&self) {
        self.unlisted.send_modify(|count| *count = count.saturating_sub(1));
    }

    pub async fn until_listed(&self) {
        // The sender lives in `self`, so this cannot fail.
        let _ = self.unlisted.subscribe().wait_for(|count| *count == 0).await;
    }

    /// Returns what was there.
    pub fn set_built_on(
        &self,
        namespace: &str,
        label: String,
        producers: Option<BTreeSet<String>>,
    ) -> BTreeSet<String> {
        let mut all = self.built_on.lock();
        let within = all.entry(namespace.to_owned()).or_default();
        let before = match producers {
            Some(producers) => within.insert(label, producers),
            None => within.remove(&label),
        };
        if within.is_empty() {
            all.remove(namespace);
        }
        before.unwrap_or_default()
    }

    /// Replaces all that is known of one namespace, or for `None` of all.
    pub fn relist_built_on(&self, scope: Option<&str>, listed: HashMap<String, BuiltOn>) {
        let mut all = self.built_on.lock();
        all.retain(|namespace, _| scope.is_some_and(|scope| scope != namespace));
        all.extend(listed);
    }

    pub fn built_on(&self, owner: &Owner) -> BTreeSet<String> {
        let all = self.built_on.lock();
        all.get(&owner.namespace).and_then(|within| within.get(&owner.label())).cloned().unwrap_or_default()
    }

    pub fn has_inputs_secret(&self, owner: &Owner) -> bool {
        !self.built_on(owner).is_empty()
    }

    pub fn select<T>(&self, pick: impl Fn(&Owner, &ObjectSummary) -> Option<T>) -> Vec<T> {
        self.summaries.lock().iter().filter_map(|(owner, summary)| pick(owner, summary)).collect()
    }

    pub fn any_in(&self, namespace: &str, test: impl Fn(&Owner, &ObjectSummary) -> bool) -> bool {
        let summaries = self.summaries.lock();
        OwnerKind::ALL.into_iter().any(|kind| {
            let within = |(owner, _): &(&Owner, _)| owner.kind == kind && owner.namespace == namespace;
            summaries
                .range(Owner::new(kind, namespace, "")..)
                .take_while(within)
                .any(|(owner, summary)| test(owner, summary))
        })
    }

    pub fn has_consumers(&self, stack: &Owner) -> bool {
        self.any_in(&stack.namespace, |_, summary| summary.producers.contains(&stack.name))
    }

    /// The objects that this Stack's deletion waits for, each with whether it is on its way out itself.
    pub fn deletion_blockers(&self, stack: &Owner) -> Vec<(Owner, bool)> {
        let ObjectSummary { deleted, labels, .. } = self.get(stack).unwrap_or_default();
        let is_just_deleted = deleted.is_some_and(is_recent);
        let mut deletion_blockers = self.select(|owner, summary| {
            // Once its finalizer is off, it has no resources that could be in a producer's way.
            if owner.namespace != stack.namespace
                || owner == stack
                || summary.deleted.is_some() && !summary.has_finalizer
            {
                return None;
            }
            // One that came after the deletion gets no values, and waits for the next Stack of this name.
            let is_late = deleted.is_some()
                && (summary.created > deleted
                    || summary.created == deleted && summary.state == "InputMissing");
            let built = self.built_on(owner).contains(&stack.name);
            let is_going = summary.deleted.is_some() && !summary.protected;
            // A server runs the DELETE actions of deployments that stay, so it waits only for those that go too.
            let stays_behind = summary.host.as_ref() == Some(&stack.name) && !is_going && !is_just_deleted;
            let holds = built || summary.producers.contains(&stack.name) && !is_late && !stays_behind;
            let runs_on_it = summary.fleet.as_ref().is_some_and(|fleet| fleet.has(stack, &labels));
            (holds || runs_on_it && (is_going || is_just_deleted)).then(|| (owner.clone(), is_going))
        });
        deletion_blockers.retain(|(holder, going)| !(*going && self.goes_first(stack, holder)));
        deletion_blockers
    }

    /// Breaks a cycle of deleted Stacks: a dependency that is only in a spec yields to one that was applied.
    fn goes_first(&self, stack: &Owner, holder: &Owner) -> bool {
        let leads_to_holder = |with_specs: bool| {
            let (mut open, mut seen) = (vec![stack.clone()], HashSet::new());
            while let Some(next) = open.pop() {
                let Some(summary) = self.get(&next).filter(|summary| summary.deleted.is_some()) else {
                    continue;
                };
                if next == *holder {
                    return true;
                }
                let named = summary.producers.into_iter().filter(|_| with_specs);
                let producers = self.built_on(&next).into_iter().chain(named);
                let unseen = producers.filter(|name| seen.insert(name.clone()));
                open.extend(unseen.map(|name| Owner::new(OwnerKind::Stack, &stack.namespace, &name)));
            }
            false
        };
        leads_to_holder(!self.built_on(holder).contains(&stack.name))
    }

    /// A chain of producers that starts at one of `producers` and leads back to `stack`.
    pub fn cycle(&self, stack: &Owner, producers: &[String]) -> Option<Vec<String>> {
        let summaries = self.summaries.lock();
        let mut seen = HashSet::new();
        let mut chains: Vec<Vec<String>> = producers.iter().map(|name| vec![name.clone()]).collect();
        while let Some(chain) = chains.pop() {
            let last = chain.last()?;
            if *last == stack.name {
                return Some(chain);
            }
            if let Some(summary) = summaries.get(&Owner::new(OwnerKind::Stack, &stack.namespace, last))
                && seen.insert(last.clone())
            {
                chains.extend(
                    summary.producers.iter().map(|next| [&chain[..], std::slice::from_ref(next)].concat()),
                );
            }
        }
        None
    }
}

/// What of the object itself a run depends on.
pub fn metadata_fingerprint(metadata: &ObjectMeta) -> String {
    let annotations: Vec<_> =
        metadata.annotations.iter().flatten().filter(|(key, _)| key.starts_with(GROUP)).collect();
    format!("{:?} {} {annotations:?}", metadata.generation, metadata.deletion_timestamp.is_some())
}

/// The kinds that have a record and a task.
pub(super) fn owners() -> [(OwnerKind, &'static str, ApiResource); 3] {
    OwnerKind::ALL.map(|kind| (kind, kind.name(), resource_of(kind)))
}

pub(super) fn resource_of(kind: OwnerKind) -> ApiResource {
    match kind {
        OwnerKind::Stack => ApiResource::erase::<Stack>(&()),
        OwnerKind::Deployment => ApiResource::erase::<SoftwareDeployment>(&()),
        OwnerKind::Group => ApiResource::erase::<SoftwareDeploymentGroup>(&()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_success_is_the_newest_in_history_or_else_when_it_became_ready() {
        let last_success = |ready: &str, outcomes: &[&str]| {
            let entry = |(age, outcome): (usize, &&str)| json!({"outcome": outcome, "finishedAt": format!("1970-01-01T00:00:0{}Z", 9 - age), "changes": []});
            let status = json!({
                "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": "1970-01-01T00:00:01Z"}],
                "history": outcomes.iter().enumerate().map(entry).collect::<Vec<_>>(),
            });
            StatusOutline::deserialize(status).unwrap().last_success().map(Timestamp::as_second)
        };
        assert_eq!(last_success("True", &["Repaired", "Succeeded"]), Some(9));
        assert_eq!(last_success("False", &["RolledBack", "Superseded", "Succeeded", "Repaired"]), Some(7));
        assert_eq!(last_success("True", &["Failed"]), Some(1));
        assert_eq!(last_success("True", &[]), Some(1));
        assert_eq!(last_success("False", &["Failed"]), None);
    }

    #[test]
    fn only_a_stack_on_a_cycle_is_in_one() {
        let stack = |name| Owner::new(OwnerKind::Stack, "n", name);
        let takes = |producer: &str| ObjectSummary {
            producers: vec![producer.to_owned()],
            ..ObjectSummary::default()
        };
        let index: ObjectIndex = [(stack("a"), takes("b")), (stack("b"), takes("a"))].into_iter().collect();
        assert_eq!(index.cycle(&stack("a"), &["b".into()]), Some(vec!["b".into(), "a".into()]));
        assert_eq!(index.cycle(&stack("c"), &["a".into()]), None);
    }
}
