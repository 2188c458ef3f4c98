"""Another spelling of a value changes nothing, and another value does."""

import pytest
from tests.properties.networks import (
    ROUTED,
    addresses,
    apply,
    at,
    drift,
    edited,
    ids,
    neutron,
    octavia,
    put,
    show,
)

from harness import hot, lab
from harness.hot import ref


def assert_only_respelt(ns, base, edits):
    """Goes there and back, and returns the Stack with the other spellings."""
    stack, log = ns.handle("Stack", "web"), ns.project.access_log()
    made = ids(stack)
    for resources in (edited(base, **edits), base, edited(base, **edits)):
        apply(ns, resources).wait_ready()
        assert (ids(stack), log.writes()) == (made, [])
    assert (drift(stack), log.writes()) == ("", [])
    return stack


def test_another_spelling_changes_nothing(ns):
    rule = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
    base = edited(ROUTED, net={"name": "front"}, subnet={"name": "inner"}, router={"name": "edge"})
    base |= {
        "six": neutron("Subnet", network=ref("net"), cidr="fd00:7::/64", ip_version=6),
        "group": neutron("SecurityGroup", name="web", rules=[rule]),
        "rule": neutron("SecurityGroupRule", security_group=ref("group"), protocol="udp"),
        "named": neutron("Port", network="private", fixed_ips=[{"subnet": "private"}]),
        "fixed": neutron("Port", network="private", mac_address="fa:16:3e:00:00:0a"),
        "route": neutron(
            "ExtraRoute", router_id=ref("router"), destination="10.1.0.0/16", nexthop="10.7.0.5"
        ),
    }
    stack = apply(ns, base).wait_ready()
    port, address = show(ns, "ports", stack.id("named")), stack.id("address")
    floating = show(ns, "floatingips", address)
    public = show(ns, "networks", floating["floating_network_id"])
    edits = {
        "net": {"tenant_id": ns.project.id, "port_security_enabled": True, "tags": []},
        "subnet": {
            "network": "front",
            "cidr": "10.7.0.9/24",
            "gateway_ip": "10.7.0.1",
            "allocation_pools": [{"start": "10.7.0.2", "end": "10.7.0.254"}],
            "subnetpool": "",
        },
        "six": {"cidr": "FD00:7:0::/64", "tenant_id": ns.project.id},
        "router": {"external_gateway_info": {"network": public["id"]}},
        "interface": {"router": "edge", "subnet": "inner"},
        "route": {"router_id": "edge"},
        "group": {"rules": [rule | {"protocol": "6"}], "stateful": True},
        "rule": {
            "security_group": "web",
            "protocol": "17",
            "ethertype": "IPv4",
            "port_range_min": 1,
            "port_range_max": 65535,
        },
        "named": {
            "network": ns.project.network_id,
            "fixed_ips": [
                {"subnet": ns.project.subnet_id} | at(*addresses(ns, port["id"]))["fixed_ips"][0]
            ],
            "mac_address": port["mac_address"].upper(),
            "security_groups": ["default"],
            "port_security_enabled": True,
        },
        "fixed": {"mac_address": "FA-16-3E-00-00-0A"},
        "address": {
            "floating_network": public["id"],
            "floating_subnet": public["subnets"][0],
            "floating_ip_address": floating["floating_ip_address"],
            "fixed_ip_address": floating["fixed_ip_address"],
        },
    }
    assert_only_respelt(ns, base, edits)

    # The new names are pinned, so nothing is looked up again.
    put(ns, "routers", stack.id("router"), name="other")
    put(ns, "networks", stack.id("net"), name="other")
    stack.patch(drift={"mode": "Report"}).wait_ready()
    assert sorted(part.split(":")[0] for part in drift(stack).split("; ")) == ["net", "router"]
    stack.delete()
    assert ns.project.leftovers() == []


