"""`hotplate plan` on a set of Stacks: its exit status, producers, masking and deletions."""

import gzip
import json
from base64 import b64decode, b64encode

import pytest
from tests.plans.manifests import (
    BOX,
    CLOUD,
    PASSWORD,
    an,
    boxes,
    differences,
    runs,
    stack,
    steps,
    taking,
    thing,
    versions,
)

from harness.deployments import deployment, script
from harness.fleets import GROUP
from harness.hot import attr, idle_server, neutron, param, ref, resource, template, volume


def test_the_exit_status_says_what_the_plan_holds(plan, plans, apply, hotplate, ns):
    def one(value, output="same", **spec):
        return stack("s", template({"it": thing(value)}, word=output), **spec)

    plan(3, [one("a")])
    apply(one("a"))
    plan(0, [one("a")])
    plan(3, [one("b")])
    assert '~ Output  word: "same" -> "other"' in plan(3, [one("a", "other")]).stdout
    held = one("b", approval="Always")
    approved = one("b", approval="Always", approvedPlan=plans(4, [held])["s"]["id"])
    assert plans(3, [approved])["s"]["approved"]
    plan(1, [held, stack("broken", template({"it": resource("No::Such")}))])
    plan(2, [held], "--max-bytes", "10")
    assert hotplate("plan", "-f", "-", "-n", ns.name, stdin=json.dumps(held)).returncode == 0


@pytest.mark.full
def test_a_quota_that_is_too_small_is_a_fault(hotplate, new_ns, new_project):
    project = new_project(network=False)
    project.set_quota("block-storage", gigabytes=3)
    text = json.dumps(stack("s", template({"data": volume(size=4)}), cloud=CLOUD))
    arguments = ["-f", "-", "-n", new_ns(project=project).name, "-o", "json"]
    result = hotplate("plan", *arguments, stdin=text, check=False)
    assert result.returncode == 1 and steps(result.json()) == ["Create data"]
    assert "gigabytes is short by 1 GB" in result.json()["error"]


@pytest.mark.full
def test_a_name_that_another_stack_is_about_to_make_is_not_missing(plans):
    base = stack("base", template({"net": neutron("Net", name="soon")}), cloud=CLOUD)

    def app(**properties):
        server = idle_server(networks=[{"network": "soon"}], **properties)
        return stack("app", template({"server": server}), cloud=CLOUD)

    assert "soon" in plans(1, [app()])["app"]["error"]
    plans(3, [app(), base])
    error = plans(1, [app(image="never"), base])["app"]["error"]
    assert "never" in error and "soon" not in error


def test_a_consumer_is_planned_with_what_its_producer_will_give(plans, apply, ns):
    def chain(word, approval="Never"):
        body = template({"it": thing(param("word"))}, word=param("word"))
        return [
            taking("last", "middle", body, approval=approval),
            taking("middle", "first", body),
            stack("first", template({"it": thing("x")}, word=word)),
        ]

    new = plans(3, chain("one"))
    assert list(new) == ["last", "middle", "first"] and new["last"]["waitsFor"] == "middle"
    assert new["last"]["outputs"] == [{"name": "word", "old": "(unset)", "new": '"one"'}]
    # The stack's id is drawn when it is first applied.
    drawn = plans(3, chain(param("OS::stack_id")))["last"]
    assert drawn["outputs"][0]["new"] == "(known after apply)"

    apply(*reversed(chain("one")))
    plans(0, chain("one"))
    changed = chain("two", "Always")
    last = plans(4, changed)["last"]
    assert differences(last["changes"][0]) == {"value": ('"one"', '"two"')}
    assert last["changes"][0]["certain"] and "waitsFor" not in last

    late = stack("first", template({"it": thing("y")}, word=attr("it", "output")))
    unsure = plans(4, [*changed[:2], late])["last"]
    assert differences(unsure["changes"][0]) == {"value": ('"one"', "(known after apply)")}
    assert not unsure["changes"][0]["certain"] and "id" not in unsure
    assert unsure["warnings"] == ["the plan gets its id once the Stack middle is applied"]
    silent = plans(1, [*changed[:2], stack("first", template({}))])["middle"]
    assert "the Stack first no longer gives `word`" in silent["error"]

    for one in changed:
        ns.apply(one)
    live = ns.handle("Stack", "last")
    live.wait(lambda it: it["status"].get("plan", {}).get("id") == last["id"], "the same id", 30)


