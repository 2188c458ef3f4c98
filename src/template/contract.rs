//! What the rest of Hotplate sees of the language.
#![allow(unused_variables)]

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Map, Properties, Schema, Value};

/// A file of the virtual tree.
#[derive(Clone, Debug, Default)]
pub struct File {
    /// As the user saved it: it may carry a BOM or be UTF-16.
    pub content: Vec<u8>,
    /// It came from a Secret.
    pub sensitive: bool,
}

/// A parameter value from outside the templates and environments.
#[derive(Clone, Debug)]
pub struct Supplied {
    pub value: Value,
    pub sensitive: bool,
    /// Dropped, and no error, if the template does not declare it.
    pub if_declared: bool,
}

/// Everything that a user gives for one stack.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The key in `files` of the top template.
    pub template_path: String,
    /// By normalised path, or by URL.
    pub files: BTreeMap<String, File>,
    /// Keys in `files`, in order.
    pub environments: Vec<String>,
    /// These win over the environments. Of two with one name, the later wins.
    pub parameters: Vec<(String, Supplied)>,
}

/// The pseudo parameters of the top stack.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub stack_name: String,
    pub stack_id: String,
    pub project_id: String,
    pub region: String,
}

/// What earlier applies left behind for the language's own use.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// [`Composite::memory`] by path.
    pub composites: BTreeMap<String, Value>,
    /// [`Program::immutable_parameters`] as last applied.
    pub immutable_parameters: Map,
}

/// A place in a user's file. Lines and columns start at 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One fault or warning. It never quotes a sensitive value.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub place: Place,
    pub message: String,
    pub hint: Option<String>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)?;
        self.hint.as_ref().map_or(Ok(()), |hint| write!(f, " ({hint})"))
    }
}

/// A type's objection to the properties it was given.
#[derive(Clone, Debug)]
pub struct Invalid {
    /// The top-level property to point at, if one is to blame.
    pub property: Option<String>,
    pub message: String,
}

impl Invalid {
    pub fn new(message: impl Into<String>) -> Self {
        Self { property: None, message: message.into() }
    }

    pub fn at(property: &str, message: impl Into<String>) -> Self {
        Self { property: Some(property.to_owned()), message: message.into() }
    }
}

/// A resource as seen by others in the same template, before anything exists: `get_resource` is a
/// [`link`](super::value::link) and `get_attr` is [`unknown`](super::value::unknown).
#[derive(Clone, Debug)]
pub struct Sibling {
    pub name: String,
    /// [`Schema::name`], after the registry has been applied.
    pub type_name: &'static str,
    pub properties: Properties,
}

/// The enabled plain resources of one template.
#[derive(Debug, Default)]
pub struct Siblings {
    all: BTreeMap<String, Sibling>,
    by_type: BTreeMap<&'static str, Vec<String>>,
}

impl Siblings {
    pub fn get(&self, name: &str) -> Option<&Sibling> {
        self.all.get(name)
    }

    /// The sibling that a `get_resource` value points at.
    pub fn linked(&self, value: &Value) -> Option<&Sibling> {
        self.get(super::value::as_link(value)?)
    }

    pub fn of_type(&self, type_name: &str) -> impl Iterator<Item = &Sibling> {
        self.by_type.get(type_name).into_iter().flatten().filter_map(|name| self.all.get(name))
    }
}

impl FromIterator<Sibling> for Siblings {
    fn from_iter<I: IntoIterator<Item = Sibling>>(siblings: I) -> Self {
        let mut set = Self::default();
        for sibling in siblings {
            set.by_type.entry(sibling.type_name).or_default().push(sibling.name.clone());
            set.all.insert(sibling.name.clone(), sibling);
        }
        set
    }
}

/// What the language needs to know of a plain resource type.
pub trait Definition: Send + Sync {
    fn schema(&self) -> &Schema;

    /// Rules that span properties. Any value may be unknown, and must then be let through.
    fn validate(&self, _properties: &Properties) -> Result<(), Invalid> {
        Ok(())
    }

    /// The siblings to wait for although the template does not say so. An edge that would close a cycle is
    /// dropped.
    fn waits_for<'a>(&self, _this: &Sibling, _siblings: &'a Siblings) -> Vec<&'a Sibling> {
        Vec::new()
    }
}

/// The resource types that exist.
pub trait Types: Send + Sync {
    /// The type, or why there is none: unknown (with a suggestion), retired, not implemented.
    fn definition(&self, type_name: &str) -> Result<&dyn Definition, String>;

    /// The text of a provider template that ships with Hotplate, by type name.
    fn library(&self, type_name: &str) -> Option<&'static str>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeletionPolicy {
    #[default]
    Delete,
    Retain,
    Snapshot,
}

