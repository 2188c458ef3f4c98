//! A SoftwareDeployment: one config on one server, or the view of one that a Stack or a group has.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, NAME, Reference, Span, ValuesFrom, conditions, free_form};
use crate::resources::deployment::{RunPhase, RunState};
use crate::software::{OnSupersede, RunAction};
use crate::store::{Owner, OwnerKind};
use crate::template::Map;

/// Which config runs on which server, and with which inputs.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "hotplate.dev",
    version = "v1alpha1",
    kind = "SoftwareDeployment",
    namespaced,
    category = "hotplate",
    status = "SoftwareDeploymentStatus",
    doc = "Runs a SoftwareConfig on a server, and again whenever the config or its inputs change.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Run","type":"integer","jsonPath":".status.run.number"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.run.phase"}"#,
    printcolumn = r#"{"name":"Managed by","type":"string","jsonPath":".spec.managedBy.name"}"#,
    printcolumn = r#"{"name":"Server","type":"string","priority":1,"jsonPath":".status.serverId"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.managedBy) || (has(self.configRef) && has(self.server))", "message": "configRef and server are required"},
    {"rule": "has(self.managedBy) == has(oldSelf.managedBy)", "message": "managedBy cannot be added or removed"},
    {"rule": "!has(self.server) || !has(self.server.address) || has(self.ssh)", "message": "server.address needs ssh"},
]))]
pub struct SoftwareDeploymentSpec {
    #[serde(flatten)]
    pub run: RunSpec,
    /// Where to run it. A change runs CREATE on the new server, and then DELETE on the old.
    pub server: Option<ServerReference>,
    /// Set by Hotplate on the view of a Stack's own deployment, or of a group's member. Editing or deleting a view runs nothing.
    pub managed_by: Option<ManagedBy>,
}

// What a SoftwareDeployment and a SoftwareDeploymentGroup share. A doc comment would become the description of both.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    /// The SoftwareConfig to run.
    pub config_ref: Option<Reference>,
    /// Pushes each run over SSH. Without it, the server's agent fetches the run.
    pub ssh: Option<Ssh>,
    /// Input values. They win over inputValuesFrom.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "free_form")]
    pub input_values: Map,
    /// Input values from other objects. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_values_from: Vec<ValuesFrom>,
    /// When it runs: first (CREATE), after each change (UPDATE), and before it or its server goes (DELETE). Default: CREATE and UPDATE.
    pub actions: Option<Vec<RunAction>>,
    /// How long a run may take before it is reported as overdue. Default: 30m.
    pub timeout: Option<Span>,
    /// Ends a run that takes longer, with all its processes. The run has then failed. Default: never.
    pub kill_after: Option<Span>,
    /// What a newer run does to one that is running. Wait lets it go on until its timeout, and Cancel ends it at once. Default: Wait.
    pub on_supersede: Option<OnSupersede>,
    /// Repeats a run that has failed. Default: never.
    pub retry: Option<Retry>,
    /// After a run exits with this status, the server reboots and the config runs again, five times at most.
    #[schemars(range(min = 1, max = 255))]
    pub reboot_exit_code: Option<i32>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    /// How many runs there may be, the first included.
    #[schemars(range(min = 1, max = 100))]
    pub attempts: i32,
    /// The pause before the second run. It doubles each time, up to an hour. Default: 30s.
    pub backoff: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ManagerKind {
    Stack,
    SoftwareDeploymentGroup,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ManagedBy {
    /// Default: Stack.
    pub kind: Option<ManagerKind>,
    /// The Stack or the group.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
    /// The name under which that object's status lists it.
    #[schemars(length(min = 1))]
    pub resource: String,
}

impl ManagedBy {
    pub fn owner(&self, namespace: &str) -> Owner {
        let is_group = self.kind == Some(ManagerKind::SoftwareDeploymentGroup);
        Owner::new(if is_group { OwnerKind::Group } else { OwnerKind::Stack }, namespace, &self.name)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.stackRef) != has(self.address)", "message": "give either stackRef or address"}
]))]
pub struct ServerReference {
    /// A server of a Stack in the same namespace.
    pub stack_ref: Option<StackResource>,
    /// The host name or IP address of a server that Hotplate did not make.
    #[schemars(length(min = 1, max = 253))]
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StackResource {
    /// The Stack.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
    /// The resource's path, as in the Stack's status.resources.
    #[schemars(length(min = 1))]
    pub resource: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AddressType {
    Public,
    Private,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ssh {
    /// Who logs in: root, or a user who may sudo without a password.
    #[schemars(length(min = 1))]
    pub user: String,
    /// Default: 22.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The Secret with the private key.
    pub secret_ref: PrivateKeyReference,
    /// The server's public key, or its SHA256: fingerprint. Without it, the key first seen is pinned.
    pub host_key: Option<String>,
    /// Which address of a Stack's server to use. Default: Public.
    pub address_type: Option<AddressType>,
    /// Ranges in which no address is used.
    #[serde(default, rename = "ignoreCIDRs", skip_serializing_if = "Vec::is_empty")]
    pub ignore_cidrs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PrivateKeyReference {
    /// The Secret.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
    /// Its key. Default: ssh-privatekey, or else private_key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// The latest run, and what came of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SoftwareDeploymentStatus {
    /// The generation that this status is about; -1 until the operator has seen the object.
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled, as kstatus reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// The latest run.
    pub run: Option<RunStatus>,
    /// The server's id in Nova, or its address.
    pub server_id: Option<String>,
    /// How the latest run got to the server: Endpoint, TempURL or SSH.
    pub transport: Option<String>,
    /// The version of Hotplate's agent on the server. Absent for another agent, and for one that is too old for run control.
    pub agent_version: Option<String>,
    /// The outputs that are not sensitive.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "free_form")]
    pub outputs: Map,
    /// The outputs that are not shown here because they are sensitive or large. `hotplate logs -o json` prints them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_outputs: Vec<String>,
    /// Whether the config or an input is sensitive, so that logs and outputs are only in Secrets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// The end of the run's standard output. `hotplate logs` prints more.
    pub stdout: Option<String>,
    /// The end of the run's standard error.
    pub stderr: Option<String>,
    /// The run's exit status.
    pub status_code: Option<i64>,
    /// Whether spec.inputValues holds a null, or an integer beyond 2^53. An Argo CD action would change such a value, and refuses to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_null_or_big_integer: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// The id that the guest knows it by.
    pub id: String,
    /// Counts this deployment's runs on this server, from 1.
    pub number: i64,
    /// What the config sees as deploy_action.
    pub action: RunAction,
    /// Published until the guest takes it up, and Fetched while it runs.
    pub phase: RunPhase,
    /// When it is repeated, if it has failed and spec.retry has attempts left.
    pub retry_at: Option<String>,
    /// It was cancelled or superseded after it had begun, and the server has not said that it has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

impl From<&RunState> for RunStatus {
    fn from(run: &RunState) -> Self {
        let retry_at = run.retry_at.map(|at| at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        Self {
            id: run.id.clone(),
            number: run.number.cast_signed(),
            action: run.action,
            phase: run.phase,
            retry_at,
            unconfirmed: run.is_unheard(),
        }
    }
}

impl RunStatus {
    /// Whether its result is awaited.
    pub fn is_open(&self) -> bool {
        matches!(self.phase, RunPhase::Published | RunPhase::Fetched)
    }
}