def test_a_sensitive_output_stays_masked_in_its_consumer(plans, apply):
    def pair(word):
        body = template({}, word=param("word"))
        body["parameters"] = {"word": {"type": "string", "hidden": True}}
        first = stack("first", body, parameters={"word": word})
        return [first, taking("last", "first", template({"it": thing(param("word"))}))]

    apply(*pair(PASSWORD))
    found = plans(3, pair(PASSWORD + "x"))
    assert differences(found["last"]["changes"][0]) == {"value": ("(sensitive)", "(sensitive)")}
    assert found["first"]["outputs"][0]["new"] == "(sensitive)"
    assert PASSWORD not in json.dumps(found)


@pytest.mark.full
def test_a_label_goes_with_the_manifest_only_if_an_apply_has_set_it(plans, ns):
    ns.kubectl_apply(json.dumps(boxes(1, labels={"by": "apply"})))
    ns.handle("Stack", "web").wait_ready()
    ns.kubectl("label", "stack", "web", "also=hand")
    config = an("SoftwareConfig", "job", **script("true"))
    for labels, expected in (({"by": "apply"}, []), ({"also": "hand"}, ["1 CREATE web/g/0"])):
        servers = [{"stackSelector": {"matchLabels": labels}}]
        patch = an(GROUP, "patch", configRef={"name": "job"}, servers=servers)
        assert runs(plans(3, [boxes(1), config, patch])["patch"]) == expected


