//! A network interface.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use async_trait::async_trait;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::floating_ip::target;
use super::{FLOATING_IPS, NETWORKS, PORTS, QOS_POLICIES, SECURITY_GROUPS, SUBNETS, declare, edges, items};
use crate::plan::Impact;
use crate::resources::rest::{Compare, Hooks, Rest, rules};
use crate::resources::{Candidate, Change, Class, Context, Error, Result};
use crate::template::schema::{Property, boolean, list, map, string};
use crate::template::{Map, Properties, Schema, Value};

/// Saved data: a [`Released`].
const RELEASED: &str = "released";
const VNIC_TYPES: [&str; 7] =
    ["normal", "direct", "macvtap", "direct-physical", "baremetal", "virtio-forwarder", "smart-nic"];

const PLAIN_FIELDS: [&str; 9] = [
    "name",
    "description",
    "network_id",
    "fixed_ips",
    "security_groups",
    "admin_state_up",
    "device_id",
    "device_owner",
    "binding:vnic_type",
];

/// Neutron makes ports in bulk by other code than single ones, so only ports that ask for little go that way. A
/// refused call that failed to free a chosen address would leave it taken for good.
fn is_plain(body: &Map) -> bool {
    let mut addresses = body.get("fixed_ips").into_iter().flat_map(items);
    body.keys().all(|key| PLAIN_FIELDS.contains(&key.as_str()))
        && addresses.all(|it| it["ip_address"].is_null())
}

/// The properties that a server's `port_extra_properties` has too.
pub(in crate::resources) fn port_extras() -> Vec<Property> {
    let pair =
        [string("mac_address").custom("mac_addr"), string("ip_address").required().custom("ip_or_cidr")];
    vec![
        map("value_specs").updatable().default(Map::new()),
        boolean("admin_state_up").updatable().default(true),
        string("mac_address").custom("mac_addr"),
        list("allowed_address_pairs").updatable().of_maps(pair),
        string("binding:vnic_type").updatable().default("normal").one_of(VNIC_TYPES),
        boolean("port_security_enabled").updatable(),
        string("qos_policy").updatable().custom("neutron.qos_policy"),
        boolean("propagate_uplink_status").updatable(),
        boolean("no_fixed_ips").updatable().default(false),
    ]
}

/// The body that makes a port with these properties of `OS::Neutron::Port`. It has no marker.
pub(in crate::resources) async fn port_body(cx: &Context, properties: &Properties) -> Result<Map> {
    static PORT: LazyLock<Rest> = LazyLock::new(port);
    PORT.body(&Context { properties: properties.clone(), ..cx.clone() }, |_| true).await
}

pub(super) fn port() -> Rest {
    let schema = Schema::new(edges::PORT, "A network interface, for a server or a router to use.")
        .properties([
            string("name").updatable(),
            string("network").required().custom("neutron.network"),
            string("network_id").alias_of("network"),
            list("fixed_ips").updatable().of_maps([
                string("subnet").custom("neutron.subnet"),
                string("subnet_id").alias_of("subnet"),
                string("ip_address").custom("ip_addr"),
            ]),
            list("security_groups").updatable(),
            string("device_id").updatable().default(""),
            string("device_owner").updatable().default(""),
            string("dns_name").updatable().custom("dns_name"),
            string("replacement_policy").updatable().default("AUTO").one_of(["REPLACE_ALWAYS", "AUTO"]),
            list("tags").updatable().of_strings(),
        ])
        .properties(port_extras())
        .attributes([
            "name",
            "status",
            "tenant_id",
            "admin_state_up",
            "device_id",
            "device_owner",
            "mac_address",
        ])
        .attributes([
            "fixed_ips",
            "network_id",
            "network",
            "subnets",
            "security_groups",
            "allowed_address_pairs",
        ])
        .attributes(["port_security_enabled", "qos_policy_id", "dns_assignment", "propagate_uplink_status"]);
    declare(schema, PORTS)
        .refers("network", NETWORKS, "network_id")
        .refers("fixed_ips.subnet", SUBNETS, "subnet_id")
        .refers("security_groups", SECURITY_GROUPS, "security_groups")
        .refers("qos_policy", QOS_POLICIES, "qos_policy_id")
        .unsent("replacement_policy")
        .unsent("no_fixed_ips")
        .reset("fixed_ips", None)
        // Neutron adds an address from each SLAAC subnet, and Nova takes over the device fields and the DNS name.
        .compare("fixed_ips", Compare::AtLeast)
        .compare("device_id", Compare::Never)
        .compare("device_owner", Compare::Never)
        .compare("dns_name", Compare::Never)
        .shifting(&["status", "device_id", "device_owner"])
        .unique(&["mac_address", "network"])
        .in_bulk(is_plain)
        .by_address("fixed_ips=ip_address=")
        .quota("port")
        .validate(|properties| {
            rules::forbids(
                properties,
                "fixed_ips",
                properties.flag("no_fixed_ips") == Some(true),
                "no_fixed_ips is true",
            )
        })
        .waits_for(|this, siblings| edges::subnets_of(edges::get(this, "network"), siblings))
        .hook(Port)
}

