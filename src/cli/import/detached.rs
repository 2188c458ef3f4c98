//! A context for a resource that is in no Stack, so that its type can read it without a cluster.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::plan::{ComputedResource, Difference};
use crate::record::Marker;
use crate::resources::{Context, Peer, RecordAccess};
use crate::software::{GuestAccess, Labels, Mailbox, MailboxAddress, MailboxStore, Mailboxes, StoredMailbox};
use crate::template::{Map, Properties, Value};

pub fn context(cloud: Cloud, name: &str, id: &str) -> Context {
    Context {
        path: name.to_owned(),
        name: name.to_owned(),
        stack_name: String::new(),
        stack_id: String::new(),
        marker: Marker::new("", name, &[]),
        properties: Properties::default(),
        metadata: Properties::default(),
        id: Some(id.to_owned()),
        external: false,
        resumed: false,
        attempt: String::new(),
        cloud: Some(cloud),
        guests: GuestAccess::new(Mailboxes::new(Arc::new(NoMailboxes)), ""),
        record: Arc::new(LoneEntry::default()),
    }
}

/// The saved data of one resource, in memory.
#[derive(Default)]
struct LoneEntry(Mutex<Map>);

#[async_trait]
impl RecordAccess for LoneEntry {
    fn saved(&self, _: &Marker, key: &str) -> Option<Value> {
        self.0.lock().get(key).filter(|value| !value.is_null()).cloned()
    }

    fn set(&self, _: &Marker, key: &str, value: Value) {
        self.0.lock().insert(key.to_owned(), value);
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn peer(&self, _: &str) -> Option<Peer> {
        None
    }

    async fn producers_disk(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn was_ready(&self, _: &Marker) -> bool {
        true
    }

    fn read_back(&self, _: &Marker, _: Vec<Difference>) {}

    fn config(&self, _: &str) -> Option<Arc<ComputedResource>> {
        None
    }

    fn reads_attribute(&self, _: &str) -> bool {
        false
    }

    fn revision(&self) -> String {
        String::new()
    }

    fn is_adopting(&self) -> bool {
        false
    }

    fn progress(&self, _: &Marker, _: String) {}

    fn requeue_after(&self, _: Duration) {}
}

struct NoMailboxes;

fn no_cluster<T>() -> Result<T> {
    Err(Error::invalid("a mailbox needs a cluster"))
}

#[async_trait]
impl MailboxStore for NoMailboxes {
    async fn create(&self, _: &MailboxAddress, _: &Labels, _: Vec<u8>) -> Result<()> {
        no_cluster()
    }

    async fn read(&self, _: &MailboxAddress) -> Result<Option<StoredMailbox>> {
        Ok(None)
    }

    async fn swap(&self, _: &MailboxAddress, _: &Mailbox, _: StoredMailbox) -> Result<Option<String>> {
        no_cluster()
    }

    async fn remove(&self, _: &MailboxAddress) -> Result<()> {
        no_cluster()
    }

    async fn find(&self, _: &str, _: &str) -> Result<Option<String>> {
        Ok(None)
    }
}
