//! The other objects, as far as an import, a release or a deployment across Stacks must know them. Their records are only ever read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;

use super::{Failure, RecordHandle};
use crate::record::Marker;
use crate::resources::deployment::PushedDelete;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Neighbour {
    pub namespace: String,
    pub name: String,
}

#[async_trait]
pub trait Neighbours: Send + Sync {
    /// The name of the Stack whose neighbours they are.
    fn own_name(&self) -> &str;

    /// The other Stacks of the namespace, and those elsewhere that import anything or to which one of these markers
    /// belongs.
    async fn possible_owners(&self, markers: &[Marker]) -> Result<Vec<Neighbour>, Failure>;

    /// At least the other Stacks that have imported anything.
    async fn importers(&self) -> Result<Vec<Neighbour>, Failure> {
        self.possible_owners(&[]).await
    }

    /// At least the DELETE actions that other objects would run over SSH on this Stack's servers.
    async fn pushed_deletes(&self) -> Result<Vec<PushedDelete>, Failure> {
        Ok(Vec::new())
    }

    /// By id, what changes with each fresh disk of the servers that these Stacks of the namespace own. A server that is
    /// being made, rebuilt or deleted is left out.
    async fn disks(&self, _stacks: &BTreeSet<String>) -> Result<HashMap<String, String>, Failure> {
        Ok(HashMap::new())
    }

    /// As it is stored now. `None` if there is none.
    async fn record(&self, stack: &Neighbour) -> Result<Option<Arc<RecordHandle>>, Failure>;
}
