"""Nothing irreplaceable is destroyed without approval, whatever asks for it."""

import pytest
import requests

from harness import eventually
from harness.fault_proxy import Reply
from harness.hot import (
    attr,
    group,
    idle_server,
    neutron,
    param,
    provider,
    ref,
    resource,
    template,
    volume,
)

full = pytest.mark.full
PRIVATE = [{"network": "private"}]
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
NOTHING = template({"nothing": resource("OS::Heat::None")})


def reset(admin, server_id, state):
    admin.call(
        "POST", "compute", f"/servers/{server_id}/action", {"os-resetState": {"state": state}}
    )


def web(policy="Delete", **properties):
    server = idle_server(networks=PRIVATE, **properties) | {"deletion_policy": policy}
    return template({"server": server})


def test_an_edit_does_not_replace_a_server_in_error_unasked(ns, admin):
    stack = ns.stack("web", web(metadata={"k": "1"})).wait_ready()
    first, log = stack.id("server"), ns.project.access_log()
    reset(admin, first, "error")
    assert stack.edit(web(metadata={"k": "2"})).wait_held() == {"Replace server"}
    assert (log.writes(), ns.project.ids("servers")) == ([], {first})

    second = stack.approve().wait_ready().id("server")
    assert second != first and ns.project.ids("servers") == {second}


@full
def test_a_server_that_recovers_while_its_replacement_is_held_is_kept(ns, admin):
    stack = ns.stack("web", web(metadata={"k": "1"})).wait_ready()
    first = stack.id("server")
    reset(admin, first, "error")
    stack.edit(web(metadata={"k": "2"})).wait_held()
    reset(admin, first, "active")
    assert stack.reconcile().wait_ready(through="AwaitingApproval").id("server") == first
    assert ns.project.server(first)["metadata"]["k"] == "2"


@full
def test_the_retry_of_a_failed_resize_does_not_replace_the_server_unasked(proxied_ns, proxy, admin):
    ns = proxied_ns
    stack = ns.stack("web", web("Snapshot")).wait_ready()
    first = stack.id("server")

    def break_the_resize(call):
        if not call.body.startswith(b'{"resize"'):
            return call.forward()
        reset(admin, first, "error")
        return Reply(202)

    proxy.rule, log = break_the_resize, ns.project.access_log()
    stack.edit(web("Snapshot", flavor="m1.small"))
    stack.wait_reason("AwaitingApproval", through="ResourceFailed")
    assert stack.wait_held() == {"Replace server"}
    assert (log.writes(), ns.project.ids("servers")) == ([], {first})
    stack.patch(deletionPolicy="Retain")


def upload_snapshot(project, server_id):
    """The lab's hypervisor has no disk to upload, so this stands in for it."""
    (image,) = eventually(lambda: project.ids("images"), "an image")
    eventually(lambda: not project.server(server_id)["OS-EXT-STS:task_state"], "Nova's part")
    formats = {"/disk_format": "raw", "/container_format": "bare"}
    patch = [{"op": "add", "path": path, "value": value} for path, value in formats.items()]
    json_patch = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    project.send("PATCH", "image", f"/images/{image}", json=patch, headers=json_patch)
    octets = {"Content-Type": "application/octet-stream"}
    project.send("PUT", "image", f"/images/{image}/file", data=b"disk", headers=octets)
    return image


@full
def test_an_approved_replacement_keeps_a_server_until_its_snapshot_is_made(ns, admin):
    stack = ns.stack("web", web("Snapshot", user_data="one")).wait_ready()
    first = stack.id("server")
    reset(admin, first, "error")
    stack.edit(web("Snapshot", user_data="two")).approve()
    stack.wait(lambda _: "snapshot" in stack.condition().get("message", "").lower(), "the refusal")
    assert stack.condition()["status"] != "True"
    assert first in ns.project.ids("servers") and ns.project.ids("images") == set()

    reset(admin, first, "active")
    stack.reconcile()
    image = upload_snapshot(ns.project, first)
    second = stack.wait_ready(through="ResourceFailed DeleteBlocked").id("server")
    assert (ns.project.ids("servers"), ns.project.ids("images")) == ({second}, {image})
    stack.patch(deletionPolicy="Retain")


