"""Calls that are shared, and limits that are shared, harm nobody who shares them."""

import json
import threading

import pytest

from harness import eventually
from harness.deployments import script
from harness.fault_proxy import Call, Reply
from harness.hot import attr, ref, resource, template

PORT, NET = "OS::Neutron::Port", "OS::Neutron::Net"


def group(count, member):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member)


def ports(count, **properties):
    return {f"port{n}": resource(PORT, network="private", **properties) for n in range(count)}


def is_bulk(call):
    return call.is_write and call.path.endswith("/ports") and "ports" in json.loads(call.body)


def assert_holds_exactly(project, stack):
    recorded = sorted(one["id"] for one in stack.resources.values() if "id" in one)
    eventually(lambda: sorted(item.id for item in project.leftovers()) == recorded, "one of each")


@pytest.mark.parametrize("groups", [None, [], ["default"]], ids=["unset", "none", "named"])
@pytest.mark.full
def test_ports_made_in_one_call_equal_a_port_made_alone(proxied_ns, proxy, project, groups):
    properties = {"fixed_ips": [{"subnet": "private"}]}
    properties |= {} if groups is None else {"security_groups": groups}

    def apply(name, count):
        made = ports(count, **properties)
        shown = {port: attr(port, "show") for port in made}
        return proxied_ns.stack(name, template(made, **shown)).wait_ready()

    alone = apply("alone", 1)
    assert not any(map(is_bulk, proxy.calls))
    many = apply("many", 3)
    assert any(map(is_bulk, proxy.calls))

    def essence(stack, name):
        port = project.get("network", f"/ports/{stack.id(name)}")["port"]
        assert name in port["name"]
        assert stack is alone or stack.outputs[name] == port
        own = "id name description mac_address dns_assignment created_at updated_at revision_number"
        subnets = [address["subnet_id"] for address in port["fixed_ips"]]
        return {key: port[key] for key in port if key not in own.split()} | {"fixed_ips": subnets}

    assert [essence(many, f"port{n}") for n in range(3)] == [essence(alone, "port0")] * 3
    assert many.check_now().condition("Drifted")["reason"] == "NoDrift"


BULK_FAULTS = {
    "unavailable": lambda ns, proxy, call: Reply(503, b"Service Unavailable"),
    "reply-dropped": lambda ns, proxy, call: call.forward() and None,
    "late": lambda ns, proxy, call: proxy.later(call, 0.3),
    "not-supported": lambda ns, proxy, call: Reply(400, b"Bulk operation not supported"),
    "refused-and-not-undone": lambda ns, proxy, call: call.forward() and Reply(409),
    "half-made": lambda ns, proxy, call: call.forward() and Reply(500),
    "reply-lacks-one": lambda ns, proxy, call: call.forward().edited(lambda it: it["ports"].pop()),
    "killed": lambda ns, proxy, call: call.forward() and ns.operator.kill(),
}


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(name, marks=[pytest.mark.patient] if name == "late" else [])
        for name in BULK_FAULTS
    ],
)
@pytest.mark.full
def test_a_bulk_create_that_fails_leaves_one_of_each(proxied_ns, proxy, project, fault):
    failed = threading.Event()

    def rule(call):
        if not is_bulk(call):
            return call.forward()
        proxy.rule = Call.forward
        reply = BULK_FAULTS[fault](proxied_ns, proxy, call)
        failed.set()
        return reply

    proxy.rule = rule
    stack = proxied_ns.stack("ports", template(ports(3)))
    assert failed.wait(180)
    if fault == "killed":
        proxied_ns.operator.start()
    stack.wait_ready()
    proxy.drain()
    assert len(stack.resources) == 3
    # A port that comes a moment later than the others misses the bulk call.
    bulk = json.loads(next(filter(is_bulk, proxy.calls)).body)["ports"]
    deletes = [call.method for call in proxy.calls].count("DELETE")
    assert deletes == len(bulk) * (fault == "half-made")
    assert_holds_exactly(project, stack)


def test_one_bad_port_fails_alone(proxied_ns, proxy, project):
    absent = "00000000-0000-4000-8000-000000000000"
    bad = resource(PORT, network="private", security_groups=[absent])
    stack = proxied_ns.stack("ports", template(ports(3) | {"bad": bad}))
    message = stack.wait_reason("ResourceFailed")
    assert message.startswith("bad: ") and absent in message and "more" not in message
    eventually(lambda: stack.status["totals"]["ready"] == 3, "the other ports")
    assert any(map(is_bulk, proxy.calls))
    assert_holds_exactly(project, stack)


def test_creates_that_hang_hold_up_no_other_stack_and_are_looked_for_together(
    proxied_ns, proxy, project, cleanup
):
    project.lift_quotas()
    hanging, release = [], threading.Event()
    cleanup.callback(release.set)

    def rule(call):
        if not call.is_write or b"flood" not in call.body:
            return call.forward()
        hanging.append(call)
        release.wait(300)
        return None

    proxy.rule = rule
    flood = proxied_ns.stack("flood", template({"all": group(100, resource(NET))}))
    eventually(lambda: len(hanging) == 8, "the flood to fill its share")
    small = proxied_ns.stack("small", template({"net": resource(NET)})).wait_ready()
    assert len(hanging) == 8

    proxy.calls.clear()
    flood.delete()
    assert 0 < len([call for call in proxy.calls if "description=" in call.path]) < 100
    assert_holds_exactly(project, small)


@pytest.mark.full
def test_every_deployment_of_a_large_group_gets_its_view_while_all_wait(ns):
    resources = {
        "boxes": group(90, resource("OS::Heat::DeployedServer")),
        "config": resource("OS::Heat::SoftwareConfig", **script("true")),
        "runs": resource(
            "OS::Heat::SoftwareDeploymentGroup",
            config=ref("config"),
            servers=attr("boxes", "refs_map"),
        ),
    }
    stack = ns.stack("fleet", template(resources), cloud=None)

    def phases():
        views = ns.items("SoftwareDeployment")
        return [view.get("status", {}).get("run", {}).get("phase") for view in views]

    eventually(lambda: phases() == ["Published"] * 90, lambda: f"90 views, not {phases()}")
    stack.delete()
    assert ns.names("SoftwareDeployment") == []