struct Port;

#[async_trait]
impl Hooks for Port {
    fn impact(&self, _old: &Properties, new: &Properties, _changed: &BTreeSet<String>) -> Option<Impact> {
        (new.text("replacement_policy") == Some("REPLACE_ALWAYS")).then_some(Impact::Replace)
    }

    fn unsettles(&self, attribute: &str, changed: &BTreeSet<String>) -> bool {
        let addresses = changed.contains("fixed_ips") || changed.contains("no_fixed_ips");
        match attribute {
            "fixed_ips" | "subnets" => addresses,
            "dns_assignment" => addresses || changed.contains("dns_name"),
            _ => false,
        }
    }

    /// To Neutron an empty list means no address; in a template it means any.
    fn shape(&self, properties: &Properties, body: &mut Map) {
        if properties.flag("no_fixed_ips") == Some(true) {
            body.insert("fixed_ips".to_owned(), Value::Array(Vec::new()));
        } else if properties.list("fixed_ips").is_empty() {
            body.shift_remove("fixed_ips");
        }
    }

    async fn updating(&self, cx: &Context, change: &Change, wanted: &Map, body: &mut Map) -> Result<()> {
        if change.has("no_fixed_ips") {
            let addresses = match wanted.get("fixed_ips") {
                Some(addresses) => addresses.clone(),
                None => any_address(cx, wanted).await?,
            };
            body.insert("fixed_ips".to_owned(), addresses);
        }
        // Whoever switched port security off by hand had to empty these, and they cannot return without it.
        let filled = |key: &str| body.get(key).is_some_and(|list| !items(list).is_empty());
        if (filled("security_groups") || filled("allowed_address_pairs"))
            && cx.properties.flag("port_security_enabled").is_none()
            && live(cx).await?["port_security_enabled"] == false
        {
            body.insert("port_security_enabled".to_owned(), true.into());
        }
        // A port that names no group is in the default one, unless it can be in none.
        if !wanted.contains_key("security_groups")
            && (change.has("security_groups") || change.has("port_security_enabled"))
        {
            let secured = match cx.properties.flag("port_security_enabled") {
                Some(secured) => secured,
                None => live(cx).await?["port_security_enabled"] != false,
            };
            let default =
                if secured { Some(SECURITY_GROUPS.resolve(cx.cloud()?, "default").await?) } else { None };
            body.insert("security_groups".to_owned(), default.into_iter().collect());
        }
        Ok(())
    }

