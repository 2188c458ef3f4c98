"""Drift repair restores what the template sets, in a resource at rest, and does no harm."""

import pytest

from harness import eventually
from harness.fault_proxy import Call, Reply
from harness.hot import idle_server, ref, resource, template

VOLUME = resource("OS::Cinder::Volume", size=1)
LINK = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("data"))


def server(**properties):
    return idle_server(**{"networks": [{"network": "private"}]} | properties)


def await_volume(project, volume_id, status):
    eventually(lambda: project.volume(volume_id)["status"] == status, f"the volume to be {status}")


def detach(project, server_id, volume_id):
    link = f"/servers/{server_id}/os-volume_attachments/{volume_id}"
    project.call("DELETE", "compute", link)
    await_volume(project, volume_id, "available")
    # Nova drops its own record last, some time after Cinder shows the volume as available.
    eventually(lambda: not project.exists("compute", link), "Nova to forget the attachment")


def act(project, server_id, action, status, body=None):
    project.call("POST", "compute", f"/servers/{server_id}/action", {action: body})

    def reached():
        live = project.server(server_id)
        return live["status"] == status and not live["OS-EXT-STS:task_state"]

    eventually(reached, f"the server to be {status}")


def ports_of(project, server_id):
    return project.get("network", f"/ports?device_id={server_id}")["ports"]


def edit_port(project, port_id, **fields):
    return project.call("PUT", "network", f"/ports/{port_id}", {"port": fields})["port"]


def drift(stack):
    """What a check finds and leaves."""
    found = stack.check_now().condition("Drifted")
    assert found["status"] == "True", found
    return found["message"]


@pytest.mark.full
def test_a_stopped_or_shelved_server_is_reported_and_keeps_its_volume(ns, project):
    def apply(**properties):
        resources = {"server": server(**properties), "data": VOLUME, "link": LINK}
        return ns.stack("s", template(resources), approval="Never")

    stack = apply().wait_ready()
    server_id, log = stack.id("server"), project.access_log()
    act(project, server_id, "os-stop", "SHUTOFF")
    assert "SHUTOFF" in drift(stack)
    act(project, server_id, "shelve", "SHELVED_OFFLOADED")
    assert "SHELVED" in drift(stack)
    assert log.writes() == []

    assert "SHELVED" in apply(metadata={"k": "v"}).wait_reason("ResourceFailed")
    act(project, server_id, "unshelve", "ACTIVE")
    stack.reconcile().wait_ready(through="ResourceFailed")
    assert project.server(server_id)["metadata"]["k"] == "v"
    assert [one["server_id"] for one in project.volume(stack.id("data"))["attachments"]] == [
        server_id
    ]
    assert [write for write in log.writes() if "metadata" not in write] == []


@pytest.mark.full
def test_a_stack_with_a_shelved_server_can_be_edited_and_deleted(ns, project):
    def apply(data):
        return ns.stack("s", template({"server": server(), "data": data, "link": LINK}))

    stack = apply(VOLUME).wait_ready()
    act(project, stack.id("server"), "shelve", "SHELVED_OFFLOADED")
    apply(resource("OS::Cinder::Volume", size=1, name="new")).wait_ready()
    assert project.volume(stack.id("data"))["name"] == "new"
    stack.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_a_migrating_server_is_left_alone(proxied_ns, proxy, project):
    """The lab has one host, so the proxy shows what Nova and Cinder do during a migration."""
    resources = {"server": server(metadata={"k": "v"}), "data": VOLUME, "link": LINK}
    stack = proxied_ns.stack("s", template(resources), approval="Never").wait_ready()
    server_id = stack.id("server")
    project.call("DELETE", "compute", f"/servers/{server_id}/metadata/k")
    shown = {
        "server": {"status": "MIGRATING", "OS-EXT-STS:task_state": "migrating"},
        "volume": {"status": "attaching", "attachments": []},
    }

    def disguise(body):
        for key, fields in shown.items():
            for item in body.get(f"{key}s") or [body.get(key, {})]:
                item.update(fields)

    def migrating(call):
        reply = call.forward()
        return reply.edited(disguise) if call.method == "GET" and reply.status == 200 else reply

    proxy.rule, log = migrating, project.access_log()
    stack.check_now()
    assert log.writes() == []
    proxy.rule = Call.forward
    stack.check_now()
    assert log.writes() == [f"nova POST /v2.1/servers/{server_id}/metadata"]


