//! The part of a record that is about the whole stack, and its transitions.
//! These shapes are stored data: every later release
//! must read them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::provenance::Provenance;
use super::rollout::RolloutMemory;
use super::seen::Seen;
use super::{Entry, History, Marker, Renames, Tokens, Transfer, TransferFact};
use crate::template::{Map, Value};

/// The newest format that this release reads. It is format 1 with tokens or transfers, which a release that dropped them
/// would act on again or delete. A shard that has neither is written as format 1.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Head {
    pub namespace: String,
    pub stack_name: String,
    pub stack_id: String,
    /// The UID of the object for which the record was last compared with the cloud.
    pub owner: String,
    /// It was left without an object for a time, in which other Stacks could import its resources.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_retained: bool,
    /// With `epoch`, what generated values derive from.
    pub salt: String,
    /// Counts the applies that changed something.
    epoch: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<CloudScope>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub immutable_parameters: Map,
    /// The revision that was last applied in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<Started>,
    /// An apply of another revision was begun since `applied`, and is no longer the one in `started`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    departed: bool,
    /// Another revision than `applied` was built in full since, and has begun to delete what `applied` had.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pruned: bool,
    /// The spec's `renames` as of the last apply that was begun.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    renames: Renames,
    /// The new paths of the entries that are being moved.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    moving: BTreeMap<Marker, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grant: Option<Grant>,
    /// Counts the approvals used.
    approvals: u64,
    /// By path, why a replacement that was rolled back failed. Trying again would cut the old server off again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    rolled_back: BTreeMap<String, String>,
    /// The paths within groups whose creates have failed and left no entry. A rolling update begins with those.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    failed: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, StoredOutput>,
    /// The outputs that the template has and that could not be computed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub failed_outputs: BTreeSet<String>,
    /// What `Fn::GetAZs` gives, if a template has asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zones: Option<Vec<String>>,
    /// The same for the applied revision, to which a revert goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_zones: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Provenance::is_empty")]
    pub provenance: Provenance,
    #[serde(skip_serializing_if = "History::is_empty")]
    pub history: History,
    #[serde(skip_serializing_if = "Tokens::is_empty")]
    pub tokens: Tokens,
    #[serde(skip_serializing_if = "Seen::is_empty")]
    transfers: Seen,
    /// The paths in `spec.imports` at which `applied` has a resource. One that is missing is being made again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub imported_paths: BTreeSet<String>,
    /// What `applied` was made from, unless that is too large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_inputs: Option<AppliedInputs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// Only a group has this.
    #[serde(skip_serializing_if = "RolloutMemory::is_empty")]
    pub rollout: RolloutMemory,
}

impl Head {
    pub fn new(namespace: &str, stack_name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            stack_name: stack_name.to_owned(),
            stack_id: uuid::Uuid::new_v4().to_string(),
            salt: [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat(),
            ..Self::default()
        }
    }

    pub fn applied(&self) -> Option<&str> {
        self.applied.as_deref()
    }

