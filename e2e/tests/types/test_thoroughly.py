"""Fails every write call of a family of types, and builds the family with Heat beside Hotplate."""

import json
import re
from contextlib import suppress

import pytest
from tests.test_faults import fail_each_write_once
from tests.test_import_types import differences, stacks_marking, unmarked
from tests.test_types import FAMILIES, STAGES, Family, start_parts

from harness import eventually, fault_proxy, heat
from harness.fault_proxy import Call
from harness.operator import settle_time

THOROUGH = [name for name, family in FAMILIES.items() if family.get("thorough")]
ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.\d]*(Z|\+00:00)?")
GENERATED_NAME = re.compile(r"(?:\$unique|E2e_\w+)-(\w+)-[0-9a-z]{12}\b")

pytestmark = pytest.mark.full


@pytest.fixture(params=THOROUGH)
def described(request):
    start_parts(request.param)
    return FAMILIES[request.param]


@pytest.fixture
def new_family_project(described, new_project):
    def make():
        project = new_project(role=described.get("role", "member"))
        project.lift_quotas()
        return project

    return make


def is_shown(family):
    with suppress(AssertionError):
        family.assert_shown()
        return True


def strays(family, places, signs):
    """The items beside `places` that have one of the stack's signs, and are not among them."""
    found = []
    for service, collection in {(s, path.rpartition("/")[0]) for s, path in places.values()}:
        reply = family.cloud.send("GET", service, collection, check=False)
        if reply.status_code == 404:
            continue
        assert reply.ok, reply.text
        body = reply.json()
        lists = [body] if isinstance(body, list) else body.values()
        for item in (item for items in lists if isinstance(items, list) for item in items):
            names = [item.get(key) for key in ("id", "uuid", "alarm_id")]
            names += [item.get(f"{kind}_ref") for kind in ("order", "container", "secret")]
            its_id = str(next(filter(None, names), item.get("name"))).rpartition("/")[2]
            is_ours = any(sign in json.dumps(item) for sign in signs)
            is_implicit = "href" in item or item.get("type") in ("SOA", "NS")
            if is_ours and not is_implicit and its_id not in str(family.accounted):
                found.append(item)
    return found


@pytest.mark.parametrize("fault", ["refused", "reply-dropped", "late"])
def test_every_write_call_fails(
    described, fault, new_family_project, new_operator, new_ns, cleanup
):
    project = new_family_project()
    proxy = cleanup.enter_context(fault_proxy.started(project))
    ns = new_ns(project=project, operator=new_operator(settle_time(is_patient=fault == "late")))
    ns.put_secret("openstack", {"clouds.yaml": proxy.clouds_yaml()})
    family = Family(described["resources"], ns)
    failed, signs = fail_each_write_once(proxy, lambda: fault), {family.words["unique"]}

    def assert_no_strays(places):
        eventually(
            lambda: not strays(family, places, signs),
            lambda: f"no copy, and not {strays(family, places, signs)}",
            30,
        )

    try:
        for stage in STAGES:
            family.apply(stage, timeout=400)
            proxy.drain()
            # A late copy of an update leaves a zone pending for a moment.
            eventually(lambda: is_shown(family), family.assert_shown, 30)
            places = family.places()
            signs |= stacks_marking([family.live(name) for name in places])
            # What a resource makes by itself, as an order does a secret, is among its attributes.
            family.accounted = [family.ids, family.stack.outputs]
            assert_no_strays(places)
        family.stack.delete(wait=False)
        family.stack.wait_gone(400)
        proxy.drain()
    finally:
        proxy.rule = Call.forward
    family.accounted = []
    family.assert_gone(places)
    assert_no_strays(places)
    assert project.leftovers() == []
    assert len(failed) >= 2 * len(places)


def neutral(family, value):
    """With words in place of all that must differ between two stacks."""
    text = json.dumps(unmarked(value))
    known = family.words | {"subnet": family.cloud.subnet_id} | family.ids
    for word, actual in sorted(known.items(), key=lambda pair: -len(pair[1] or "")):
        text = text.replace(actual, f"${word}") if actual else text
    text = TIME.sub("$time", ID.sub("$id", GENERATED_NAME.sub(r"$generated-\1", text)))
    return without_blanks(unmarked(json.loads(text)))


def without_blanks(value):
    """A field that holds only the marker here is null or absent under Heat."""
    if isinstance(value, dict):
        inner = {key: without_blanks(item) for key, item in value.items()}
        return {key: item for key, item in inner.items() if item not in (None, "", [], {})}
    return [without_blanks(item) for item in value] if isinstance(value, list) else value


def seen(family, outputs):
    found = {}
    for name, case in family.cases.items():
        shown = family.live(name) if "cloud" in case else {}
        shown = {"items": shown} if isinstance(shown, list) else shown
        for part, fields in (("cloud", shown), ("attributes", outputs.get(name, {}))):
            kept = {key: value for key, value in fields.items() if key not in case.get("heat", [])}
            found[f"{name} {part}"] = neutral(family, kept)
    return found


def test_heat_leaves_the_same_cloud(described, new_family_project, new_ns):
    cases = {n: case for n, case in described["resources"].items() if case.get("heat") is not False}
    if not cases:
        pytest.skip("Heat has none of these types")
    ours = Family(cases, new_ns(project=new_family_project()))
    ours.apply("create")
    expected = seen(ours, ours.stack.outputs)
    ours.stack.delete()

    theirs = Family(cases, ours.ns)
    with heat.created(theirs.cloud, theirs.template()) as stack:
        stack.wait("CREATE")
        theirs.ids = {name: stack.id_of(name).rpartition("/")[2] for name in cases}

        assert differences(seen(theirs, stack.outputs), expected) == []
