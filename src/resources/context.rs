//! What the engine hands to a resource type for one call.

use std::borrow::Borrow;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Class, Error, Key, Result, map_of};
use crate::openstack::Cloud;
use crate::plan::{ComputedResource, Difference};
use crate::record::key::{DELETES_CALLED_OFF, PHYSICAL_NAME};
use crate::record::{Marker, SavedData};
use crate::software::GuestAccess;
use crate::template::{Map, Outcome, Properties, Value};

/// Another resource of the same stack.
#[derive(Clone, Debug)]
pub struct Peer {
    pub id: Option<String>,
    pub type_name: String,
    pub marker: Marker,
    pub properties: Properties,
    pub outcome: Outcome,
    /// What it [saved](Context::save). For a group, its memory is under `memory`.
    pub data: SavedData,
    /// Hotplate did not make it.
    pub external: bool,
    /// This run has a permit to delete it, and no policy asks to retain it or to take a snapshot first.
    pub doomed: bool,
}

/// The engine's side of a [`Context`].
#[async_trait]
pub trait RecordAccess: Send + Sync {
    fn saved(&self, marker: &Marker, key: &str) -> Option<Value>;

    /// Changes saved data in memory. Null removes the key.
    fn set(&self, marker: &Marker, key: &str, value: Value);

    /// Returns once everything set so far is in the record.
    async fn flush(&self) -> Result<()>;

    /// The finished resource or group of this stack whose reference or id this is.
    fn peer(&self, reference: &str) -> Option<Peer>;

    /// What changes with each fresh disk of a server, if it is at rest in a Stack whose outputs this one reads.
    async fn producers_disk(&self, server: &str) -> Result<Option<String>>;

    /// Whether the instance ever became usable, and so may hold something of value.
    fn was_ready(&self, marker: &Marker) -> bool;

    /// Says how a resource that was just written differs from what was sent. The engine would otherwise read it to find that out.
    fn read_back(&self, marker: &Marker, differences: Vec<Difference>);

    /// The resource that needs no cloud, such as a software config, whose reference this is.
    fn config(&self, reference: &str) -> Option<Arc<ComputedResource>>;

    /// Whether any template could read an attribute of this name. Costly ones are fetched only then.
    fn reads_attribute(&self, name: &str) -> bool;

    /// Names the inputs that are being applied. It changes when the user changes any of them.
    fn revision(&self) -> String;

    /// The user asked to take over what an earlier record made, so what can carry no marker may exist already.
    fn is_adopting(&self) -> bool;

    /// Says in status what the resource is waiting for.
    fn progress(&self, marker: &Marker, message: String);

    /// Asks for another run after this long at most, for signals that nothing announces.
    fn requeue_after(&self, after: std::time::Duration);
}

/// One resource, and the means to act on it.
#[derive(Clone)]
pub struct Context {
    pub path: String,
    /// Its name in its own template.
    pub name: String,
    pub stack_name: String,
    pub stack_id: String,
    pub marker: Marker,
    /// What is wanted; for a delete or an observation, what was last applied.
    pub properties: Properties,
    /// The resource's `metadata:` section.
    pub metadata: Properties,
    /// Known from the end of `create` on.
    pub id: Option<String>,
    /// Hotplate did not make it, and must not change it.
    pub external: bool,
    /// An earlier attempt was cut short, so something that `prepare` makes may exist although it is not saved.
    pub resumed: bool,
    /// The value of the `hotplate.dev/reconcile` annotation. What failed under another value is tried again.
    pub attempt: String,
    pub cloud: Option<Cloud>,
    pub guests: GuestAccess,
    pub record: Arc<dyn RecordAccess>,
}

impl Context {
    pub fn cloud(&self) -> Result<&Cloud> {
        self.cloud
            .as_ref()
            .ok_or_else(|| Error::invalid("this resource needs a cloud, but spec.cloud is not set"))
    }

    pub fn id(&self) -> Result<&str> {
        self.id.as_deref().ok_or_else(|| Error::new(Class::Broken, "it was never created"))
    }

