//! A record's shards, one Secret each.

use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, ResourceExt};

use super::owner::held_secret;
use super::{OWNER_LABEL, Owner, PART_LABEL, explain, finalizer};
use crate::engine::{RecordHandle, Shards, StoreError, StoredShard};
use crate::record::{Head, Provenance};

const TYPE: &str = "hotplate.dev/record";
const KEY: &str = "record.json.gz";

#[derive(Clone)]
pub struct RecordSecrets {
    secrets: Api<Secret>,
    owner: Owner,
}

impl RecordSecrets {
    pub fn new(client: Client, owner: Owner) -> Self {
        Self { secrets: Api::namespaced(client, &owner.namespace), owner }
    }

    /// `stack_name` is for a record that does not exist yet.
    pub async fn open(&self, stack_name: &str) -> Result<Arc<RecordHandle>, StoreError> {
        self.open_or(Head::new(&self.owner.namespace, stack_name)).await
    }

    async fn open_or(&self, fresh: Head) -> Result<Arc<RecordHandle>, StoreError> {
        RecordHandle::open(Arc::new(self.clone()), fresh).await.map(Arc::new)
    }

    /// Opens it for the object with this UID. One that was retained or restored gets its finalizers back. One
    /// that does not exist yet has `provenance` from its first write.
    pub async fn open_for(
        &self,
        stack_name: &str,
        uid: &str,
        provenance: Provenance,
    ) -> Result<Arc<RecordHandle>, StoreError> {
        let mut fresh = Head::new(&self.owner.namespace, stack_name);
        fresh.provenance = provenance;
        let record = self.open_or(fresh).await?;
        if !record.exists() || record.head().owner == uid {
            return Ok(record);
        }
        let first =
            self.secrets.get_metadata(&self.name(0)).await.map_err(|error| self.failed("reading", error))?;
        if !finalizer::is_on(&first.metadata) {
            record.with_write_behind(async { record.edit_head(|head| head.was_retained = true) }).await?;
        }
        self.protect(true).await?;
        self.open(stack_name).await
    }

    /// The head alone, for those who want the outputs.
    pub async fn head(&self) -> Result<Option<Head>, StoreError> {
        RecordHandle::read_head(self).await
    }

    /// Puts the finalizer on the record, the mailboxes and the inputs, or takes it off.
    pub async fn protect(&self, on: bool) -> Result<(), StoreError> {
        let selector = format!("{},{PART_LABEL}!=outputs", self.owner.selector());
        let failed = |error| self.failed("holding or releasing", error);
        for secret in
            self.secrets.list_metadata(&ListParams::default().labels(&selector)).await.map_err(failed)?
        {
            finalizer::set(&self.secrets, &secret.metadata, on).await.map_err(failed)?;
        }
        Ok(())
    }

    fn name(&self, index: usize) -> String {
        format!("hotplate.{}.record-{index}", self.owner.label())
    }

    fn failed(&self, step: &str, error: kube::Error) -> StoreError {
        match &error {
            kube::Error::Api(status) if status.code == 409 => StoreError::Conflict,
            _ => StoreError::Unavailable(format!("{step} the record: {}", explain(&error))),
        }
    }
}

#[async_trait]
impl Shards for RecordSecrets {
    fn describe(&self, index: usize) -> String {
        format!("the Secret {}", self.name(index))
    }

    async fn read(&self, index: usize) -> Result<Option<StoredShard>, StoreError> {
        let found = self.secrets.get_opt(&self.name(index)).await;
        let Some(mut secret) = found.map_err(|error| self.failed("reading", error))? else { return Ok(None) };
        if secret.type_.as_deref() != Some(TYPE)
            || secret.labels().get(OWNER_LABEL) != Some(&self.owner.label())
        {
            let name = self.describe(index);
            return Err(StoreError::Unusable(format!(
                "{name} is not Hotplate's, but has the record's name; rename it"
            )));
        }
        let bytes = secret.data.as_mut().and_then(|data| data.remove(KEY)).unwrap_or_default().0;
        Ok(Some(StoredShard { bytes, version: secret.resource_version().unwrap_or_default() }))
    }

    async fn write(&self, index: usize, bytes: Vec<u8>, version: Option<&str>) -> Result<String, StoreError> {
        let name = self.name(index);
        let mut secret = held_secret(&name, self.owner.labels("record"), TYPE);
        secret.metadata.resource_version = version.map(str::to_owned);
        secret.data = Some([(KEY.to_owned(), ByteString(bytes))].into());
        let written = match version {
            None => self.secrets.create(&PostParams::default(), &secret).await.map(|secret| secret.metadata),
            // A patch leaves alone what others have added, such as a backup tool's labels.
            Some(_) => {
                secret.metadata.finalizers = None;
                let patch = kube::api::Patch::Merge(&secret);
                let patched =
                    self.secrets.patch_metadata(&name, &kube::api::PatchParams::default(), &patch).await;
                patched.map(|secret| secret.metadata)
            }
        };
        written
            .map(|metadata| metadata.resource_version.unwrap_or_default())
            .map_err(|error| self.failed("writing", error))
    }

    async fn remove(&self, index: usize) -> Result<(), StoreError> {
        finalizer::delete(&self.secrets, &self.name(index))
            .await
            .map_err(|error| self.failed("removing", error))
    }
}
