"""Whatever fails, and whenever, the cloud holds exactly one of each resource."""

import random
import threading
import time

import pytest

from harness import eventually, tier
from harness.fault_proxy import Call, Reply
from harness.hot import idle_server, template
from harness.objects import condition

NET = "heat_template_version: 2021-04-16\nresources: {net: {type: OS::Neutron::Net}}"
FAULTS = {
    "refused": lambda proxy, call: Reply(503, b"Service Unavailable"),
    "reply-dropped": lambda proxy, call: call.forward() and None,
    "late": lambda proxy, call: proxy.later(call, 1),
    "later-than-the-retry": lambda proxy, call: proxy.later(call, 6),
}


def fail_each_write_once(proxy, choose):
    """Returns the set of writes that have had their turn."""
    failed = set()

    def rule(call):
        key = (call.service, call.method, call.path, call.body)
        if not call.is_write or key in failed:
            return call.forward()
        failed.add(key)
        return FAULTS[choose()](proxy, call)

    proxy.rule = rule
    return failed


def delete_and_find_nothing(stack, ns, proxy):
    stack.delete(wait=False)
    stack.wait_gone(400)
    proxy.drain()
    assert ns.project.leftovers() == []
    eventually(lambda: ns.names("Secret") == ["openstack"], "the Stack's Secrets to go")


def live_through_faults(ns, proxy, choose, stages):
    failed = fail_each_write_once(proxy, choose)
    for stage in stages:
        stack = tier.apply(ns, stage).wait_ready(timeout=400)
        proxy.drain()
        tier.assert_whole(stack, ns.project, stage)
    delete_and_find_nothing(stack, ns, proxy)
    print(f"{len(failed)} write calls failed")
    assert len(failed) >= 24


@pytest.mark.full
@pytest.mark.patient
def test_a_seeded_mix_of_faults(proxied_ns, proxy):
    rng = random.Random(1)
    kinds = ["refused", "reply-dropped", "late"]
    live_through_faults(proxied_ns, proxy, lambda: rng.choice(kinds), [0])


@pytest.mark.full
@pytest.mark.parametrize("fault", ["refused", "reply-dropped"])
def test_every_write_call_fails(proxied_ns, proxy, fault):
    live_through_faults(proxied_ns, proxy, lambda: fault, [0, 1, 2])


@pytest.mark.full
@pytest.mark.patient
def test_every_write_call_is_late(proxied_ns, proxy):
    live_through_faults(proxied_ns, proxy, lambda: "late", [0, 1, 2])


@pytest.mark.full
def test_every_create_arrives_after_its_retry(proxied_ns, proxy):
    fail_each_write_once(proxy, lambda: "later-than-the-retry")
    others, boots = proxy.rule, []

    # Two builds at once would race for the ports, which has a test of its own below.
    def hold_the_first_boot(call):
        if call.method != "POST" or not call.path.endswith("/servers"):
            return others(call)
        boots.append(call)
        return call.forward() if len(boots) > 1 else None

    proxy.rule = hold_the_first_boot
    stack = tier.apply(proxied_ns, 0)
    active = "/servers?status=ACTIVE"
    eventually(lambda: proxied_ns.project.get("compute", active)["servers"], "the server", 400)
    boots[0].forward()
    stack.wait_ready(timeout=400)
    proxy.drain()
    tier.assert_whole(stack, proxied_ns.project, 0)
    proxy.rule = Call.forward
    delete_and_find_nothing(stack, proxied_ns, proxy)


def test_a_create_that_times_out_and_arrives_after_its_retry_is_swept(new_operator, new_ns, proxy):
    ns = new_ns(operator=new_operator("--settle-time=1s", "--cloud-timeout=5s"))
    ns.put_secret("openstack", {"clouds.yaml": proxy.clouds_yaml()})
    ready, arrived = threading.Event(), threading.Event()

    def hold_the_first(call):
        if not call.is_write:
            return call.forward()
        proxy.rule = Call.forward
        ready.wait(180)
        reply = call.forward()
        arrived.set()
        return reply

    proxy.rule = hold_the_first
    kept = ns.stack("net", NET).wait_ready().id("net")
    ready.set()
    assert arrived.wait(60)
    eventually(lambda: [item.id for item in ns.project.leftovers()] == [kept], "the sweep")


def test_a_servers_own_port_that_arrives_after_the_server_is_swept(proxied_ns, proxy):
    held = []

    def hold_the_first_port(call):
        if not (call.is_write and call.path.endswith("/ports")):
            return call.forward()
        proxy.rule = Call.forward
        return held.append(call)

    proxy.rule = hold_the_first_port
    box = idle_server(networks=[{"subnet": "private"}])
    server = proxied_ns.stack("box", template({"box": box})).wait_ready().id("box")
    assert held[0].forward().status == 201

    def holders():
        left = proxied_ns.project.leftovers()
        return [item.body["device_id"] for item in left if item.kind == "ports"]

    eventually(lambda: holders() == [server], lambda: f"the sweep, and not {holders()}")


