//! Object storage.

mod container;

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![Box::new(container::Container::new())]
}
