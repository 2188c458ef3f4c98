//! Which reconciles may begin. The first moments of one are when it takes memory and CPU.

use std::time::Duration;

use tokio::sync::Semaphore;

use super::Operator;
use crate::shares::Shares;
use crate::store::Owner;

const PLACES: usize = 16;
/// So that the objects of one cloud that does not answer never hold every place.
const PLACES_OF_A_PARTY: usize = PLACES / 2;
/// After this long a run is waiting for something, and gives its place to another.
const STARTING: Duration = Duration::from_millis(500);

/// A namespace, and the name of a credentials Secret in it.
type Party = (String, Option<String>);

/// What somebody waits for has a queue of its own, or it would stand behind every check after a restart.
#[derive(Default)]
pub struct Turns {
    awaited: Queue,
    routine: Queue,
}

struct Queue {
    places: Semaphore,
    parties: Shares<Party>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { places: Semaphore::new(PLACES), parties: Shares::new(PLACES_OF_A_PARTY) }
    }
}

impl Queue {
    /// The work is only built once it has its place, so that an object which waits for one takes no memory.
    async fn run<F: Future>(&self, party: Party, work: impl FnOnce() -> F) -> F::Output {
        let place = (self.parties.of(party).acquire_owned().await, self.places.acquire().await);
        let give_way = async {
            tokio::time::sleep(STARTING).await;
            drop(place);
            std::future::pending().await
        };
        tokio::select! {
            result = Box::pin(work()) => result,
            never = give_way => never,
        }
    }
}

impl Operator {
    /// Begins the work once few enough others are in their first moments. A change `prompted` it, and no timer.
    pub(super) async fn in_turn<F: Future>(
        &self,
        owner: &Owner,
        prompted: bool,
        work: impl FnOnce() -> F,
    ) -> F::Output {
        let brief = self.directory.get(owner).unwrap_or_default();
        let queue = if prompted || !brief.observed { &self.turns.awaited } else { &self.turns.routine };
        queue.run((owner.namespace.clone(), brief.credentials), work).await
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn one_party_that_hangs_leaves_places_for_another() {
        let queue = Queue::default();
        let party = |name: &str| ("team".to_owned(), Some(name.to_owned()));
        let mut hanging: Vec<_> =
            (0..50).map(|_| Box::pin(queue.run(party("dead"), pending::<()>))).collect();
        for run in &mut hanging {
            assert!(poll!(tokio::task::unconstrained(run)).is_pending());
        }
        assert!(poll!(Box::pin(queue.run(party("dead"), || ready(())))).is_pending());
        assert!(poll!(Box::pin(queue.run(party("alive"), || ready(())))).is_ready());
    }
}
