//! Login, catalog, HTTP, paging and error classes.
#![allow(unused_variables)]

mod error;

use std::sync::Arc;
use std::time::Duration;

pub use error::{Class, Error};
use serde::{Deserialize, Serialize};

/// The contents of a credentials Secret, or of the user's own files on the command line.
#[derive(Clone, Default)]
pub struct Credentials {
    pub clouds_yaml: Vec<u8>,
    pub secure_yaml: Option<Vec<u8>>,
    pub cacert: Option<Vec<u8>>,
    /// May be left out when the file has one cloud.
    pub cloud_name: Option<String>,
    pub region: Option<String>,
}

/// Where a login leads. The record pins it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    pub auth_url: String,
    pub region: String,
    pub project_id: String,
}

/// Which addresses the operator may connect to. Link-local ones are always refused.
#[derive(Clone, Debug, Default)]
pub struct AddressPolicy {
    /// Empty allows all others.
    pub allowed: Vec<ipnet::IpNet>,
}

impl AddressPolicy {
    pub fn check(&self, address: std::net::IpAddr) -> Result<(), Error> {
        Ok(())
    }
}

/// One finished HTTP call, for metrics.
#[derive(Debug)]
pub struct Call<'a> {
    pub service: &'static str,
    pub method: &'a str,
    /// `None` when no answer came.
    pub status: Option<u16>,
    pub elapsed: Duration,
}

pub type CallObserver = Arc<dyn Fn(&Call<'_>) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub addresses: AddressPolicy,
    /// Calls in flight for one login, shared fairly between its users.
    pub concurrency: usize,
    pub timeout: Duration,
    pub on_call: Option<CallObserver>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            addresses: AddressPolicy::default(),
            concurrency: 8,
            timeout: Duration::from_secs(60),
            on_call: None,
        }
    }
}

/// The logins of this process. Users of equal credentials share a token, connections and a call limit.
pub struct Clouds {}

impl Clouds {
    pub fn new(options: Options) -> Self {
        Self {}
    }

    /// A handle for one user, such as one run of a Stack.
    pub async fn login(&self, credentials: &Credentials) -> Result<Cloud, Error> {
        Err(Error::new(Class::Invalid, "no client"))
    }
}

/// One region of one cloud, logged in. Cheap to clone.
#[derive(Clone)]
pub struct Cloud {}

impl Cloud {
    pub fn pin(&self) -> Pin {
        Pin::default()
    }

    pub fn in_region(&self, region: &str) -> Self {
        self.clone()
    }
}
