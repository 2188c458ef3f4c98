"""Going back to an earlier revision heals, and an edit between two valid templates converges."""

import pytest

from harness import eventually
from harness.hot import attr, failure, idle_server, neutron, ref, resource, template, volume

full = pytest.mark.full
PRIVATE = [{"network": "private"}]


def actions(stack):
    return {change["action"] for change in stack.changes}


def converge(stack, body):
    """Applies a template, with at most one approval, and leaves nothing to repair."""
    stack.edit(body, approval="Always")
    steps = stack.wait_held()
    stack.approve().wait_ready()
    assert stack.check_now().condition("Drifted")["reason"] == "NoDrift"
    return steps


def test_going_back_after_a_failed_revision_restores_the_first_instances(ns):
    def text(edition, **others):
        resources = {
            "word": resource("OS::Heat::RandomString", length=10 + edition),
            "server": idle_server(networks=PRIVATE, user_data=f"edition {edition}"),
        }
        return template(resources | others, word=attr("word", "value"))

    stack = ns.stack("web", text(1)).wait_ready()
    first, word = stack.id("server"), ns.secret("web-outputs")["word"]
    stack.edit(text(2, bad=failure("word", "server"))).approve().wait_reason("ResourceFailed")
    servers = ns.project.ids("servers")
    assert len(servers) == 2

    log = ns.project.access_log()
    net = neutron("Net")
    assert "Restore server" in stack.edit(text(1, net=net)).wait_held()
    assert {"Restore word", "Create net"} < stack.steps and "Replace" not in actions(stack)
    assert (log.writes(), ns.project.ids("servers")) == ([], servers)

    stack.edit(text(1)).approve().wait_ready()
    assert (stack.id("server"), ns.secret("web-outputs")["word"]) == (first, word)
    assert ns.project.ids("servers") == {first}


@full
def test_going_back_from_a_replacement_that_nova_refused_needs_no_approval(ns):
    def text(**properties):
        usual = {"networks": [{"port": ref("port")}]}
        port = neutron("Port", network="private")
        return template({"port": port, "server": idle_server(**usual | properties)})

    stack = ns.stack("web", text()).wait_ready()
    ids = stack.ids
    stack.edit(text(availability_zone="nowhere")).approve().wait_reason("ResourceFailed")
    assert stack.edit(text()).wait_ready().ids == ids
    assert [port["id"] for port in ns.project.ports_of(ids["server"])] == [ids["port"]]
    assert ns.project.ids("servers") == {ids["server"]}


@full
def test_going_back_gives_a_server_its_port_address_and_volume_again(ns):
    def text(edition, **others):
        mount = {"instance_uuid": ref("server"), "volume_id": ref("data")}
        resources = {
            "port": neutron("Port", network="private"),
            "data": volume(),
            "server": idle_server(networks=[{"port": ref("port")}], user_data=edition),
            "mount": resource("OS::Cinder::VolumeAttachment", **mount),
        }
        return template(resources | others)

    stack = ns.stack("web", text("one"), approval="Never").wait_ready()
    server, port, data = (stack.id(name) for name in ("server", "port", "data"))
    stack.edit(text("two", bad=failure("mount"))).wait_reason("ResourceFailed")
    assert stack.edit(text("one")).wait_ready().id("server") == server
    assert [one["id"] for one in ns.project.ports_of(server)] == [port]
    assert [one["server_id"] for one in ns.project.volume(data)["attachments"]] == [server]
    assert ns.project.ids("servers") == {server}


def snapshot_of(project, volume_id):
    made = project.create("block-storage", "/snapshots", "snapshot", volume_id=volume_id)["id"]
    path = f"/snapshots/{made}"
    status = lambda: project.get("block-storage", path)["snapshot"]["status"]  # noqa: E731
    eventually(lambda: status() == "available", "the snapshot")
    return "block-storage", path


def object_in(project, container):
    project.send("PUT", "object-store", f"/{container}/file", data=b"data")
    return "object-store", f"/{container}/file"


def port_on(project, subnet_id):
    network = project.neutron("subnet", subnet_id)["network_id"]
    port = project.create("network", "/ports", "port", network_id=network)["id"]
    return "network", f"/ports/{port}"


BLOCKED = {
    "volumes": (volume(), snapshot_of),
    "containers": (resource("OS::Swift::Container"), object_in),
    "subnets": (neutron("Subnet", network=ref("net"), cidr="10.7.0.0/24"), port_on),
}


