//! A record in memory, with its changes written behind in batches.

mod layout;
mod persist;
mod shard;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use self::layout::Layout;
pub use self::shard::{MemoryShards, Shards, StoreError, StoredShard};
use crate::record::{Entries, Entry, Head, Marker};

pub struct RecordHandle {
    shards: Arc<dyn Shards>,
    state: Mutex<Contents>,
    /// Somebody waits for a write.
    wanted: Notify,
    /// The work is over, so no more edits will gather.
    ending: Notify,
    /// How many of the edits are safe.
    written: Mutex<u64>,
    /// Wakes those who wait for a write, in their order. A `watch` would wake them at random, which no seed repeats.
    wrote: Notify,
}

struct Contents {
    head: Arc<Head>,
    entries: Arc<Entries>,
    layout: Layout,
    edits: u64,
}

impl RecordHandle {
    /// A copy to try things out on. It is never stored.
    pub fn draft(&self) -> Self {
        let Contents { head, entries, .. } = &*self.state.lock();
        let state =
            Contents { head: head.clone(), entries: entries.clone(), layout: Layout::new(), edits: 0 };
        Self {
            shards: Arc::new(MemoryShards::default()),
            state: Mutex::new(state),
            wanted: Notify::new(),
            ending: Notify::new(),
            written: Mutex::new(u64::MAX),
            wrote: Notify::new(),
        }
    }

    /// Whether any of it has been stored.
    pub fn exists(&self) -> bool {
        self.state.lock().layout.is_stored()
    }

    pub fn head(&self) -> Arc<Head> {
        self.state.lock().head.clone()
    }

    /// The entries as they are now. An edit while this is held copies them, so do not keep it.
    pub fn snapshot(&self) -> Arc<Entries> {
        self.state.lock().entries.clone()
    }

    pub fn read<T>(&self, look: impl FnOnce(&Entries) -> T) -> T {
        look(&self.state.lock().entries)
    }

    pub fn entry(&self, marker: &Marker) -> Option<Entry> {
        self.read(|entries| entries.get(marker).cloned())
    }

    /// Counts the edits. One that changes nothing is none, and is never written.
    pub fn edits(&self) -> u64 {
        self.state.lock().edits
    }

    pub fn edit_head(&self, change: impl FnOnce(&mut Head)) {
        let mut state = self.state.lock();
        let mut head = Head::clone(&state.head);
        change(&mut head);
        if head != *state.head {
            state.head = Arc::new(head);
            state.layout.touch_head();
            state.edits += 1;
        }
    }

    pub fn put(&self, entry: Entry) {
        self.put_all(vec![entry]);
    }

    /// Adds or replaces these entries as one transition.
    pub fn put_all(&self, entries: Vec<Entry>) {
        let mut state = self.state.lock();
        #[cfg(test)]
        let paths: Vec<String> = entries.iter().map(|entry| entry.path.clone()).collect();
        for entry in entries {
            if state.entries.get(&entry.marker) != Some(&entry) {
                state.layout.touch(&entry);
                Arc::make_mut(&mut state.entries).put(entry);
                state.edits += 1;
            }
        }
        #[cfg(test)]
        paths.iter().for_each(|path| state.entries.check(path).unwrap());
    }

    /// Does nothing if there is no such entry.
    pub fn edit(&self, marker: &Marker, change: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.entry(marker) {
            change(&mut entry);
            self.put(entry);
        }
    }

    pub fn remove(&self, marker: &Marker) {
        let mut state = self.state.lock();
        if Arc::make_mut(&mut state.entries).remove(marker).is_some() {
            state.layout.forget(marker);
            state.edits += 1;
        }
    }

    /// Returns once every edit so far is stored. Only for use within [`with_write_behind`](Self::with_write_behind), which
    /// ends the work if a write fails.
    pub async fn flush(&self) {
        let edits = self.edits();
        // It is made before each look, so that a write in between is not missed.
        let mut wrote = self.wrote.notified();
        if *self.written.lock() < edits {
            self.wanted.notify_one();
        }
        while *self.written.lock() < edits {
            wrote.await;
            wrote = self.wrote.notified();
        }
    }
}
