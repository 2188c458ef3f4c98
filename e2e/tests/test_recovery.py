"""A common mistake shows its cause on the Stack, spares other Stacks, and heals once corrected."""

import itertools

import pytest

from harness import sample

NETWORK = """\
heat_template_version: 2021-04-16
parameters:
  name: {type: string, default: first}
resources:
  network:
    type: OS::Neutron::Net
    properties: {name: {get_param: name}}
"""


@pytest.fixture(scope="module")
def others_still_work(module_ns):
    """Changes another Stack on the same operator, and checks that the change arrives."""
    bystander, names = module_ns.stack("bystander", NETWORK).wait_ready(), itertools.count()

    def check():
        assert bystander.condition()["status"] == "True"
        name = f"renamed-{next(names)}"
        network = bystander.patch(parameters={"name": name}).wait_ready().id("network")
        assert module_ns.project.get("network", f"/networks/{network}")["network"]["name"] == name

    return check


def failure(stack, reason):
    message = stack.wait_reason(reason)
    assert stack.condition()["status"] == "False"
    return message


def test_a_wrong_password(ns, others_still_work):
    ns.put_secret("openstack", {"clouds.yaml": ns.project.clouds_yaml(password="not-the-one")})
    stack = ns.stack("web", NETWORK)

    assert "requires authentication" in failure(stack, "LoginFailed")
    assert "not-the-one" not in ns.visible_text()
    others_still_work()

    ns.put_secret("openstack", {"clouds.yaml": ns.project.clouds_yaml()})
    stack.wait_ready(through="LoginFailed")
    assert ns.project.exists("network", f"/networks/{stack.id('network')}")


def test_a_missing_secret(ns, others_still_work):
    stack = ns.stack("web", NETWORK, cloud={"secretRef": {"name": "comes-later"}})

    message = failure(stack, "InputMissing")
    assert "Secret" in message and "comes-later" in message
    others_still_work()

    ns.put_secret("comes-later", {"clouds.yaml": ns.project.clouds_yaml()})
    stack.wait_ready(through="InputMissing")
    assert ns.project.exists("network", f"/networks/{stack.id('network')}")


def test_broken_yaml(ns, others_still_work):
    stack = ns.stack("web", NETWORK.replace("    type: OS", "\ttype: OS"))

    message = failure(stack, "InvalidTemplate")
    assert "template.yaml:6" in message and "tab" in message
    others_still_work()

    stack.patch(template=NETWORK).wait_ready()
    assert ns.project.exists("network", f"/networks/{stack.id('network')}")


def test_an_unknown_image_and_then_a_script_that_exits_1(ns, guests, others_still_work):
    manifest = sample.web(image="debian-stok")
    good = manifest["spec"]["template"]
    manifest["spec"]["template"] = good.replace("set -e", "echo 'no space left' >&2; exit 1")
    ns.apply(manifest)
    stack = ns.handle("Stack", "web")

    message = failure(stack, "ResourceFailed")
    assert "server" in message and "debian-stok" in message
    others_still_work()

    message = failure(stack.patch(parameters={"image": "debian-stock"}), "ResourceFailed")
    assert "motd" in message and "no space left" in message
    assert stack.resources["motd"]["state"] == "Failed"
    server = stack.id("server")
    others_still_work()

    sample.assert_configured(stack.patch(template=good), guests)
    assert stack.id("server") == server
