"""Resources that a template uses and Hotplate did not make."""

import pytest

from harness import eventually
from harness.hot import attr, idle_server, ref, resource, template


def existing(kind, properties=None, **selector):
    return resource(kind, **properties or {}) | {"metadata": {"hotplate": {"existing": selector}}}


def make_volume(project, name):
    made = project.create("block-storage", "/volumes", "volume", name=name, size=1)["id"]
    eventually(lambda: status(project, made) == "available", "the volume")
    return made


def status(project, volume_id):
    return project.get("block-storage", f"/volumes/{volume_id}")["volume"]["status"]


def test_a_name_must_match_exactly_one_and_may_be_made_if_missing(ns, project):
    twins = [make_volume(project, "twin") for _ in range(2)]
    stack = ns.stack("s", template({"twin": existing("OS::Cinder::Volume", name="twin")}))
    message = stack.wait_reason("ResourceFailed")
    assert all(twin in message for twin in twins)

    wanted = {"name": "absent", "size": 1}
    resources = {
        "twin": {"type": "OS::Cinder::Volume", "external_id": twins[0]},
        "absent": existing("OS::Cinder::Volume", wanted, name="absent", create_if_missing=True),
    }
    assert ns.stack("s", template(resources)).wait_ready().id("twin") == twins[0]
    assert status(project, stack.id("absent")) == "available"
    stack.delete()
    assert sorted(item.id for item in project.leftovers()) == sorted(twins)


@pytest.mark.full
def test_a_server_is_found_three_ways_and_its_attachment_is_only_verified(ns, project):
    server_id, volume_id = project.boot(image="tiny", name="old.1"), make_volume(project, "data")
    project.boot(image="tiny", name="old.11")
    address = project.server(server_id)["addresses"]["private"][0]["addr"]
    log = project.access_log()
    resources = {
        "by_id": existing("OS::Nova::Server", id=server_id),
        "by_name": existing("OS::Nova::Server", name="old.1"),
        "by_address": existing("OS::Nova::Server", address=address),
        "data": existing("OS::Cinder::Volume", name="data"),
        "link": resource(
            "OS::Cinder::VolumeAttachment", instance_uuid=ref("by_id"), volume_id=ref("data")
        ),
    }
    stack = ns.stack("s", template(resources, address=attr("by_name", "first_address")))
    assert "not attached" in stack.wait_reason("ResourceFailed")

    project.attach(server_id, volume_id)
    stack.reconcile().wait_ready(through="ResourceFailed")
    assert {stack.id(name) for name in ("by_id", "by_name", "by_address")} == {server_id}
    assert stack.outputs == {"address": address}
    stack.delete()
    assert log.writes() == []


@pytest.mark.full
@pytest.mark.parametrize("kind", ["OS::Nova::KeyPair", "OS::Swift::Container"])
def test_a_taken_name_is_never_taken_over(ns, project, kind):
    owner = ns.stack("owner", template({"it": resource(kind, name="taken")})).wait_ready()
    rival = ns.stack("rival", template({"it": resource(kind, name="taken")}))
    assert "already" in rival.wait_reason("ResourceFailed")
    rival.delete()
    ns.stack("user", template({"it": existing(kind, name="taken")})).wait_ready().delete()
    assert [item.name for item in project.leftovers()] == ["taken"]
    owner.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_adoption_doubles_no_key_pair_container_image_or_attachment(ns, project):
    public = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGuM1cVhMfyCSZYHO0LNPWhyHrFsh7BqGk1bOGZtZJzW"
    formats = {"disk_format": "raw", "container_format": "bare"}
    resources = {
        "given": resource("OS::Nova::KeyPair", name="given", public_key=public),
        "generated": resource("OS::Nova::KeyPair", name="generated"),
        "unnamed": resource("OS::Swift::Container"),
        "first": resource("OS::Swift::Container", name="first"),
        "second": resource("OS::Swift::Container", name="second"),
        "image": resource("OS::Glance::Image", data="x", **formats),
        "server": idle_server(networks=[{"network": "private"}]),
        "data": resource("OS::Cinder::Volume", size=1),
        "link": resource(
            "OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("data")
        ),
    }
    stack = ns.stack("s", template(resources)).wait_ready()
    before = project.leftovers()
    stack.patch(deletionPolicy="Retain").delete()
    ns.delete("Secret", "hotplate.stack.s.record-0")
    ns.stack("s", template(resources)).wait_reason("RecordUnusable")
    ns.patch("Stack", "s", {"metadata": {"annotations": {"hotplate.dev/unrecorded": "Adopt"}}})
    stack.wait_ready(through="RecordUnusable")
    assert project.leftovers() == before and status(project, stack.id("data")) == "in-use"
    assert stack.check_now().condition("Drifted")["status"] == "False"
    stack.delete()
    assert project.leftovers() == []
