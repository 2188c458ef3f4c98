//! Reaching the guest: derived configs, user data, the mailbox, transports and the agent.
//!
//! Each server has one [`Mailbox`]. A deployment puts a run into it, the guest polls the document that
//! follows from it, and the guest's signal comes back into it. A wait-condition handle or a scaling policy
//! has a mailbox too, which only collects signals.

pub mod agent;
pub mod boot;
pub mod handle;
mod job;
mod mailbox;
mod mailboxes;
mod memory;
mod report;
pub mod ssh;
pub mod swift;
mod transport;

use std::sync::Arc;

pub use job::{Action, Job};
pub use mailbox::{Address, Delivery, Mailbox, Progress, Purpose, Run, Signal};
pub use mailboxes::{Labels, Mailboxes, OWNER_LABEL, Signalled, Store, Stored};
pub use report::{MAX_SIGNAL, Report, tail};
pub use transport::{Route, Transport};

use crate::openstack::AddressPolicy;

/// What a stack's resources need in order to reach guests.
#[derive(Clone)]
pub struct Guests {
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
}

/// Keeps its mailboxes in memory.
impl Default for Guests {
    fn default() -> Self {
        Self {
            mailboxes: Mailboxes::new(Arc::new(memory::Memory::default())),
            namespace: "default".to_owned(),
            labels: Labels::new(),
            transport: Transport::Auto,
            url: None,
            ca_certificate: None,
            addresses: AddressPolicy::default(),
        }
    }
}

impl Guests {
    pub fn address(&self, id: &str) -> Address {
        Address { namespace: self.namespace.clone(), id: id.to_owned() }
    }
}

/// A short, stable name for some content.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content.as_ref());
    hex::encode(&digest.as_ref()[..12])
}
