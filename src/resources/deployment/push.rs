//! Finds a server's address, logs in and pushes a run, for a deployment with the property `ssh`.

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::watch;

use super::deletion::{SERVER_CHECK, SKIP_DELETE, is_overdue, nova_server};
use super::state::DeploymentState;
use super::whereabouts;
use crate::record::Entry;
use crate::resources::{Class, Context, Error, Result, address_entries, is_uuid};
use crate::software::ssh::{self, AddressType, PushProgress, SshSession};
use crate::software::{GuestRun, LiveOutput, tail};
use crate::template::schema::{Property, integer, list, map, string};
use crate::template::{Properties, Value};

pub fn property() -> Property {
    map("ssh").updatable().fields([
        string("user"),
        string("private_key").secret(),
        integer("port").range(1, 65535).default(22),
        string("host_key"),
        string("address"),
        string("address_type").one_of(["Public", "Private"]).default("Public"),
        list("ignore_cidrs").of(string("").custom("net_cidr")),
    ])
}

fn setting<'a>(properties: &'a Properties, name: &str) -> Option<&'a Value> {
    properties.map("ssh")?.get(name).filter(|value| !value.is_null() && *value != "")
}

fn text<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    setting(properties, name)?.as_str()
}

/// A provider template can always pass `ssh`, and leave the key empty to have the agent used.
pub fn is_asked_for(properties: &Properties) -> bool {
    setting(properties, "private_key").is_some()
}

pub fn given_address(properties: &Properties) -> Option<&str> {
    text(properties, "address")
}

/// Whether the login goes to an address that may pass to the server's replacement. Only its own fixed ones cannot.
pub fn uses_movable_address(properties: &Properties, server: &Entry) -> bool {
    let mut addresses = server.outcome.attributes.get("addresses").into_iter().flat_map(address_entries);
    match given_address(properties) {
        Some(given) => !addresses.any(|it| it["addr"] == given && it["OS-EXT-IPS:type"] == "fixed"),
        None => text(properties, "address_type") != Some("Private"),
    }
}

/// Waits for sshd. `None` for a DELETE action whose server is gone.
pub async fn connect(cx: &Context, state: &DeploymentState, run: &GuestRun) -> Result<Option<SshSession>> {
    let (server_id, deleting) = (&state.target.server_id, state.is_deleting());
    let host = match given_address(&cx.properties) {
        Some(address) => address.to_owned(),
        // A standalone deployment has no login once the Stack of its server is gone.
        None if deleting && cx.cloud.is_none() => return Ok(None),
        None => match nova_server(cx, server_id).await? {
            Some(server) => address(&cx.properties, &server["addresses"])?,
            None if deleting => return Ok(None),
            None => return Err(Error::invalid(format!("Nova has no server {server_id}"))),
        },
    };
    let required =
        |name| text(&cx.properties, name).ok_or_else(|| Error::invalid(format!("ssh.{name} is needed")));
    let port = setting(&cx.properties, "port").and_then(|port| u16::deserialize(port).ok());
    let target = ssh::SshTarget {
        host,
        port: port.unwrap_or(22),
        user: required("user")?.to_owned(),
        private_key: required("private_key")?.into(),
        host_key: text(&cx.properties, "host_key").map(str::to_owned).or_else(|| state.host_key.clone()),
    };
    if !deleting {
        return ssh::connect(&target, &cx.guests.addresses, &|why| cx.waiting_for(why)).await.map(Some);
    }
    let in_nova = cx.cloud.is_some() && is_uuid(server_id);
    let obstacle = parking_lot::Mutex::new(format!("{} does not answer", target.host));
    let note = |why| *obstacle.lock() = why;
    let mut connecting = std::pin::pin!(ssh::connect(&target, &cx.guests.addresses, &note));
    loop {
        if in_nova && nova_server(cx, server_id).await?.is_none() {
            return Ok(None);
        }
        if let Ok(session) = tokio::time::timeout(SERVER_CHECK, &mut connecting).await {
            let step = format!("its DELETE action ({SKIP_DELETE})");
            return session.map(Some).map_err(|error| error.context(step));
        }
        let message = format!("its DELETE action cannot start: {}; {SKIP_DELETE}", obstacle.lock());
        if is_overdue(run) {
            return Err(Error::new(Class::Conflict, message));
        }
        cx.waiting_for(message);
    }
}

/// Gives the body of the run's signal. Meanwhile its output goes to whoever follows it.
pub async fn run(cx: &Context, session: &SshSession, run: &GuestRun, sensitive: bool) -> Result<Value> {
    const RUNNING: &str = "running on the server, over SSH";
    cx.waiting_for(RUNNING);
    let (output, followers) = (watch::Sender::new(LiveOutput::default()), &cx.guests.followers);
    let on_progress = |PushProgress { output: newer, busy }| {
        output.send_modify(|output| output.extend(&newer));
        let since = busy["since"].as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok());
        let queued = busy["name"]
            .as_str()
            .zip(since)
            .map(|(name, since)| whereabouts::queued(&tail(name, 300), since));
        cx.waiting_for(queued.as_deref().unwrap_or(RUNNING));
    };
    // A follower that misses a window gets it with the next.
    let pass_on = async || {
        if !followers.of(&cx.guests.namespace, &run.id).is_empty() {
            let now = output.borrow().clone();
            let _ = followers.send(&cx.guests.namespace, &run.id, &now).await;
        }
    };
    let (is_over, mut comings, mut writes) =
        (tokio::sync::Notify::new(), followers.changes(), output.subscribe());
    let push = async {
        let body = session.run(&run.entry, sensitive, &on_progress).await;
        is_over.notify_one();
        body
    };
    let relay = async {
        let mut is_last = false;
        while !is_last {
            is_last = tokio::select! {
                _ = comings.changed() => false,
                _ = writes.changed() => false,
                () = is_over.notified() => true,
            };
            pass_on().await;
        }
    };
    tokio::join!(push, relay).0
}

/// The one to log in to, among those that Nova lists.
pub fn address(properties: &Properties, addresses: &Value) -> Result<String> {
    let private = text(properties, "address_type") == Some("Private");
    let ignored = setting(properties, "ignore_cidrs").map(Vec::<IpNet>::deserialize).transpose();
    let ignored = ignored.map_err(|error| Error::invalid(format!("ssh.ignore_cidrs: {error}")))?;
    let wanted = if private { AddressType::Private } else { AddressType::Public };
    Ok(ssh::choose_address(addresses, wanted, &ignored.unwrap_or_default())?.to_string())
}
