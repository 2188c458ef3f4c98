//! Leader election by Lease.
//!
//! No two clocks are compared. A leader stops two thirds of the duration after it *began* its last
//! successful write, and a candidate takes over only after it has seen one version for the whole duration.

use std::time::Duration;

use k8s_openapi::api::coordination::v1 as coordination;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::store::explain;

#[derive(Clone, Debug)]
pub struct Election {
    pub namespace: String,
    pub name: String,
    pub duration: Duration,
}

pub(super) struct Lease {
    api: Api<coordination::Lease>,
    election: Election,
    identity: String,
}

impl Lease {
    pub fn new(client: Client, election: Election) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "hotplate".to_owned());
        let identity = format!("{host}_{}", uuid::Uuid::new_v4());
        Self { api: Api::namespaced(client, &election.namespace), election, identity }
    }

    /// Between tries.
    fn beat(&self) -> Duration {
        self.election.duration / 8
    }

    /// Returns when the write that made this process the leader began.
    pub async fn acquire(&self) -> Instant {
        let mut seen: Option<(Option<String>, Instant)> = None;
        let mut was_held = false;
        loop {
            let start = Instant::now();
            let attempt = async {
                let lease = self.api.get_opt(&self.election.name).await?.unwrap_or_default();
                let version = lease.resource_version();
                let since = seen
                    .take()
                    .filter(|(was, _)| *was == version)
                    .map_or_else(Instant::now, |(_, since)| since);
                seen = Some((version, since));
                let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or(0);
                let expired = since.elapsed() > Duration::from_secs(seconds.unsigned_abs().into());
                // Whoever held a Lease that was deleted may not have noticed yet.
                was_held |= holder(&lease).is_some();
                if lease.spec.is_none() && was_held && since.elapsed() <= self.election.duration {
                    return Ok(false);
                }
                if expired || holder(&lease).is_none_or(|holder| holder == self.identity) {
                    return self.write(lease, Some(&self.identity)).await.map(|()| true);
                }
                Ok(false)
            };
            match timeout(self.election.duration / 2, attempt).await {
                Ok(Ok(true)) => {
                    tracing::info!(lease = self.election.name, "leading");
                    return start;
                }
                Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
                Ok(Err(error)) => tracing::warn!("taking the Lease: {}", explain(&error)),
                Ok(Ok(false)) | Err(_) => {}
            }
            sleep(self.beat().min(Duration::from_secs(1))).await;
        }
    }

    /// Renews the Lease, and returns when this process must stop leading.
    pub async fn hold(&self, mut renewed: Instant) {
        loop {
            match timeout_at(renewed + self.election.duration * 2 / 3, self.renew()).await {
                Ok(Some(start)) => renewed = start,
                Ok(None) => return tracing::warn!("no longer leading: another process has the Lease"),
                Err(_) => return tracing::warn!("no longer leading: the Lease could not be renewed in time"),
            }
        }
    }

    /// Tries until it works, and returns when that try began. `None` if another has the Lease.
    async fn renew(&self) -> Option<Instant> {
        loop {
            sleep(self.beat()).await;
            let start = Instant::now();
            match self.if_held(Some(&self.identity)).await {
                Ok(held) => return held.then_some(start),
                Err(error) => tracing::warn!("renewing the Lease: {}", explain(&error)),
            }
        }
    }

    /// Lets a candidate take over at once.
    pub async fn release(&self) {
        let _best_effort = timeout(self.beat(), self.if_held(None)).await;
    }

    async fn if_held(&self, next: Option<&str>) -> Result<bool, kube::Error> {
        match self.api.get_opt(&self.election.name).await? {
            Some(lease) if holder(&lease) == Some(&self.identity) => {
                self.write(lease, next).await.map(|()| true)
            }
            _ => Ok(false),
        }
    }

    async fn write(&self, mut lease: coordination::Lease, next: Option<&str>) -> Result<(), kube::Error> {
        let now = Some(MicroTime(jiff::Timestamp::now()));
        let taken = next.is_some() && holder(&lease) != next;
        let spec = lease.spec.get_or_insert_default();
        if taken {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = next.map(str::to_owned);
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.election.duration.as_secs_f64().ceil() as i32);
        lease.metadata.name = Some(self.election.name.clone());
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.election.name, &PostParams::default(), &lease).await.map(drop),
            None => self.api.create(&PostParams::default(), &lease).await.map(drop),
        }
    }
}

fn holder(lease: &coordination::Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
