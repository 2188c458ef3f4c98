//! When to poll.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

/// Ticks are counted from one moment, so all who wait at one pace wake together and share a call.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The gaps between polls. They double as a wait drags on, and stay under a quarter of the time waited.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    shortest: Duration,
    longest: Duration,
}

impl Pace {
    /// For what takes a second or a few, such as attaching a volume.
    pub const QUICK: Self = Self::millis(250, 4000);
    /// For what takes from several seconds to minutes, such as building a server.
    pub const SLOW: Self = Self::millis(500, 8000);

    pub const fn millis(shortest: u64, longest: u64) -> Self {
        Self { shortest: Duration::from_millis(shortest), longest: Duration::from_millis(longest) }
    }

    /// Sleeps until the next poll of a wait that began at `since`.
    pub async fn tick(self, since: Instant) {
        let gap = self.gap(since.elapsed());
        let past = EPOCH.elapsed().as_nanos().checked_rem(gap.as_nanos()).unwrap_or(0);
        tokio::time::sleep(gap - Duration::from_nanos_u128(past)).await;
    }

    fn gap(self, waited: Duration) -> Duration {
        let doubled = std::iter::successors(Some(self.shortest), |gap| gap.checked_mul(2)).take(32);
        doubled.take_while(|gap| *gap <= self.longest.min(waited / 4)).last().unwrap_or(self.shortest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slows_down_within_its_bounds() {
        let gap = |seconds| Pace::millis(250, 5000).gap(Duration::from_secs(seconds)).as_millis();
        assert_eq!([0, 1, 2, 5, 3600].map(gap), [250, 250, 500, 1000, 4000]);
    }
}
