//! Software configs and user data parts.

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![]
}
