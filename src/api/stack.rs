//! A Stack's spec.

use std::collections::BTreeMap;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, NAME, Reference, SourceKind, Span, StackStatus, ValuesFrom, free_form};
use crate::plan::Approval;
use crate::software::Transport;
use crate::template::Map;

/// A Heat (HOT) template, and the values and cloud to run it with.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "hotplate.dev",
    version = "v1alpha1",
    kind = "Stack",
    namespaced,
    category = "hotplate",
    status = "StackStatus",
    doc = "The OpenStack resources and software deployments of one Heat (HOT) template.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Resources","type":"string","jsonPath":".status.totals.summary"}"#,
    printcolumn = r#"{"name":"Drifted","type":"string","jsonPath":".status.conditions[?(@.type==\"Drifted\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.stackName) == has(oldSelf.stackName) && (!has(self.stackName) || self.stackName == oldSelf.stackName)",
    "message": "stackName cannot be added, changed or removed",
}]))]
pub struct StackSpec {
    /// The cloud to build on. May be left out when the template makes nothing in a cloud.
    pub cloud: Option<CloudReference>,
    /// The text of the file at templatePath. May be left out when files or filesFrom holds that file.
    pub template: Option<String>,
    /// Where the template is in the file tree. A path resolves against the file that names it.
    #[serde(default = "template_path")]
    pub template_path: String,
    /// The files that the template and environments name, by path or by URL.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// More files, from ConfigMaps and Secrets. A later one wins, and `files` wins over all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files_from: Vec<FilesFrom>,
    /// Heat environments, merged in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<Environment>,
    /// Parameter values from other objects. A later one wins, and all win over the environments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters_from: Vec<ValuesFrom>,
    /// Parameter values. They win over all others.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "free_form")]
    pub parameters: Map,
    /// OS::stack_name, and the name that the resources are marked with. Immutable. Default: NAMESPACE-NAME.
    #[schemars(length(min = 1, max = 255))]
    pub stack_name: Option<String>,
    /// The Secret that gets every output, strings raw and the rest as JSON. Default: NAME-outputs.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub outputs_secret_name: Option<String>,
    /// How servers fetch their deployments and send their signals.
    #[serde(default)]
    pub guest: Guest,
    /// What to do about changes made outside Hotplate.
    #[serde(default)]
    pub drift: Drift,
    /// Which plans wait for approvedPlan. Destructive holds one that would replace, rebuild or delete something irreplaceable, such as a server, volume, floating IP or generated secret.
    #[serde(default)]
    pub approval: Approval,
    /// The status.plan.id to let through.
    pub approved_plan: Option<String>,
    /// Old resource path to new. Moves a resource in the record without touching it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renames: BTreeMap<String, String>,
    /// Resource path to token. A token that is new for its path replaces that resource once, or all below that path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "tokens")]
    pub replace: BTreeMap<String, String>,
    /// Resource path to token. A token that is new for its path runs that deployment once more, or all below that path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "tokens")]
    pub rerun: BTreeMap<String, String>,
    /// Resource path to the existing resource that is managed there, in place of a new one. An entry does nothing once the Stack has its path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 1000))]
    pub imports: BTreeMap<String, Import>,
    /// Resource path to the Stack that imports it. The resource leaves this template and is not deleted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 1000))]
    pub releases: BTreeMap<String, Release>,
    /// What follows an apply that fails or times out. Retry, the default, tries it again; Rollback restores the last applied revision.
    pub on_failure: Option<OnFailure>,
    /// The time between drift checks.
    #[serde(default = "interval")]
    pub interval: Span,
    /// How long applying a change may take. Waits for approval do not count.
    #[serde(default = "timeout")]
    pub timeout: Span,
    /// Whether deleting the Stack deletes its resources. Retain keeps them and the record, for a later Stack of this name.
    #[serde(default)]
    pub deletion_policy: StackDeletionPolicy,
    /// While it is set, deleting the Stack touches nothing. With the chart's admission policy, the delete is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deletion_protection: bool,
    /// Stops all work on the Stack, but not its deletion.
    #[serde(default)]
    pub suspend: bool,
}

