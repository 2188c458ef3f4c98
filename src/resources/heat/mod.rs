//! Heat's types that need no cloud.

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![]
}
