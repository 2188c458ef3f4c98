//! Reading a record, and writing it so that a crash between any two shards leaves it whole.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::layout::{Layout, ShardSlot};
use super::shard::{Shard, Shards, StoreError, StoredShard};
use super::{Contents, RecordHandle};
use crate::allowance::{self, Part};
use crate::record::{Entries, FORMAT, Head};

/// How long an edit that nobody waits for stays unwritten.
const TICK: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 8;
/// Changes that are spread over many shards rewrite each for a few entries. A rest of this much for each shard
/// lets more of them gather, and keeps the volume in proportion to the length of the run.
const REST: Duration = Duration::from_millis(40);
/// A Secret holds 1 MiB.
const SPLIT_ABOVE: usize = 768 << 10;
const SPLIT_JSON_ABOVE: usize = 4 << 20;

/// A shard as it is to be written.
struct Pending {
    index: usize,
    bytes: Vec<u8>,
    version: Option<String>,
}

impl RecordHandle {
    /// Reads the record. If there is none, `fresh` is the head of one that is stored with its first edit.
    pub async fn open(shards: Arc<dyn Shards>, fresh: Head) -> Result<Self, StoreError> {
        let mut state =
            Contents { head: Arc::new(fresh), entries: Arc::default(), layout: Layout::new(), edits: 0 };
        let (first, mut next) = tokio::try_join!(shards.read(0), shards.read(1))?;
        match first {
            Some(first) => state.absorb(&*shards, 0, first).await?,
            None if next.is_some() => return Err(missing(&*shards, 0)),
            None => {}
        }
        // A crash can leave shards beyond those that the head knows of, but never a gap.
        let announced = state.layout.announced;
        let mut known = stream::iter(2..announced).map(|index| shards.read(index)).buffered(AT_ONCE);
        let mut index = 1;
        while let Some(stored) = next {
            state.absorb(&*shards, index, stored).await?;
            index += 1;
            next = match known.next().await {
                Some(read) => read?,
                None => shards.read(index).await?,
            };
        }
        drop(known);
        if index < announced {
            return Err(missing(&*shards, index));
        }
        Ok(Self {
            shards,
            state: Mutex::new(state),
            wanted: Notify::new(),
            ending: Notify::new(),
            written: Mutex::new(0),
            wrote: Notify::new(),
        })
    }

    pub async fn read_head(shards: &dyn Shards) -> Result<Option<Head>, StoreError> {
        let Some(first) = shards.read(0).await? else { return Ok(None) };
        Ok(Shard::decode(&shards.describe(0), &first.bytes)?.head.map(Cow::into_owned))
    }

    /// Runs `work`, and stores what it edits. If a write fails, the work is dropped and the handle is of no more use.
    pub async fn with_write_behind<T>(&self, work: impl Future<Output = T>) -> Result<T, StoreError> {
        let work = async {
            let result = work.await;
            self.ending.notify_one();
            self.flush().await;
            result
        };
        tokio::select! {
            biased;
            result = work => Ok(result),
            error = self.write_behind() => Err(error),
        }
    }

    /// Removes a record that has no entries left.
    pub async fn erase(&self) -> Result<(), StoreError> {
        let (count, head) = {
            let mut state = self.state.lock();
            let count = state.layout.slots.len();
            state.layout.slots.truncate(1);
            (count, (count > 1).then(|| state.encode(0, 1)).transpose()?)
        };
        if let Some(head) = head {
            self.store(head).await?;
        }
        for index in (0..count).rev() {
            self.shards.remove(index).await?;
        }
        Ok(())
    }

    async fn write_behind(&self) -> StoreError {
        loop {
            let _ = tokio::time::timeout(TICK, self.wanted.notified()).await;
            if self.edits() > *self.written.lock() {
                match self.write_batch().await {
                    Ok(0 | 1) => {}
                    Ok(rewritten) => {
                        let rest = REST.saturating_mul(u32::try_from(rewritten - 1).unwrap_or(u32::MAX));
                        let _ = tokio::time::timeout(rest, self.ending.notified()).await;
                    }
                    Err(error) => return error,
                }
            }
        }
    }

    /// Returns how many shards it wrote that were stored already, the first aside.
    async fn write_batch(&self) -> Result<usize, StoreError> {
        self.claim().await?;
        let (edits, batch) = self.state.lock().take_batch()?;
        let (new, old): (Vec<_>, Vec<_>) = batch.into_iter().partition(|shard| shard.version.is_none());
        let (head, rest): (Vec<_>, Vec<_>) = old.into_iter().partition(|shard| shard.index == 0);
        let wrote_head = !head.is_empty() || new.iter().any(|shard| shard.index == 0);
        let rewritten = rest.len();
        // New shards go first and in order: an entry that moves is never in no shard, and there is no gap.
        for shard in new {
            self.store(shard).await?;
        }
        stream::iter(rest).map(Ok).try_for_each_concurrent(AT_ONCE, |shard| self.store(shard)).await?;
        for shard in head {
            self.store(shard).await?;
        }
        if !wrote_head {
            self.verify(0).await?;
        }
        *self.written.lock() = edits;
        self.wrote.notify_waiters();
        Ok(rewritten)
    }

