"""OS::Nova::Server: what its properties do in Nova, and what a change does to a running one."""

import base64
import subprocess

import pytest

from harness import eventually, lab
from harness.hot import attr, idle_server, ref, resource, template

PRIVATE = [{"network": "private"}]


def apply(ns, outputs=None, **resources):
    return ns.stack("web", template(resources, **outputs or {}), approval="Never")


def ports_of(project, server_id):
    return project.get("network", f"/ports?device_id={server_id}")["ports"]


def volume(project, volume_id):
    return project.get("block-storage", f"/volumes/{volume_id}")["volume"]


def holders(project, volume_id):
    return [one["server_id"] for one in volume(project, volume_id)["attachments"]]


def address(project, host):
    subnet = project.get("network", f"/subnets/{project.subnet_id}")["subnet"]
    return subnet["cidr"].replace("0/24", str(host))


@pytest.fixture
def unplaceable(admin):
    """A flavor that no host can take."""
    specs = {"name": lab.unique_name(), "ram": 1, "vcpus": 1, "disk": 1}
    made = admin.create("compute", "/flavors", "flavor", **specs)["id"]
    wish = {"extra_specs": {"trait:HW_GPU_API_VULKAN": "required"}}
    admin.call("POST", "compute", f"/flavors/{made}/os-extra_specs", wish)
    yield made
    admin.call("DELETE", "compute", f"/flavors/{made}")


