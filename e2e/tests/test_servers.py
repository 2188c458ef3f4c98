"""OS::Nova::Server: what its properties do in Nova, and what a change does to a running one."""

import base64
import subprocess

import pytest

from harness import eventually, heat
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


@pytest.mark.full
def test_a_replacement_takes_ports_and_volumes_and_a_failed_one_gives_them_back(
    ns, project, unplaceable
):
    fixed = project.fixed_address(7)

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
    own = {
        "network": "private",
        "fixed_ip": project.fixed_address(8),
        "port_extra_properties": pairs,
    }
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
                {
                    "subnet": "private",
                    "floating_ip": ref("ip"),
                    "fixed_ip": project.fixed_address(9),
                }
            ],
            scheduler_hints={"group": ref("group")},
        ),
    ).wait_ready()
    (port,) = ports_of(project, web.id("server"))
    floating = project.get("network", f"/floatingips/{web.id('ip')}")["floatingip"]
    assert floating["port_id"] == port["id"]
    outputs, fixed = web.outputs, project.fixed_address(9)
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


def ids(stack):
    return {name: one["id"] for name, one in stack.resources.items()}


def small_image(**properties):
    usual = {"disk_format": "raw", "container_format": "bare", "data": "x"}
    return resource("OS::Glance::Image", **usual | properties)


def upload(project, name):
    formats = {"disk_format": "raw", "container_format": "bare"}
    made = project.call("POST", "image", "/images", {"name": name} | formats)["id"]
    octets = {"Content-Type": "application/octet-stream"}
    project.send("PUT", "image", f"/images/{made}/file", data=b"disk", headers=octets)
    return made


@pytest.mark.full
def test_another_spelling_changes_nothing(ns, project):
    tiny = project.get("image", "/images?name=tiny")["images"][0]["id"]
    public = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGuM1cVhMfyCSZYHO0LNPWhyHrFsh7BqGk1bOGZtZJzW"
    ends = {"instance_uuid": ref("server"), "volume_id": ref("data")}
    plain = {
        "key": resource("OS::Nova::KeyPair", name="mine", public_key=public),
        "image": small_image(),
        "bucket": resource("OS::Swift::Container"),
        "data": resource("OS::Cinder::Volume", size=1, image="tiny"),
        "link": resource("OS::Cinder::VolumeAttachment", mountpoint="vdc", **ends),
        "server": idle_server(
            image=None,
            networks=[{"subnet": "private"}],
            block_device_mapping_v2=[{"image": "tiny", "volume_size": 1}],
        ),
    }
    web = ns.stack("web", template(plain)).wait_ready()
    before, log = ids(web), project.access_log()
    disk = {"image": tiny, "volume_size": 1, "boot_index": 0, "delete_on_termination": False}
    spelt_out = {
        "key": resource("OS::Nova::KeyPair", name="mine", public_key=public + "\n", type="ssh"),
        "image": small_image(data=None, data_base64="eA==", is_public=False, id=web.id("image")),
        "bucket": resource("OS::Swift::Container", name=web.id("bucket")),
        "data": resource(
            "OS::Cinder::Volume",
            size=1,
            image=tiny,
            availability_zone="nova",
            volume_type=volume(project, web.id("data"))["volume_type"],
            read_only=False,
            snapshot_id="",
            scheduler_hints={},
        ),
        "link": resource("OS::Cinder::VolumeAttachment", mountpoint="/dev/vdc", **ends),
        "server": idle_server(
            image="",
            flavor="1",
            networks=[{"network": project.network_id, "subnet": project.subnet_id}],
            block_device_mapping_v2=[disk],
            block_device_mapping=[],
            security_groups=["default"],
            availability_zone="nova",
            config_drive=False,
            diskConfig="MANUAL",
            key_name="",
        ),
    }
    for resources in (spelt_out, plain):
        ns.stack("web", template(resources)).wait_ready()
        assert web.check_now().condition("Drifted")["status"] == "False"
        assert (ids(web), log.writes()) == (before, [])


