//! What a server holds that others may want, and what it keeps from being deleted.

use std::net::IpAddr;

use ipnet::IpNet;

use super::disks;
use super::nic::{self, Nic};
use crate::plan::Claim;
use crate::record::Entry;
use crate::resources::address_entries;
use crate::resources::cinder::attach;
use crate::template::value::is_known;
use crate::template::{Map, Properties, Value};

pub(super) const PORT: &str = "OS::Neutron::Port";
pub(super) const TRUNK: &str = "OS::Neutron::Trunk";
pub(super) const SUBNET: &str = "OS::Neutron::Subnet";
pub(super) const NETWORKS: [&str; 2] = ["OS::Neutron::Net", "OS::Neutron::ProviderNet"];
/// What Neutron does not remove while a floating IP is routed through it.
pub(super) const ROUTES: [&str; 2] = ["OS::Neutron::RouterInterface", "OS::Neutron::RouterGateway"];
/// What cannot be deleted while a server uses it, and what a server cannot be without.
const IN_USE: [&str; 4] =
    ["OS::Cinder::Volume", "OS::Neutron::SecurityGroup", "AWS::EC2::SecurityGroup", "OS::Neutron::QoSPolicy"];

pub(super) fn claims(properties: &Properties, attributes: &Map) -> Vec<Claim> {
    let mut claims = network_claims(properties, attributes);
    let volumes = disks::existing_volumes(properties).into_iter();
    claims.extend(volumes.filter_map(|(id, _)| Claim::new(attach::CLAIM, &id.into())));
    claims
}

pub(super) fn network_claims(properties: &Properties, attributes: &Map) -> Vec<Claim> {
    let entries = properties.list("networks");
    let mut claims = Vec::new();
    for entry in entries {
        if entry["port"].as_str().is_some_and(|port| !port.is_empty()) {
            claims.extend(Claim::new("port", &entry["port"]));
            continue;
        }
        let mut addresses = vec![&entry["fixed_ip"]];
        // With one interface there is no doubt about which network an address that Neutron chose is on.
        if entries.len() == 1 && entry["network"].is_string() {
            let shown = attributes.get("addresses").into_iter().flat_map(address_entries);
            addresses.extend(shown.filter(|it| it["OS-EXT-IPS:type"] == "fixed").map(|it| &it["addr"]));
        }
        let scope = if is_known(&entry["subnet"]) { &entry["network"] } else { &entry["subnet"] };
        let fixed = addresses.into_iter().map(|address| Claim::new("fixed address", address));
        let mac = entry["port_extra_properties"]["mac_address"].as_str();
        let mac = Claim::new("mac address", &mac.map(|mac| mac.to_lowercase().replace('-', ":")).into());
        claims.extend(fixed.chain([mac]).filter_map(|claim| claim?.within(scope)));
    }
    claims
}

pub(super) fn blocks(this: &Entry, other: &Entry) -> bool {
    let is_named = |name| this.properties.list("security_groups").contains(name);
    let is_used = || this.mentions(other) || other.properties.get("name").is_some_and(is_named);
    can_unlink(this, other) || IN_USE.contains(&other.type_name.as_str()) && is_used()
}

/// Whether one of its interfaces is in the way of `other`.
pub(super) fn can_unlink(this: &Entry, other: &Entry) -> bool {
    let nics = nic::APPLIED.get(&this.data).unwrap_or_default();
    let (id, kind) = (other.id.as_deref(), other.type_name.as_str());
    let any = |test: &dyn Fn(&Nic) -> bool| id.is_some() && nics.iter().any(test);
    let anywhere = nic::allocation(&this.properties) == Some("auto");
    match kind {
        PORT => any(&|nic| nic.port.as_deref() == id),
        TRUNK => {
            any(&|nic| nic.port.is_some() && nic.port.as_deref() == parent_port(&other.outcome.attributes))
        }
        SUBNET => anywhere || any(&|nic| may_be_in(nic, other)),
        _ if NETWORKS.contains(&kind) => anywhere || any(&|nic| nic.network.as_deref() == id),
        _ => ROUTES.contains(&kind) && any(&|nic| nic.floating_ip.is_some()),
    }
}

pub(super) fn parent_port(trunk: &Map) -> Option<&str> {
    trunk.get("port_id")?.as_str()
}

fn may_be_in(nic: &Nic, subnet: &Entry) -> bool {
    if nic.port.is_some() || nic.subnet.is_some() {
        return nic.subnet == subnet.id;
    }
    let shown = |name: &str| subnet.outcome.attributes.get(name).and_then(Value::as_str);
    let range = shown("cidr").and_then(|cidr| cidr.parse::<IpNet>().ok());
    let address = nic.fixed_ip.as_deref().and_then(|address| address.parse::<IpAddr>().ok());
    shown("network_id").is_none_or(|network| nic.network.as_deref() == Some(network))
        && range.zip(address).is_none_or(|(range, address)| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    use crate::record::{Marker, Role};

    fn map(value: Value) -> Map {
        serde_json::from_value(value).unwrap()
    }

    fn entry(type_name: &str, id: &str, attributes: Value) -> Entry {
        let mut entry = Entry::new(Marker::new("s", id, b""), id, type_name, Role::Own);
        entry.id = Some(id.to_owned());
        entry.outcome.attributes = map(attributes);
        entry
    }

    #[test]
    fn a_server_blocks_only_what_the_cloud_would_not_delete() {
        let mut server = entry("OS::Nova::Server", "s", json!({}));
        server.properties = map(json!({
            "key_name": "k", "image": "i", "networks": [{"network": "n"}, {"port": "p"}],
            "block_device_mapping_v2": [{"volume_id": "v"}],
        }))
        .into();
        server.data.insert("interfaces", &json!([{"network": "n"}, {"port": "p"}]));
        for (other, blocked, unlinked) in [
            (entry("OS::Nova::KeyPair", "k", json!({})), false, false),
            (entry("OS::Glance::Image", "i", json!({})), false, false),
            (entry("OS::Cinder::Volume", "v", json!({})), true, false),
            (entry(PORT, "p", json!({})), true, true),
            (entry(SUBNET, "here", json!({"network_id": "n"})), true, true),
            (entry(SUBNET, "elsewhere", json!({"network_id": "m"})), false, false),
        ] {
            assert_eq!(
                (blocks(&server, &other), can_unlink(&server, &other)),
                (blocked, unlinked),
                "{}",
                other.path
            );
        }
    }

    #[test]
    fn an_address_is_claimed_within_its_network() {
        let on = |network| {
            let properties = map(json!({"networks": [{"network": network, "fixed_ip": "10.0.0.5"}]}));
            claims(&properties.into(), &Map::new()).remove(0)
        };
        assert!(on("a").clashes_with(&on("a")));
        assert!(!on("a").clashes_with(&on("b")));
    }
}
