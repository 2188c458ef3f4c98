//! Which reconciles may begin, and when one that is in progress must give way.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::sleep;

use super::places::{Place, Places, Tenant};
use super::tasks::ChangeNotifier;
use crate::allowance::{Allowance, Demand, MemoryPool};
use crate::shares::Shares;

/// A small run takes well under a mebibyte.
const PLACES: usize = 256;
/// The first moments of a run are when it takes CPU. After this long it is waiting for something.
const STARTING: Duration = Duration::from_millis(500);
/// A run keeps its place for this long whoever waits. Each time that it gives way, it gets twice as long the next.
const FIRST_SLICE: Duration = Duration::from_secs(300);

const MOST_DOUBLINGS: u32 = 4;

type StartPermit<'a> = Option<(OwnedSemaphorePermit, SemaphorePermit<'a>)>;

pub struct FairLimiter {
    memory: MemoryPool,
    /// One of each namespace's runs queues for much memory, so that the namespaces take turns.
    memory_turnstiles: Shares<String>,
    places: Places,
    /// Runs for a change have their own, so that they do not wait behind the checks after a restart.
    starting: [Semaphore; 2],
    starting_of_tenant: Shares<Tenant>,
    /// For those who say in status that they wait.
    pub notices: Semaphore,
}

/// An object that asks for a turn.
pub struct WaitingObject<'a> {
    pub tenant: Tenant,
    pub notifier: &'a ChangeNotifier,
    /// Known only if an earlier try has outgrown its allowance.
    pub demand: Demand,
    /// The place of such a try, or of a run that a newer spec has superseded.
    pub place: Option<Place>,
}

pub struct Turn<'a> {
    allowance: Arc<Allowance>,
    place: Option<Place>,
    start: StartPermit<'a>,
    /// A notification came while it waited for a routine turn.
    pub was_notified: bool,
}

/// Why a run was dropped. It goes on from its record, as after a restart.
pub enum Interruption {
    Outgrown(Demand),
    GaveWay,
}

impl FairLimiter {
    pub fn new(mebibytes: u32) -> Self {
        Self {
            memory: MemoryPool::new(mebibytes),
            memory_turnstiles: Shares::new(1),
            places: Places::new(PLACES),
            starting: [24, 24].map(Semaphore::new),
            starting_of_tenant: Shares::new(16),
            notices: Semaphore::new(1),
        }
    }

    /// Holds nothing of the object meanwhile.
    pub async fn admit(&self, waiting: WaitingObject<'_>) -> Turn<'_> {
        let WaitingObject { mut tenant, notifier, demand, place } = waiting;
        let mut was_notified = false;
        if tenant.is_routine && place.is_none() {
            tokio::select! {
                biased;
                turn = self.enter(tenant.clone(), None, demand) => return turn,
                () = notifier.notified() => (tenant.is_routine, was_notified) = (false, true),
            }
        }
        Turn { was_notified, ..self.enter(tenant, place, demand).await }
    }

    async fn enter(&self, tenant: Tenant, place: Option<Place>, demand: Demand) -> Turn<'_> {
        let place = match place {
            None => self.places.take(tenant.clone()).await,
            kept => kept,
        };
        let turnstile = match demand.needs_much() {
            true => self.memory_turnstiles.of(tenant.namespace.clone()).acquire_owned().await.ok(),
            false => None,
        };
        let allowance = self.memory.reserve(demand).await;
        drop(turnstile);
        let starting = &self.starting[usize::from(tenant.is_routine)];
        let share = self.starting_of_tenant.of(tenant).acquire_owned().await.ok();
        Turn { allowance, place, start: share.zip(starting.acquire().await.ok()), was_notified: false }
    }

    /// `given_way` counts how often the run has given way since it last came to its end. The place is handed back.
    pub async fn run<T>(
        &self,
        turn: Turn<'_>,
        given_way: u32,
        work: impl Future<Output = T>,
    ) -> (Result<T, Interruption>, Option<Place>) {
        let Turn { allowance, place, start, .. } = turn;
        let give_way = async {
            sleep(STARTING).await;
            drop(start);
            sleep(FIRST_SLICE * 2_u32.pow(given_way.min(MOST_DOUBLINGS))).await;
            while !place.as_ref().is_some_and(Place::is_awaited) && !allowance.is_awaited() {
                // Uneven, so that no more runs give way than are waited for.
                sleep(Duration::from_millis(fastrand::u64(1000..5000))).await;
            }
        };
        let result = tokio::select! {
            biased;
            result = allowance.run(work) => result.map_err(Interruption::Outgrown),
            () = give_way => Err(Interruption::GaveWay),
        };
        (result, place)
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::{FutureExt, poll};
    use tokio::time::Instant;

    use super::*;

    fn waiting<'a>(credentials: &str, notifier: &'a ChangeNotifier, is_routine: bool) -> WaitingObject<'a> {
        let tenant =
            Tenant { namespace: "team".to_owned(), credentials: Some(credentials.to_owned()), is_routine };
        WaitingObject { tenant, notifier, demand: Demand::default(), place: None }
    }

    #[test]
    fn a_tenant_that_hangs_leaves_turns_for_another() {
        let (limiter, notifier) = (FairLimiter::new(1), ChangeNotifier::default());
        for is_routine in [false, true] {
            let admit =
                |credentials| limiter.admit(waiting(credentials, &notifier, is_routine)).now_or_never();
            let held: Vec<_> = std::iter::from_fn(|| admit("dead")).collect();
            assert_eq!(held.len(), 16);
            assert!(admit("alive").is_some());
        }
    }

    #[tokio::test]
    async fn checks_that_hang_do_not_pile_up_and_a_change_passes_them() {
        let (limiter, notifier) = (FairLimiter::new(1), ChangeNotifier::default());
        let check = || limiter.admit(waiting("dead", &notifier, true)).now_or_never()?.place;
        let hanging: Vec<_> = tokio::task::unconstrained(async { std::iter::from_fn(check).collect() }).await;
        assert_eq!(hanging.len(), PLACES / 2);
        let mut queued = Box::pin(limiter.admit(waiting("dead", &notifier, true)));
        assert!(poll!(&mut queued).is_pending());
        notifier.notify();
        assert!(queued.await.was_notified);
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_run_gives_way_only_to_one_that_waits_and_later_each_time() {
        let limiter = FairLimiter { places: Places::new(1), ..FairLimiter::new(1) };
        let notifier = ChangeNotifier::default();
        let admit = || limiter.admit(waiting("slow", &notifier, false));
        assert!(limiter.run(admit().await, 0, sleep(FIRST_SLICE * 9)).await.0.is_ok());
        for (given_way, slices) in [(0, 1), (2, 4)] {
            let (turn, start) = (admit().await, Instant::now());
            let (result, _) = tokio::join!(
                limiter.run(turn, given_way, pending::<()>()).map(|(result, _)| result),
                admit()
            );
            assert!(matches!(result, Err(Interruption::GaveWay)));
            assert_eq!(start.elapsed().as_secs(), slices * FIRST_SLICE.as_secs());
        }
    }
}