@pytest.mark.parametrize("kind", BLOCKED)
def test_a_blocked_delete_is_called_off_by_putting_the_resource_back(ns, project, kind):
    declaration, block = BLOCKED[kind]
    without = {"net": neutron("Net")}
    whole = template(without | {"it": declaration})
    stack = ns.stack("web", whole, approval="Never").wait_ready()
    kept = stack.id("it")
    service, blocker = block(project, kept)
    stack.edit(template(without))
    stack.wait(lambda _: stack.condition().get("message", "").startswith("it: "), "the refusal")

    stack.edit(whole, approval="Destructive").wait_ready()
    assert (stack.id("it"), stack.steps) == (kept, {"Restore it"})
    log = project.access_log()
    project.call("DELETE", service, blocker)
    eventually(lambda: not project.exists(service, blocker), "the blocker to go")
    assert (stack.check_now().id("it"), project.ids(kind), log.writes()) == (kept, {kept}, [])


@pytest.mark.full
def test_the_address_mode_of_a_subnet_on_a_router_can_be_changed_and_changed_back(ns):
    def text(mode):
        modes = {"ipv6_address_mode": mode, "ipv6_ra_mode": mode}
        subnet = neutron("Subnet", network=ref("net"), cidr="fd00:7::/64", ip_version=6, **modes)
        leg = neutron("RouterInterface", router=ref("router"), subnet=ref("subnet"))
        return template(
            {"net": neutron("Net"), "router": neutron("Router"), "subnet": subnet, "leg": leg}
        )

    stack = ns.stack("web", text("slaac")).wait_ready()
    for mode in ("dhcpv6-stateful", "slaac"):
        assert converge(stack, text(mode)) == {"Replace subnet", "Replace leg"}
        assert ns.project.ids("subnets") == {stack.id("subnet")}
        assert ns.project.neutron("subnet", stack.id("subnet"))["ipv6_address_mode"] == mode
        assert subnets_under(ns, stack.id("router")) == [stack.id("subnet")]


def subnets_under(ns, device_id):
    ports = ns.project.ports_of(device_id)
    return [ip["subnet_id"] for port in ports for ip in port["fixed_ips"]]


def routed(cidr="10.7.0.0/24", net="net", router="router", **others):
    resources = {
        net: neutron("Net"),
        "subnet": neutron("Subnet", network=ref(net), cidr=cidr),
        router: neutron("Router", external_gateway_info={"network": "public"}),
        "leg": neutron("RouterInterface", router=ref(router), subnet=ref("subnet")),
    }
    return template(resources | others)


def served(net="net", pinned=False):
    """A server on a port of the stack, under a floating IP."""
    place = {"fixed_ips": [{"subnet": ref("subnet")}]} if pinned else {}
    return {
        "port": neutron("Port", network=ref(net), **place),
        "server": idle_server(networks=[{"port": ref("port")}]),
        "ip": neutron("FloatingIP", floating_network="public", port_id=ref("port")),
    }


def assert_served(ns, stack, kept):
    assert {name: stack.id(name) for name in kept} == kept
    assert subnets_under(ns, kept["server"]) == [stack.id("subnet")]
    (port,) = ns.project.ports_of(kept["server"])
    assert ns.project.neutron("floatingip", kept["ip"])["port_id"] == port["id"]
    assert ns.project.ids("subnets") == {stack.id("subnet")}


def kept_ids(stack):
    return {name: stack.id(name) for name in ("server", "ip")}


@full
@pytest.mark.parametrize("pinned", [False, True])
def test_a_subnet_is_widened_under_a_port_a_server_and_a_floating_ip(ns, pinned):
    stack = ns.stack("web", routed(**served(pinned=pinned))).wait_ready()
    kept = kept_ids(stack)
    for cidr in ("10.7.0.0/23", "10.7.0.0/24"):
        steps = converge(stack, routed(cidr, **served(pinned=pinned)))
        assert steps == {
            "Replace subnet",
            "Replace leg",
            "Replace port",
            "Update server",
            "Update ip",
        }
        assert ns.project.neutron("subnet", stack.id("subnet"))["cidr"] == cidr
        assert_served(ns, stack, kept)


def served_by_network(net="net"):
    """A server with a port of its own, and a floating IP that is associated with that."""
    port = attr("server", "addresses", ref(net), 0, "port")
    return {
        "server": idle_server(networks=[{"network": ref(net)}]),
        "ip": neutron("FloatingIP", floating_network="public"),
        "link": neutron("FloatingIPAssociation", floatingip_id=ref("ip"), port_id=port),
    }


@full
def test_a_subnet_is_widened_under_a_server_that_names_only_the_network(ns):
    stack = ns.stack("web", routed(**served_by_network())).wait_ready()
    kept = kept_ids(stack)
    for cidr in ("10.7.0.0/23", "10.7.0.0/24"):
        steps = converge(stack, routed(cidr, **served_by_network()))
        assert {"Replace subnet", "Replace leg", "Update server"} < steps
        assert_served(ns, stack, kept)


@full
@pytest.mark.parametrize("part", ["router", "net"])
@pytest.mark.parametrize("users", [served, served_by_network])
def test_a_router_or_a_network_is_replaced_under_a_server_and_a_floating_ip(ns, part, users):
    def text(name):
        return routed(**{part: name}, **users(name if part == "net" else "net"))

    stack = ns.stack("web", text("old")).wait_ready()
    kept = kept_ids(stack)
    for name in ("new", "old"):
        converge(stack, text(name))
        assert_served(ns, stack, kept)
        assert [len(ns.project.ids(kind)) for kind in ("routers", "networks")] == [1, 1]


