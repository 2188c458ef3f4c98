//! Mailboxes that last as long as the process, for previews and tests.

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Address, Labels, Mailbox, Store, Stored};
use crate::openstack::Error;

#[derive(Default)]
pub struct Memory(Mutex<HashMap<Address, Stored>>);

#[async_trait]
impl Store for Memory {
    async fn create(&self, at: &Address, _: &Labels, bytes: Vec<u8>) -> Result<(), Error> {
        self.0.lock().entry(at.clone()).or_insert(Stored { version: String::new(), bytes });
        Ok(())
    }

    async fn read(&self, at: &Address) -> Result<Option<Stored>, Error> {
        Ok(self.0.lock().get(at).cloned())
    }

    async fn swap(&self, at: &Address, _: &Mailbox, next: Stored) -> Result<Option<String>, Error> {
        let mut all = self.0.lock();
        let Some(stored) = all.get_mut(at).filter(|stored| stored.version == next.version) else {
            return Ok(None);
        };
        *stored = Stored { version: uuid::Uuid::new_v4().to_string(), ..next };
        Ok(Some(stored.version.clone()))
    }

    async fn remove(&self, at: &Address) -> Result<(), Error> {
        self.0.lock().remove(at);
        Ok(())
    }

    async fn find(&self, namespace: &str, server_id: &str) -> Result<Option<String>, Error> {
        let serves = |stored: &Stored| {
            serde_json::from_slice(&stored.bytes)
                .is_ok_and(|m: Mailbox| m.server_id.as_deref() == Some(server_id))
        };
        let all = self.0.lock();
        Ok(all
            .iter()
            .find(|(at, stored)| at.namespace == namespace && serves(stored))
            .map(|(at, _)| at.id.clone()))
    }
}
