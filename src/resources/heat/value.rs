//! `OS::Heat::Value`.

use crate::plan::{Local, Rules};
use crate::resources::Resource;
use crate::template::schema::{Kind, any, string};
use crate::template::{Definition, Invalid, Map, Outcome, Properties, Schema, Value, coerce};

const TYPES: [(&str, Kind); 5] = [
    ("string", Kind::String),
    ("number", Kind::Number),
    ("comma_delimited_list", Kind::List),
    ("json", Kind::Map),
    ("boolean", Kind::Boolean),
];

pub struct Constant(Schema);

impl Constant {
    pub fn new() -> Self {
        let properties = [
            any("value").required().updatable(),
            string("type").one_of(TYPES.map(|(name, _)| name)).updatable(),
        ];
        Self(
            Schema::new("OS::Heat::Value", "A value that is computed once and read in several places.")
                .properties(properties)
                .attributes(["value"]),
        )
    }
}

fn typed(properties: &Properties) -> Result<Value, Invalid> {
    let kind = TYPES
        .iter()
        .find(|(name, _)| properties.text("type") == Some(name))
        .map_or(Kind::Any, |(_, kind)| *kind);
    let value = properties.get("value").cloned().unwrap_or_default();
    coerce::convert(kind, value).map_err(|wanted| Invalid::at("value", format!("by its `type` it {wanted}")))
}

impl Definition for Constant {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn validate(&self, properties: &Properties) -> Result<(), Invalid> {
        properties.get("type").map_or(Ok(()), |_| typed(properties).map(drop))
    }
}

impl Rules for Constant {
    fn compute(&self, local: &Local<'_>) -> Option<Result<Outcome, Invalid>> {
        // Not from the seed: the reference must stay the same when the value changes.
        let reference = format!("{}-{}", local.node.stack_name, local.node.name);
        let attributes =
            |value| Map::from_iter([("value".to_owned(), value), ("show".to_owned(), Value::Null)]);
        Some(typed(&local.node.properties).map(|value| Outcome::new(reference, attributes(value))))
    }
}

impl Resource for Constant {
    fn needs_cloud(&self) -> bool {
        false
    }
}
