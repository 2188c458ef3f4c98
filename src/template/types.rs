//! What the language needs to know of resource types.

use std::collections::BTreeMap;

use super::{Properties, Schema, Value};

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