/// How a template names a resource that exists already.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Selector {
    Id(String),
    Name(String),
    Address(String),
}

/// From `external_id`, or from `metadata: {hotplate: {existing: {id|name|address: …, create_if_missing: …}}}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Existing {
    pub selector: Selector,
    pub create_if_missing: bool,
}

/// The environment's `restricted_actions` for one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub update: bool,
    pub replace: bool,
}

/// A plain resource whose dependencies are finished.
#[derive(Clone, Debug)]
pub struct Node {
    /// Such as `group/0/server`. A `/` or `%` within a name is percent-encoded.
    pub path: String,
    /// Its name in its own template.
    pub name: String,
    /// [`Schema::name`].
    pub type_name: &'static str,
    /// `OS::stack_name` and `OS::stack_id` of the template that holds it.
    pub stack_name: Arc<str>,
    pub stack_id: Arc<str>,
    /// Set below an `OS::Heat::Stack` that names a region.
    pub region: Option<String>,
    pub properties: Properties,
    /// Without the `hotplate` key.
    pub metadata: Properties,
    pub deletion_policy: DeletionPolicy,
    pub existing: Option<Existing>,
    pub restrictions: Restrictions,
    /// Paths in the same template that it depends on, explicitly or not. What its parent depends on is
    /// not repeated, and the order between a group's batches is not a dependency.
    pub requires: Vec<String>,
    /// How long a group's update policy holds it back, if it turns out to need a change.
    pub pause: Duration,
    pub place: Place,
}

/// A provider template, group or chain that is about to be unfolded. Its members' paths start with its own.
#[derive(Clone, Debug)]
pub struct Composite {
    pub path: String,
    /// As the template wrote it.
    pub type_name: String,
    /// What `get_resource` gives, unless a member's `OS::stack_id` output overrides it.
    pub id: String,
    /// It has a size, and shrinking it needs no approval.
    pub group: bool,
    pub requires: Vec<String>,
    pub deletion_policy: DeletionPolicy,
    /// To be stored, and handed back in [`Memory::composites`].
    pub memory: Value,
}

/// What a [`Walk`] hands out.
#[derive(Clone, Debug)]
pub enum Step {
    /// Carry it out or predict it, then call [`Walk::finish`]. If that never happens, what depends on it
    /// is never handed out.
    Resource(Box<Node>),
    /// Needs no answer.
    Composite(Composite),
    /// Which members this composite has depends on an unknown value. Its attributes are unknown.
    Deferred { path: String },
    /// The resource at `path` cannot be evaluated. What depends on it is never handed out.
    Fault { path: String, diagnostics: Vec<Diagnostic> },
}

/// What others can read of a finished resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What `get_resource` gives.
    pub reference: Value,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub attributes: Map,
    /// The attributes that are sensitive.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub sensitive: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive_reference: bool,
    /// An absent attribute is unknown rather than null.
    #[serde(skip)]
    pub partial: bool,
}

impl Outcome {
    pub fn new(reference: impl Into<Value>, attributes: Map) -> Self {
        Self { reference: reference.into(), attributes, ..Self::default() }
    }

    /// The outcome of a resource that does not exist yet.
    pub fn unknown() -> Self {
        Self { reference: super::value::unknown(), partial: true, ..Self::default() }
    }
}

/// An output of the top template.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub value: Result<Value, Diagnostic>,
    pub sensitive: bool,
}

/// Parsed templates and merged environments, with parameters bound.
pub struct Program {}

impl Program {
    /// Parses and checks all that can be checked without values from a cloud, in nested templates too.
    pub fn load(sources: Sources, types: &'static dyn Types) -> Result<Arc<Self>, Vec<Diagnostic>> {
        Err(Vec::new())
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &[]
    }

    /// Whether any `get_attr`, in any template, could ask for an attribute of this name.
    pub fn reads_attribute(&self, name: &str) -> bool {
        true
    }

    /// The values of the top template's `immutable` parameters.
    pub fn immutable_parameters(&self) -> Map {
        Map::new()
    }

    /// The text of every hidden or sensitive parameter, for scrubbing messages that come from elsewhere.
    pub fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// One pass over a program, in dependency order. It is `Send`.
pub struct Walk {}

impl Walk {
    pub fn new(program: Arc<Program>, identity: Identity, memory: Memory) -> Result<Self, Vec<Diagnostic>> {
        Err(Vec::new())
    }

    /// The next thing that is ready, or `None` until more is finished.
    pub fn next_step(&mut self) -> Option<Step> {
        None
    }

    pub fn finish(&mut self, path: &str, outcome: Outcome) {}

    /// The outputs, once everything is finished.
    pub fn outputs(&mut self) -> Vec<Output> {
        Vec::new()
    }
}
