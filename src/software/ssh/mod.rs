//! Pushes a run to a server over SSH.
