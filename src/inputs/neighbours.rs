//! Finding the other objects and their records in Kubernetes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::servers;
use crate::api::Stack;
use crate::engine::{Failure, Neighbour, Neighbours, Reason, RecordHandle, StoreError};
use crate::record::{Entry, Marker};
use crate::resources::deployment::{PushedDelete, guest};
use crate::store::{Owner, OwnerKind, RecordSecrets, kubernetes_failure};

/// What the operator knows of all objects without a call.
pub trait KnownObjects: Send + Sync {
    /// The Stacks of any namespace that import or have imported anything, or to which one of these markers belongs.
    fn possible_owners(&self, markers: &[Marker]) -> Vec<Owner>;

    /// The objects that may have a DELETE action on one of this Stack's servers.
    fn deployers_to(&self, stack: &Owner) -> Vec<Owner>;
}

pub struct ClusterNeighbours {
    pub client: Client,
    pub owner: Owner,
    /// Only the operator sees beyond the namespace.
    pub known: Option<Arc<dyn KnownObjects>>,
}

impl ClusterNeighbours {
    fn others(&self, stacks: impl IntoIterator<Item = Owner>) -> Vec<Neighbour> {
        let others = BTreeSet::from_iter(stacks).into_iter().filter(|owner| *owner != self.owner);
        others.map(|Owner { namespace, name, .. }| Neighbour { namespace, name }).collect()
    }

    async fn find_in<T>(
        &self,
        owners: Vec<Owner>,
        pick: impl Fn(&Entry) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        let mut found = Vec::new();
        for owner in owners {
            match RecordSecrets::new(self.client.clone(), owner).open("").await {
                Ok(record) => record.read(|entries| found.extend(entries.iter().filter_map(&pick))),
                // Its own object cannot act on it either, and says why.
                Err(StoreError::Unusable(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Neighbours for ClusterNeighbours {
    fn own_name(&self) -> &str {
        &self.owner.name
    }

    async fn possible_owners(&self, markers: &[Marker]) -> Result<Vec<Neighbour>, Failure> {
        let stacks: Api<Stack> = Api::namespaced(self.client.clone(), &self.owner.namespace);
        let listed = stacks.list_metadata(&ListParams::default()).await;
        let listed = listed.map_err(|error| kubernetes_failure("listing the Stacks", &error))?;
        let here =
            listed.iter().map(|it| Owner::new(OwnerKind::Stack, &self.owner.namespace, &it.name_any()));
        Ok(self.others(here.chain(self.known.iter().flat_map(|known| known.possible_owners(markers)))))
    }

    async fn importers(&self) -> Result<Vec<Neighbour>, Failure> {
        match &self.known {
            Some(known) => Ok(self.others(known.possible_owners(&[]))),
            None => self.possible_owners(&[]).await,
        }
    }

    async fn pushed_deletes(&self) -> Result<Vec<PushedDelete>, Failure> {
        let deployers = self.known.as_ref().map(|known| known.deployers_to(&self.owner));
        self.find_in(deployers.unwrap_or_default(), PushedDelete::of).await
    }

    async fn disks(&self, stacks: &BTreeSet<String>) -> Result<HashMap<String, String>, Failure> {
        let owners = stacks.iter().map(|name| Owner::new(OwnerKind::Stack, &self.owner.namespace, name));
        let disk = |entry: &Entry| {
            let server = guest::is_server(&entry.type_name).then(|| servers::server(entry))??;
            (!server.is_external).then_some((server.id, server.disk))
        };
        Ok(self.find_in(owners.collect(), disk).await?.into_iter().collect())
    }

    async fn record(&self, stack: &Neighbour) -> Result<Option<Arc<RecordHandle>>, Failure> {
        let owner = Owner::new(OwnerKind::Stack, &stack.namespace, &stack.name);
        match RecordSecrets::new(self.client.clone(), owner).open("").await {
            Ok(record) => Ok(record.exists().then_some(record)),
            Err(error) if stack.namespace == self.owner.namespace => {
                let failure = Failure::from(error);
                let message = format!("the record of the Stack {} cannot be read: {failure}", stack.name);
                Err(Failure { message, ..failure })
            }
            // One tenant's broken record must not stop another, and the cause could name that tenant's objects.
            Err(StoreError::Unusable(_)) => Ok(None),
            Err(_) => {
                Err(Failure::new(Reason::KubernetesError, "the record of another Stack cannot be read"))
            }
        }
    }
}