fn tokens(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let token = serde_json::json!({"type": "string", "minLength": 1, "maxLength": 253});
    schemars::json_schema!({"type": "object", "maxProperties": 200, "additionalProperties": token})
}

/// A resource that exists: one in the cloud by its id, or one of another Stack in this namespace.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.id) != has(self.fromStack) && has(self.fromStack) == has(self.resource)",
    "message": "give either id, or fromStack and resource",
}]))]
pub struct Import {
    /// Its id in the cloud.
    #[schemars(length(min = 1, max = 1024))]
    pub id: Option<String>,
    /// The Stack that has it, and that names it in spec.releases.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub from_stack: Option<String>,
    /// Its path in that Stack.
    #[schemars(length(min = 1, max = 1024))]
    pub resource: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The Stack in this namespace that names the resource in spec.imports.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub to_stack: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Retry,
    Rollback,
}

fn template_path() -> String {
    "template.yaml".to_owned()
}

fn interval() -> Span {
    Span("10m".to_owned())
}

fn timeout() -> Span {
    Span("60m".to_owned())
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudReference {
    /// A Secret with the key clouds.yaml, and optionally secure.yaml, clouds-public.yaml, cacert, cert and key.
    pub secret_ref: Reference,
    /// The entry of clouds.yaml. May be left out when there is only one.
    pub cloud_name: Option<String>,
    /// Overrides the region of clouds.yaml.
    pub region: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FilesKind {
    ConfigMap,
    Secret,
}

/// Files from a ConfigMap or Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FilesFrom {
    /// The kind of the source. Files from a Secret are sensitive.
    pub kind: FilesKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
    /// The directory to put the files in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The keys to take, and their paths. Without it, every key is a file of that name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<FileItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileItem {
    /// The key in the source.
    pub key: String,
    /// The file's path below the prefix, or its URL.
    pub path: String,
}

/// A Heat environment.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.path) != has(self.inline)", "message": "give either path or inline"}
]))]
pub struct Environment {
    /// A file of the tree.
    pub path: Option<String>,
    /// The environment's text. Paths in it resolve against the root of the tree.
    pub inline: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Guest {
    /// Endpoint is the operator's guest endpoint, and TempURL is Swift. Auto goes by the template and by what there is.
    #[serde(default)]
    pub transport: Transport,
    /// Where this Stack's servers reach the guest endpoint, if not at the operator's --guest-url.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^https?://[^\\s?#]+$"))]
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftMode {
    #[default]
    Repair,
    Report,
    Ignore,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// Repair undoes drift, Report only shows it, and Ignore does not look for it.
    #[serde(default)]
    pub mode: DriftMode,
    /// What may drift: RESOURCE, with all below it, or RESOURCE.PROPERTY. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StackDeletionPolicy {
    #[default]
    Delete,
    Retain,
}

impl Stack {
    pub fn stack_name(&self) -> String {
        let default = || format!("{}-{}", self.namespace().unwrap_or_default(), self.name_any());
        self.spec.stack_name.clone().unwrap_or_else(default)
    }

    /// The names of the Stacks whose outputs it reads.
    pub fn producers(&self) -> impl Iterator<Item = &String> {
        self.spec.parameters_from.iter().filter(|from| from.kind == SourceKind::Stack).map(|from| &from.name)
    }

    pub fn outputs_secret_name(&self) -> String {
        self.outputs_secret_or_default(self.spec.outputs_secret_name.clone())
    }

    pub fn outputs_secret_or_default(&self, name: Option<String>) -> String {
        name.unwrap_or_else(|| crate::store::name_with_suffix(&self.name_any(), "-outputs"))
    }

    pub fn condition(&self, type_name: &str) -> Option<&Condition> {
        Condition::find(&self.status.as_ref()?.conditions, type_name)
    }

    /// Whether it is Ready at its current generation.
    pub fn is_ready(&self) -> bool {
        self.current_condition("Ready").is_some_and(Condition::is_true)
    }

    /// The condition, if it is about the current generation.
    pub fn current_condition(&self, type_name: &str) -> Option<&Condition> {
        self.condition(type_name).filter(|it| Some(it.observed_generation) == self.metadata.generation)
    }
}
