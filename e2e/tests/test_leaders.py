"""Several operators: leader election, shards, and what an operator may reach."""

import threading

import pytest

from harness import eventually, lab, tier
from harness.fault_proxy import Call
from harness.namespace import SHARD_LABEL

NET = "heat_template_version: 2021-04-16\nresources: {net: {type: OS::Neutron::Net}}"


def leads(operator):
    return operator.metric("hotplate_leader") == 1


def test_a_leader_that_is_cut_off_stops_before_another_starts(new_api_link, new_operator, new_ns):
    link, options = new_api_link(), {"shard": lab.unique_name(), "leader_elect": True}
    first = new_operator("--lease-duration=6s", env=link.env, **options)
    eventually(lambda: leads(first), "the first to lead")
    second = new_operator("--lease-duration=6s", **options)
    ns = new_ns(operator=second)
    stack = ns.stack("net", NET, interval="1s").wait_ready()
    link.state = "silent"
    eventually(lambda: leads(second), "the second to lead")
    assert not leads(first)
    calls = first.metric("hotplate_cloud_calls_total")
    stack.delete()
    link.state = "up"
    assert first.metric("hotplate_cloud_calls_total") == calls > 0
    second.stop()
    eventually(lambda: leads(first), "the first to lead again")
    second.start()


def test_sigterm_hands_the_lease_over_without_waiting_for_it_to_run_out(new_operator):
    options = {"shard": lab.unique_name(), "leader_elect": True}
    first = new_operator("--lease-duration=1h", **options)
    eventually(lambda: leads(first), "the first to lead")
    second = new_operator("--lease-duration=1h", **options)
    assert not leads(second)
    first.stop()
    eventually(lambda: leads(second), "the second to lead")


def test_two_shards_lead_at_once_and_each_runs_only_its_own_stacks(new_operator, new_ns):
    blue, green = (new_operator(leader_elect=True) for _ in range(2))
    ns = new_ns(operator=blue)
    values = "heat_template_version: 2021-04-16\nresources: {none: {type: OS::Heat::None}}"
    ns.stack("blue", values).wait_ready()
    labelled = {"name": "green", "labels": {SHARD_LABEL: green.shard}}
    ns.apply({"kind": "Stack", "metadata": labelled, "spec": {"template": values}})
    ns.handle("Stack", "green").wait_ready()
    for operator in (blue, green):
        assert leads(operator)
        eventually(lambda it=operator: it.metric("hotplate_stacks", state="Succeeded") == 1, "one")
    assert "/green" not in blue.log() and "/blue" not in green.log()


@pytest.mark.parametrize("at", ["networks", pytest.param("servers", marks=pytest.mark.full)])
def test_a_stack_moves_to_another_shard_in_the_middle_of_a_create(
    proxied_ns, proxy, new_operator, at
):
    ns, other, moved = proxied_ns, new_operator("--settle-time=10s"), threading.Event()
    whole = at == "servers"

    def move_during(call):
        if call.is_write and call.path.endswith(at):
            proxy.rule = Call.forward
            ns.patch("Stack", "tier", {"metadata": {"labels": {SHARD_LABEL: other.shard}}})
            eventually(lambda: other.metric("hotplate_cloud_calls_total"), "the other to begin")
            moved.set()
        return call.forward()

    proxy.rule = move_during
    stack = tier.apply(ns, 0) if whole else ns.stack("tier", NET)
    assert moved.wait(180)
    stack.wait_ready()
    if whole:
        tier.assert_whole(stack, ns.project, 0)
    else:
        eventually(lambda: tier.census(ns.project) == {"networks": 1}, "one network")
    assert other.metric("hotplate_reconciles_total", result="Succeeded") > 0
    assert ns.operator.metric("hotplate_reconciles_total", result="Succeeded") == 0
    stack.delete()
    assert ns.project.leftovers() == []


def test_a_cloud_outside_the_allowed_ranges_is_never_called(new_operator, new_ns, proxy):
    ns = new_ns(operator=new_operator("--allow-cidr=192.0.2.0/24"))
    ns.put_secret("openstack", {"clouds.yaml": proxy.clouds_yaml()})
    assert "127.0.0.1" in ns.stack("net", NET).wait_reason("LoginFailed")
    assert proxy.calls == []
