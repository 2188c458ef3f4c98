//! Records and mailboxes in Secrets.