    pub fn started(&self) -> Option<&Started> {
        self.started.as_ref()
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn renames(&self) -> &Renames {
        &self.renames
    }

    pub fn moving(&self) -> &BTreeMap<Marker, String> {
        &self.moving
    }

    pub fn grant(&self) -> Option<&Grant> {
        self.grant.as_ref()
    }

    pub fn approvals(&self) -> u64 {
        self.approvals
    }

    /// Why the replacement at this path was undone, if that happened in the apply that is under way.
    pub fn rolled_back(&self, path: &str) -> Option<&str> {
        self.rolled_back.get(path).map(String::as_str)
    }

    pub fn failed(&self) -> &BTreeSet<String> {
        &self.failed
    }

    /// Whether anything was ever imported or released.
    pub fn has_transfers(&self) -> bool {
        !self.transfers.is_empty()
    }

    pub fn remembers(&self, fact: TransferFact<'_>) -> bool {
        self.transfers.has(&fact.words())
    }

    /// Whether the entry is still in the record although its resource is another stack's by now.
    pub fn has_handed_over(&self, entry: &Entry) -> bool {
        matches!(entry.transfer(), Some(Transfer::Offered { offer, .. })
            if self.remembers(TransferFact::HandedOver { offer }))
    }

    /// Names the apply of this revision that follows `applied`, for the instances that it makes.
    pub fn stamp(&self, revision: &str) -> String {
        format!("{} {revision}", self.epoch)
    }

    /// Whether the resources may be partly as another revision than `applied` has them.
    pub fn has_departed(&self) -> bool {
        let is_other =
            |started: &Started| self.applied.as_ref().is_some_and(|applied| *applied != started.revision);
        self.departed || self.started.as_ref().is_some_and(is_other)
    }

    /// Whether a failure of this revision leaves something to undo, and something to go back to.
    pub fn can_roll_back(&self, revision: &str) -> bool {
        self.has_departed() && !self.pruned && self.applied() != Some(revision)
    }

    /// Whether this revision was applied in full, and no other begun since. Only drift and signals change it then.
    pub fn is_settled_on(&self, revision: &str) -> bool {
        self.applied.as_deref() == Some(revision) && !self.has_departed()
    }
}

/// The only ways in which the private fields change.
impl Head {
    /// `started` is `None` for an apply that has nothing to change.
    pub fn begin_apply(&mut self, revision: &str, started: Option<Started>) {
        if self.started != started {
            self.rolled_back.clear();
        }
        // An approval is for the instances that its plan had, and another revision can make new ones.
        self.grant.take_if(|grant| grant.revision != revision);
        self.departed = self.has_departed();
        self.started = started;
    }

    /// Going back would from now on lose the new resources, and might not find the old ones.
    pub fn begin_pruning(&mut self, revision: &str) {
        self.pruned |= self.applied().is_some_and(|applied| applied != revision);
    }

    /// The apply waits for approval, and that time does not count towards its time-out.
    pub fn hold_apply(&mut self) {
        self.departed = self.has_departed();
        self.started = None;
    }

    pub fn finish_apply(&mut self, revision: &str) {
        self.epoch += u64::from(self.started.take().is_some());
        self.applied = Some(revision.to_owned());
        self.departed = false;
        self.pruned = false;
        self.grant = None;
        self.rolled_back.clear();
        self.failed.clear();
    }

    /// So many are kept that the head stays small.
    pub fn note_failed(&mut self, path: &str) {
        if self.failed.len() < 200 {
            self.failed.insert(path.to_owned());
        }
    }

    pub fn note_recovered(&mut self, path: &str) {
        self.failed.remove(path);
    }

    pub fn approve(&mut self, grant: Grant) {
        self.grant = Some(grant);
        self.approvals += 1;
    }

    /// These steps are done, and the approval does not let them through a second time.
    pub fn spend_approval(&mut self, steps: &[String]) {
        if let Some(grant) = &mut self.grant {
            grant.steps.retain(|step| !steps.contains(step));
        }
    }

    pub fn roll_back_replacement(&mut self, path: &str, why: &str) {
        self.rolled_back.insert(path.to_owned(), why.to_owned());
    }

    pub fn begin_moves(&mut self, renames: &Renames, paths: BTreeMap<Marker, String>) {
        self.renames.clone_from(renames);
        self.moving = paths;
    }

    pub fn finish_moves(&mut self) {
        self.moving.clear();
    }

    pub fn remember(&mut self, fact: TransferFact<'_>) {
        self.transfers.add(&fact.words());
    }
}

/// All that a rollback needs of the revision that it goes back to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AppliedInputs {
    /// The files and values, as [`Sources::pack`](crate::template::Sources::pack) gives them.
    pub sources: Arc<str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub renames: Renames,
    /// By path, the Stacks to which it released resources.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub releases: BTreeMap<String, String>,
}

/// An apply that has failed, and in whose place `applied` is kept up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    pub revision: String,
    pub attempt: String,
    /// Its first error.
    pub error: String,
    /// `applied` is whole again.
    pub done: bool,
}

/// An apply that is not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub at: Timestamp,
    pub revision: String,
    pub attempt: String,
}

/// The gated steps that an approval lets through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub revision: String,
    pub steps: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredOutput {
    pub value: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

/// The cloud, region and project that a login leads to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudScope {
    pub auth_url: String,
    pub region: String,
    pub project_id: String,
    /// The services that are used in another region than the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_regions: BTreeMap<String, String>,
}
