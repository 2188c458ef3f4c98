"""Edits of properties converge, also where other resources are in the way."""

import pytest
from tests.properties.networks import (
    ROUTED,
    addresses,
    apply,
    at,
    edited,
    ids,
    neutron,
    pointing,
    show,
)

from harness import hot
from harness.hot import ref


@pytest.mark.full
def test_every_edit_of_fixed_ips_under_a_floating_ip_converges(ns):
    six = neutron("Subnet", network=ref("net"), cidr="fd00:7::/64", ip_version=6)
    base = ROUTED | {"six": six}
    stack = apply(ns, base).wait_ready()
    made, port, address = ids(stack), stack.id("port"), stack.id("address")
    (first,) = addresses(ns, port)

    both = {"fixed_ips": [{"subnet": ref("subnet")}, {"subnet": ref("six")}]}
    log = ns.project.access_log()
    apply(ns, edited(base, port=both)).wait_ready()
    assert addresses(ns, port)[0] == first and len(addresses(ns, port)) == 2
    apply(ns, base).wait_ready()
    assert addresses(ns, port) == [first]
    assert not [call for call in log.writes() if "floatingips" in call]

    other = "10.7.0.20" if first != "10.7.0.20" else "10.7.0.21"
    apply(ns, edited(base, port=at(other))).wait_ready()
    assert pointing(ns, address) == (port, other)

    apply(ns, edited(base, port=at("192.0.2.1"))).wait_reason("ResourceFailed")
    assert pointing(ns, address) == (port, other)
    apply(ns, base).wait_ready()
    assert pointing(ns, address) == (port, other) and ids(stack) == made


@pytest.mark.full
def test_ports_that_swap_addresses_keep_their_floating_ips(ns):
    base = edited(ROUTED, port=at("10.7.0.10"))
    base["twin"] = neutron("Port", network=ref("net"), **at("10.7.0.11"))
    stack = apply(ns, base).wait_ready()
    made = ids(stack)
    apply(ns, edited(base, port=at("10.7.0.11"), twin=at("10.7.0.10"))).wait_ready()
    assert ids(stack) == made and addresses(ns, made["twin"]) == ["10.7.0.10"]
    assert pointing(ns, made["address"]) == (made["port"], "10.7.0.11")


@pytest.mark.full
def test_a_gateway_moves_under_a_router_and_a_revert_brings_it_back(ns):
    base = edited(ROUTED, port=at("10.7.0.10"))
    route = {"destination": "10.1.0.0/16", "nexthop": "10.7.0.5"}
    base["route"] = neutron("ExtraRoute", router_id=ref("router"), **route)
    stack = apply(ns, base).wait_ready()
    made = ids(stack)
    pools = show(ns, "subnets", made["subnet"])["allocation_pools"]

    def assert_routed(gateway):
        assert show(ns, "subnets", made["subnet"])["gateway_ip"] == gateway
        query = f"/ports?device_id={made['router']}&network_id={made['net']}"
        (leg,) = ns.project.get("network", query)["ports"]
        assert addresses(ns, leg["id"]) == [gateway]
        assert show(ns, "routers", made["router"])["routes"] == [route]
        assert pointing(ns, made["address"]) == (made["port"], "10.7.0.10")

    few = [{"start": "10.7.0.10", "end": "10.7.0.20"}]
    edit = {"gateway_ip": "10.7.0.254", "allocation_pools": few}
    apply(ns, edited(base, subnet=edit)).wait_ready()
    assert_routed("10.7.0.254")
    apply(ns, base).wait_ready()
    assert_routed("10.7.0.1")
    assert show(ns, "subnets", made["subnet"])["allocation_pools"] == pools

    apply(ns, edited(base, subnet={"gateway_ip": "10.7.0.100"})).wait_ready()
    assert_routed("10.7.0.100")
    assert ids(stack) == made


@pytest.mark.full
def test_an_edit_that_the_cloud_never_takes_is_healed_by_its_revert(ns):
    base = {
        "address": neutron("FloatingIP", floating_network="public"),
        "port": neutron("Port", network="private"),
    }
    stack = apply(ns, base).wait_ready()
    made = ids(stack)
    edits = {"address": {"dns_name": "web"}, "port": {"propagate_uplink_status": False}}
    apply(ns, edited(base, **edits)).wait_reason("ResourceFailed")
    assert ids(apply(ns, base).wait_ready()) == made


