//! Taking over a live Heat stack. Heat and the cloud are only read.
//!
//! A [`HeatStack`] is what Heat's API shows. A [`Draft`] is the Stack, the Secret and the record that follow
//! from it, made in memory and shown to plan nothing. Only then is it stored.

mod draft;
mod heat;
mod objects;

pub use draft::{Draft, Verdict};
pub use heat::HeatStack;
pub use objects::{IMPORTED_ANNOTATION, Wishes};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<crate::openstack::Error> for Error {
    fn from(error: crate::openstack::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<crate::engine::Failure> for Error {
    fn from(failure: crate::engine::Failure) -> Self {
        Self(failure.message)
    }
}

impl From<crate::engine::StoreError> for Error {
    fn from(error: crate::engine::StoreError) -> Self {
        Self(error.to_string())
    }
}
