"""The record: kept, restored, lost, moved, and met by the wrong login."""

import pytest

from harness import eventually, tier

TEMPLATE = """
heat_template_version: 2021-04-16
resources:
  net: {type: OS::Neutron::Net}
  secret: {type: OS::Heat::RandomString}
outputs:
  secret: {value: {get_attr: [secret, value]}}
"""
RECORD = "hotplate.stack.web.record-0"
CHOICE = "hotplate.dev/unrecorded"


def annotate(ns, name, **annotations):
    ns.patch("Stack", name, {"metadata": {"annotations": annotations}})


def retain(ns, stack):
    """Deletes the Stack alone, and returns its record as a backup tool would keep it."""
    stack.patch(deletionPolicy="Retain").delete()
    kept = ns.get("Secret", f"hotplate.stack.{stack.name}.record-0")
    assert not kept["metadata"].get("finalizers")
    return kept | {"metadata": {key: kept["metadata"][key] for key in ("name", "labels")}}


def test_a_new_stack_resumes_from_a_retained_or_restored_record(ns):
    stack = ns.stack("web", TEMPLATE).wait_ready()
    net, secret, log = stack.id("net"), ns.secret("web-outputs"), ns.project.access_log()
    backup = retain(ns, stack)
    ns.delete("Secret", RECORD)
    ns.apply(backup)
    stack = ns.stack("web", TEMPLATE).wait_ready()
    assert (stack.id("net"), log.writes()) == (net, [])
    eventually(lambda: ns.find("Secret", "web-outputs"), "the outputs")
    assert ns.secret("web-outputs") == secret and ns.get("Secret", RECORD)["metadata"]["finalizers"]
    stack.delete()
    assert ns.project.leftovers() == []


def test_a_foreground_delete_still_has_its_record_and_credentials(ns):
    stack = ns.stack("web", TEMPLATE).wait_ready()
    ns.delete("Secret", "openstack")
    ns.delete("Stack", "web", propagationPolicy="Foreground")
    stack.wait_gone()
    assert ns.project.leftovers() == []
    eventually(lambda: ns.names("Secret") == [], "the Secrets to go")


@pytest.mark.parametrize("choice", ["Adopt", "Ignore"])
def test_without_its_record_a_stack_builds_no_second_copy_unasked(ns, choice):
    stack = ns.stack("web", TEMPLATE).wait_ready()
    net = stack.id("net")
    retain(ns, stack)
    ns.delete("Secret", RECORD)
    log, stack = ns.project.access_log(), ns.stack("web", TEMPLATE)
    message = stack.wait_reason("RecordUnusable")
    assert net in message and CHOICE in message and log.writes() == []
    annotate(ns, "web", **{CHOICE: choice})
    stack.wait_ready(through="RecordUnusable")
    assert (stack.id("net") == net) == (choice == "Adopt")
    stack.delete()
    assert [item.id for item in ns.project.leftovers()] == ([] if choice == "Adopt" else [net])


@pytest.mark.full
def test_a_whole_tier_is_taken_over_by_its_markers(ns):
    stack = tier.apply(ns, 0).wait_ready()
    ids = {name: resource["id"] for name, resource in stack.resources.items()}
    ns.delete("Secret", retain(ns, stack)["metadata"]["name"])
    stack = tier.apply(ns, 0)
    stack.wait_reason("RecordUnusable")
    annotate(ns, "tier", **{CHOICE: "Adopt"})
    stack.wait_ready(through="RecordUnusable")
    assert {name: resource["id"] for name, resource in stack.resources.items()} == ids
    for stage in (1, 2):
        tier.assert_whole(tier.apply(ns, stage).wait_ready(), ns.project, stage)
    stack.delete()
    assert ns.project.leftovers() == []


def test_a_record_from_another_namespace_is_refused_and_deletes_nothing(ns, new_ns):
    backup = retain(ns, ns.stack("web", TEMPLATE, stackName="shared").wait_ready())
    other = new_ns()
    other.apply(backup)
    stack = other.stack("web", TEMPLATE, stackName="shared")
    assert ns.name in stack.wait_reason("RecordUnusable")
    stack.delete()
    assert tier.census(ns.project) == {"networks": 1}


def test_another_projects_credentials_delete_and_create_nothing(ns, new_project):
    stack, other = ns.stack("web", TEMPLATE).wait_ready(), new_project(network=False)
    logs = [ns.project.access_log(), other.access_log()]
    ns.put_secret("openstack", {"clouds.yaml": other.clouds_yaml()})
    message = stack.wait_reason("RecordUnusable")
    assert ns.project.id in message and other.id in message
    stack.delete(wait=False)
    stack.wait_reason("RecordUnusable", through="Deleting")
    assert [log.writes() for log in logs] == [[], []]
    ns.put_secret("openstack", {"clouds.yaml": ns.project.clouds_yaml()})
    stack.wait_gone()
    assert ns.project.leftovers() == []


def test_a_cloud_that_has_a_new_address_needs_the_users_word(ns, proxy):
    stack = ns.stack("web", TEMPLATE).wait_ready()
    ns.put_secret("openstack", {"clouds.yaml": proxy.clouds_yaml()})
    key, _, url = stack.wait_reason("RecordUnusable").rpartition(" ")[2].partition("=")
    annotate(ns, "web", **{key: url})
    stack.wait_ready(through="RecordUnusable").delete()
    assert ns.project.leftovers() == []


def test_removing_a_stacks_finalizer_does_not_leave_the_namespace_stuck(ns):
    stack = ns.stack("web", TEMPLATE).wait_ready()
    ns.patch("Stack", "web", {"metadata": {"finalizers": None}})
    stack.delete()
    ns.delete("Secret", "")
    eventually(lambda: ns.names("Secret") == [], "the Secrets to go")
    assert tier.census(ns.project) == {"networks": 1}
