//! A Stack's status: a bounded view of its record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, conditions, free_form};
use crate::plan::Change;
use crate::record::{ApplyOutcome, PastStep};
use crate::template::Map;

/// What Hotplate last saw and did.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackStatus {
    /// The generation that this status is about; -1 until the operator has seen the Stack.
    pub observed_generation: Option<i64>,
    /// A digest of the inputs last worked on, ConfigMaps, Secrets and other Stacks' outputs included.
    pub last_attempted_revision: Option<String>,
    /// The revision that was last applied in full.
    pub last_applied_revision: Option<String>,
    /// The value of the hotplate.dev/reconcile annotation at the last check that ran to its end.
    pub last_handled_reconcile: Option<String>,
    /// Ready, Reconciling and Stalled, as kstatus reads them; and Drifted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// Up to 200 resources: failed ones first, then those in progress. Up to 50 groups and provider templates follow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// How many resources there are, listed or not. Groups and provider templates do not count.
    pub totals: Option<Totals>,
    /// The outputs that are not sensitive.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "free_form")]
    pub outputs: Map,
    /// The outputs that are only in the outputs Secret because they are sensitive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive_outputs: Vec<String>,
    /// The outputs that are only in the outputs Secret because of their size.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub large_outputs: Vec<String>,
    /// The plan that waits for approval, or else the last one that changed anything.
    pub plan: Option<PlanStatus>,
    /// The last ten applies, drift repairs included, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// What is doubtful in the template, and outputs that could not be computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Whether the Stack has ever imported or released a resource.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_transfers: bool,
    /// Whether spec.parameters holds a null, or an integer beyond 2^53. An Argo CD action would change such a value, and refuses to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_null_or_big_integer: bool,
}

impl StackStatus {
    /// How many of the resources that `totals` counts are listed.
    pub fn listed(&self) -> usize {
        self.resources.iter().filter(|row| row.resources.is_none()).count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum ResourceState {
    Failed,
    AwaitingApproval,
    Deleting,
    Creating,
    Updating,
    Pending,
    Ready,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    /// Its path, such as group/0/server.
    pub name: String,
    /// The resource type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its id in the cloud.
    pub id: Option<String>,
    /// Its name in the cloud.
    pub physical_name: Option<String>,
    /// Pending ones wait for what they depend on.
    pub state: ResourceState,
    /// What it waits for, or why it failed.
    pub message: Option<String>,
    /// How a server's guest is reached.
    pub transport: Option<String>,
    /// For a group or a provider template, how many resources lie below it. Its state is the most urgent of theirs.
    pub resources: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// All resources.
    pub total: i64,
    /// Those that are Ready.
    pub ready: i64,
    /// Those that are Failed.
    pub failed: i64,
    /// READY/TOTAL.
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStatus {
    /// What to put in spec.approvedPlan. Set only when a step needs approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Up to 100 steps, those that need approval first.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// How many steps there are, listed or not.
    #[serde(default)]
    pub total: i64,
    /// The groups and provider templates whose members are not known yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The revision that was applied.
    pub revision: String,
    /// When it began.
    pub started_at: String,
    /// When it ended. Unset while it goes on.
    pub finished_at: Option<String>,
    /// How it ended. Superseded means that a newer revision took over, and Repaired that only drift called for it.
    pub outcome: Option<ApplyOutcome>,
    /// The first error.
    pub message: Option<String>,
    /// The id of the plan that was approved for it.
    pub approval: Option<String>,
    /// Up to 20 steps of its plan, those that needed approval first.
    #[serde(default)]
    pub changes: Vec<PastStep>,
    /// How many steps there were, listed or not.
    #[serde(default)]
    pub total: i64,
}
