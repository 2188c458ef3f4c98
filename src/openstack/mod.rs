//! Login, catalog, HTTP, paging and error classes.
//!
//! [`Clouds`] holds one `Login` for each set of credentials: its token, its call limit and what it has looked
//! up. A [`Cloud`] is one user's view of a login in one region, and builds [`Request`]s.

mod absence;
mod address;
mod batch;
mod bulk;
mod cache;
mod catalog;
mod cloud;
mod config;
mod discovery;
mod estimates;
mod exchange;
mod fault;
mod limiter;
mod login;
mod oidc;
mod paging;
mod proxy;
mod reply;
mod request;
pub mod service;
mod session;
#[cfg(test)]
mod tests;
mod tls;
mod transport;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::Result;
use login::Login;
use transport::HttpClient;

pub use address::AddressPolicy;
pub use batch::ItemsById;
pub use cloud::Cloud;
pub use config::Credentials;
pub use reply::Reply;
pub use request::Request;
pub use service::Service;

/// One finished HTTP call, for metrics.
#[derive(Debug)]
pub struct FinishedCall<'a> {
    pub service: &'static str,
    pub method: &'a str,
    /// `None` when no answer came.
    pub status: Option<u16>,
    pub elapsed: Duration,
}

pub type CallObserver = Arc<dyn Fn(&FinishedCall<'_>) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub addresses: AddressPolicy,
    /// Calls in flight for one login, shared fairly between its users.
    pub concurrency: usize,
    pub timeout: Duration,
    pub on_call: Option<CallObserver>,
}

impl Options {
    pub const CONCURRENCY: u16 = 32;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            addresses: AddressPolicy::default(),
            concurrency: Self::CONCURRENCY.into(),
            timeout: Duration::from_secs(60),
            on_call: None,
        }
    }
}

/// The logins of this process. Users of equal credentials share a token, connections and a call limit.
pub struct Clouds {
    options: Options,
    services: Vec<Service>,
    logins: Mutex<HashMap<(config::Auth, config::TlsOptions), Arc<Login>>>,
}

impl Clouds {
    /// `services` are those that may be called beside the [core](Service::CORE).
    pub fn new(options: Options, services: impl IntoIterator<Item = Service>) -> Self {
        let services = BTreeSet::from_iter(Service::CORE.into_iter().chain(services)).into_iter().collect();
        Self { options, services, logins: Mutex::default() }
    }

    /// A handle for one user, such as one run of a Stack.
    pub async fn login(&self, credentials: &Credentials) -> Result<Cloud> {
        let config::CloudConfig { auth, tls, endpoints } = credentials.config(&self.services)?;
        let login = self.shared(auth, tls)?;
        session::Session::open(login, endpoints).await.map(Cloud)
    }

    fn shared(&self, auth: config::Auth, tls: config::TlsOptions) -> Result<Arc<Login>> {
        let mut logins = self.logins.lock();
        let key = (auth, tls);
        if let Some(login) = logins.get(&key) {
            return Ok(login.clone());
        }
        // Rotated credentials leave their logins behind.
        logins.retain(|_, login| Arc::strong_count(login) > 1 || !login.is_stale());
        // A client holds every root certificate, so logins that trust the same ones share it.
        let transport = match logins.iter().find(|((_, tls), _)| *tls == key.1) {
            Some((_, login)) => login.transport.clone(),
            None => HttpClient::new(&self.options, &key.1)?,
        };
        let login = Arc::new(Login::new(key.0.clone(), transport, self.options.concurrency));
        logins.insert(key, login.clone());
        Ok(login)
    }
}
