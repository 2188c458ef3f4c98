//! A SoftwareDeploymentGroup: one config on many servers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{Condition, Reference, RunSpec, Span, Ssh, conditions};

/// Which config runs on which servers, and on how many at a time.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "hotplate.dev",
    version = "v1alpha1",
    kind = "SoftwareDeploymentGroup",
    namespaced,
    category = "hotplate",
    status = "SoftwareDeploymentGroupStatus",
    doc = "Rolls a SoftwareConfig out to many servers, and again whenever the config or its inputs change.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Servers","type":"integer","jsonPath":".status.totals.servers"}"#,
    printcolumn = r#"{"name":"Succeeded","type":"integer","jsonPath":".status.totals.succeeded"}"#,
    printcolumn = r#"{"name":"Failed","type":"integer","jsonPath":".status.totals.failed"}"#,
    printcolumn = r#"{"name":"Running","type":"integer","jsonPath":".status.totals.running"}"#,
    printcolumn = r#"{"name":"Pending","type":"integer","jsonPath":".status.totals.pending"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.configRef)", "message": "configRef is required"},
    {"rule": "has(self.ssh) || self.servers.all(it, !has(it.address) || has(it.ssh))", "message": "an address needs ssh"},
]))]
pub struct SoftwareDeploymentGroupSpec {
    #[serde(flatten)]
    pub run: RunSpec,
    /// Where to run it. Of two entries that select one server, the first counts.
    #[schemars(length(max = 1000))]
    pub servers: Vec<ServerSelector>,
    /// How fast a change spreads. Default: one canary, then a quarter of the servers at a time, and a halt at the first failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<RolloutStrategy>,
    /// Begin no run on any further server. Those that have begun go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// Steps of `*`, `?` and plain characters, between single slashes.
const GLOB: &str = r"^[^/\[\]{}\\]+(/[^/\[\]{}\\]+)*$";

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.stackSelector), has(self.stackRef), has(self.address)].exists_one(it, it)",
        "message": "give one of stackSelector, stackRef and address",
    },
    {"rule": "!has(self.address) || !has(self.resources)", "message": "resources needs stackSelector or stackRef"},
]))]
pub struct ServerSelector {
    /// The Stacks of this namespace that have these labels.
    pub stack_selector: Option<LabelSelector>,
    /// One Stack of this namespace.
    pub stack_ref: Option<Reference>,
    /// The servers at or below these paths of the Stacks. `*` stands for any text and `?` for one character; brackets and braces are refused. Default: all.
    #[schemars(length(min = 1, max = 100), inner(length(max = 1024), pattern(GLOB)))]
    pub resources: Option<Vec<String>>,
    /// The host name or IP address of a server that Hotplate did not make.
    #[schemars(length(min = 1, max = 253), pattern("^[-A-Za-z0-9._:]+$"))]
    pub address: Option<String>,
    /// Pushes to these servers over SSH. It wins over spec.ssh.
    pub ssh: Option<Ssh>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStrategy {
    /// How many servers must succeed before the others begin. A percentage is rounded up. Default: 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount::<0>")]
    pub canary: Option<IntOrString>,
    /// How many servers may run at once. A percentage is rounded down, to one at least. Default: 25%.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount::<1>")]
    pub max_parallel: Option<IntOrString>,
    /// How many servers may fail without halting the rollout. A percentage is rounded down. Default: 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount::<0>")]
    pub max_failures: Option<IntOrString>,
    /// How long after a server has succeeded the next one takes its place. Default: 0s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "pause")]
    pub pause: Option<Span>,
}

fn amount<const LEAST: u8>(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "x-kubernetes-validations": [{
            "rule": format!("type(self) == int ? self >= {LEAST} && self <= 1000000 : self.matches('^(100|[1-9][0-9]|[{LEAST}-9])%$')"),
            "message": format!("must be a number from {LEAST}, or a percentage from {LEAST}% to 100%"),
        }],
    })
}

fn pause(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "string",
        "maxLength": 24,
        "x-kubernetes-validations": [{
            "rule": "self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')",
            "message": "must be a duration, such as 0s, 90s or 1h30m",
        }],
    })
}

/// How far the rollout is.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SoftwareDeploymentGroupStatus {
    /// The generation that this status is about; -1 until the operator has seen the object.
    pub observed_generation: Option<i64>,
    /// The value of the hotplate.dev/reconcile annotation that this status is about.
    pub last_handled_reconcile: Option<String>,
    /// Ready, Reconciling and Stalled, as kstatus reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// How the servers stand with the config and inputs as they are now.
    pub totals: Option<ServerTotals>,
    /// Up to 200 servers: failed ones first, then those that are running.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,
    /// The entries of spec.servers that select nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Whether spec.inputValues holds a null, or an integer beyond 2^53. An Argo CD action would change such a value, and refuses to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_null_or_big_integer: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServerTotals {
    /// All that are selected.
    pub servers: i64,
    /// Those that have the config.
    pub succeeded: i64,
    /// Those whose run has failed, was cancelled or is overdue, and those that cannot be reached.
    pub failed: i64,
    /// Those whose run has begun.
    pub running: i64,
    /// Those that wait for their turn, or for their server.
    pub pending: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum MemberState {
    Failed,
    Unreachable,
    Running,
    Leaving,
    Pending,
    Succeeded,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// STACK/PATH, or the address.
    pub name: String,
    /// An Unreachable one has got no run, and halts nothing. A Leaving one is no longer selected.
    pub state: MemberState,
    /// The number of its latest run.
    pub run: Option<i64>,
    /// The version of Hotplate's agent on the server.
    pub agent_version: Option<String>,
    /// What it waits for, or why it failed.
    pub message: Option<String>,
}
