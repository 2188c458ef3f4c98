"""No secret shows while a Stack drifts, waits for approval, and has its calls refused."""

import json
from pathlib import Path
from string import Template

import pytest
import yaml
from tests.canary.scene import (
    LINE,
    MASK,
    PARAMETERS,
    PUBLIC_KEY,
    STRING,
    WORD,
    is_not_login,
    is_write,
    joined,
    source,
)
from tests.canary.test_refused_types import TYPES

from harness import lab
from harness.hot import neutron, param, ref, resource, template


def live_through_failures(scene, stacks, tamper):
    """Takes Stacks that are Ready through drift, a held plan, and refused calls of each kind."""
    echo, ns = scene.echo, scene.ns
    tamper()
    for one in stacks:
        one.reconcile()
    scene.says(stacks[0], "DriftDetected")
    scene.ask_cluster(stacks[0], ["status", "plan"])

    echo.refuse(403, is_not_login)
    for one in stacks:
        one.reconcile()
    for one in stacks:
        scene.says(one, "HTTP 403")
    scene.says(stacks[0], "CheckFailed")
    scene.ask_cluster(stacks[0], ["plan"])

    echo.refuse(400, is_write)
    scene.new_values("new ")
    for one in stacks:
        scene.says(one, "AwaitingApproval")
    assert MASK in scene.ask_cluster(stacks[0], ["status", "plan"])
    for one in stacks:
        one.approve()
    for one in stacks:
        one.wait_reason("ResourceFailed")
    scene.assert_echoed("new line", "new word")

    echo.refuse(422, is_write)
    for one in stacks:
        one.delete(wait=False)
    for one in stacks:
        scene.says(one, "HTTP 422")
    scene.ask_cluster(stacks[0], ["status"])
    echo.relent()
    for one in stacks:
        if ns.find("Stack", one.name):
            one.reconcile()
    for one in stacks:
        one.wait_gone()


def test_the_failures_of_a_life(scene):
    """The ids of a key pair and a container are their names, so their paths hold the secret."""
    resources = {
        "net": neutron("Net", name=LINE, tags=[WORD]),
        "key": resource("OS::Nova::KeyPair", name=WORD, public_key=PUBLIC_KEY),
        # It is irreplaceable, so new values make the plan wait.
        "random": resource("OS::Heat::RandomString", character_sequences=[{"sequence": WORD}]),
        "found": neutron("Net")
        | {"metadata": {"hotplate": {"existing": {"name": param("theirs")}}}},
        "outer": resource("OS::Swift::Container") | {"external_id": param("theirs")},
    }
    cloud, theirs = scene.ns.project, scene.canary.plain("theirs")
    cloud.create("network", "/networks", "network", name=theirs)
    cloud.call("PUT", "object-store", f"/{theirs}")
    scene.ns.put_secret("theirs", {"theirs": theirs})
    scene.echo.refuse(503, is_write)
    stack = scene.stack(
        "life",
        template(resources, key=ref("key"), outer=ref("outer"))
        | {"parameters": PARAMETERS | {"theirs": STRING}},
        parametersFrom=[source("Secret", "values"), source("Secret", "theirs")],
        drift={"mode": "Report"},
    )
    scene.says(stack, "HTTP 503")
    scene.echo.relent()
    stack.wait_ready()
    assert cloud.neutron("network", stack.id("net"))["name"] == scene.values["line"]

    def tamper():
        change = {"network": {"name": f"was {scene.values['line']}"}}
        cloud.call("PUT", "network", f"/networks/{stack.id('net')}", change)

    live_through_failures(scene, [stack], tamper)
    scene.assert_echoed("word")
    scene.assert_no_leak()


def with_secrets(name, case, project, unique):
    """A case of test_types.py, with secrets for its name and description."""
    known = TYPES[case["type"]]
    words = {"unique": unique, "project": project.id, "private": project.network_id}
    text = Template(json.dumps(case.get("properties", {}))).safe_substitute(words)
    # An administrator sees the network `private` of every project.
    text = text.replace('"network": "private"', f'"network": "{project.network_id}"')
    properties = json.loads(text.replace('subnet": "private"', f'subnet": "{project.subnet_id}"'))
    # Other cases refer to a Keystone user and its domain by name.
    if "name" in known and case["type"] not in ("OS::Keystone::User", "OS::Keystone::Domain"):
        properties["name"] = joined(WORD, "-", name)
    if "description" in known:
        properties["description"] = LINE
    return resource(case["type"], **properties) | {"depends_on": case.get("depends_on", [])}


@pytest.mark.full
def test_the_failures_of_a_life_for_real_resources(new_project, new_scene):
    project = new_project(role="admin")
    project.lift_quotas()
    scene, stacks = new_scene(project), {}
    # These have a type of each core service. Another test has every type refused once.
    families = (
        "glance-swift",
        "keystone",
        "neutron",
        "nova-cinder",
        "nova-cinder-admin",
        "octavia",
    )
    for file in (Path(__file__).parent.with_name("types") / f"{name}.yaml" for name in families):
        unique = lab.unique_name()
        cases = yaml.safe_load(file.read_text())["resources"]
        resources = {
            name: with_secrets(f"{file.stem}-{name}", case, project, unique)
            for name, case in cases.items()
        }
        stacks[file.stem] = scene.stack(file.stem, template(resources), drift={"mode": "Report"})
    for one in stacks.values():
        one.wait_ready().patch(approval="Always")
    for one in stacks.values():
        one.wait_ready()
    first = stacks.pop("neutron")

    def tamper():
        project.call("PUT", "network", f"/networks/{first.id('net')}", {"network": {"name": "a"}})

    live_through_failures(scene, [first, *stacks.values()], tamper)
    scene.assert_no_leak()
