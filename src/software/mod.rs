//! Reaching the guest: derived configs, user data, the mailbox, transports and the agent.
//!
//! Each server has one [`Mailbox`]. A deployment puts a run into it, the guest polls the document that
//! follows from it, and the guest's signal comes back into it. A wait-condition handle or a scaling policy
//! has a mailbox too, which only collects signals.

mod account_key;
pub mod agent;
mod authority;
pub mod boot;
mod control;
pub mod curl;
mod followers;
pub mod handle;
mod job;
mod live_output;
mod mailbox;
mod mailboxes;
pub mod mime;
pub mod objects;
mod presence;
mod report;
mod route;
mod sequence_guard;
pub mod size;
pub mod ssh;
pub mod swift;
#[cfg(test)]
mod tests;
mod transport;
mod trial;
mod trial_container;

pub use control::{OWN_KEY, OnSupersede, RunControl, needs_newer_agent};
pub use followers::{Follower, FollowerStore, Followers};
pub use job::{Job, JobError, RunAction};
pub use live_output::{LiveOutput, Window};
pub use mailbox::{Delivery, GuestRun, Mailbox, MailboxAddress, Purpose, RunProgress};
pub use mailboxes::{Labels, MailboxStore, Mailboxes, OWNER_LABEL, Signalled, StoredMailbox};
pub use report::{EndedBy, MAX_SIGNAL, RunReport, mask_within, tail};
pub use route::{NAMED_SIGNALS, Route, SignalStorage, Transport};

use std::time::Duration;

use crate::openstack::AddressPolicy;

/// After this long a run is overdue, unless its object has another `timeout`.
pub const RUN_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What a stack's resources need in order to reach guests.
#[derive(Clone)]
pub struct GuestAccess {
    pub mailboxes: Mailboxes,
    pub namespace: String,
    /// For every mailbox that is made, so that its owner can be found.
    pub labels: Labels,
    pub transport: Transport,
    /// Where guests reach the endpoint.
    pub url: Option<String>,
    /// What the agent should trust there, in PEM.
    pub ca_certificate: Option<String>,
    /// Which addresses SSH may connect to.
    pub addresses: AddressPolicy,
    pub followers: Followers,
    /// A newer run ends one that has taken this long.
    pub run_timeout: Duration,
}

impl GuestAccess {
    /// With no guest URL, and the default transport and address policy.
    pub fn new(mailboxes: Mailboxes, namespace: &str) -> Self {
        Self {
            mailboxes,
            namespace: namespace.to_owned(),
            labels: Labels::new(),
            transport: Transport::Auto,
            url: None,
            ca_certificate: None,
            addresses: AddressPolicy::default(),
            followers: Followers::default(),
            run_timeout: RUN_TIMEOUT,
        }
    }

    pub fn address(&self, id: &str) -> MailboxAddress {
        MailboxAddress { namespace: self.namespace.clone(), id: id.to_owned() }
    }
}

/// The [`fingerprint`] of a value, whatever the order of its keys.
pub fn fingerprint_of(value: impl serde::Serialize) -> String {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    fingerprint(value.to_string())
}

/// A short, stable name for some content.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content.as_ref());
    hex::encode(&digest.as_ref()[..12])
}
