//! What a server's properties must satisfy, what it waits for, and what a change does to it.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Server, disks, drift, schema, usage};
use crate::plan::{Claim, Holds, Impact, Rules, SizeInput};
use crate::record::Entry;
use crate::resources::cinder::attach;
use crate::resources::deployment::guest;
use crate::resources::edits::is_repair;
use crate::resources::neutron::path_to;
use crate::resources::nova::rsa;
use crate::resources::{ResourceType, Result, map_of};
use crate::template::value::{as_link, is_known, is_unknown, link};
use crate::template::{Invalid, Map, Properties, Sibling, Siblings, Value};

const ADDRESS_ATTRIBUTES: [&str; 6] =
    ["addresses", "networks", "first_address", "accessIPv4", "accessIPv6", "show"];

pub fn server() -> ResourceType<Server> {
    ResourceType { validate, waits_for, ..ResourceType::new(Server, schema::schema()) }
}

fn validate(properties: &Properties) -> Result<(), Invalid> {
    disks::validate(properties)?;
    let known = |name| properties.get(name).filter(|value| is_known(value)).and(properties.text(name));
    if known("reservation_id").is_some() {
        return Err(Invalid::at("reservation_id", "Nova assigns reservation ids, and takes none"));
    }
    if known("password_private_key").is_some_and(|pem| rsa::private_key(pem).is_none()) {
        let message = "password_private_key must be an unencrypted RSA key of at least 2048 bits";
        return Err(Invalid::at("password_private_key", message));
    }
    let entries = properties.list("networks");
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !is_unknown(entry)) {
        if let Some(fault) = interface_fault(entry, entries.len(), properties) {
            return Err(Invalid::at("networks", format!("networks[{index}] {fault}")));
        }
    }
    Ok(())
}

/// Any subnet of its networks may give it an address. Where a network is not known yet, any subnet may
/// turn out to be one of those. A floating IP needs a way in from a router, and keeps that from being removed.
fn waits_for<'a>(this: &Sibling, siblings: &'a Siblings) -> Vec<&'a Sibling> {
    let Some(networks) = this.properties.get("networks") else { return Vec::new() };
    let vague = |network: &Value| {
        network.is_null() || network == "" || is_unknown(network) || as_link(network).is_some()
    };
    let may_serve = |subnet: &&Sibling| {
        let theirs = subnet.properties.get("network").unwrap_or(&Value::Null);
        let shared = |ours: &Value| vague(ours) || vague(theirs) || ours == theirs;
        is_unknown(networks) || this.properties.list("networks").iter().any(|nic| shared(&nic["network"]))
    };
    let floats = |nic: &Value| nic["floating_ip"].as_str().is_some_and(|id| !id.is_empty());
    let routes =
        this.properties.list("networks").iter().any(floats).then(|| path_to(&link(&this.name), siblings));
    let subnets = siblings.of_type(usage::SUBNET).filter(may_serve);
    subnets.chain(routes.into_iter().flatten()).collect()
}

fn interface_fault(entry: &Value, count: usize, properties: &Properties) -> Option<&'static str> {
    let given = |key: &str| !entry[key].is_null() && entry[key] != "";
    let certain = |key: &str| given(key) && !is_unknown(&entry[key]);
    let others = ["network", "subnet", "port", "fixed_ip", "floating_ip", "tag", "port_extra_properties"];
    let groups = properties.list("security_groups");
    if ["network", "subnet", "port", "allocate_network"].iter().all(|key| entry[key].is_null()) {
        Some("needs one of network, subnet, port and allocate_network")
    } else if certain("allocate_network") && (count > 1 || others.into_iter().any(certain)) {
        Some("has allocate_network, which allows no other key and no other entry")
    } else if certain("port") && certain("fixed_ip") {
        Some("has both port and fixed_ip: set the address on the port")
    } else if certain("port") && groups.iter().any(is_known) {
        Some("names a port, to which security_groups would not apply: set them on the port")
    } else {
        None
    }
}

impl Rules for ResourceType<Server> {
    fn holds(&self, _: &Properties) -> Holds {
        Holds::Disk
    }