@pytest.mark.full
def test_a_name_means_the_image_that_was_applied_and_a_revert_rebuilds_nothing(
    ns, project, unplaceable
):
    def stack(**changes):
        usual = {"image": "golden", "user_data_update_policy": "REBUILD", "networks": PRIVATE}
        return apply(ns, server=idle_server(**usual | changes))

    first = upload(project, "golden")
    web = stack().wait_ready()
    server_id = web.id("server")
    patch = [{"op": "replace", "path": "/name", "value": "retired"}]
    json_patch = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    project.send("PATCH", "image", f"/images/{first}", json=patch, headers=json_patch)
    second = upload(project, "golden")

    def rebuilds():
        actions = project.get("compute", f"/servers/{server_id}/os-instance-actions")
        return [one["action"] for one in actions["instanceActions"]].count("rebuild")

    stack(flavor=unplaceable, image="tiny", user_data="new").wait_reason("ResourceFailed")
    stack().wait_ready()
    stack(metadata={"new": "1"}, networks=[{"network": "private", "fixed_ip": "192.0.2.1"}])
    web.wait_reason("ResourceFailed")
    assert "new" in project.server(server_id)["metadata"]
    stack().wait_ready()
    assert "new" not in project.server(server_id)["metadata"]
    stack(image=first).wait_ready()
    assert (web.id("server"), rebuilds()) == (server_id, 0)
    stack(image=second).wait_ready()
    assert (project.server(server_id)["image"]["id"], rebuilds()) == (second, 1)


@pytest.mark.full
def test_a_retained_volume_outlasts_the_server_that_would_take_it_along(ns, project):
    disks = [
        {"volume_id": ref(name), "boot_index": -1, "delete_on_termination": True}
        for name in ("kept", "scratch")
    ]
    web = apply(
        ns,
        kept=resource("OS::Cinder::Volume", size=1) | {"deletion_policy": "Retain"},
        scratch=resource("OS::Cinder::Volume", size=1),
        server=idle_server(networks=PRIVATE, block_device_mapping_v2=disks),
    ).wait_ready()
    kept = web.id("kept")
    web.delete()
    assert [item.id for item in project.leftovers()] == [kept]
    assert volume(project, kept)["status"] == "available"


@pytest.mark.full
@pytest.mark.parametrize("kind", ["server", "volume"])
def test_what_is_in_error_is_kept_when_no_snapshot_can_be_taken(ns, project, admin, kind):
    it = (
        idle_server(networks=PRIVATE)
        if kind == "server"
        else resource("OS::Cinder::Volume", size=1)
    )
    web = apply(ns, it=it | {"deletion_policy": "Snapshot"}).wait_ready()
    service, reset = {
        "server": ("compute", {"os-resetState": {"state": "error"}}),
        "volume": ("block-storage", {"os-reset_status": {"status": "error"}}),
    }[kind]
    path = f"/{kind}s/{web.id('it')}"
    admin.call("POST", service, f"{path}/action", reset)
    web.delete(wait=False)
    web.wait(lambda _: "deletion_policy" in web.condition().get("message", ""), "the refusal")
    assert project.exists(service, path)
    project.call("DELETE", service, path)
    eventually(lambda: not project.exists(service, path), "its deletion by hand")
    web.reconcile().wait_gone()


@pytest.mark.full
@pytest.mark.parametrize("by", ["network", "subnet"])
def test_a_server_is_kept_while_its_subnet_widens_and_gets_its_floating_ip_back(ns, project, by):
    def stack(cidr):
        entry = {"network": ref("net")} if by == "network" else {"subnet": ref("subnet")}
        ip = resource("OS::Neutron::FloatingIP", floating_network="public")
        return apply(
            ns,
            {"address": attr("server", "first_address")},
            net=resource("OS::Neutron::Net"),
            subnet=resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr),
            router=resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
            leg=resource(
                "OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")
            ),
            ip=ip,
            other_ip=ip,
            server=idle_server(networks=[entry, entry | {"floating_ip": ref("ip")}]),
            link=resource(
                "OS::Nova::FloatingIPAssociation",
                floating_ip=ref("other_ip"),
                server_id=ref("server"),
            ),
        ).wait_ready()

    def pointing():
        listed = project.get("network", "/floatingips")["floatingips"]
        return {one["id"]: (one["port_id"], one["fixed_ip_address"]) for one in listed}

    web = stack("10.7.0.0/24")
    before, targets, outputs = ids(web), pointing(), web.outputs
    stack("10.7.0.0/23")
    assert web.id("subnet") != before["subnet"] and web.id("server") == before["server"]
    ports = ports_of(project, web.id("server"))
    assert [ip["subnet_id"] for port in ports for ip in port["fixed_ips"]] == [web.id("subnet")] * 2
    assert (pointing(), web.outputs) == (targets, outputs)
    assert web.check_now().condition("Drifted")["status"] == "False"
    web.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_a_server_is_kept_while_its_port_is_made_again_with_the_same_mac(ns, project):
    def stack(**more):
        port = resource(
            "OS::Neutron::Port", network="private", mac_address="fa:16:3e:00:00:07", **more
        )
        return apply(ns, port=port, server=idle_server(networks=[{"port": ref("port")}]))

    web = stack().wait_ready()
    before = ids(web)
    stack(replacement_policy="REPLACE_ALWAYS", name="again").wait_ready()
    assert web.id("port") != before["port"] and web.id("server") == before["server"]
    assert [port["id"] for port in ports_of(project, web.id("server"))] == [web.id("port")]