@pytest.mark.full
def test_another_spelling_changes_nothing_in_the_other_services(new_project, new_ns, admin):
    ns, name = new_ns(project=new_project(role="admin")), lab.unique_name()
    grant = {"role": "reader", "project": ref("tenant")}
    base = {
        "balancer": octavia("LoadBalancer", name=name, vip_subnet=ns.project.subnet_id),
        "listener": octavia(
            "Listener", loadbalancer=ref("balancer"), protocol="HTTP", protocol_port=80
        ),
        "pool": octavia(
            "Pool", name=name, listener=ref("listener"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"
        ),
        "member": octavia("PoolMember", pool=ref("pool"), address="fd00::a", protocol_port=80),
        "monitor": octavia(
            "HealthMonitor", pool=ref("pool"), type="HTTP", delay=5, timeout=3, max_retries=2
        ),
        "tenant": hot.resource("OS::Keystone::Project", name=name),
        "user": hot.resource("OS::Keystone::User", name=name, roles=[grant]),
        "grant": hot.resource(
            "OS::Keystone::UserRoleAssignment", user=ref("user"), roles=[grant | {"role": "member"}]
        ),
        "quota": hot.resource("OS::Neutron::Quota", project=ref("tenant"), router=3),
        "flavor": hot.resource(
            "OS::Nova::Flavor", ram=64, vcpus=1, is_public=False, tenants=[ref("tenant")]
        ),
        "net": neutron("Net", name=name),
        "sharing": neutron(
            "RBACPolicy",
            object_type="network",
            object_id=ref("net"),
            action="access_as_shared",
            target_tenant=ref("tenant"),
        ),
        "router": neutron("Router", external_gateway_info={"network": "public"}),
    }
    stack = apply(ns, base).wait_ready()
    balancer = ns.project.get("load-balancer", f"/loadbalancers/{stack.id('balancer')}")
    chosen = {key: balancer["loadbalancer"][key] for key in ("vip_address", "provider")}
    reader = admin.get("identity", "/roles?name=reader")["roles"][0]["id"]
    edits = {
        "balancer": chosen | {"tenant_id": ns.project.id},
        "listener": {"loadbalancer": name, "allowed_cidrs": []},
        "pool": {"loadbalancer": ref("balancer")},
        "member": {"pool": name, "address": "FD00:0::A"},
        "monitor": {"url_path": "/", "http_method": "GET", "expected_codes": "200"},
        "tenant": {"domain": "Default"},
        "user": {"roles": [{"role": reader, "project": name}]},
        "grant": {"user": name, "roles": [{"role": "member", "project": name}]},
        "quota": {"project": name},
        "flavor": {"flavorid": stack.id("flavor"), "tenants": [name], "rxtx_factor": 1},
        "net": {"shared": False, "value_specs": {"mtu": 1450}},
        "sharing": {"object_id": name},
        "router": {"external_gateway_info": {"network": "public", "enable_snat": True}},
    }
    assert_only_respelt(ns, base, edits).delete()


def test_a_real_change_is_not_taken_for_a_spelling(ns):
    six = {"cidr": "fd00:7::/64", "ip_version": 6, "ipv6_address_mode": "dhcpv6-stateful"}
    base = {
        "net": neutron("Net", name="10.0.0.1/24"),
        "six": neutron("Subnet", network=ref("net"), **six),
        "four": neutron("Subnet", network=ref("net"), cidr="10.7.0.0/24"),
        "group": neutron("SecurityGroup"),
        "rule": neutron(
            "SecurityGroupRule", security_group=ref("group"), remote_ip_prefix="10.0.0.0/8"
        ),
        "port": neutron("Port", network="private"),
    }
    stack = apply(ns, base).wait_ready()
    edits = {
        "net": {"name": "10.0.0.2/24"},
        "six": {"ipv6_address_mode": None},
        "four": {"gateway_ip": ""},
        "rule": {"remote_ip_prefix": None},
        "port": {"security_groups": []},
    }
    apply(ns, edited(base, **edits)).wait_ready()
    assert show(ns, "networks", stack.id("net"))["name"] == "10.0.0.2/24"
    assert show(ns, "subnets", stack.id("six"))["ipv6_address_mode"] is None
    assert show(ns, "subnets", stack.id("four"))["gateway_ip"] is None
    assert show(ns, "security-group-rules", stack.id("rule"))["remote_ip_prefix"] is None
    assert show(ns, "ports", stack.id("port"))["security_groups"] == []
