//! A server's attributes. Those that cost further calls are fetched only if a template reads them.

use std::collections::BTreeSet;

use serde_json::json;

use super::{nic, password, ports};
use crate::openstack::Service::Compute;
use crate::record::Marker;
use crate::resources::deployment::guest;
use crate::resources::neutron::{NETWORKS, SUBNETS};
use crate::resources::{Class, Context, Key, Result, address_entries, items, map_of};
use crate::template::{Map, Outcome, Value};

const REMOTE_CONSOLES: u32 = 6;
/// Each kind of console, with its protocol.
const CONSOLES: [(&str, &str); 3] = [("novnc", "vnc"), ("spice-html5", "spice"), ("serial", "serial")];
const SAVED_CONSOLES: Key<Map> = Key::new("consoles");
const MAC: &str = "OS-EXT-IPS-MAC:mac_addr";
/// The first that embeds the flavor's figures.
const EMBEDDED_FLAVOR: u32 = 47;

pub(super) async fn outcome(cx: &Context, server: &Value) -> Result<Outcome> {
    let (mut attributes, mut sensitive) = guest::attributes(cx)?;
    let mut addresses = server["addresses"].as_object().cloned().unwrap_or_default();
    let reads = |name| cx.record.reads_attribute(name);
    if reads("addresses") || reads("networks") {
        addresses = with_ports(cx, addresses, reads("addresses")).await?;
    }
    // Nova lists the addresses under the names of their networks.
    let is_secret =
        |id: &String| cx.record.peer(id).is_some_and(|it| it.properties.sensitive.contains("name"));
    let used: Vec<String> = nic::applied(cx)?.into_iter().filter_map(|nic| nic.network).collect();
    if addresses.keys().chain(&used).any(is_secret) {
        sensitive.extend(["addresses", "networks", "show"].map(str::to_owned));
    }
    let plain = |entries: &Value| items(entries).iter().map(|it| it["addr"].clone()).collect();
    let networks: Map = addresses.iter().map(|(name, entries)| (name.clone(), plain(entries))).collect();
    let own = [
        ("name", server["name"].clone()),
        ("addresses", addresses.into()),
        ("networks", networks.into()),
        ("first_address", first_address(server)),
        ("accessIPv4", access_address(server, "accessIPv4", 4)),
        ("accessIPv6", access_address(server, "accessIPv6", 6)),
        ("instance_name", server["OS-EXT-SRV-ATTR:instance_name"].clone()),
        ("tags", user_tags(server).into()),
        ("password", password::attribute(cx).await?.into()),
        ("console_urls", if reads("console_urls") { consoles(cx).await? } else { Value::Null }),
        ("show", if reads("show") { show(cx, server).await? } else { Value::Null }),
    ];
    attributes.extend(map_of(own));
    let secrets = ["password", "console_urls"].into_iter().filter(|name| !attributes[*name].is_null());
    let sensitive = sensitive.into_iter().chain(secrets.map(str::to_owned)).collect();
    Ok(Outcome { sensitive, ..Outcome::new(cx.id()?, attributes) })
}

pub(super) fn user_tags(server: &Value) -> Vec<Value> {
    let stack_tag = Marker::prefix_of_stack("").len();
    let ours =
        |tag: &str| Marker::within(tag).is_some() || tag.starts_with("hotplate-") && tag.len() == stack_tag;
    items(&server["tags"]).iter().filter(|tag| !tag.as_str().is_some_and(ours)).cloned().collect()
}

/// Every entry of Nova's `addresses`, on whichever network.
pub(super) fn addresses(server: &Value) -> impl Iterator<Item = &Value> {
    address_entries(&server["addresses"])
}

pub(super) fn mac_addresses(server: &Value) -> BTreeSet<String> {
    addresses(server).filter_map(|entry| entry[MAC].as_str()).map(str::to_owned).collect()
}

/// As in Heat, that of the network whose name sorts last.
fn first_address(server: &Value) -> Value {
    let networks = server["addresses"].as_object().into_iter().flatten();
    let last =
        networks.filter_map(|(name, entries)| Some((name, entries.get(0)?))).max_by_key(|(name, _)| *name);
    last.map_or(json!(""), |(_, entry)| entry["addr"].clone())
}