@pytest.mark.full
def test_a_port_an_address_and_a_volume_move_to_a_server_with_another_name(ns, project):
    def stack(name):
        server = idle_server(
            networks=[
                {"port": ref("port")},
                {"network": "private", "fixed_ip": project.fixed_address(10)},
            ],
            block_device_mapping_v2=[
                {"volume_id": ref("data"), "boot_index": -1, "delete_on_termination": True}
            ],
        )
        port = resource("OS::Neutron::Port", network="private")
        data = resource("OS::Cinder::Volume", size=1)
        return apply(ns, port=port, data=data, **{name: server}).wait_ready()

    data = stack("old").id("data")
    web = stack("new")
    assert holders(project, data) == [web.id("new")]
    assert len(ports_of(project, web.id("new"))) == 2


@pytest.mark.full
def test_two_servers_swap_their_addresses_and_their_volumes(ns, project):
    def stack(first, second):
        resources = {}
        for name, (host, data) in {"a": first, "b": second}.items():
            entry = {"network": "private", "fixed_ip": project.fixed_address(host)}
            resources[name] = idle_server(networks=[entry])
            resources[data] = resource("OS::Cinder::Volume", size=1)
            resources[f"{name}_link"] = resource(
                "OS::Cinder::VolumeAttachment", instance_uuid=ref(name), volume_id=ref(data)
            )
        return apply(ns, **resources).wait_ready()

    web = stack((11, "x"), (12, "y"))
    a, b = web.id("a"), web.id("b")
    stack((12, "y"), (11, "x"))
    held = [ports_of(project, one)[0]["fixed_ips"][0]["ip_address"] for one in (a, b)]
    assert held == [project.fixed_address(12), project.fixed_address(11)]
    assert (holders(project, web.id("y")), holders(project, web.id("x"))) == ([a], [b])


@pytest.mark.full
def test_removing_properties_leaves_what_heat_leaves(ns, project):
    extras = {"port_security_enabled": False, "admin_state_up": False}
    optional = {
        "server": {"name": "named", "metadata": {"k": "v"}, "tags": ["t"]},
        "data": {"name": "named", "description": "d", "metadata": {"k": "v"}, "read_only": True},
    }

    def resources(given):
        entry = {"network": "private"} | ({"port_extra_properties": extras} if given else {})
        return template(
            {
                "server": idle_server(networks=[entry], **given.get("server", {})),
                "data": resource("OS::Cinder::Volume", size=1, **given.get("data", {})),
            }
        )

    def left(id_of):
        server, data = project.server(id_of("server")), volume(project, id_of("data"))
        (port,) = ports_of(project, server["id"])
        return {
            "names": (server["name"], data["name"], data["description"]),
            "keys": ["k" in one["metadata"] for one in (server, data)],
            "tags": [tag for tag in server["tags"] if "hotplate" not in tag],
            "read_only": data["metadata"].get("readonly"),
            "port": ([port[key] for key in extras], port["security_groups"]),
        }

    with heat.created(project, resources(optional)) as theirs:
        ours = ns.stack("web", resources(optional)).wait_ready()
        theirs.wait("CREATE")
        before = ids(ours)
        ns.stack("web", resources({})).wait_ready()
        theirs.update(template=resources({}))
        assert (ids(ours), left(ours.id)) == (before, left(theirs.id_of))
