"""A Stack that has lost its record finds the resources that carry no marker."""

import pytest
from tests.properties.networks import apply, drift, ids, neutron, octavia

from harness import hot, lab
from harness.hot import ref


def lose_record(ns, stack):
    stack.patch(deletionPolicy="Retain").delete()
    ns.delete("Secret", "hotplate.stack.web.record-0")


def assert_adopted(ns, resources):
    stack = apply(ns, resources).wait_ready()
    made = ids(stack)
    lose_record(ns, stack)
    log = ns.project.access_log()
    apply(ns, resources).wait_reason("RecordUnusable")
    ns.patch("Stack", "web", {"metadata": {"annotations": {"hotplate.dev/unrecorded": "Adopt"}}})
    stack.wait_ready(through="RecordUnusable")
    assert ids(stack) == made
    assert not [call for call in log.writes() if " POST " in call and "/auth/" not in call]
    assert drift(stack) == ""
    stack.delete()
    assert ns.project.leftovers() == []


def test_adoption_doubles_nothing_that_carries_no_marker(new_project, new_ns):
    policy = ref("policy")
    sharing = {"object_type": "qos_policy", "action": "access_as_shared", "target_tenant": "a" * 32}
    resources = {
        "policy": neutron("QoSPolicy"),
        "limit": neutron("QoSBandwidthLimitRule", policy=policy, max_kbps=100),
        "mark": neutron("QoSDscpMarkingRule", policy=policy, dscp_mark=16),
        "sharing": neutron("RBACPolicy", object_id=policy, **sharing),
        "scope": neutron("AddressScope"),
        "servers": hot.resource("OS::Nova::ServerGroup"),
        "named": hot.resource("OS::Nova::ServerGroup", name="apart"),
        "flavor": hot.resource("OS::Nova::Flavor", ram=64, vcpus=1, is_public=False),
        "aggregate": hot.resource("OS::Nova::HostAggregate", name=lab.unique_name()),
        "wordy": neutron("SecurityGroup", description="word " * 49 + "end"),
    }
    assert_adopted(new_ns(project=new_project(role="admin")), resources)


@pytest.mark.full
def test_adoption_finds_what_lives_below_a_parent(ns):
    resources = {
        "balancer": octavia("LoadBalancer", vip_subnet="private"),
        "pool": octavia(
            "Pool", loadbalancer=ref("balancer"), protocol="TCP", lb_algorithm="ROUND_ROBIN"
        ),
        "one": octavia("PoolMember", pool=ref("pool"), address="192.0.2.1", protocol_port=80),
        "two": octavia("PoolMember", pool=ref("pool"), address="192.0.2.2", protocol_port=80),
    }
    assert_adopted(ns, resources)


def test_without_being_asked_nothing_is_adopted_by_resemblance(ns):
    theirs = ns.project.create(
        "compute", "/os-server-groups", "server_group", name="apart", policy="affinity"
    )
    stack = apply(ns, {"named": hot.resource("OS::Nova::ServerGroup", name="apart")}).wait_ready()
    assert stack.id("named") != theirs["id"]
    stack.delete()
    assert ns.project.exists("compute", f"/os-server-groups/{theirs['id']}")