@pytest.mark.full
def test_a_replacement_takes_ports_and_volumes_and_a_failed_one_gives_them_back(
    ns, project, unplaceable
):
    fixed = address(project, 77)

    def stack(**changes):
        usual = {
            "flavor_update_policy": "REPLACE",
            "networks": [{"port": ref("port")}, {"subnet": "private", "fixed_ip": fixed}],
            "block_device_mapping_v2": [{"volume_id": ref("mapped"), "boot_index": -1}],
        }
        return apply(
            ns,
            port=resource("OS::Neutron::Port", network="private"),
            mapped=resource("OS::Cinder::Volume", size=1),
            attached=resource("OS::Cinder::Volume", size=1),
            server=idle_server(**usual | changes),
            attachment=resource(
                "OS::Cinder::VolumeAttachment",
                instance_uuid=ref("server"),
                volume_id=ref("attached"),
            ),
        )

    def assert_holds_all(server_id):
        ports = ports_of(project, server_id)
        assert len(ports) == 2
        assert web.id("port") in [port["id"] for port in ports]
        assert fixed in [port["fixed_ips"][0]["ip_address"] for port in ports]
        assert holders(project, web.id("mapped")) == [server_id]
        assert holders(project, web.id("attached")) == [server_id]
        kinds = [item.kind for item in project.leftovers()]
        assert (kinds.count("servers"), kinds.count("ports")) == (1, 2)

    web = stack().wait_ready()
    first = web.id("server")
    second = stack(user_data="new").wait_ready().id("server")
    assert second != first
    assert_holds_all(second)

    stack(user_data="new", flavor=unplaceable)
    undone = web.wait(lambda _: "undone" in web.condition().get("message", ""), "the way back")
    assert "No valid host" in str(undone["status"]["conditions"])
    assert_holds_all(second)

    web.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_a_replacement_boots_from_the_same_volume(ns, project):
    def stack(user_data):
        disk = {"volume_id": ref("root"), "delete_on_termination": True}
        return apply(
            ns,
            root=resource("OS::Cinder::Volume", size=1, image="tiny"),
            port=resource("OS::Neutron::Port", network="private"),
            server=idle_server(
                image=None,
                block_device_mapping_v2=[disk],
                networks=[{"port": ref("port")}],
                user_data=user_data,
            ),
        ).wait_ready()

    web = stack("one")
    first, root = web.id("server"), web.id("root")
    second = stack("two").id("server")
    assert second != first
    assert (web.id("root"), holders(project, root)) == (root, [second])
    assert project.server(second)["os-extended-volumes:volumes_attached"] == [
        {"id": root, "delete_on_termination": True}
    ]
    assert [port["id"] for port in ports_of(project, second)] == [web.id("port")]
    web.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_resize_rebuild_and_interfaces_keep_the_server(ns, project):
    def stack(**properties):
        return apply(
            ns,
            port=resource("OS::Neutron::Port", network="private"),
            image=resource(
                "OS::Glance::Image", disk_format="raw", container_format="bare", data="x"
            ),
            server=idle_server(user_data_update_policy="REBUILD", **properties),
        ).wait_ready()

    web = stack(networks=PRIVATE, metadata={"old": "1"}, tags=["old"])
    server_id = web.id("server")
    (first_port,) = ports_of(project, server_id)
    project.call("POST", "compute", f"/servers/{server_id}/metadata", {"metadata": {"theirs": "x"}})

    pairs = {"allowed_address_pairs": [{"ip_address": "192.0.2.9"}]}
    own = {"network": "private", "fixed_ip": address(project, 78), "port_extra_properties": pairs}
    changed = {"name": "renamed", "flavor": "m1.small", "metadata": {"list": [1]}, "tags": ["new"]}
    stack(networks=[*PRIVATE, {"port": ref("port")}, own], **changed)
    live = project.server(server_id)
    assert (live["name"], live["status"]) == ("renamed", "ACTIVE")
    assert live["flavor"]["original_name"] == "m1.small"
    assert live["metadata"].keys() == {"list", "theirs", "hotplate-marker"}
    assert [tag for tag in live["tags"] if "hotplate" not in tag] == ["new"]
    ports = {port["id"]: port for port in ports_of(project, server_id)}
    (made,) = ports.keys() - {first_port["id"], web.id("port")}
    assert len(ports) == 3
    assert ports[made]["allowed_address_pairs"][0]["ip_address"] == "192.0.2.9"

    log = project.access_log()
    own["port_extra_properties"] = {"admin_state_up": True}
    stack(networks=[own], image=ref("image"), user_data="new", **changed)
    assert web.id("server") == server_id
    assert project.server(server_id)["image"]["id"] == web.id("image")
    (left,) = ports_of(project, server_id)
    assert (left["id"], left["allowed_address_pairs"]) == (made, [])
    assert len([call for call in log.writes("nova") if call.endswith("/action")]) == 1

    web.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_attributes_floating_address_and_group(ns, project):
    names = ("name", "networks", "addresses", "first_address", "accessIPv4", "tags", "console_urls")
    link = resource("OS::Neutron::RouterInterface", router=ref("router"), subnet="private")
    web = apply(
        ns,
        {name: attr("server", name) for name in names}
        | {"flavor": attr("server", "show", "flavor")},
        router=resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        link=link,
        ip=resource("OS::Neutron::FloatingIP", floating_network="public") | {"depends_on": "link"},
        group=resource("OS::Nova::ServerGroup", policies=["soft-affinity"]),
        server=idle_server(
            name="shown",
            tags=["mine"],
            networks=[
                {"subnet": "private", "floating_ip": ref("ip"), "fixed_ip": address(project, 9)}
            ],
            scheduler_hints={"group": ref("group")},
        ),
    ).wait_ready()
    (port,) = ports_of(project, web.id("server"))
    floating = project.get("network", f"/floatingips/{web.id('ip')}")["floatingip"]
    assert floating["port_id"] == port["id"]
    outputs, fixed = web.outputs, address(project, 9)
    assert (outputs["name"], outputs["tags"], outputs["first_address"]) == (
        "shown",
        ["mine"],
        fixed,
    )
    assert outputs["accessIPv4"] == floating["floating_ip_address"]
    assert outputs["networks"]["private"] == outputs["networks"][project.network_id]
    entry = outputs["addresses"]["private"][0]
    assert (entry["port"], entry["subnets"][0]["id"]) == (port["id"], project.subnet_id)
    assert outputs["flavor"]["original_name"] == "m1.tiny"
    assert web.status["sensitiveOutputs"] == ["console_urls"]
    group = project.get("compute", f"/os-server-groups/{web.id('group')}")["server_group"]
    assert group["members"] == [web.id("server")]
    web.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_a_server_without_networks_gets_what_nova_picks(new_ns, new_project, project):
    for where, count in ((project, 1), (new_project(network=False), 0)):
        web = apply(new_ns(project=where), server=idle_server()).wait_ready()
        assert len(ports_of(where, web.id("server"))) == count