def test_a_group_of_volumes_does_not_shrink_unasked(ns):
    stack = ns.stack("disks", template({"g": group(2, volume())})).wait_ready()
    kept, log = stack.id("g/0"), ns.project.access_log()
    assert stack.edit(template({"g": group(1, volume())})).wait_held() == {"Delete g/1"}
    assert log.writes() == [] and stack.changes[0]["dataLoss"]
    stack.approve().wait_ready()
    assert ns.project.ids("volumes") == {kept}


@pytest.mark.full
def test_a_group_of_servers_shrinks_unasked_but_not_to_nothing(ns):
    def servers(count):
        return template({"g": group(count, idle_server(networks=PRIVATE))})

    stack = ns.stack("web", servers(2)).wait_ready()
    kept = stack.id("g/0")
    stack.edit(servers(1)).wait_ready()
    assert ns.project.ids("servers") == {kept}
    assert stack.edit(servers(0)).wait_held() == {"Delete g/0"}
    assert ns.project.ids("servers") == {kept}


@pytest.mark.parametrize(
    "member", [volume(), pytest.param(idle_server(networks=PRIVATE), marks=full)], ids=["v", "s"]
)
def test_a_scaling_policy_drops_the_oldest_member_unasked(ns, member):
    sizes = {"min_size": 0, "max_size": 2, "desired_capacity": 2}
    resources = {
        "g": resource("OS::Heat::AutoScalingGroup", resource=member, **sizes),
        "down": resource(
            "OS::Heat::ScalingPolicy",
            auto_scaling_group_id=ref("g"),
            adjustment_type="change_in_capacity",
            scaling_adjustment=-1,
        ),
    }
    body = template(resources, url=attr("down", "signal_url"), ids=attr("g", "refs"))
    stack = ns.stack("scale", body).wait_ready()
    ids, url = stack.outputs["ids"], ns.secret("scale-outputs")["url"]
    for left in (ids[1:], []):
        requests.post(url, timeout=30).raise_for_status()
        stack.wait(lambda now, left=left: now["status"]["outputs"]["ids"] == left, "the scale-in")
        stack.wait_ready()
        assert ns.project.ids("servers") | ns.project.ids("volumes") == set(left)


def with_disk(volume_id):
    disk = {"volume_id": volume_id, "boot_index": -1, "delete_on_termination": True}
    return idle_server(networks=PRIVATE, block_device_mapping_v2=[disk])


def test_a_members_retained_volume_does_not_go_with_its_server(ns):
    member = {"data": volume() | {"deletion_policy": "Retain"}, "server": with_disk(ref("data"))}

    def members(count):
        return template({"g": group(count, resource("member.yaml"))})

    stack = ns.stack("web", members(2), files={"member.yaml": provider(member)}).wait_ready()
    data, staying = stack.id("g/1/data"), stack.id("g/0/server")
    stack.edit(members(1)).wait_ready()
    assert stack.steps == {"Forget g/1/data", "Delete g/1/server"}
    assert ns.project.ids("servers") == {staying}
    eventually(lambda: ns.project.volume(data)["status"] == "available", "the volume to be free")


@full
def test_a_member_that_would_take_along_a_foreign_volume_is_held(ns, project):
    def made():
        its_id = project.create("block-storage", "/volumes", "volume", size=1)["id"]
        eventually(lambda: project.volume(its_id)["status"] == "available", "the volume")
        return its_id

    def members(count):
        return template({"g": group(count, resource("member.yaml", index="%index%"))})

    disks = [made(), made()]
    own = {"yaql": {"expression": "$.data[0][int($.data[1])]", "data": [disks, param("index")]}}
    files = {"member.yaml": provider({"server": with_disk(own)}, "index")}
    stack = ns.stack("web", members(2), files=files).wait_ready()
    log = project.access_log()
    assert stack.edit(members(1)).wait_held() == {"Delete g/1/server"}
    assert disks[1] in stack.changes[0]["reason"]
    assert (log.writes(), project.ids("volumes")) == ([], set(disks))


