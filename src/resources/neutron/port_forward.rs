//! One port of a floating IP, passed on to a port inside.

use super::{FLOATING_IPS, PORTS, edges};
use crate::openstack::Service::Network;
use crate::resources::rest::{Collection, Hooks, Marking, Rest};
use crate::template::schema::{integer, string};
use crate::template::{Map, Properties, Schema};

const FORWARDINGS: Collection = Collection::new(
    Network,
    &["floatingips", "*", "port_forwardings"],
    "port_forwarding",
    "port_forwardings",
);

pub(super) fn port_forward() -> Rest {
    let schema = Schema::new("OS::Neutron::FloatingIPPortForward", "Forwards one port of a floating IP.")
        .properties([
            string("floating_ip").required(),
            string("protocol").required().updatable().one_of(["tcp", "udp", "icmp", "icmp6", "sctp", "dccp"]),
            integer("external_port").required().updatable().range(1, 65535),
            string("internal_port").required().updatable().custom("neutron.port"),
            string("internal_ip_address").required().updatable().custom("ip_addr"),
            integer("internal_port_number").updatable().range(1, 65535),
        ]);
    Rest::new(schema, FORWARDINGS, Marking::Newcomer(&["protocol", "external_port", "internal_port_id"]))
        .under("floating_ip", FLOATING_IPS)
        .refers("internal_port", PORTS, "internal_port_id")
        .sent_as("internal_port_number", "internal_port")
        .unique(&["internal_port", "internal_ip_address", "internal_port_number", "protocol"])
        .waits_for(|this, siblings| edges::path_to(edges::get(this, "internal_port"), siblings))
        .hook(SamePort)
}

/// Neutron needs the inner number, which the schema does not.
struct SamePort;

impl Hooks for SamePort {
    fn shape(&self, properties: &Properties, body: &mut Map) {
        body.entry("internal_port").or_insert(properties.integer("external_port").into());
    }
}
