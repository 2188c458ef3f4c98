"""Applying and planning a set of manifests."""

import json

import pytest
import yaml

from harness import simulated_agents
from harness.fleets import members


@pytest.fixture
def apply(ns):
    def apply(*objects):
        for one in objects:
            ns.apply(one)
        for one in objects:
            if one["kind"] != "SoftwareConfig":
                handle = ns.handle(one["kind"], one["metadata"]["name"])
                handle.wait_ready(through="InputMissing", timeout=60)
                # Views are written after their group's status, and could be blamed on a plan.
                for member in members(handle):
                    view = f"{handle.name}/{member}".replace("/", ".")
                    ns.handle("SoftwareDeployment", view).wait_ready()

    return apply


@pytest.fixture
def plan(hotplate, ns):
    """Runs the command, which must exit with `status`."""

    def plan(status, objects, *flags):
        arguments = ["plan", "-f", "-", "-n", ns.name, "--detailed-exitcode", *flags]
        result = hotplate(*arguments, stdin=yaml.safe_dump_all(objects), check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return plan


@pytest.fixture
def plans(plan):
    """Gives the plan of each object, by its name."""

    def plans(status, objects, *flags):
        found = plan(status, objects, "-o", "json", *flags).json()
        found = found if isinstance(found, list) else [found, *found.get("others", [])]
        return {one["name"]: one for one in found}

    return plans


@pytest.fixture
def start_agents(ns, cleanup):
    """For the servers of the Stack `web`."""

    def start():
        urls = json.loads(ns.secret("web-outputs")["urls"])
        named = {f"web/g/{index}": url for index, url in enumerate(urls)}
        return cleanup.enter_context(simulated_agents.running(named))

    return start