def irreplaceable(edition):
    """Each resource of one edition replaces that of another."""
    name, formats = f"edition-{edition}", {"disk_format": "raw", "container_format": "bare"}
    return {
        "word": resource("OS::Heat::RandomString", length=10 + edition),
        "key": resource("OS::Nova::KeyPair", name=name, save_private_key=True),
        "image": resource("OS::Glance::Image", data=name, **formats),
        "bucket": resource("OS::Swift::Container", name=name),
    }


def assert_all_held(ns, first, second):
    """Neither the replacement nor the removal of any of these resources goes through."""
    stack = ns.stack("web", template(first)).wait_ready()
    ids, log = stack.ids, ns.project.access_log()
    assert stack.edit(template(second)).wait_held() == {f"Replace {name}" for name in first}
    assert stack.edit(NOTHING).wait_held() == {f"Delete {name}" for name in first}
    assert (stack.edit(template(first)).wait_ready().ids, log.writes()) == (ids, [])
    stack.edit(NOTHING).approve().wait_ready()
    assert ns.project.leftovers() == []


def test_secrets_images_and_containers_are_neither_replaced_nor_removed_unasked(ns):
    assert_all_held(ns, irreplaceable(1), irreplaceable(2))


def test_a_floating_ip_is_neither_replaced_nor_removed_unasked(ns):
    first = neutron("FloatingIP", floating_network="public")
    second = neutron("FloatingIP", floating_network="public", floating_ip_address="203.0.113.1")
    assert_all_held(ns, {"ip": first}, {"ip": second})


@full
def test_a_load_balancer_is_neither_replaced_nor_removed_unasked(ns):
    def at(host):
        place = {"vip_subnet": "private", "vip_address": ns.project.fixed_address(host)}
        return {"balancer": resource("OS::Octavia::LoadBalancer", **place)}

    assert_all_held(ns, at(11), at(12))


def test_a_new_salt_and_a_key_pair_with_a_given_key_need_no_approval(ns):
    def text(edition):
        resources = {
            "word": resource("OS::Heat::RandomString", salt=edition),
            "key": resource("OS::Nova::KeyPair", name=edition, public_key=PUBLIC_KEY),
        }
        return template(resources, word=attr("word", "value"))

    stack = ns.stack("web", text("one")).wait_ready()
    word = ns.secret("web-outputs")["word"]
    stack.edit(text("two")).wait_ready()
    assert ns.secret("web-outputs")["word"] != word and ns.project.ids("keypairs") == {"two"}
    assert stack.edit(NOTHING).wait_held() == {"Delete word"}


@pytest.mark.parametrize("approval", [pytest.param("Destructive", marks=full), "Always"])
def test_another_spelling_changes_nothing(ns, project, approval):
    def text(network, image, flavor, server=None, port=None, disk=None):
        networks = [{"network": network}, {"port": ref("port")}]
        resources = {
            "port": neutron("Port", network=network, **port or {}),
            "server": idle_server(image=image, flavor=flavor, networks=networks, **server or {}),
            "disk": volume(image=image, **disk or {}),
        }
        return template(resources)

    by_name = text("private", "tiny", "m1.tiny")
    image = project.get("image", "/images?name=tiny")["images"][0]["id"]
    defaults = {
        "server": {"user_data_format": "HEAT_CFNTOOLS", "config_drive": False, "metadata": {}},
        "port": {"admin_state_up": True, "binding:vnic_type": "normal"},
        "disk": {"metadata": {}},
    }
    stack = ns.stack("web", by_name).wait_ready()
    ids, log = stack.ids, project.access_log()
    for spelling in (
        text(project.network_id, image, "1"),
        text(project.network_id, image, "1", **defaults),
        by_name,
    ):
        stack.edit(spelling, approval=approval).wait_ready()
        assert (stack.check_now().ids, log.writes()) == (ids, [])
