//! The order that Neutron needs although templates do not spell it out.

use crate::template::value::{as_link, is_unknown};
use crate::template::{Sibling, Siblings, Value};

pub(super) const SUBNET: &str = "OS::Neutron::Subnet";
pub(super) const PORT: &str = "OS::Neutron::Port";
pub(super) const ROUTER: &str = "OS::Neutron::Router";
pub(super) const INTERFACE: &str = "OS::Neutron::RouterInterface";
pub(super) const GATEWAY: &str = "OS::Neutron::RouterGateway";

pub(super) fn get<'a>(sibling: &'a Sibling, name: &str) -> &'a Value {
    sibling.properties.get(name).unwrap_or(&Value::Null)
}

/// Whether two values can name one thing. A sibling can also be meant by its `name`.
fn may_match(a: &Value, b: &Value, siblings: &Siblings) -> bool {
    let named = |link, name| siblings.linked(link).is_some_and(|sibling| get(sibling, "name") == name);
    !a.is_null() && !b.is_null() && (a == b || is_unknown(a) || is_unknown(b) || named(a, b) || named(b, a))
}

/// The siblings of a type whose property names `value`.
pub(super) fn with<'a>(
    siblings: &'a Siblings,
    type_name: &str,
    property: &str,
    value: &Value,
) -> Vec<&'a Sibling> {
    siblings.of_type(type_name).filter(|other| may_match(get(other, property), value, siblings)).collect()
}

pub(super) fn subnets_of<'a>(network: &Value, siblings: &'a Siblings) -> Vec<&'a Sibling> {
    with(siblings, SUBNET, "network", network)
}

/// What a floating IP needs before it can point at `port`: the way in from the router, and the router's way out.
pub(super) fn path_to<'a>(port: &Value, siblings: &'a Siblings) -> Vec<&'a Sibling> {
    if port.is_null() || port == "" {
        return Vec::new();
    }
    let network =
        siblings.linked(port).filter(|port| port.type_name == PORT).map(|port| get(port, "network"));
    // An extra wait costs little, so an interface counts unless it is known to be on another network.
    let elsewhere = |interface: &Sibling| {
        let end = siblings.linked(get(interface, "subnet")).or(siblings.linked(get(interface, "port")));
        let ends = end.and_then(|end| as_link(get(end, "network"))).zip(network.and_then(as_link));
        ends.is_some_and(|(its, ours)| its != ours)
    };
    let mut path: Vec<_> = siblings.of_type(INTERFACE).filter(|interface| !elsewhere(interface)).collect();
    path.extend(siblings.of_type(GATEWAY));
    path
}

/// What must be on a floating network before an address is taken from it.
pub(super) fn gateways_on<'a>(network: &Value, siblings: &'a Siblings) -> Vec<&'a Sibling> {
    let on_it =
        |router: &&Sibling| may_match(&get(router, "external_gateway_info")["network"], network, siblings);
    let mut all: Vec<_> = siblings.of_type(ROUTER).filter(on_it).collect();
    all.extend(with(siblings, GATEWAY, "network", network));
    all.extend(subnets_of(network, siblings));
    all
}

/// A route's next hop must be on one of the router's subnets.
pub(super) fn legs_of<'a>(router: &Value, siblings: &'a Siblings) -> Vec<&'a Sibling> {
    [with(siblings, INTERFACE, "router", router), with(siblings, GATEWAY, "router_id", router)].concat()
}
