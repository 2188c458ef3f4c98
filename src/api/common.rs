//! What the kinds share.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::template::{Map, Value};

/// The schema of a free-form map. With the derived one, server-side apply would prune nested values.
pub fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-map-type": "atomic",
    })
}

/// Whether a free-form map would not come back whole from Lua, which has no null, and only floating-point numbers.
pub fn has_null_or_big_integer(values: &Map) -> bool {
    fn is_lost(value: &Value) -> bool {
        match value {
            Value::Null => true,
            Value::Number(number) => number.as_i128().is_some_and(|integer| integer.abs() > 1 << 53),
            Value::Array(items) => items.iter().any(is_lost),
            Value::Object(map) => has_null_or_big_integer(map),
            Value::Bool(_) | Value::String(_) => false,
        }
    }
    values.values().any(is_lost)
}

/// The schema of `status.conditions`.
pub fn conditions(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": generator.subschema_for::<Condition>(),
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
    })
}

/// A length of time such as `90s` or `1h30m`. It keeps the user's spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Span(pub String);

impl Span {
    pub fn duration(&self) -> Result<Duration, String> {
        let parsed = self.0.parse::<jiff::SignedDuration>().ok().and_then(|span| span.try_into().ok());
        parsed.ok_or_else(|| format!("`{}` is not a duration such as 90s, 10m or 1h30m", self.0))
    }
}

impl JsonSchema for Span {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 24,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') && self.matches('[1-9]')",
                "message": "must be a duration above zero, such as 90s, 10m or 1h30m",
            }],
        })
    }
}

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
}

/// What an object's name can be. Anything else would not stay one segment of a URL.
pub const NAME: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum SourceKind {
    Secret,
    ConfigMap,
    Stack,
}

/// Values from a Secret, a ConfigMap or the outputs of a Stack in the same namespace.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.__as__) || has(self.key)", "message": "`as` needs `key`"}
]))]
pub struct ValuesFrom {
    /// The kind of the source. Values from a Secret are sensitive.
    pub kind: SourceKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(NAME))]
    pub name: String,
    /// The one key or output to take. Without it, all whose names are declared are taken.
    pub key: Option<String>,
    /// The name to give the value, if not that of the key.
    #[serde(default, rename = "as", skip_serializing_if = "Option::is_none")]
    pub rename: Option<String>,
    /// Go on without the values if the source or the key does not exist. Otherwise a value that it gave and no longer gives is an error.
    pub optional: Option<bool>,
}

impl ValuesFrom {
    /// `KIND/NAME`, or `KIND/NAME/KEY`. This text is stored data.
    pub fn id(&self) -> String {
        let kind = match self.kind {
            SourceKind::Secret => "Secret",
            SourceKind::ConfigMap => "ConfigMap",
            SourceKind::Stack => "Stack",
        };
        [kind, &self.name].into_iter().chain(self.key.as_deref()).collect::<Vec<_>>().join("/")
    }

    pub fn is_optional(&self) -> bool {
        self.optional == Some(true)
    }
}

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled or Drifted.
    #[serde(rename = "type")]
    pub type_name: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// The generation that this is about.
    pub observed_generation: i64,
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Self], type_name: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.type_name == type_name)
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_parse_as_the_schema_admits_them() {
        let seconds = |text: &str| Span(text.into()).duration().map(|duration| duration.as_secs());
        assert_eq!((seconds("1h30m"), seconds("90s"), seconds("600m")), (Ok(5400), Ok(90), Ok(36000)));
        assert!(seconds("-1s").is_err() && seconds("soon").is_err());
    }
}
