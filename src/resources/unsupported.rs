//! Why a type name is not in the registry.

pub(super) fn explain<'a>(type_name: &str, _known: impl Iterator<Item = &'a str>) -> String {
    format!("unknown resource type {type_name}")
}
