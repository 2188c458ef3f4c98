//! What a type saves in an entry.
//!
//! A tree of JSON values takes about ten times the memory of its text, and a group has an entry for each of thousands of
//! servers. So each value is kept as text, and gets a tree only once somebody borrows from it.

use std::sync::OnceLock;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::template::Value;

/// It is stored as a JSON object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedData(IndexMap<String, SavedValue>);

#[derive(Clone, Debug)]
struct SavedValue {
    json: Box<str>,
    tree: OnceLock<Box<Value>>,
}

impl SavedData {
    /// `None` unless there is a value of this shape. No tree is kept.
    pub fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.0.get(key)?.parse()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).map(SavedValue::tree)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.values().map(SavedValue::tree)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn insert(&mut self, key: &str, value: &Value) {
        self.0.insert(key.to_owned(), SavedValue::new(value));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.shift_remove(key);
    }
}

impl SavedValue {
    fn new(value: &Value) -> Self {
        Self { json: value.to_string().into(), tree: OnceLock::new() }
    }

    fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.json).ok()
    }

    fn tree(&self) -> &Value {
        self.tree.get_or_init(|| Box::new(self.parse().unwrap_or_default()))
    }
}

/// The order of an object's keys is no change, and must not cause a write.
impl PartialEq for SavedValue {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json || self.parse::<Value>().is_some_and(|value| Some(value) == other.parse())
    }
}

impl Serialize for SavedValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The text was made from a value, so only its depth can keep it from being parsed.
        let value: Value =
            self.parse().ok_or_else(|| serde::ser::Error::custom("a value nests too deeply"))?;
        value.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SavedValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|value| Self::new(&value))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn is_stored_as_the_object_that_it_stands_for_and_compares_as_that() {
        let text = r#"{"z":{"b":0.1,"a":[18446744073709551615,null]},"a":"é\n"}"#;
        let mut data: SavedData = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&data).unwrap(), text);
        let before = data.clone();
        data.insert("z", &json!({"a": [u64::MAX, null], "b": 0.1}));
        assert_eq!(data, before);
        data.insert("z", &json!({"b": 0.1}));
        assert_ne!(data, before);
    }

    #[test]
    fn a_value_that_could_not_be_read_again_is_not_written() {
        let mut data = SavedData::default();
        data.insert("deep", &(0..200).fold(json!(1), |inner, _| json!([inner])));
        assert_eq!(serde_json::to_string(&data).unwrap_err().to_string(), "a value nests too deeply");
    }
}