    fn impact(&self, old: &Properties, new: &Properties, changed: &BTreeSet<String>) -> Impact {
        let by_policy = |name: &str| match new.text(name) {
            Some("IGNORE") => Impact::Ignore,
            Some("RESIZE") => Impact::Update,
            Some("REBUILD" | "REBUILD_PRESERVE_EPHEMERAL") => Impact::Rebuild,
            _ => Impact::Replace,
        };
        let of = |name: &String| match name.as_str() {
            "flavor" => by_policy("flavor_update_policy"),
            "image" if new.text("image").is_none() => Impact::Replace,
            "image" => by_policy("image_update_policy"),
            "user_data" => by_policy("user_data_update_policy"),
            "security_groups" | "diskConfig" | disks::V1 | disks::V2 if is_repair(old, new, name) => {
                Impact::Update
            }
            "availability_zone" | "key_name" | "config_drive" if is_repair(old, new, name) => Impact::Refuse(
                format!("{name} was changed outside Hotplate, and only a new server could have another"),
            ),
            _ => Impact::declared(&self.schema, [name]),
        };
        match changed.iter().map(of).max().unwrap_or(Impact::Update) {
            // A rebuild writes an image to a local disk, and this server has none.
            Impact::Rebuild if disks::all(new).any(|disk| disk.boots()) => replacement(old, new),
            Impact::Replace => replacement(old, new),
            impact => impact,
        }
    }

    fn check_size(&self, input: &SizeInput<'_>) -> Result<(), Invalid> {
        guest::check_user_data(input)
    }

    fn hands_over(&self, old: &Properties, new: &Properties) -> bool {
        replacement(old, new) == Impact::Replace
    }

    fn loses_network_to(&self, this: &Entry, next: &Properties) -> bool {
        let wanted = usage::network_claims(next, &Map::new());
        let held = usage::network_claims(&this.properties, &this.outcome.attributes);
        held.iter().any(|held| wanted.iter().any(|wanted| held.clashes_with(wanted)))
    }

    fn volumes_deleted_with<'a>(&self, properties: &'a Properties) -> Vec<&'a str> {
        let volumes = disks::existing_volumes(properties).into_iter();
        volumes.filter(|(_, disk)| disk.dies_with_server()).map(|(id, _)| id).collect()
    }

    fn disrupts(&self, property: &str, old: &Properties, new: &Properties) -> bool {
        let count = |properties: &Properties, entry: &Value| {
            properties.list("networks").iter().filter(|other| same_interface(other, entry)).count()
        };
        let is_dropped =
            |entry: &Value| entry[drift::ATTACHED] != false && count(old, entry) > count(new, entry);
        match property {
            "flavor" | "image" | "user_data" => true,
            "networks" => old.list("networks").iter().any(is_dropped),
            _ => false,
        }
    }

    fn claims(&self, properties: &Properties, attributes: &Map) -> Vec<Claim> {
        usage::claims(properties, attributes)
    }

    fn properties_claiming(&self, claims: &[Claim]) -> Option<Properties> {
        let of = |kind| claims.iter().filter_map(move |claim| claim.of_kind(kind));
        let networks = of("fixed address")
            .filter_map(|(address, network)| Some(json!({"network": network?, "fixed_ip": address})));
        let volumes = of(attach::CLAIM).map(|(id, _)| json!({"volume_id": id}));
        let wanted =
            [("networks", networks.collect::<Value>()), ("block_device_mapping_v2", volumes.collect())];
        Some(map_of(wanted).into())
    }

    fn blocks(&self, this: &Entry, other: &Entry) -> bool {
        usage::blocks(this, other)
    }

    fn relinked_by(&self, this: &Entry, other: &Entry) -> &'static [&'static str] {
        if usage::can_unlink(this, other) { &["networks"] } else { &[] }
    }

    fn reads_metadata(&self) -> bool {
        true
    }

    fn is_deleted_first_if_broken(&self) -> bool {
        true
    }

    fn is_volatile(&self, attribute: &str) -> bool {
        ADDRESS_ATTRIBUTES.contains(&attribute)
    }

    fn is_changed_by(&self, attribute: &str, changed: &BTreeSet<String>) -> bool {
        match attribute {
            "name" | "tags" => changed.contains(attribute),
            "instance_name" => false,
            "show" | "console_urls" | "os_collect_config" | "password" => true,
            _ => changed.contains("networks"),
        }
    }
}

