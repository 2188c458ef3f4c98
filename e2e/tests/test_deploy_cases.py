"""Public templates leave the lab as Heat left it, and nothing after the delete."""

import difflib
import json
import os
from pathlib import Path
from string import Template

import pytest
import yaml

from deploy import fixtures
from deploy.literals import Expected
from deploy.snapshot import Reader
from harness import eventually
from harness import namespace as namespaces

# Between them: a router, a server with user data, a volume and an environment.
QUICK = ("syseleven-single-server-on-network-storage-example",)


def cases():
    if not os.environ.get("HOTPLATE_CORPUS"):
        return [pytest.param(None, marks=pytest.mark.skip("HOTPLATE_CORPUS is not set"))]
    lines = Path(os.environ["HOTPLATE_CORPUS"], "deploy/cases.jsonl").read_text().splitlines()
    return [pytest.param(case, id=case["id"], marks=marks(case)) for case in map(json.loads, lines)]


def marks(case):
    if case["id"] in QUICK:
        return []
    # An administrator's case is compared with all that appears in the cloud meanwhile.
    return [pytest.mark.full, *([pytest.mark.alone] if case["cloud"] == "admin" else [])]


@pytest.fixture(scope="module")
def site(admin):
    with fixtures.prepared(admin) as made:
        yield made


def packed(hotplate, corpus, case, site, folder):
    parameters = Template(json.dumps(case["parameters"])).safe_substitute(site.placeholders)
    last = folder / "parameters.yaml"
    last.write_text(yaml.safe_dump({"parameters": json.loads(parameters)}))
    files = [*(corpus / file for file in case["environments"]), last]
    flags = [argument for file in files for argument in ("-e", file)]
    return yaml.safe_load_all(hotplate("pack", "case", corpus / case["template"], *flags).stdout)


def difference(heat, hotplate):
    lines = (json.dumps(side, indent=1, sort_keys=True).splitlines() for side in (heat, hotplate))
    return "\n".join(difflib.unified_diff(*lines, "Heat", "Hotplate", lineterm=""))


@pytest.mark.parametrize("case", cases())
def test_case(case, site, corpus, hotplate, operator, tmp_path):
    earlier = site.cloud_wide() if case["cloud"] == "admin" else {}
    reader = Reader(site, Expected(case["snapshot"]), earlier)
    with namespaces.created(site.logins[case["cloud"]], operator) as ns:
        for manifest in packed(hotplate, corpus, case, site, tmp_path):
            if manifest["kind"] == "Stack":
                cloud = {"secretRef": {"name": namespaces.CREDENTIALS}}
                manifest["spec"] |= {"cloud": cloud, "stackName": "yardstick"}
            ns.apply(manifest)
        stack = ns.handle("Stack", "case").wait_ready(timeout=600)
        if differs := difference(case["snapshot"], reader.read()):
            pytest.fail(differs)
        keys = {*stack.outputs, *stack.status.get("sensitiveOutputs", [])}
        assert sorted(keys) == case["output_keys"]

        log = ns.project.access_log()
        stack.check_now()
        assert log.writes() == []

        stack.delete()
    # Nova deletes a server's own volumes after the server.
    eventually(lambda: not reader.read(), lambda: f"the removal of {reader.read()}", 20)
