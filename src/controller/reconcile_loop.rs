//! The loop of one object's task.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::Operator;
use super::conditions::ObjectState;
use super::limiter::{Interruption, Turn, WaitingObject};
use super::notice;
use super::places::Tenant;
use super::reconciler::Reconciler;
use super::schedule::Schedule;
use super::tasks::ChangeNotifier;
use crate::allowance::Demand;
use crate::engine::Failure;

/// A shorter wait is not worth a write.
const WAIT_SHOWN_AFTER: Duration = Duration::from_secs(3);
/// As a multiple of the time that the notice took.
const REST_AFTER_NOTICE: u32 = 2;
const WAITING: &str = "waiting for its turn: the operator has as many runs in progress as it allows";

pub trait Reconcile: Send + Sync {
    /// Reads the object and does what `schedule` admits. The error is one that could not be put on the object.
    fn reconcile(
        &mut self,
        notifier: &ChangeNotifier,
        schedule: &mut Schedule,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// What a reconcile would give the schedule now, if that can be read.
    fn fingerprint(&self) -> impl Future<Output = Option<String>> + Send;
}

/// Never returns: the task is stopped when its object goes.
pub async fn reconcile_forever<K, S>(mut reconciler: Reconciler<K, S>, notifier: &ChangeNotifier)
where
    Reconciler<K, S>: Reconcile,
{
    let (operator, owner) = (reconciler.operator.clone(), reconciler.owner.clone());
    // Tasks decide by other objects, and after a start some kinds are listed later than others.
    operator.index.until_listed().await;
    let (mut schedule, mut was_notified) = (Schedule::default(), false);
    let (mut demand, mut place, mut given_way) = (Demand::default(), None, 0);
    loop {
        let summary = operator.index.get(&owner).unwrap_or_default();
        let is_routine = summary.observed && !was_notified;
        let tenant =
            Tenant { namespace: owner.namespace.clone(), credentials: summary.credentials, is_routine };
        let waiting = WaitingObject { tenant, notifier, demand, place: place.take() };
        let turn = wait_for_turn(&operator, &reconciler, waiting, &mut schedule).await;
        was_notified |= turn.was_notified;
        schedule.was_notified = was_notified;
        // Boxed only now, so that an object which waits takes little memory.
        let work = Box::pin(reconciler.reconcile(notifier, &mut schedule));
        let (result, held) =
            operator.limiter.run(turn, given_way, AssertUnwindSafe(work).catch_unwind()).await;
        // A run that is only starting again does not go to the end of the queue.
        place =
            held.filter(|_| schedule.take_superseded() || matches!(result, Err(Interruption::Outgrown(_))));
        let result = match result {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => {
                Box::pin(notice::show(&operator, &owner, &ObjectState::Failed(Failure::crash()))).await;
                Err(Failure::crash())
            }
            Err(interruption) => {
                match interruption {
                    Interruption::Outgrown(more) => demand = demand.max(more),
                    Interruption::GaveWay => (given_way, was_notified) = (given_way + 1, false),
                }
                tracing::debug!(?demand, given_way, "starting again");
                schedule.resume();
                continue;
            }
        };
        (demand, given_way) = Default::default();
        if let Err(failure) = &result {
            tracing::warn!("{failure}");
            schedule.due = None;
            schedule.failed(failure.reason, Duration::MAX);
        }
        was_notified = match schedule.due {
            _ if notifier.is_forced() && result.is_ok() => true,
            Some(due) => tokio::time::timeout_at(due, notifier.notified()).await.is_ok(),
            None => notifier.notified().map(|()| true).await,
        };
    }
}

/// If it takes a while, and the object has something to do, its status says so.
async fn wait_for_turn<'a, K, S>(
    operator: &'a Operator,
    reconciler: &Reconciler<K, S>,
    waiting: WaitingObject<'_>,
    schedule: &mut Schedule,
) -> Turn<'a>
where
    Reconciler<K, S>: Reconcile,
{
    let is_routine = waiting.tenant.is_routine;
    let mut turn = pin!(operator.limiter.admit(waiting));
    let delayed = async {
        tokio::time::sleep(WAIT_SHOWN_AFTER).await;
        operator.limiter.notices.acquire().await
    };
    let permit = tokio::select! {
        biased;
        turn = &mut turn => return turn,
        permit = delayed => permit,
    };
    let summary = operator.index.get(&reconciler.owner).unwrap_or_default();
    let is_under_way = !summary.observed || ["Progressing", "Deleting"].contains(&&*summary.state);
    // The write is seen through. If it were dropped, it could land after those of the run.
    let show = async {
        if is_under_way
            || !is_routine && reconciler.fingerprint().await.is_some_and(|now| schedule.is_news(&now))
        {
            let state =
                if summary.deleted.is_some() { ObjectState::Deleting } else { ObjectState::Progressing };
            notice::show(operator, &reconciler.owner, &state(WAITING.to_owned())).await;
            // The inputs may go back to what they were, and a run must still take the notice down.
            schedule.resume();
        }
    };
    let began = Instant::now();
    Box::pin(show).await;
    // Thousands of notices in a row would take the API server from the runs.
    tokio::select! {
        biased;
        turn = &mut turn => return turn,
        () = tokio::time::sleep(began.elapsed() * REST_AFTER_NOTICE) => drop(permit),
    }
    turn.await
}
