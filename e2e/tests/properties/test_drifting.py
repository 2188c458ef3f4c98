"""A property that is changed outside Hotplate is found and repaired."""

import pytest
from tests.properties.networks import apply, drift, ids, neutron, octavia, put

from harness import eventually, hot
from harness.hot import ref


@pytest.mark.full
def test_whatever_the_template_sets_can_drift(new_project, new_ns):
    ns = new_ns(project=new_project(role="admin"))
    mine = {"device_id": "mine", "device_owner": "me", "dns_name": "Web"}
    sharing = {"object_type": "qos_policy", "action": "access_as_shared", "target_tenant": "*"}
    base = {
        "net": neutron("Net"),
        "subnet": neutron("Subnet", network=ref("net"), cidr="10.7.0.0/24", gateway_ip=""),
        "port": neutron("Port", network=ref("net"), mac_address="FA:16:3E:00:00:0B", **mine),
        "bare": neutron("Port", network=ref("net"), no_fixed_ips=True),
        "closed": neutron("QoSPolicy", shared=False),
        "open": neutron("QoSPolicy", shared=True),
        "lent": neutron("QoSPolicy", shared=False),
        "sharing": neutron("RBACPolicy", object_id=ref("lent"), **sharing),
        "address": neutron(
            "FloatingIP", floating_network="public", value_specs={"description": "a"}
        ),
        "group": neutron("SecurityGroup", default_egress_rules=False),
        "ping": neutron(
            "SecurityGroupRule",
            security_group=ref("group"),
            protocol="icmp",
            ethertype="IPv6",
            remote_ip_prefix="FD00::1/64",
            description="long " * 50,
        ),
        "servers": hot.resource("OS::Nova::ServerGroup", policies=["affinity"]),
        "flavor": hot.resource("OS::Nova::Flavor", ram=64, vcpus=1, swap=0, is_public=False),
    }
    stack = apply(ns, base, drift={"mode": "Report"}).wait_ready()
    assert drift(stack) == ""

    made = ids(stack)
    theirs = {"device_id": "theirs", "device_owner": "them"}
    put(ns, "ports", made["port"], mac_address="fa:16:3e:00:00:0c", **theirs)
    put(ns, "ports", made["bare"], fixed_ips=[{"subnet_id": made["subnet"]}])
    pools = [{"start": "10.7.0.2", "end": "10.7.0.9"}]
    put(ns, "subnets", made["subnet"], gateway_ip="10.7.0.1", allocation_pools=pools)
    put(ns, "floatingips", made["address"], description="b")
    for name, shared in (("closed", True), ("open", False)):
        ns.project.call(
            "PUT", "network", f"/qos/policies/{made[name]}", {"policy": {"shared": shared}}
        )
    rule = {"security_group_id": made["group"], "direction": "egress"}
    ns.project.create("network", "/security-group-rules", "security_group_rule", **rule)

    expected = {
        "port": ["mac_address", *theirs],
        "bare": ["no_fixed_ips"],
        "subnet": ["gateway_ip"],
        "address": ["value_specs"],
        "closed": ["shared"],
        "open": ["shared"],
        "group": ["default_egress_rules"],
    }
    for name, properties in expected.items():
        stack.patch(drift={"ignore": [other for other in expected if other != name]}).wait_ready()
        message = drift(stack)
        assert f"{name}: " in message and all(f"{it} is " in message for it in properties), message
    stack.delete()


@pytest.mark.full
def test_the_order_of_l7_policies_is_repaired_where_it_can_be_had(ns):
    def policy(position, *after):
        made = octavia("L7Policy", listener=ref("listener"), action="REJECT", position=position)
        return made | {"depends_on": list(after)}

    base = {
        "balancer": octavia("LoadBalancer", vip_subnet="private"),
        "listener": octavia(
            "Listener", loadbalancer=ref("balancer"), protocol="HTTP", protocol_port=80
        ),
        "first": policy(1),
        "last": policy(50, "first"),
    }
    stack = apply(ns, base).wait_ready()
    log = ns.project.access_log()
    assert (drift(stack), log.writes()) == ("", [])

    def live(name):
        return ns.project.get("load-balancer", f"/l7policies/{stack.id(name)}")["l7policy"]

    path = f"/l7policies/{stack.id('last')}"
    ns.project.call("PUT", "load-balancer", path, {"l7policy": {"position": 1}})
    eventually(lambda: live("last")["provisioning_status"] == "ACTIVE", "the move")
    assert live("first")["position"] == 2
    stack.check_now()
    assert live("first")["position"] == 1