/// Few clouds fill these fields in, so a floating address stands in, or else a fixed one.
fn access_address(server: &Value, field: &str, version: u8) -> Value {
    if server[field].as_str().is_some_and(|address| !address.is_empty()) {
        return server[field].clone();
    }
    let best = addresses(server)
        .filter(|entry| entry["version"] == version)
        .min_by_key(|entry| entry["OS-EXT-IPS:type"] != "floating");
    best.map_or(json!(""), |entry| entry["addr"].clone())
}

/// Lists each network under its id too, and if `detailed` gives each fixed address its port, subnets and network.
async fn with_ports(cx: &Context, mut addresses: Map, detailed: bool) -> Result<Map> {
    let ports = ports::attached(cx).await?;
    let mut by_id = Map::new();
    for entry in addresses.values_mut().filter_map(Value::as_array_mut).flatten().filter(|it| it.is_object())
    {
        let Some(port) = ports.iter().find(|port| port["mac_address"] == entry[MAC]) else { continue };
        let Some(network) = port["network_id"].as_str() else { continue };
        let floating = entry["OS-EXT-IPS:type"] == "floating";
        entry["port"] = if floating { Value::Null } else { port["id"].clone() };
        if detailed && !floating {
            let ids: Vec<&str> = nic::fixed_ips(port).filter_map(|ip| ip["subnet_id"].as_str()).collect();
            let subnets = futures::future::try_join_all(ids.into_iter().map(|id| SUBNETS.read(cx, id)));
            let (subnets, network) = futures::try_join!(subnets, NETWORKS.read(cx, network))?;
            entry["subnets"] = subnets.into_iter().flatten().collect();
            entry["network"] = network.into();
        }
        if let Value::Array(entries) = by_id.entry(network).or_insert(json!([])) {
            entries.push(entry.clone());
        }
    }
    addresses.extend(by_id);
    Ok(addresses)
}

/// Asked for once: each call mints a token, and so would change the outputs at every check.
async fn consoles(cx: &Context) -> Result<Value> {
    if let Some(saved) = cx.saved(SAVED_CONSOLES)? {
        return Ok(saved.into());
    }
    let mut urls = Map::new();
    for (kind, protocol) in CONSOLES {
        let request = cx.cloud()?.post(Compute, &["servers", cx.id()?, "remote-consoles"]);
        let body = json!({"remote_console": {"protocol": protocol, "type": kind}});
        let url = match request.microversion(REMOTE_CONSOLES).json(&body).object("remote_console").await {
            Ok(console) => console["url"].clone(),
            Err(error) if error.class == Class::Transient => return Err(error),
            Err(error) => format!("no {kind} console: {}", error.message).into(),
        };
        urls.insert(kind.to_owned(), url);
    }
    cx.note(SAVED_CONSOLES, &urls)?;
    Ok(urls.into())
}

/// Without the user data that an administrator is shown, which can hold secrets and the guest's URLs.
async fn show(cx: &Context, server: &Value) -> Result<Value> {
    let cloud = cx.cloud()?;
    let mut shown = server.clone();
    if cloud.microversion(Compute).await? >= EMBEDDED_FLAVOR {
        let request = cloud.get(Compute, &["servers", cx.id()?]).microversion(EMBEDDED_FLAVOR);
        shown = request.object("server").await?;
    }
    if let Some(fields) = shown.as_object_mut() {
        fields.shift_remove("OS-EXT-SRV-ATTR:user_data");
    }
    Ok(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_access_address_is_novas_or_floating_or_fixed() {
        let entry = |addr, version, kind| json!({"addr": addr, "version": version, "OS-EXT-IPS:type": kind});
        let mut server = json!({"accessIPv4": "", "addresses": {
            "a": [entry("fd00::1", 6, "fixed"), entry("10.0.0.1", 4, "fixed")],
            "b": [entry("10.0.1.1", 4, "fixed")],
        }});
        assert_eq!(access_address(&server, "accessIPv4", 4), "10.0.0.1");
        assert_eq!(first_address(&server), "10.0.1.1");
        server["addresses"]["b"] = json!([entry("203.0.113.9", 4, "floating")]);
        assert_eq!(access_address(&server, "accessIPv4", 4), "203.0.113.9");
        server["accessIPv4"] = json!("192.0.2.1");
        assert_eq!(access_address(&server, "accessIPv4", 4), "192.0.2.1");
    }
}
