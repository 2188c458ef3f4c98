//! The limit on one login's calls in flight, and whose turn it is.
//!
//! Neither one user nor one service may take every permit. So a call seldom waits for a slow one of another
//! Stack, or for a service that hangs.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::Service;

/// A user may have so many writes to Neutron in flight, unless the limit is too low for that.
const FEWEST_WRITES: usize = 6;

pub(super) struct CallLimiter {
    limit: usize,
    all: Semaphore,
    services: Mutex<HashMap<Service, Arc<Semaphore>>>,
}

/// One user's queues. Reads have their own, because other users may be waiting to share one.
#[derive(Default)]
pub(super) struct UserQueues(Mutex<HashMap<(Service, bool), Arc<UserQueue>>>);

struct UserQueue {
    share: Arc<Semaphore>,
    /// Only one call of each queue waits for a permit, so the queues take turns.
    turnstile: tokio::sync::Mutex<()>,
}

pub(super) type CallPermit<'a> = (OwnedSemaphorePermit, OwnedSemaphorePermit, SemaphorePermit<'a>);

impl CallLimiter {
    pub fn new(limit: usize) -> Self {
        let limit = limit.clamp(1, Semaphore::MAX_PERMITS);
        Self { limit, all: Semaphore::new(limit), services: Mutex::default() }
    }

    /// Neutron does its work within the call, so more writes at once only queue there, and would hold the permits that other
    /// services need. Nova and Cinder only accept theirs, and the sooner they do, the sooner a boot is over.
    fn share_of_user(&self, service: Service, writes: bool) -> usize {
        let most = self.limit - self.limit / 4;
        let is_narrow = writes && service == Service::Network;
        if is_narrow { most.min(FEWEST_WRITES.max(self.limit / 4)) } else { most }
    }

    pub async fn take(&self, queues: &UserQueues, service: Service, writes: bool) -> Option<CallPermit<'_>> {
        let new = || {
            let share = Arc::new(Semaphore::new(self.share_of_user(service, writes)));
            Arc::new(UserQueue { share, turnstile: tokio::sync::Mutex::default() })
        };
        let queue = queues.0.lock().entry((service, writes)).or_insert_with(new).clone();
        let share = queue.share.clone().acquire_owned().await.ok()?;
        let _turn = queue.turnstile.lock().await;
        let new = || Arc::new(Semaphore::new(self.limit - self.limit / 8));
        let of_service = self.services.lock().entry(service).or_insert_with(new).clone();
        Some((share, of_service.acquire_owned().await.ok()?, self.all.acquire().await.ok()?))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::Service::{Compute, Network, Volume};
    use super::*;

    #[test]
    fn a_flood_leaves_room_for_another_user_and_another_service_within_the_limit() {
        let (limiter, [huge, small, third]) = (CallLimiter::new(8), [(); 3].map(|()| UserQueues::default()));
        let flood = |queues, service| {
            std::iter::from_fn(|| limiter.take(queues, service, true).now_or_never()?).collect::<Vec<_>>()
        };
        let held = [flood(&huge, Network), flood(&small, Network), flood(&third, Volume)];
        assert_eq!(held.each_ref().map(Vec::len), [6, 1, 1]);
        assert!(flood(&third, Compute).is_empty());
    }

    #[test]
    fn slow_writes_to_neutron_leave_the_rest_to_nova() {
        let (limiter, queues) = (CallLimiter::new(32), UserQueues::default());
        let flood = |service| {
            std::iter::from_fn(|| limiter.take(&queues, service, true).now_or_never()?).collect::<Vec<_>>()
        };
        assert_eq!([Network, Compute].map(flood).each_ref().map(Vec::len), [8, 24]);
    }

    #[test]
    fn a_read_passes_the_writes_of_its_own_user() {
        let (limiter, queues) = (CallLimiter::new(8), UserQueues::default());
        let mut writes: Vec<_> = (0..100).map(|_| Box::pin(limiter.take(&queues, Network, true))).collect();
        let sent: Vec<_> = writes.iter_mut().filter_map(|write| write.now_or_never()).collect();
        assert_eq!(sent.len(), 6);
        assert!(limiter.take(&queues, Network, false).now_or_never().is_some());
    }
}