@pytest.mark.full
def test_a_server_that_lost_its_port_to_a_late_copy_is_made_again(proxied_ns, proxy):
    project, boots = proxied_ns.project, []

    def free_the_port_as_a_failed_copy_does(call):
        if call.method == "POST" and call.path.endswith("/servers"):
            boots.append(call)
            return call.forward() if len(boots) > 1 else None
        reply = call.forward()
        if call.service == "compute" and b'"status": "ACTIVE"' in reply.body:
            proxy.rule = Call.forward
            [port] = [item.id for item in project.leftovers() if item.kind == "ports"]
            freed = {"port": {"device_id": "", "device_owner": ""}}
            project.call("PUT", "network", f"/ports/{port}", freed)
        return reply

    proxy.rule = free_the_port_as_a_failed_copy_does
    box = idle_server(networks=[{"subnet": "private"}])
    server = proxied_ns.stack("box", template({"box": box})).wait_ready().id("box")
    assert (
        sum(call.method == "POST" and call.path.endswith("/servers") for call in proxy.calls) == 3
    )
    assert tier.census(project) == {"servers": 1, "ports": 1}
    assert len(project.get("network", f"/ports?device_id={server}")["ports"]) == 1


class Killer:
    """Kills the operator at seeded calls, just before or just after the cloud gets them."""

    def __init__(self, operator, proxy, seed):
        self.operator, self.rng, self.lock = operator, random.Random(seed), threading.Lock()
        self.kills, self.fuse, self.dead = 0, None, threading.Event()
        proxy.rule = self.rule

    def rule(self, call):
        with self.lock:
            # Reads count for less, or nearly every kill would fall among a restart's reads.
            if self.fuse is not None:
                self.fuse -= 1 if call.is_write else 0.04
            due = self.fuse is not None and self.fuse <= 0
            if due:
                self.fuse, after = None, self.rng.random() < 0.7
        if not due:
            return call.forward()
        if after:
            call.forward()
        self.operator.kill()
        self.dead.set()
        return None

    def harass(self, done, most):
        """Kills and restarts until `done`, at most `most` times."""
        for _ in range(most):
            self.fuse = self.rng.uniform(0, 2.5)
            eventually(lambda: self.dead.is_set() or done(), "a kill, or the end", 400)
            with self.lock:
                spared, self.fuse = self.fuse is not None, None
            if spared:
                return
            assert self.dead.wait(120)
            self.dead.clear()
            self.kills += 1
            self.operator.start()


def live_through_kills(ns, proxy, killer, stages, most):
    for stage in stages:
        stack = tier.apply(ns, stage)
        killer.harass(lambda s=stack: condition(s.get()).get("status") == "True", most)
        tier.assert_whole(stack.wait_ready(timeout=400), ns.project, stage)
    stack.delete(wait=False)
    killer.harass(lambda: not ns.find("Stack", "tier"), most)
    delete_and_find_nothing(stack, ns, proxy)


def test_a_few_kills(proxied_ns, proxy):
    killer = Killer(proxied_ns.operator, proxy, seed=1)
    live_through_kills(proxied_ns, proxy, killer, [0, 2], most=3)
    assert killer.kills >= 7


@pytest.mark.full
def test_two_hundred_kills(proxied_ns, proxy):
    killer = Killer(proxied_ns.operator, proxy, seed=2)
    while killer.kills < 200:
        live_through_kills(proxied_ns, proxy, killer, [0, 1, 2], most=25)
        print(f"{killer.kills} kills")


@pytest.mark.full
def test_the_api_server_is_down_for_a_minute(new_api_link, new_operator, new_ns, proxy):
    link = new_api_link()
    ns = new_ns(operator=new_operator("--settle-time=2s", leader_elect=True, env=link.env))
    ns.put_secret("openstack", {"clouds.yaml": proxy.clouds_yaml()})

    def cut_at_the_server(call):
        if call.method == "POST" and call.path.endswith("/servers"):
            link.state, proxy.rule = "refusing", Call.forward
        return call.forward()

    proxy.rule = cut_at_the_server
    stack = tier.apply(ns, 0)
    eventually(lambda: link.state == "refusing", "the server's create")
    time.sleep(60)
    link.state = "up"
    tier.assert_whole(stack.wait_ready(through="KubernetesError"), ns.project, 0)
    delete_and_find_nothing(stack, ns, proxy)
