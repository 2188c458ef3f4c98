//! Reaching the guest: derived configs, user data, the mailbox, transports and the agent.

pub mod agent;
pub mod boot;
pub mod ssh;

/// What a stack's resources need in order to reach guests.
#[derive(Clone, Default)]
pub struct Guests {}
