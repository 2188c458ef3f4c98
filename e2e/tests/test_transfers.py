"""`spec.imports` and `spec.releases`: who owns a resource. test_import_types.py has each type."""

import pytest

from harness import eventually
from harness.hot import idle_server, neutron, ref, resource, template, volume

NETWORK = {
    "net": neutron("Net", name="front"),
    "subnet": neutron("Subnet", network=ref("net"), cidr="10.7.0.0/24"),
}


def made_by_hand(project):
    net = project.create("network", "/networks", "network", name="by hand")["id"]
    fields = {"network_id": net, "cidr": "10.7.0.0/24", "ip_version": 4}
    subnet = project.create("network", "/subnets", "subnet", **fields)["id"]
    return {"net": net, "subnet": subnet}


def by_id(ids):
    return {path: {"id": its_id} for path, its_id in ids.items()}


def test_an_import_shows_its_differences_and_never_replaces_or_takes_from_an_owner(ns, new_ns):
    ids = made_by_hand(ns.project)
    other_range = NETWORK | {"subnet": neutron("Subnet", network=ref("net"), cidr="10.8.0.0/24")}
    log = ns.project.access_log()
    stack = ns.stack("web", template(other_range), imports=by_id(ids), approval="Always")
    assert 'cidr is "10.7.0.0/24", not "10.8.0.0/24"' in stack.wait_reason("ImportRefused")

    assert stack.edit(template(NETWORK)).wait_held() == {
        "Import net",
        "Import subnet",
        "Update net",
    }
    [update] = [change for change in stack.changes if change["action"] == "Update"]
    assert update["properties"] == [{"name": "name", "old": '"by hand"', "new": '"front"'}]
    assert log.writes() == []
    assert stack.approve().wait_ready().ids == ids
    assert stack.check_now().condition("Drifted")["status"] == "False"

    alone, wanted = template({"net": NETWORK["net"]}), by_id({"net": ids["net"]})
    near, far = (place.stack("thief", alone, imports=wanted) for place in (ns, new_ns()))
    assert "the Stack web owns that resource" in near.wait_reason("ImportRefused")
    assert far.wait_reason("ImportRefused").endswith(
        "a Stack in another namespace owns that resource"
    )
    near.delete()
    far.delete()
    assert ns.project.neutron("network", ids["net"])["name"] == "front"
    stack.delete()
    assert not ns.project.exists("network", f"/networks/{ids['net']}")


@pytest.mark.parametrize("is_applied", [True, False])
def test_a_retained_stack_that_returns_leaves_what_was_imported_meanwhile(ns, new_ns, is_applied):
    body = template({"net": NETWORK["net"], "other": neutron("Net")})
    old = ns.stack("old", body, deletionPolicy="Retain").wait_ready()
    ids = old.ids
    old.delete()
    alone = template({"net": NETWORK["net"]})
    new = new_ns().stack("new", alone, imports=by_id({"net": ids["net"]})).wait_ready()
    new.patch(imports=None).wait_ready()

    if is_applied:
        old = ns.stack("old", body).wait_ready()
        assert old.id("other") == ids["other"] and old.id("net") != ids["net"]
        assert old.status["warnings"] == ["another Stack now has the resource that was net"]
    else:
        old = ns.stack("old", template({}), approval="Always")
        assert old.wait_held() == {"Delete other"}
    old.delete()
    assert ns.project.exists("network", f"/networks/{ids['net']}")
    assert not ns.project.exists("network", f"/networks/{ids['other']}")


def test_of_two_retained_stacks_the_first_to_return_keeps_the_resource(ns):
    body = template({"net": NETWORK["net"]})
    old = ns.stack("old", body, deletionPolicy="Retain").wait_ready()
    ids = old.ids
    old.delete()
    ns.stack("new", body, imports=by_id(ids), deletionPolicy="Retain").wait_ready().delete()

    assert ns.stack("old", body).wait_ready().ids == ids
    new = ns.stack("new", body).wait_ready()
    assert new.ids != ids
    new.delete()
    assert ns.project.exists("network", f"/networks/{ids['net']}")