/// Whether one port can serve both entries without being detached.
fn same_interface(a: &Value, b: &Value) -> bool {
    let mac = |entry: &Value| entry["port_extra_properties"]["mac_address"].clone();
    let keys = ["network", "subnet", "port", "fixed_ip", "tag", "allocate_network"];
    keys.iter().all(|key| a[key] == b[key]) && mac(a) == mac(b)
}

/// Nova cannot detach a root volume, so a server that hands its own on has to go first.
fn replacement(old: &Properties, new: &Properties) -> Impact {
    let root = disks::all(old).find(disks::Disk::boots).and_then(|disk| disk.text("volume_id"));
    let hands_on = root.is_some() && disks::all(new).any(|disk| disk.text("volume_id") == root);
    if hands_on { Impact::DeleteThenCreate } else { Impact::Replace }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::template::Definition;

    fn properties(value: Value) -> Properties {
        serde_json::from_value::<crate::template::Map>(value).unwrap().into()
    }

    #[test]
    fn policies_decide_what_a_change_does() {
        let root = json!([{"volume_id": "v"}]);
        for (new, changed, expected) in [
            (json!({"flavor_update_policy": "RESIZE"}), "flavor", Impact::Update),
            (json!({"flavor_update_policy": "REPLACE"}), "flavor", Impact::Replace),
            (json!({"image": "i", "image_update_policy": "REBUILD"}), "image", Impact::Rebuild),
            (json!({"image_update_policy": "REBUILD"}), "image", Impact::Replace),
            (json!({"user_data_update_policy": "IGNORE"}), "user_data", Impact::Ignore),
            (json!({}), "key_name", Impact::Replace),
            (json!({"block_device_mapping_v2": root}), "key_name", Impact::DeleteThenCreate),
        ] {
            let old = properties(json!({"block_device_mapping_v2": root, "key_name": "k"}));
            let impact = server().impact(&old, &properties(new.clone()), &[changed.to_owned()].into());
            assert_eq!(impact, expected, "{changed} in {new}");
        }
    }

    #[test]
    fn a_change_by_hand_never_replaces_the_server() {
        let new = properties(json!({"security_groups": ["g"], "availability_zone": "a"}));
        let impact = |name: &str, live| {
            let mut old = new.clone();
            old.values.insert(name.to_owned(), crate::resources::edits::found(name, live).actual);
            server().impact(&old, &new, &[name.to_owned()].into())
        };
        assert_eq!(impact("security_groups", json!(["h"])), Impact::Update);
        assert!(matches!(impact("availability_zone", json!("b")), Impact::Refuse(_)));
    }

    #[test]
    fn a_detached_volume_does_not_hide_an_edit_of_the_mappings() {
        let old = properties(json!({disks::V2: [{"volume_id": "v", "boot_index": 1, "found": "detached"}]}));
        for (volume, expected) in [("v", Impact::Update), ("w", Impact::Replace)] {
            let new = properties(json!({disks::V2: [{"volume_id": volume, "boot_index": 1}]}));
            assert_eq!(server().impact(&old, &new, &[disks::V2.to_owned()].into()), expected);
        }
    }

    #[test]
    fn contradictions_are_named() {
        for (given, expected) in [
            (json!({}), "an image or a volume"),
            (json!({"image": "i", "block_device_mapping_v2": [{"volume_id": "v"}]}), "one thing only"),
            (json!({"block_device_mapping_v2": [{"volume_id": "v", "image": "i"}]}), "exactly one"),
            (json!({"image": "i", "networks": [{"tag": "t"}]}), "needs one of"),
            (json!({"image": "i", "networks": [{"port": "p"}], "security_groups": ["g"]}), "on the port"),
        ] {
            let message = server().validate(&properties(given)).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn user_data_that_nova_is_sure_to_refuse_is_refused_first() {
        let fits = |bytes: usize, format: &str, policy: &str| {
            let given = json!({
                "user_data": "x".repeat(bytes), "user_data_format": format, "user_data_update_policy": policy,
            });
            server().check_size(&SizeInput { properties: &properties(given), config: &|_| None }).is_ok()
        };
        assert!(fits(49_149, "RAW", "REPLACE") && fits(49_150, "RAW", "IGNORE"));
        assert!(!fits(49_150, "RAW", "REPLACE") && !fits(49_149, "SOFTWARE_CONFIG", "REPLACE"));
    }
}
