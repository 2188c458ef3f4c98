//! Trying a call again, by the class of its error.

use std::time::Duration;

use super::Standing;
use super::run::Run;
use crate::openstack::Class;
use crate::plan::Marker;
use crate::resources::{Context, Error, Result};

/// The longest pause, as a multiple of the first.
const LONGEST: u32 = 32;

/// Whether the same call may end differently later. The run's time-out bounds the trying.
pub(super) fn may_pass(error: &Error) -> bool {
    matches!(error.class, Class::Transient | Class::Uncertain | Class::Conflict | Class::Quota)
}

/// Pauses that double, with jitter so that the resources of one outage do not return together.
pub(super) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration) -> Self {
        Self { next: first, longest: first * LONGEST }
    }

    pub fn next_pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }
}

impl Run {
    pub fn backoff(&self) -> Backoff {
        Backoff::new(self.setting.backoff)
    }

    /// Shows the error, and waits before the next try.
    pub async fn pause_after(&self, cx: &Context, error: &Error, backoff: &mut Backoff) {
        let message = self.scrub(&error.to_string(), &cx.properties);
        tracing::info!(resource = cx.path, "trying again after: {message}");
        self.tell(&cx.marker, Standing::Retrying(error.class), &message);
        tokio::time::sleep(backoff.next_pause()).await;
    }

    /// Makes a call that is safe to repeat until it works or waiting cannot help.
    pub async fn retry<T, F>(&self, cx: &Context, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut backoff = self.backoff();
        let mut failed = false;
        loop {
            match call().await {
                Err(error) if may_pass(&error) => self.pause_after(cx, &error, &mut backoff).await,
                result => {
                    if failed {
                        self.recovered(&cx.marker);
                    }
                    return result;
                }
            }
            failed = true;
        }
    }

    /// Takes an error that has passed off the board.
    pub fn recovered(&self, marker: &Marker) {
        self.tell(marker, Standing::Waiting, "in progress");
    }
}
