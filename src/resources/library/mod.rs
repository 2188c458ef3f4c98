//! The provider templates that ship with Hotplate.

pub fn template(_type_name: &str) -> Option<&'static str> {
    None
}