@pytest.mark.full
def test_drift_is_found_in_one_list_and_repaired(ns, project):
    members = {
        name: idle_server(name=name, networks=PRIVATE, metadata={"k": "v"}) for name in "abc"
    }
    web = apply(ns, **members).wait_ready()
    log = project.access_log()
    web.check_now()
    assert [call["path"] for call in log.calls()] == ["/v2.1/servers/detail"]

    a, b = web.id("a"), web.id("b")
    project.call("PUT", "compute", f"/servers/{a}", {"server": {"name": "meddled"}})
    project.call("DELETE", "compute", f"/servers/{a}/metadata/k")
    project.call("DELETE", "compute", f"/servers/{b}/os-interface/{ports_of(project, b)[0]['id']}")
    eventually(lambda: not project.server(b)["addresses"], "the detach")
    web.check_now()
    assert len(ports_of(project, b)) == 1
    assert (project.server(a)["name"], project.server(a)["metadata"]["k"]) == ("a", "v")
    assert (web.wait_ready().id("a"), web.id("b")) == (a, b)


@pytest.mark.full
def test_the_snapshot_policy_leaves_an_image(ns, project):
    web = apply(
        ns, server=idle_server(networks=PRIVATE) | {"deletion_policy": "Snapshot"}
    ).wait_ready()
    server_id = web.id("server")
    web.delete(wait=False)
    (image,) = eventually(
        lambda: [i for i in project.leftovers() if i.kind == "images"], "an image"
    )
    assert image.body["instance_uuid"] == server_id
    eventually(lambda: not project.server(server_id)["OS-EXT-STS:task_state"], "Nova's part")
    # The lab's hypervisor has no disk to upload, and until there is data the server must stay.
    formats = {"/disk_format": "raw", "/container_format": "bare"}
    patch = [{"op": "add", "path": path, "value": value} for path, value in formats.items()]
    json_patch = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    project.send("PATCH", "image", f"/images/{image.id}", json=patch, headers=json_patch)
    octets = {"Content-Type": "application/octet-stream"}
    project.send("PUT", "image", f"/images/{image.id}/file", data=b"disk", headers=octets)
    web.wait_gone()
    assert project.leftovers() == [image]


def test_a_generated_key_stays_secret_and_outlives_its_deletion_by_hand(ns, project):
    key = resource("OS::Nova::KeyPair", name="mine", save_private_key=True)
    outputs = {half: attr("key", half) for half in ("public_key", "private_key")}
    web = apply(ns, outputs, key=key).wait_ready()
    before = ns.secret("web-outputs")
    assert before["private_key"].splitlines()[1] not in ns.visible_text()
    project.call("DELETE", "compute", "/os-keypairs/mine")
    web.check_now()
    live = project.get("compute", "/os-keypairs/mine")["keypair"]
    assert (live["public_key"], ns.secret("web-outputs")) == (before["public_key"], before)


@pytest.mark.full
def test_a_guests_password_is_awaited_and_decrypted(proxied_ns, proxy, project, tmp_path):
    """The lab has no metadata service to post a password to, so the proxy supplies it."""
    posted = []

    def with_password(call):
        reply = call.forward()
        if posted and call.path.endswith("/os-server-password"):
            return reply.edited(lambda body: body.update(password=posted[0]))
        return reply

    proxy.rule = with_password
    web = apply(
        proxied_ns,
        {"password": attr("server", "password")},
        key=resource("OS::Nova::KeyPair", name="windows", save_private_key=True),
        server=idle_server(key_name=ref("key"), password_private_key=attr("key", "private_key")),
    )
    web.wait(lambda _: "post its password" in str(web.resources.get("server")), "the wait")

    ssh, pem = tmp_path / "key.pub", tmp_path / "key.pem"
    ssh.write_text(project.get("compute", "/os-keypairs/windows")["keypair"]["public_key"])
    pem.write_bytes(subprocess.check_output(["ssh-keygen", "-e", "-m", "PKCS8", "-f", ssh]))
    encrypt = ["openssl", "pkeyutl", "-encrypt", "-pubin", "-inkey", pem]
    posted.append(base64.b64encode(subprocess.check_output(encrypt, input=b"Tr0ub4dor")).decode())
    web.wait_ready()
    assert proxied_ns.secret("web-outputs")["password"] == "Tr0ub4dor"
    assert "Tr0ub4dor" not in proxied_ns.visible_text()