@full
def test_a_revert_heals_a_widening_that_a_foreign_port_blocks(ns, project):
    stack = ns.stack("web", routed(**served()), approval="Never").wait_ready()
    kept = kept_ids(stack) | {"subnet": stack.id("subnet")}
    port_on(project, kept["subnet"])
    stack.edit(routed("10.7.0.0/23", **served()))
    stack.wait(lambda _: "subnet: " in stack.condition().get("message", ""), "the refusal")
    stack.edit(routed(**served())).wait_ready()
    assert_served(ns, stack, kept)
    stack.patch(deletionPolicy="Retain")


def ports(ns, others=None, **hosts):
    def port(host):
        return neutron(
            "Port", network="private", fixed_ips=[{"ip_address": ns.project.fixed_address(host)}]
        )

    return template({name: port(host) for name, host in hosts.items()} | (others or {}))


def hosts(ns, stack):
    """The last number in the address of each port of the project, by its name in the Stack."""
    names = {its_id: name for name, its_id in stack.ids.items()}
    found = ns.project.get("network", f"/ports?network_id={ns.project.network_id}")["ports"]
    addresses = {names.get(port["id"]): port["fixed_ips"][0]["ip_address"] for port in found}
    return {name: int(address.rpartition(".")[2]) for name, address in addresses.items()}


@pytest.mark.full
def test_a_fixed_address_can_pass_from_one_port_to_another(ns):
    stack = ns.stack("web", ports(ns, a=10, c=12)).wait_ready()
    for wanted in (
        {"b": 10, "c": 12},
        {"a": 10, "c": 12},
        {"b": 10, "c": 12},
        {"b": 12, "c": 10},
        {"b": 10, "c": 13, "d": 12},
    ):
        assert hosts(ns, stack.edit(ports(ns, **wanted)).wait_ready()) == wanted


@full
def test_going_back_and_forth_between_failing_revisions_with_a_fixed_address_converges(ns):
    stack = ns.stack("web", ports(ns, a=10)).wait_ready()
    for _ in range(2):
        stack.edit(ports(ns, {"bad": failure("b")}, b=10)).wait_reason("ResourceFailed")
        assert hosts(ns, stack.edit(ports(ns, a=10)).wait_ready()) == {"a": 10}
    assert hosts(ns, stack.edit(ports(ns, b=10)).wait_ready()) == {"b": 10}


@full
def test_a_server_with_a_fixed_address_goes_back_and_forth(ns, project):
    address = project.fixed_address(10)

    def text(edition, **others):
        networks = [{"network": "private", "fixed_ip": address}]
        return template({"server": idle_server(networks=networks, user_data=edition)} | others)

    def assert_has_the_address():
        (port,) = project.ports_of(stack.wait_ready().id("server"))
        assert port["fixed_ips"][0]["ip_address"] == address
        assert (project.ids("servers"), project.ids("ports")) == (
            {stack.id("server")},
            {port["id"]},
        )

    stack = ns.stack("web", text("a"), approval="Never").wait_ready()
    first = stack.id("server")
    stack.edit(text("b", bad=failure("server"))).wait_reason("ResourceFailed")
    assert stack.edit(text("a")).wait_ready().id("server") == first
    assert_has_the_address()
    stack.edit(text("b"))
    assert_has_the_address()


@full
def test_a_container_that_keeps_its_name_under_another_resource_name_waits_and_converges(ns):
    def text(name):
        return template({name: resource("OS::Swift::Container", name="site")})

    stack = ns.stack("web", text("old")).wait_ready()
    log = ns.project.access_log()
    assert "Delete old" in stack.edit(text("new")).wait_held() and log.writes() == []
    assert stack.approve().wait_ready().check_now().ids == {"new": "site"}
    assert ns.project.ids("containers") == {"site"}
    stack.delete()
    assert ns.project.leftovers() == []


@full
def test_a_fixed_address_passes_between_a_server_and_a_port_of_its_own(ns):
    port = ports(ns, port=20)["resources"]["port"]
    address = port["properties"]["fixed_ips"][0]["ip_address"]
    inline = template({"server": idle_server(networks=[PRIVATE[0] | {"fixed_ip": address}])})
    apart = template({"port": port, "server": idle_server(networks=[{"port": ref("port")}])})
    stack = ns.stack("web", inline).wait_ready()
    server = stack.id("server")
    for body in (apart, inline):
        assert stack.edit(body).wait_ready().id("server") == server
        [held] = ns.project.get("network", f"/ports?device_id={server}")["ports"]
        assert held["fixed_ips"][0]["ip_address"] == address
        assert (held["id"] == stack.ids.get("port")) == (body is apart)
