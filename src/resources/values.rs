//! Helpers for the JSON that templates and services give.

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::plan::Difference;
use crate::template::{Map, Value};
pub fn map_of<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Map {
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Empty for anything but a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a Nova server's `addresses`, which lists them by network.
pub fn address_entries(addresses: &Value) -> impl Iterator<Item = &Value> {
    addresses.as_object().into_iter().flat_map(|networks| networks.values()).flat_map(items)
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

pub fn is_uuid(text: &str) -> bool {
    uuid::Uuid::try_parse(text).is_ok()
}

/// Whether a service can tell the text from the rest of a URL's path, which it decodes before it splits it.
pub fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains('/')
}

/// Reads a text such as an address or a range.
pub fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

pub fn difference(property: &str, actual: impl Into<Value>) -> Difference {
    Difference { property: property.to_owned(), actual: actual.into() }
}

/// One spelling for a moment, which is in UTC unless it says otherwise. Any other value stays as it is.
pub fn moment(value: &Value) -> Value {
    let in_utc = || Offset::UTC.to_timestamp(parsed(value)?).ok();
    parsed::<Timestamp>(value).or_else(in_utc).map_or_else(|| value.clone(), |at| at.to_string().into())
}
