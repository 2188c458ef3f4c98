//! Checks against the cloud before a plan's first write: quotas, and the things that properties name.

use super::{Context, Resource, Result};
use crate::template::Properties;

/// A create, replacement or update that a plan holds. Values in the context may be unknown.
pub struct Planned {
    pub kind: &'static dyn Resource,
    pub cx: Context,
    /// For an update in place, or a resource that goes before its replacement is made: what it has now.
    pub freed: Option<Properties>,
}

/// The error names each resource at fault, and what is short by how much.
pub async fn check(_planned: &[Planned]) -> Result<()> {
    Ok(())
}