@pytest.mark.full
def test_an_output_that_has_changed_since_its_resource_was_made_is_no_change(plans, apply, ns):
    def pair(value):
        resources = {
            "net": neutron("Net"),
            "subnet": neutron("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
            "it": thing(value),
        }
        first = stack("first", template(resources, word=attr("net", "subnets", 0)), cloud=CLOUD)
        return [first, taking("last", "first", template({"it": thing(param("word"))}))]

    apply(*pair("a"))
    live = ns.handle("Stack", "first")
    assert live.outputs["word"] == live.id("subnet")
    found = plans(3, pair("b"))
    assert steps(found["first"]) == ["Update it"] and "outputs" not in found["first"]
    assert steps(found["last"]) == []


def test_stacks_in_a_circle_are_a_fault(plans):
    body = template({}, word="x")
    found = plans(1, [taking("a", "b", body), taking("b", "a", body), taking("c", "a", body)])
    assert "a -> b -> a" in found["a"]["error"] and found["c"]["waitsFor"] == "a"


def with_inputs(values):
    """The Stack `web`, with a deployment that waits for no guest."""
    run = deployment("config", "box", input_values=values, signal_transport="NO_SIGNAL")
    config = resource("OS::Heat::SoftwareConfig", **script("true", "password", "port"))
    body = template({"box": BOX, "config": config, "run": run})
    body["parameters"] = {"password": {"type": "string"}}
    return stack("web", body, parametersFrom=[{"kind": "Secret", "name": "login"}])


def test_only_the_sensitive_inputs_are_masked(plans, apply, ns):
    def shown(values):
        found = plans(3, [with_inputs(values)])["web"]
        assert PASSWORD not in json.dumps(found)
        return differences(found["changes"][0])["input_values"]

    secret = param("password")
    ns.put_secret("login", {"password": PASSWORD})
    apply(with_inputs({"password": secret, "port": 80}))
    old = '{"password":(sensitive),"port":80}'
    assert shown({"password": secret, "port": 81}) == (old, old.replace("80", "81"))
    assert shown({"password": "plain", "port": 80}) == (old, old)
    keyed = {"map_replace": [{"port": 81}, {"keys": {"port": secret}}]}
    assert shown(keyed) == ("(sensitive)", "(sensitive)")


@pytest.mark.full
def test_a_record_that_names_no_sensitive_input_masks_all_and_is_not_rewritten(plans, apply, ns):
    def web(port):
        return with_inputs({"password": param("password"), "port": port})

    def shown(port):
        return differences(plans(3, [web(port)])["web"]["changes"][0])["input_values"][0]

    ns.put_secret("login", {"password": PASSWORD})
    apply(web(80))
    ns.operator.stop()
    name, key = "hotplate.stack.web.record-0", "record.json.gz"
    shard = json.loads(gzip.decompress(b64decode(ns.get("Secret", name)["data"][key])))
    (entry,) = (entry for entry in shard["entries"] if entry["path"] == "run")
    assert entry["properties"].pop("sensitive_inputs") == ["password"]
    packed = b64encode(gzip.compress(json.dumps(shard).encode())).decode()
    ns.patch("Secret", name, {"data": {key: packed}})
    ns.operator.start()

    ns.handle("Stack", "web").check_now()
    assert ns.get("Secret", name)["data"][key] == packed
    plans(0, [web(80)])
    assert shown(81) == "(sensitive)"
    apply(web(81))
    assert shown(82) == '{"password":(sensitive),"port":81}'


@pytest.mark.full
def test_destroy_shows_what_the_deletion_then_does(plan, plans, apply, ns):
    def body(policy):
        return template(
            {
                "net": neutron("Net"),
                "subnet": neutron("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
                "data": volume(),
                "kept": neutron("Net") | {"deletion_policy": policy},
                "theirs": {"type": "OS::Neutron::Net", "external_id": ns.project.network_id},
            }
        )

    web = stack("web", body("Delete"), cloud=CLOUD)
    assert "(does not exist)" in plan(0, [web], "--destroy").stdout
    apply(web)
    # Retain counts as soon as the cluster's spec has it, although it is not applied.
    live = ns.handle("Stack", "web").edit(body("Retain"), suspend=True)
    live.wait_reason("Suspended")
    log, before, ids = ns.project.access_log(), versions(ns), live.ids
    found = plans(3, [stack("web", body("Delete"), deletionPolicy="Retain")], "--destroy")["web"]
    assert versions(ns) == before and log.writes() == []
    listed = steps(found)
    assert set(listed) == {
        *("Delete subnet", "Delete net", "Delete data"),
        *("Forget kept", "Forget theirs"),
    }
    assert listed.index("Delete subnet") < listed.index("Delete net")
    assert [change["name"] for change in found["changes"] if change["dataLoss"]] == ["data"]
    assert "spec.deletionPolicy is not as in the manifest" in found["warnings"][0]

    live.delete()
    assert [item.id for item in ns.project.leftovers()] == [ids["kept"]]
    ns.project.purge()


def test_destroy_names_what_blocks_it(plans, apply, ns):
    body = template({"it": thing("x")}, word="x")
    base, app, top = stack("base", body), taking("app", "base", body), taking("top", "app", body)
    apply(base, app, top)

    def blockers(status, *objects):
        found = plans(status, objects, "--destroy")
        return {name: one["blockedBy"] for name, one in found.items() if "blockedBy" in one}

    assert blockers(1, base) == {"base": ["the Stack app"]}
    assert blockers(1, base, app) == {"base": ["the Stack app"], "app": ["the Stack top"]}
    assert blockers(3, base, app, top) == {}
    protected = ns.handle("Stack", "top").patch(deletionProtection=True).wait_ready()
    assert blockers(1, app, top) == {"app": ["the Stack top"], "top": ["spec.deletionProtection"]}
    protected.patch(deletionProtection=None).wait_ready()
    ns.handle("Stack", "app").patch(deletionPolicy="Retain").wait_ready()
    found = plans(3, [base, app], "--destroy")
    assert (steps(found["base"]), steps(found["app"])) == (["Delete it"], ["Forget it"])
    ns.handle("Stack", "app").patch(deletionPolicy="Delete").wait_ready()
