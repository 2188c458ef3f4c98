//! Records and mailboxes in Secrets.
//!
//! These Secrets have no owner reference and are found by the name of their object, so they outlast a
//! foreground delete, `deletionPolicy: Retain` and a restore that hands out new UIDs.

pub mod mailbox;
mod owner;

pub use owner::{FINALIZER, Kind, OWNER_LABEL, Owner, PART_LABEL};
