//! What every run works with: the record, the login, the time.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Neighbours, Progress, RecordHandle};
use crate::openstack::Cloud;
use crate::record::CloudScope;
use crate::resources::Registry;
use crate::software::GuestAccess;

/// A deletion needs nothing but this.
#[derive(Clone)]
pub struct RunEnvironment {
    pub registry: &'static Registry,
    pub record: Arc<RecordHandle>,
    pub progress: Arc<Progress>,
    pub namespace: String,
    pub stack_name: String,
    pub cloud: Option<Cloud>,
    /// For a group, by path: each member has the login of its server's Stack.
    pub member_clouds: Arc<HashMap<String, Cloud>>,
    /// Where the login leads.
    pub scope: Option<CloudScope>,
    pub clock: Clock,
    /// The user's word that the recorded cloud is now at this auth URL.
    pub moved_to: Option<String>,
    pub guests: GuestAccess,
    /// Only a Stack has them.
    pub neighbours: Option<Arc<dyn Neighbours>>,
    /// The Stacks whose outputs this one reads.
    pub producers: BTreeSet<String>,
    /// The value of the reconcile annotation. A new one retries what has failed.
    pub attempt: String,
    /// How long after it was given up on a create call may still take effect.
    pub settle: Duration,
    /// The first pause before a retry. Later ones are multiples of it.
    pub backoff: Duration,
    /// Draws the random part of a new marker.
    pub nonce: fn() -> u128,
    /// Set by the engine while it takes over what an earlier record made.
    pub adopting: bool,
}

impl RunEnvironment {
    /// For the stack that the record belongs to, with the usual times.
    pub fn new(
        record: Arc<RecordHandle>,
        progress: Arc<Progress>,
        cloud: Option<Cloud>,
        guests: GuestAccess,
    ) -> Self {
        let head = record.head();
        Self {
            registry: Registry::global(),
            record,
            progress,
            namespace: head.namespace.clone(),
            stack_name: head.stack_name.clone(),
            scope: cloud.as_ref().map(Cloud::scope),
            cloud,
            member_clouds: Arc::default(),
            clock: Clock::start(),
            moved_to: None,
            guests,
            neighbours: None,
            producers: BTreeSet::new(),
            attempt: String::new(),
            settle: Duration::from_secs(30),
            backoff: Duration::from_millis(500),
            nonce: || uuid::Uuid::new_v4().as_u128(),
            adopting: false,
        }
    }
}

/// The time of day. It goes by the runtime's clock, which a test can pause and advance.
#[derive(Clone, Copy, Debug)]
pub struct Clock(Timestamp, Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    pub fn now(self) -> Timestamp {
        self.0.checked_add(self.1.elapsed()).unwrap_or(Timestamp::MAX)
    }
}
