"""The resources and the cloud calls that the tests of this folder share."""

import copy

from harness import hot
from harness.hot import ref


def neutron(kind, **properties):
    return hot.resource(f"OS::Neutron::{kind}", **properties)


def octavia(kind, **properties):
    return hot.resource(f"OS::Octavia::{kind}", **properties)


def edited(resources, **edits):
    """The resources with these properties laid over. None takes one out."""
    resources = copy.deepcopy(resources)
    for name, edit in edits.items():
        merged = resources[name]["properties"] | edit
        resources[name]["properties"] = {k: v for k, v in merged.items() if v is not None}
    return resources


def apply(ns, resources, **spec):
    return ns.stack("web", hot.template(resources), **spec)


def ids(stack):
    return {name: resource.get("id") for name, resource in stack.resources.items()}


def show(ns, collection, item):
    (body,) = ns.project.get("network", f"/{collection}/{item}").values()
    return body


def put(ns, collection, item, **fields):
    key = collection.removesuffix("s").replace("-", "_")
    ns.project.call("PUT", "network", f"/{collection}/{item}", {key: fields})


def addresses(ns, port):
    return sorted(held["ip_address"] for held in show(ns, "ports", port)["fixed_ips"])


def pointing(ns, floating_ip):
    live = show(ns, "floatingips", floating_ip)
    return live["port_id"], live["fixed_ip_address"]


def drift(stack):
    drifted = stack.check_now().condition("Drifted")
    return drifted["message"] if drifted.get("status") == "True" else ""


ROUTED = {
    "net": neutron("Net"),
    "subnet": neutron("Subnet", network=ref("net"), cidr="10.7.0.0/24"),
    "router": neutron("Router", external_gateway_info={"network": "public"}),
    "interface": neutron("RouterInterface", router=ref("router"), subnet=ref("subnet")),
    "port": neutron("Port", network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}]),
    "address": neutron("FloatingIP", floating_network="public", port_id=ref("port")),
}


def at(*given):
    return {"fixed_ips": [{"ip_address": address} for address in given]}