def test_a_volume_grown_by_hand_is_reported_and_stalls_nothing(ns, project):
    def apply(size, name):
        data = resource("OS::Cinder::Volume", size=size, name="data")
        net = resource("OS::Neutron::Net", name=name)
        return ns.stack("s", template({"data": data, "net": net})).wait_ready()

    stack = apply(1, "one")
    data = stack.id("data")
    project.call("POST", "block-storage", f"/volumes/{data}/action", {"os-extend": {"new_size": 8}})
    await_volume(project, data, "available")
    project.call("PUT", "block-storage", f"/volumes/{data}", {"volume": {"name": "meddled"}})
    assert "size is 8" in drift(stack)
    assert project.volume(data)["name"] == "data"

    log = project.access_log()
    apply(2, "two")
    assert project.get("network", f"/networks/{stack.id('net')}")["network"]["name"] == "two"
    assert (stack.id("data"), project.volume(data)["size"], log.writes("cinder")) == (data, 8, [])


@pytest.mark.full
def test_a_volume_that_its_back_end_rounds_up_is_no_drift_until_it_grows(
    proxied_ns, proxy, project
):
    def rounding(call):
        call.body = call.body.replace(b'"size":1', b'"size":8')
        return call.forward()

    proxy.rule = rounding
    stack = proxied_ns.stack("s", template({"data": VOLUME})).wait_ready()
    log = project.access_log()
    assert project.volume(stack.id("data"))["size"] == 8
    assert stack.check_now().condition("Drifted")["reason"] == "NoDrift"
    action = f"/volumes/{stack.id('data')}/action"
    project.call("POST", "block-storage", action, {"os-extend": {"new_size": 16}})
    eventually(lambda: project.volume(stack.id("data"))["size"] == 16, "the volume to grow")
    await_volume(project, stack.id("data"), "available")
    assert "size is 16" in drift(stack)
    assert log.writes() == []


def test_a_shut_port_stays_shut_and_a_resize_back_waits_for_approval(ns, project, admin):
    own = {"network": "private", "port_extra_properties": {"allowed_address_pairs": []}}
    resources = {
        "port": resource("OS::Neutron::Port", network="private", name="door"),
        "server": server(networks=[{"port": ref("port")}, own]),
    }
    stack = ns.stack("s", template(resources)).wait_ready()
    server_id = stack.id("server")
    for port in ports_of(project, server_id):
        edit_port(admin, port["id"], admin_state_up=False)
    edit_port(project, stack.id("port"), name="meddled")
    stack.check_now()
    ports = ports_of(project, server_id)
    assert [port["admin_state_up"] for port in ports] == [False, False]
    assert "door" in [port["name"] for port in ports]

    act(project, server_id, "resize", "VERIFY_RESIZE", {"flavorRef": "2"})
    log = project.access_log()
    stack.check_now()
    act(project, server_id, "confirmResize", "ACTIVE")
    stack.reconcile().wait_reason("AwaitingApproval")
    assert log.writes() == []
    stack.patch(approvedPlan=stack.status["plan"]["id"]).wait_ready()
    assert project.server(server_id)["flavor"]["original_name"] == "m1.tiny"


def test_a_failed_read_is_not_taken_for_no_drift(proxied_ns, proxy, project):
    resources = {"data": VOLUME, "net": resource("OS::Neutron::Net", name="front")}
    stack = proxied_ns.stack("s", template(resources)).wait_ready()
    net = f"/networks/{stack.id('net')}"
    project.call("PUT", "network", net, {"network": {"name": "meddled"}})
    proxy.rule = lambda call: Reply(503) if "/volumes" in call.path else call.forward()
    found = stack.check_now().condition("Drifted")
    assert project.get("network", net)["network"]["name"] == "front"
    assert found["status"] != "False" and "data" in found["message"]


@pytest.mark.full
def test_two_existing_ends_are_never_attached_whatever_their_names(ns, project):
    server_id = project.boot(image="tiny")
    data = project.create("block-storage", "/volumes", "volume", size=1)["id"]
    await_volume(project, data, "available")
    project.attach(server_id, data)

    def apply(name):
        resources = {
            "server": {"type": "OS::Nova::Server", "external_id": server_id},
            "data": {"type": "OS::Cinder::Volume", "external_id": data},
            name: LINK,
        }
        return ns.stack(name, template(resources))

    stacks = [apply(name) for name in ("a", "b", "link", "m", "y", "z")]
    for stack in stacks:
        stack.wait_ready()
    detach(project, server_id, data)
    log = project.access_log()
    for stack in stacks:
        stack.reconcile()
    for stack in stacks:
        stack.wait(lambda body: "not attached" in str(body["status"]), "the refusal")
    assert log.writes() == []