def test_a_move_needs_both_sides_and_outlasts_the_giver(ns):
    password = resource("OS::Heat::RandomString")
    old = template({"volume": volume(), "password": password}, password=ref("password"))
    giver = ns.stack("old", old).wait_ready()
    its_id, secret = giver.id("volume"), ns.secret("old-outputs")["password"]
    before = ns.project.volume(its_id)
    imports = {
        "data": {"fromStack": "old", "resource": "volume"},
        "secret": {"fromStack": "old", "resource": "password"},
    }
    new = template({"data": volume(), "secret": password}, password=ref("secret"))
    taker = ns.stack("new", new, imports=imports)
    assert "releases: {volume: {toStack: new}}" in taker.wait_reason("InputMissing")

    releases = {name: {"toStack": "new"} for name in ("volume", "password")}
    assert "still has it" in giver.patch(releases=releases).wait_reason("InvalidTemplate")
    assert giver.edit(template({})).wait_ready().steps == {"Release volume", "Release password"}
    assert taker.wait_ready(through="InputMissing").steps == {"Import data", "Import secret"}
    eventually(
        lambda: not giver.resources and not giver.status.get("warnings"), "the giver to let go"
    )
    giver.delete()

    assert (taker.check_now().id("data"), ns.secret("new-outputs")["password"]) == (its_id, secret)
    after = ns.project.volume(its_id)
    assert {key for key in after if after[key] != before[key]} <= {"metadata", "updated_at"}
    assert after["metadata"].keys() == before["metadata"].keys()
    assert taker.condition("Drifted")["status"] == "False"
    taker.delete()
    assert ns.project.ids("volumes") == set()


@pytest.mark.full
@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_giver_that_is_deleted_waits_for_its_taker(ns, policy):
    giver = ns.stack("old", template(NETWORK | {"volume": volume()}), deletionPolicy=policy)
    ids = giver.wait_ready().ids
    giver.patch(suspend=True, releases={"volume": {"toStack": "new"}}).delete(wait=False)
    assert "has not imported it yet" in giver.wait_reason("DeleteBlocked", through="Suspended")
    assert ns.project.exists("network", f"/networks/{ids['net']}")
    imports = {"data": {"fromStack": "old", "resource": "volume"}}
    taker = ns.stack("new", template({"data": volume()}), imports=imports)
    assert taker.wait_ready(through="InputMissing").id("data") == ids["volume"]
    giver.wait_gone()
    assert ns.project.ids("volumes") == {ids["volume"]}


@pytest.mark.full
def test_of_two_stacks_that_import_at_once_one_wins(ns):
    wanted = by_id(
        {"net": ns.project.create("network", "/networks", "network", name="front")["id"]}
    )
    stacks = [ns.stack(name, template({"net": NETWORK["net"]}), imports=wanted) for name in "ab"]

    def reasons():
        return sorted(stack.condition().get("reason", "") for stack in stacks)

    eventually(lambda: reasons() == ["ImportRefused", "Succeeded"], reasons)
    assert sorted(stack.status.get("totals", {}).get("ready", 0) for stack in stacks) == [0, 1]


def test_an_entry_names_an_id_or_a_stack(ns):
    for entry in ({}, {"id": "a", "fromStack": "b", "resource": "c"}, {"fromStack": "b"}):
        with pytest.raises(Exception, match="give either id, or fromStack and resource"):
            ns.stack("web", template({}), imports={"net": entry})


@pytest.mark.full
def test_a_volume_that_a_server_would_take_along_is_not_released(ns):
    def server(volume_id):
        disk = {"volume_id": volume_id, "boot_index": -1, "delete_on_termination": True}
        return idle_server(networks=[{"network": "private"}], block_device_mapping_v2=[disk])

    giver = ns.stack("old", template({"data": volume(), "server": server(ref("data"))}))
    kept = template({"server": server(giver.wait_ready().id("data"))})
    message = giver.edit(kept, releases={"data": {"toStack": "new"}}).wait_reason("InvalidTemplate")
    assert "it would be deleted together with server" in message
    giver.patch(releases=None, suspend=True).wait_reason("Suspended")


@pytest.mark.full
def test_a_link_that_another_stack_has_made_is_refused(ns):
    def routes(router):
        route = {"destination": "10.9.0.0/24", "nexthop": "10.7.0.9"}
        return neutron("ExtraRouteSet", router=router, routes=[route])

    door = neutron("RouterInterface", router=ref("router"), subnet=ref("subnet"))
    linked = {"router": neutron("Router"), "door": door}
    linked["routes"] = routes(ref("router")) | {"depends_on": "door"}
    router = ns.stack("web", template(NETWORK | linked)).wait_ready().id("router")
    wanted = by_id({"routes": f"{router}:routes"})
    thief = ns.stack("thief", template({"routes": routes(router)}), imports=wanted)
    assert "the Stack web owns that resource" in thief.wait_reason("ImportRefused")
