//! Types that wait for signals or act on them.

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![]
}