@pytest.mark.full
def test_a_subnet_makes_way_without_disturbing_what_does_not_use_it(ns):
    modes = {"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}
    base = ROUTED | {
        "six": neutron("Subnet", network=ref("net"), cidr="fd00:7::/64", ip_version=6, **modes),
        "leg": neutron("RouterInterface", router=ref("router"), subnet=ref("six")),
    }
    stack = apply(ns, base).wait_ready()
    made, log = ids(stack), ns.project.access_log()
    apply(ns, edited(base, six=dict.fromkeys(modes, "dhcpv6-stateless"))).wait_ready()
    assert {name for name, was in made.items() if stack.id(name) != was} == {"six", "leg"}
    assert pointing(ns, made["address"])[0] == made["port"]
    # The one call points it where it points already.
    assert len([call for call in log.writes() if "floatingips" in call]) <= 1


@pytest.mark.full
def test_what_rests_on_a_router_interface_comes_back_after_it(ns):
    base = edited(ROUTED, port=at("10.7.0.10")) | {
        "inner": neutron("Port", network=ref("net"), **at("10.7.0.11")),
        "other": neutron("Port", network=ref("net"), **at("10.7.0.12")),
        "loose": neutron("FloatingIP", floating_network="public"),
        "link": neutron("FloatingIPAssociation", floatingip_id=ref("loose"), port_id=ref("other")),
        "shared": neutron("FloatingIP", floating_network="public"),
        "forward": neutron(
            "FloatingIPPortForward",
            floating_ip=ref("shared"),
            protocol="tcp",
            external_port=22,
            internal_port=ref("inner"),
            internal_ip_address="10.7.0.11",
        ),
        "route": neutron(
            "ExtraRoute", router_id=ref("router"), destination="10.1.0.0/16", nexthop="10.7.0.5"
        ),
    }
    stack = apply(ns, base).wait_ready()
    made = ids(stack)
    wider = edited(base, subnet={"cidr": "10.7.0.0/23"})
    forward = {"internal_ip_address": "10.7.0.21"}
    moved = edited(wider, port=at("10.7.0.20"), inner=at("10.7.0.21"), forward=forward)
    for resources in (wider, moved):
        apply(ns, resources).wait_ready()
        assert all(stack.id(name) == made[name] for name in ("address", "loose", "shared"))
        assert pointing(ns, made["address"])[0] == stack.id("port")
        assert pointing(ns, made["loose"])[0] == stack.id("other")
        (forward,) = show(ns, "floatingips", made["shared"])["port_forwardings"]
        assert [forward["internal_ip_address"]] == addresses(ns, stack.id("inner"))
        assert len(show(ns, "routers", made["router"])["routes"]) == 1


@pytest.mark.full
def test_a_router_gives_up_its_gateway_together_with_its_floating_ip(ns):
    stack = apply(ns, ROUTED).wait_ready()
    inside = edited(ROUTED, router={"external_gateway_info": None})
    del inside["address"]
    apply(ns, inside, approval="Never").wait_ready()
    assert show(ns, "routers", stack.id("router"))["external_gateway_info"] is None


@pytest.mark.full
def test_a_domain_is_not_deleted_with_a_project_in_it(new_project, new_ns, admin):
    ns = new_ns(project=new_project(role="admin"))
    stack = apply(ns, {"domain": hot.resource("OS::Keystone::Domain")}).wait_ready()
    inside = admin.create(
        "identity", "/projects", "project", name="a", domain_id=stack.id("domain")
    )
    stack.delete(wait=False)
    assert inside["id"] in stack.wait_reason("DeleteBlocked", through="Deleting")
    admin.call("DELETE", "identity", f"/projects/{inside['id']}")
    stack.wait_gone()


@pytest.mark.full
def test_an_external_network_does_not_take_floating_ips_along(new_project, new_ns):
    ns = new_ns(project=new_project(role="admin"))
    net = neutron("Net", value_specs={"router:external": True})
    stack = apply(ns, {"net": net}).wait_ready()
    subnet = {"network_id": stack.id("net"), "cidr": "198.51.100.0/24", "ip_version": 4}
    ns.project.create("network", "/subnets", "subnet", **subnet)
    made = ns.project.create(
        "network", "/floatingips", "floatingip", floating_network_id=stack.id("net")
    )
    stack.delete(wait=False)
    assert made["id"] in stack.wait_reason("DeleteBlocked", through="Deleting")
    ns.project.call("DELETE", "network", f"/floatingips/{made['id']}")
    stack.wait_gone()


@pytest.mark.full
def test_an_interface_by_port_moves_to_another_router(ns):
    base = {
        "one": neutron("Router"),
        "two": neutron("Router"),
        "port": neutron("Port", network="private"),
        "interface": neutron("RouterInterface", router=ref("one"), port=ref("port")),
    }
    stack = apply(ns, base).wait_ready()
    # Neutron deletes the port together with the interface.
    apply(ns, edited(base, interface={"router": ref("two")})).wait_ready(through="ResourceFailed")
    assert show(ns, "ports", stack.id("port"))["device_id"] == stack.id("two")
