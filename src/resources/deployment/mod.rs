//! Software deployments, and the side of a server that faces its guest.

use super::Resource;

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![]
}

pub mod guest;
