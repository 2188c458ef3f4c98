//! The keys of an entry's saved data. Each says what shape its value has.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::SavedData;
use crate::template::Value;

/// Its name and its shape are stored data, which every later release must read.
pub struct Key<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> Key<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    pub const fn name(self) -> &'static str {
        self.0
    }
}

impl<T: DeserializeOwned> Key<T> {
    /// The value in an entry's data, unless there is none of this shape.
    pub fn get(self, data: &SavedData) -> Option<T> {
        data.read(self.0)
    }
}

impl<T: Into<Value>> Key<T> {
    pub fn set(self, data: &mut SavedData, value: T) {
        data.insert(self.0, &value.into());
    }
}

/// The name that the resource has in the cloud, which status shows.
pub const PHYSICAL_NAME: Key<String> = Key::new("physicalName");
/// How the guest reaches the resource's mailbox, which status shows.
pub const TRANSPORT: Key<String> = Key::new("transport");
/// What a group or provider template hands to the next walk.
pub const MEMORY: Key<Value> = Key::new("memory");
/// Changes each time that `spec.rerun` asks a deployment for another run.
pub const RERUN: Key<u64> = Key::new("rerun");
/// The head's epoch when a token had the instance replaced. Until that apply is finished, it can be called off.
pub const REPLACED_IN: Key<u64> = Key::new("replacedIn");
/// The stamp of the apply whose rollback has had the instance replaced.
pub const REPLACED_UNDOING: Key<String> = Key::new("replacedUndoing");
/// A composite's type as status may show it, if a secret is part of the real one.
pub const MASKED_TYPE: Key<String> = Key::new("maskedType");
/// How often a delete of the resource was begun and then called off.
pub const DELETES_CALLED_OFF: Key<u64> = Key::new("deletesCalledOff");
/// A ScalingPolicy has dropped the group's members whose numbers are below this one.
pub const SCALED_IN_BELOW: Key<u64> = Key::new("scaledInBelow");