    async fn attributes(&self, cx: &Context, live: &Value, attributes: &mut Map) -> Result<()> {
        let cloud = cx.cloud()?;
        if cx.host.reads_attribute("subnets") {
            let ids = items(&live["fixed_ips"]).iter().filter_map(|address| address["subnet_id"].as_str());
            let subnets = try_join_all(ids.map(|id| SUBNETS.read(cloud, id)).collect::<Vec<_>>()).await?;
            attributes.insert("subnets".to_owned(), subnets.into_iter().flatten().collect());
        }
        if let Some(id) = live["network_id"].as_str().filter(|_| cx.host.reads_attribute("network")) {
            attributes.insert("network".to_owned(), NETWORKS.read(cloud, id).await?.into());
        }
        Ok(())
    }

    /// Neutron's policy forbids deleting a port that a server holds.
    async fn delete_refused(&self, cx: &Context, error: Error) -> Error {
        let port = if error.status == Some(403) { live(cx).await.unwrap_or_default() } else { Value::Null };
        match port["device_id"].as_str().filter(|device| !device.is_empty()) {
            Some(device) => {
                error.with_class(Class::Conflict).context(format_args!("the port is held by {device}"))
            }
            None => error,
        }
    }

    async fn release(&self, cx: &Context, next: &Properties) -> Result<()> {
        let (cloud, port) = (cx.cloud()?, live(cx).await?);
        let taken =
            |address: &Value| next.list("fixed_ips").iter().any(|wanted| wanted["ip_address"] == *address);
        let held = items(&port["fixed_ips"]);
        let kept: Vec<_> = held.iter().filter(|held| !taken(&held["ip_address"])).cloned().collect();
        let Some(network) = next.text("network").filter(|_| kept.len() < held.len()) else { return Ok(()) };
        if port["network_id"] != NETWORKS.resolve(cloud, network).await? {
            return Ok(());
        }
        // Neutron does not let go of an address that a floating IP points at.
        let pointing = FLOATING_IPS.having(cloud, "port_id", cx.id()?).await?;
        let pointing = pointing.iter().filter(|ip| taken(&ip["fixed_ip_address"]));
        let floating_ips: Map =
            pointing.map(|ip| (Candidate::of(ip).id, ip["fixed_ip_address"].clone())).collect();
        if cx.saved::<Released>(RELEASED)?.is_none() {
            cx.save(RELEASED, &Released { addresses: held.into(), floating_ips: floating_ips.clone() })
                .await?;
        }
        for id in floating_ips.keys() {
            FLOATING_IPS.update(cloud, id, target((), ())).await?;
        }
        set_addresses(cx, kept.into()).await
    }

    async fn restore(&self, cx: &Context) -> Result<()> {
        let Some(Released { addresses, floating_ips }) = cx.saved(RELEASED)? else { return Ok(()) };
        set_addresses(cx, addresses).await?;
        for (id, address) in floating_ips {
            match FLOATING_IPS.update(cx.cloud()?, &id, target(cx.id()?, address)).await {
                Err(error) if error.class != Class::NotFound => return Err(error),
                _ => {}
            }
        }
        cx.note(RELEASED, &Value::Null)
    }
}

/// What a port gave up for its replacement.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Released {
    addresses: Value,
    /// The address that each pointed at, by id.
    floating_ips: Map,
}

/// Null when the port is gone.
async fn live(cx: &Context) -> Result<Value> {
    Ok(PORTS.read(cx.cloud()?, cx.id()?).await?.unwrap_or_default())
}

async fn set_addresses(cx: &Context, addresses: Value) -> Result<()> {
    PORTS.update(cx.cloud()?, cx.id()?, Map::from_iter([("fixed_ips".to_owned(), addresses)])).await.map(drop)
}

/// An update cannot leave the choice of subnet to Neutron.
async fn any_address(cx: &Context, wanted: &Map) -> Result<Value> {
    let id = wanted.get("network_id").and_then(Value::as_str).unwrap_or_default();
    let network = NETWORKS.read(cx.cloud()?, id).await?.unwrap_or_default();
    Ok(items(&network["subnets"]).iter().take(1).map(|id| serde_json::json!({"subnet_id": id})).collect())
}