@pytest.mark.full
def test_what_a_server_sets_on_its_ports_and_volumes_is_put_right_in_place(ns, project):
    fixed, other = project.fixed_address(10), project.fixed_address(11)
    pairs = {"allowed_address_pairs": [{"ip_address": "192.0.2.9"}]}
    resources = {
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "leg": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet="private"),
        "ip": resource("OS::Neutron::FloatingIP", floating_network="public")
        | {"depends_on": "leg"},
        "wall": resource("OS::Neutron::SecurityGroup"),
        "data": VOLUME,
        "server": server(
            networks=[
                {"network": "private", "fixed_ip": fixed},
                {"network": "private", "floating_ip": ref("ip"), "port_extra_properties": pairs},
            ],
            security_groups=[ref("wall")],
            diskConfig="AUTO",
            block_device_mapping_v2=[
                {"volume_id": ref("data"), "boot_index": -1, "delete_on_termination": True}
            ],
        ),
    }
    report = {"mode": "Report"}
    stack = ns.stack("s", template(resources), approval="Never", drift=report).wait_ready()
    server_id, data, address = (
        stack.id("server"),
        stack.id("data"),
        f"/floatingips/{stack.id('ip')}",
    )

    def state():
        live = project.server(server_id)
        keys = ("fixed_ips", "security_groups", "allowed_address_pairs")
        ports = {port["id"]: [port[key] for key in keys] for port in ports_of(project, server_id)}
        pointed_at = project.get("network", address)["floatingip"]["port_id"]
        disks = live["os-extended-volumes:volumes_attached"]
        return ports, pointed_at, live["OS-DCF:diskConfig"], disks

    before = state()
    assert stack.check_now().condition("Drifted")["status"] == "False"
    (first,) = before[0].keys() - {before[1]}
    edit_port(project, first, fixed_ips=[{"ip_address": other}], security_groups=[])
    edit_port(project, before[1], allowed_address_pairs=[])
    project.call("PUT", "network", address, {"floatingip": {"port_id": None}})
    manual = {"server": {"OS-DCF:diskConfig": "MANUAL"}}
    project.call("PUT", "compute", f"/servers/{server_id}", manual)
    detach(project, server_id, data)
    message = drift(stack)
    assert other in message and "security_groups" in message

    stack.patch(drift={"mode": "Repair"}).wait_ready()
    assert (stack.id("server"), state()) == (server_id, before)
    log = project.access_log()
    assert stack.check_now().condition("Drifted")["status"] == "False"
    assert log.writes() == []


@pytest.mark.full
def test_entries_on_one_network_keep_their_own_ports(ns, project):
    plain = {"network": "private"}
    unsecured = plain | {"port_extra_properties": {"port_security_enabled": False}}
    pairs = [{"ip_address": "192.0.2.9"}]
    paired = plain | {"port_extra_properties": {"allowed_address_pairs": pairs}}

    def apply(*networks):
        return ns.stack("s", template({"server": server(networks=list(networks))})).wait_ready()

    def settings():
        return {
            port["id"]: (port["port_security_enabled"], len(port["allowed_address_pairs"]))
            for port in ports_of(project, stack.id("server"))
        }

    stack = apply(plain, unsecured, paired)
    before, log = settings(), project.access_log()
    assert sorted(before.values()) == [(False, 0), (True, 0), (True, 1)]
    assert stack.check_now().condition("Drifted")["status"] == "False"
    assert log.writes() == []

    def meddle_and_repair():
        for port_id, (secured, _) in before.items():
            if not secured:
                edit_port(project, port_id, port_security_enabled=True)
        stack.check_now()
        assert settings() == before

    meddle_and_repair()
    apply(paired, plain, unsecured)
    assert settings() == before
    meddle_and_repair()


@pytest.mark.full
@pytest.mark.parametrize("networks", [[], [{"network": "private"}]], ids=["auto", "named"])
def test_an_older_port_that_somebody_attached_keeps_its_groups(ns, project, networks):
    web, other = (
        project.create("network", "/security-groups", "security_group", name=name)["id"]
        for name in ("web", "other")
    )
    fields = {"network_id": project.network_id, "security_groups": [other]}
    theirs = project.create("network", "/ports", "port", **fields)["id"]
    resources = {"server": server(networks=networks, security_groups=["web"])}
    stack = ns.stack("s", template(resources)).wait_ready()
    server_id = stack.id("server")
    (ours,) = (port["id"] for port in ports_of(project, server_id))
    interfaces = f"/servers/{server_id}/os-interface"
    project.create("compute", interfaces, "interfaceAttachment", port_id=theirs)
    log = project.access_log()
    stack.check_now()
    assert log.writes() == []

    edit_port(project, ours, security_groups=[])
    stack.check_now()
    groups = {port["id"]: port["security_groups"] for port in ports_of(project, server_id)}
    assert groups == {ours: [web], theirs: [other]}


