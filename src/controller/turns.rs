//! Which reconciles may begin. The first moments of one are when it takes memory and CPU.

use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::directory::Brief;
use super::tasks::Bell;
use crate::shares::Shares;

/// After this long a run is waiting for something, and gives its place to another.
const STARTING: Duration = Duration::from_millis(500);

/// A namespace, and the name of a credentials Secret in it.
type Party = (String, Option<String>);
type Place<'a> = Option<(OwnedSemaphorePermit, SemaphorePermit<'a>)>;

/// No party gets every place, since its cloud may never answer.
struct Queue {
    places: Semaphore,
    parties: Shares<Party>,
}

impl Queue {
    fn new(places: usize, for_a_party: usize) -> Self {
        Self { places: Semaphore::new(places), parties: Shares::new(for_a_party) }
    }

    async fn enter(&self, party: &Party) -> Place<'_> {
        Some((self.parties.of(party.clone()).acquire_owned().await.ok()?, self.places.acquire().await.ok()?))
    }
}

pub struct Turns {
    /// What somebody waits for has a queue of its own, or it would stand behind every check after a restart.
    awaited: Queue,
    routine: Queue,
    /// Held until a check ends or finds work, or those of a cloud that hangs would pile up in memory.
    checks: Queue,
}

impl Default for Turns {
    fn default() -> Self {
        Self { awaited: Queue::new(24, 16), routine: Queue::new(24, 16), checks: Queue::new(256, 64) }
    }
}

/// An object that asks for a turn.
pub struct Applicant<'a> {
    pub namespace: &'a str,
    pub brief: Brief,
    pub bell: &'a Bell,
    /// Its bell woke it, and no timer.
    pub prompted: bool,
    /// It has been read before, so a change of any of its sources rings its bell.
    pub known: bool,
}

struct Admission<'a> {
    place: Place<'a>,
    check: Place<'a>,
    prompted: bool,
}

impl Turns {
    /// The work is told whether the bell prompted it. It is only built once it has its place, so that an object
    /// which waits for one takes no memory.
    pub async fn run<F: Future>(&self, applicant: Applicant<'_>, work: impl FnOnce(bool) -> F) -> F::Output {
        let bell = applicant.bell;
        let Admission { place, check, prompted } = self.admit(applicant).await;
        let give_way = async {
            tokio::join!(
                tokio::time::sleep(STARTING).map(|()| drop(place)),
                bell.working().map(|()| drop(check))
            );
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = give_way => never,
            result = Box::pin(work(prompted)) => result,
        }
    }

    async fn admit(&self, applicant: Applicant<'_>) -> Admission<'_> {
        let Applicant { namespace, brief, bell, mut prompted, known } = applicant;
        let is_check =
            known && brief.credentials.is_some() && ["Succeeded", "LoginFailed"].contains(&&*brief.state);
        let party = (namespace.to_owned(), brief.credentials);
        if brief.observed && !prompted {
            let routine = async {
                let check = if is_check { self.checks.enter(&party).await } else { None };
                Admission { place: self.routine.enter(&party).await, check, prompted: false }
            };
            tokio::select! {
                biased;
                admission = routine => return admission,
                () = bell.rung() => prompted = true,
            }
        }
        Admission { place: self.awaited.enter(&party).await, check: None, prompted }
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;

    fn ready<'a>(credentials: &str, bell: &'a Bell, prompted: bool) -> Applicant<'a> {
        let (credentials, state) = (Some(credentials.to_owned()), "Succeeded".to_owned());
        let brief = Brief { credentials, state, observed: true, ..Brief::default() };
        Applicant { namespace: "team", brief, bell, prompted, known: true }
    }

    #[test]
    fn a_party_that_hangs_leaves_places_for_another() {
        let (turns, bell) = (Turns::default(), Bell::default());
        for prompted in [false, true] {
            let admit = |credentials| turns.admit(ready(credentials, &bell, prompted)).now_or_never();
            let held: Vec<_> = std::iter::from_fn(|| admit("dead")).collect();
            assert_eq!(held.len(), 16);
            assert!(admit("alive").is_some());
        }
    }

    #[test]
    fn checks_that_hang_do_not_pile_up_and_a_change_passes_them() {
        let (turns, bell) = (Turns::default(), Bell::default());
        let check = || Some(turns.admit(ready("dead", &bell, false)).now_or_never()?.check);
        let hanging: Vec<_> = std::iter::from_fn(check).collect();
        assert_eq!(hanging.len(), 64);
        futures::executor::block_on(async {
            let mut queued = Box::pin(turns.admit(ready("dead", &bell, false)));
            assert!(poll!(&mut queued).is_pending());
            bell.ring();
            assert!(queued.await.prompted);
        });
    }

    #[tokio::test]
    async fn a_check_that_finds_work_gives_its_place_back() {
        let (turns, bell) = (Turns::default(), Bell::default());
        let mut run = Box::pin(turns.run(ready("slow", &bell, false), |_| std::future::pending::<()>()));
        assert!(poll!(&mut run).is_pending());
        let free = turns.checks.places.available_permits();
        bell.say_working();
        assert!(poll!(&mut run).is_pending());
        assert_eq!(turns.checks.places.available_permits(), free + 1);
    }
}