    /// `STACK-RESOURCE-NONCE` as in Heat, cut in front of the nonce to at most `limit` bytes.
    pub fn generated_name(&self, limit: usize) -> String {
        let nonce = self.marker.nonce();
        let stem = format!("{}-{}", self.stack_name, self.name);
        let room = stem.floor_char_boundary(limit.saturating_sub(nonce.len() + 1));
        format!("{}-{nonce}", &stem[..room])
    }

    /// The name for the snapshot before a delete. A delete that was called off and begun again gets a new one.
    pub fn snapshot_name(&self, limit: usize) -> String {
        match self.saved(DELETES_CALLED_OFF).ok().flatten() {
            Some(count) => format!("{}-{count}", self.generated_name(limit.saturating_sub(8))),
            None => self.generated_name(limit),
        }
    }

    /// The `name` property, or else a generated name.
    pub fn physical_name(&self, limit: usize) -> String {
        self.properties.text("name").map_or_else(|| self.generated_name(limit), str::to_owned)
    }

    /// Reads what [`save`](Self::save) or [`note`](Self::note) stored.
    pub fn saved<T: DeserializeOwned>(&self, key: Key<T>) -> Result<Option<T>> {
        let key = key.name();
        let unreadable = |error| Error::invalid(format!("the record's `{key}` cannot be read: {error}"));
        self.record.saved(&self.marker, key).map(serde_json::from_value).transpose().map_err(unreadable)
    }

    pub fn saved_or_default<T: DeserializeOwned + Default>(&self, key: Key<T>) -> Result<T> {
        Ok(self.saved(key)?.unwrap_or_default())
    }

    /// Stores a value with the resource, to be written with the next batch. A JSON null removes the key.
    pub fn note<T: Borrow<V>, V: Serialize + ?Sized>(&self, key: Key<T>, value: &V) -> Result<()> {
        let failed = |error| Error::invalid(format!("saving `{}`: {error}", key.name()));
        self.record.set(&self.marker, key.name(), serde_json::to_value(value).map_err(failed)?);
        Ok(())
    }

    /// As [`note`](Self::note), but returns only once the value is safe from a crash.
    pub async fn save<T: Borrow<V>, V: Serialize + ?Sized>(&self, key: Key<T>, value: &V) -> Result<()> {
        self.note(key, value)?;
        self.record.flush().await
    }

    /// Removes a key with the next batch.
    pub fn forget<T>(&self, key: Key<T>) -> Result<()> {
        self.record.set(&self.marker, key.name(), Value::Null);
        Ok(())
    }

    pub fn note_or_forget<T: Serialize>(&self, key: Key<T>, value: Option<T>) -> Result<()> {
        value.map_or_else(|| self.forget(key), |value| self.note(key, &value))
    }

    /// An outcome whose reference is the resource's id.
    pub fn outcome<'a>(&self, attributes: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Outcome> {
        self.outcome_of(map_of(attributes))
    }

    /// As [`outcome`](Self::outcome). An id that the template chose, such as a key pair's name, is as
    /// sensitive as the property that it came from.
    pub fn outcome_of(&self, attributes: Map) -> Result<Outcome> {
        let id = self.id()?;
        let gave_it = |name: &str| {
            self.properties.sensitive.contains(name)
                && self.properties.text(name).is_some_and(|text| text.trim() == id.trim())
        };
        let sensitive_reference = ["name", "id", "flavorid"].into_iter().any(gave_it);
        Ok(Outcome { sensitive_reference, ..Outcome::new(id, attributes) })
    }

    /// Notes the name for status to show. A sensitive one is left out, because status cannot tell that it is
    /// sensitive during an update, or after the template has stopped setting it.
    pub fn note_name(&self, name: &str) -> Result<()> {
        if self.properties.sensitive.contains("name") {
            self.forget(PHYSICAL_NAME)
        } else {
            self.note(PHYSICAL_NAME, name)
        }
    }

    /// Says how what was just written differs from what was sent, which spares the engine a read. After an error, it makes that read.
    pub fn read_back(&self, differences: Result<Vec<Difference>>) {
        if let Ok(differences) = differences {
            self.record.read_back(&self.marker, differences);
        }
    }

    pub fn waiting_for(&self, what: impl Into<String>) {
        self.record.progress(&self.marker, what.into());
    }
}