@pytest.mark.full
def test_a_repair_restores_the_image_that_was_applied_while_it_exists(ns, project):
    def upload(name):
        formats = {"disk_format": "raw", "container_format": "bare"}
        made = project.call("POST", "image", "/images", {"name": name} | formats)["id"]
        octets = {"Content-Type": "application/octet-stream"}
        project.send("PUT", "image", f"/images/{made}/file", data=b"disk", headers=octets)
        return made

    applied, stray = upload("golden"), upload("stray")
    stack = ns.stack("s", template({"server": server(image="golden")})).wait_ready()
    server_id = stack.id("server")
    patch = [{"op": "replace", "path": "/name", "value": "retired"}]
    json_patch = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    project.send("PATCH", "image", f"/images/{applied}", json=patch, headers=json_patch)
    newer = upload("golden")

    def repaired_image():
        act(project, server_id, "rebuild", "ACTIVE", {"imageRef": stray})
        stack.reconcile().wait_reason("AwaitingApproval")
        stack.patch(approvedPlan=stack.status["plan"]["id"]).wait_ready()
        return project.server(server_id)["image"]["id"]

    assert repaired_image() == applied
    project.call("DELETE", "image", f"/images/{applied}")
    assert repaired_image() == newer


@pytest.mark.full
def test_a_server_that_was_moved_to_another_zone_is_only_reported(proxied_ns, proxy, project):
    resources = {"server": server(availability_zone="nova")}
    stack = proxied_ns.stack("s", template(resources), approval="Never").wait_ready()

    def moved(call):
        reply = call.forward()
        reply.body = reply.body.replace(b'availability_zone": "nova"', b'availability_zone": "far"')
        return reply

    proxy.rule, log = moved, project.access_log()
    assert "availability_zone" in drift(stack)
    assert log.writes() == []


@pytest.mark.full
def test_a_volume_that_came_back_as_another_device_is_not_detached_unasked(ns, project):
    link = LINK | {"properties": LINK["properties"] | {"mountpoint": "/dev/vdb"}}
    stack = ns.stack("s", template({"server": server(), "data": VOLUME, "link": link}))
    data = stack.wait_ready().id("data")
    detach(project, stack.id("server"), data)
    project.attach(stack.id("server"), data, device="/dev/vdq")
    log = project.access_log()
    stack.reconcile().wait_reason("AwaitingApproval")
    assert "mountpoint" in stack.condition("Drifted")["message"] and log.writes() == []


def test_an_image_and_a_container_get_back_only_what_the_template_sets(ns, project):
    formats = {"disk_format": "raw", "container_format": "bare", "data": "x"}
    resources = {
        "image": resource("OS::Glance::Image", name="golden", os_distro="debian", **formats),
        "bucket": resource("OS::Swift::Container", **{"X-Account-Meta": {"Team": "ours"}}),
    }
    stack = ns.stack("s", template(resources), approval="Never").wait_ready()
    image = f"/images/{stack.id('image')}"
    edits = {"name": "x", "os_distro": "x", "visibility": "community", "tags": ["theirs"]}
    patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in edits.items()]
    json_patch = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    project.send("PATCH", "image", image, json=patch, headers=json_patch)
    project.send("POST", "object-store", "", headers={"X-Account-Meta-Team": "theirs"})
    stack.check_now()
    live = project.get("image", image)
    assert {key: live[key] for key in edits} == edits | {"name": "golden", "os_distro": "debian"}
    assert project.send("HEAD", "object-store", "").headers["X-Account-Meta-Team"] == "ours"


@pytest.mark.full
def test_a_container_that_somebody_made_under_a_freed_name_is_not_taken(ns, project):
    properties = {"name": "shared", "PurgeOnDelete": True, "X-Container-Meta": {"k": "v"}}
    resources = {"bucket": resource("OS::Swift::Container", **properties)}
    stack = ns.stack("s", template(resources), approval="Never").wait_ready()
    project.call("DELETE", "object-store", "/shared")
    project.call("PUT", "object-store", "/shared")
    project.send("PUT", "object-store", "/shared/theirs", data=b"precious")
    stack.reconcile().wait(lambda body: "exists already" in str(body["status"]), "the refusal")
    stack.delete()
    assert project.exists("object-store", "/shared/theirs")
