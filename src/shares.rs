//! An equal limit for each of many parties, so that none can take all of something that they share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub struct Shares<K> {
    size: usize,
    by_party: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Eq + Hash> Shares<K> {
    pub fn new(size: usize) -> Self {
        Self { size, by_party: Mutex::default() }
    }

    /// A party is remembered for as long as its share, or a permit of it, is held.
    pub fn of(&self, party: K) -> Arc<Semaphore> {
        let mut shares = self.by_party.lock();
        shares.get(&party).and_then(Weak::upgrade).unwrap_or_else(|| {
            if shares.len() == shares.capacity() {
                shares.retain(|_, share| share.strong_count() > 0);
            }
            let share = Arc::new(Semaphore::new(self.size));
            shares.insert(party, Arc::downgrade(&share));
            share
        })
    }
}