    /// Two writers could put the same new resource into different shards, and no version would clash. So
    /// each changes the first shard before it starts, and looks at that shard after each batch.
    async fn claim(&self) -> Result<(), StoreError> {
        let stored = {
            let mut state = self.state.lock();
            let layout = &mut state.layout;
            if layout.claim.is_some() || layout.slots.len() == 1 {
                return Ok(());
            }
            layout.claim = Some(uuid::Uuid::new_v4().to_string());
            layout.slots.iter().filter(|slot| slot.version.is_some()).count()
        };
        let (version, claim) = {
            let state = self.state.lock();
            (state.layout.slots[0].version.clone(), state.layout.claim.clone())
        };
        // Only the claim may change here: the entries in memory can depend on shards that are not stored yet.
        let bytes = match (self.shards.read(0).await?, &version) {
            (Some(first), Some(version)) if first.version == *version => {
                let shard = Shard::decode(&self.shards.describe(0), &first.bytes)?;
                Shard { claim: claim.map(Cow::Owned), ..shard }.encode()?.0
            }
            (None, None) => self.state.lock().shard(0, 1, false).encode()?.0,
            _ => return Err(StoreError::Conflict),
        };
        self.store(Pending { index: 0, bytes, version }).await?;
        self.state.lock().layout.slots[0].dirty |= stored == 0;
        stream::iter(1..stored).map(Ok).try_for_each_concurrent(AT_ONCE, |index| self.verify(index)).await
    }

    async fn verify(&self, index: usize) -> Result<(), StoreError> {
        let found = self.shards.read(index).await?.map(|stored| stored.version);
        let unchanged = found == self.state.lock().layout.slots[index].version;
        if unchanged { Ok(()) } else { Err(StoreError::Conflict) }
    }

    async fn store(&self, shard: Pending) -> Result<(), StoreError> {
        let version = self.shards.write(shard.index, shard.bytes, shard.version.as_deref()).await?;
        self.state.lock().layout.slots[shard.index].version = Some(version);
        Ok(())
    }
}

fn missing(shards: &dyn Shards, index: usize) -> StoreError {
    StoreError::Unusable(format!(
        "{} is missing from the record; restore it from a backup, or remove the record's other parts and \
         take the resources over with the annotation hotplate.dev/unrecorded: Adopt",
        shards.describe(index)
    ))
}

impl Contents {
    async fn absorb(
        &mut self,
        shards: &dyn Shards,
        index: usize,
        stored: StoredShard,
    ) -> Result<(), StoreError> {
        let name = shards.describe(index);
        let json = Shard::unpack(&name, &stored.bytes)?;
        self.layout.cost += allowance::cost_of_json(&json) / 2;
        allowance::require(Part::Record, self.layout.cost).await;
        let (shard, bytes) = (Shard::parse(&name, &json)?, json.len());
        let slot = ShardSlot { bytes, version: Some(stored.version), ..ShardSlot::default() };
        match (index, shard.head) {
            (0, Some(head)) => {
                self.head = Arc::new(head.into_owned());
                self.layout.announced = shard.shards.unwrap_or(1);
                self.layout.slots[0] = slot;
            }
            (1.., None) if shard.stack_id == self.head.stack_id => self.layout.slots.push(slot),
            _ => {
                return Err(StoreError::Unusable(format!(
                    "{name} is not of this record; restore all parts of the record from one backup"
                )));
            }
        }
        // An entry that was on the move is in two shards, and the later one has it as it is now.
        let entries: &mut Entries = Arc::make_mut(&mut self.entries);
        for entry in shard.entries {
            self.layout.settle(entry.marker.clone(), index);
            entries.put(entry.into_owned());
        }
        Ok(())
    }

    fn shard(&self, index: usize, count: usize, with_entries: bool) -> Shard<'_> {
        let members = self.layout.slots[index].members.iter().filter(|_| with_entries);
        let entries: Vec<_> =
            members.filter_map(|marker| self.entries.get(marker)).map(Cow::Borrowed).collect();
        let is_newer =
            index == 0 && !self.head.tokens.is_empty() || entries.iter().any(|it| it.transfer.is_some());
        Shard {
            format: if is_newer { FORMAT } else { 1 },
            stack_id: Cow::Borrowed(&self.head.stack_id),
            head: (index == 0).then_some(Cow::Borrowed(&self.head)),
            shards: (index == 0).then_some(count),
            claim: self.layout.claim.as_deref().filter(|_| index == 0).map(Cow::Borrowed),
            entries,
        }
    }

    fn encode(&mut self, index: usize, count: usize) -> Result<Pending, StoreError> {
        let (bytes, length) = self.shard(index, count, true).encode()?;
        let slot = &mut self.layout.slots[index];
        slot.bytes = length;
        Ok(Pending { index, bytes, version: slot.version.clone() })
    }

    /// The changed shards in order, and how many edits they cover.
    fn take_batch(&mut self) -> Result<(u64, Vec<Pending>), StoreError> {
        'again: loop {
            let count = self.layout.slots.len();
            self.layout.slots[0].dirty |= self.layout.announced != count;
            let mut batch = Vec::new();
            for index in 0..count {
                if self.layout.slots[index].dirty {
                    let shard = self.encode(index, count)?;
                    let large =
                        shard.bytes.len() > SPLIT_ABOVE || self.layout.slots[index].bytes > SPLIT_JSON_ABOVE;
                    // A first shard that is not stored yet must not speak of later ones.
                    if large && self.layout.is_stored() && self.layout.split(index) {
                        continue 'again;
                    }
                    batch.push(shard);
                }
            }
            self.layout.slots.iter_mut().for_each(|slot| slot.dirty = false);
            self.layout.announced = count;
            return Ok((self.edits, batch));
        }
    }
}
