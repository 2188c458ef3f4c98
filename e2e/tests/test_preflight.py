"""What is checked against the cloud before a plan's first write."""

import pytest

from harness.hot import idle_server, ref, resource, template


def test_a_shortfall_is_named_and_the_stack_carries_on_once_it_is_raised(new_ns, new_project):
    project = new_project(network=False)
    project.set_quota("block-storage", gigabytes=3)
    project.set_quota("network", network=1)
    log = project.access_log()
    volumes = {name: resource("OS::Cinder::Volume", size=2) for name in ("a", "b")}
    networks = {name: resource("OS::Neutron::Net") for name in ("c", "d", "e")}
    stack = new_ns(project=project).stack("s", template(volumes | networks))

    message = stack.wait_reason("QuotaExceeded")
    assert "gigabytes is short by 1 GB" in message
    assert "network is short by 2" in message
    assert log.writes() == []

    project.set_quota("block-storage", gigabytes=4)
    project.set_quota("network", network=3)
    stack.wait_ready(through="QuotaExceeded")


@pytest.mark.full
def test_a_replacement_counts_twice_and_a_resize_only_its_growth(new_ns, new_project):
    project = new_project()
    project.set_quota("compute", instances=1, ram=2048)
    ns = new_ns(project=project)

    def apply(**properties):
        return ns.stack("s", template({"server": idle_server(**properties)}), approval="Never")

    first = apply().wait_ready().id("server")
    assert "instances is short by 1" in apply(user_data="new").wait_reason("QuotaExceeded")
    assert apply(flavor="m1.small").wait_ready().id("server") == first


def test_every_missing_name_is_reported_before_anything_is_made(ns, project):
    log = project.access_log()
    wrong = idle_server(
        image="no-image", flavor="no-flavor", key_name="no-key", networks=[{"network": "no-net"}]
    )
    stack = ns.stack("s", template({"net": resource("OS::Neutron::Net"), "server": wrong}))
    stack.wait(lambda _: stack.condition().get("status") == "False", "the failure")
    message = stack.condition()["message"]
    assert [
        name for name in ("no-image", "no-flavor", "no-key", "no-net") if name not in message
    ] == []
    assert log.writes() == []


@pytest.mark.full
def test_a_name_that_the_plan_makes_is_not_missing(ns):
    user = idle_server(key_name="made", networks=[{"network": "made"}])
    resources = {
        "key": resource("OS::Nova::KeyPair", name="made"),
        "net": resource("OS::Neutron::Net", name="made"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "server": user | {"depends_on": "key"},
    }
    assert ns.stack("s", template(resources)).wait_ready().id("server")
