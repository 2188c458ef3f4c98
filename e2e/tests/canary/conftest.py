"""The scenes in which the tests of this folder look for leaks."""

import pytest
from tests.canary.scene import Scene

from harness import fault_proxy
from harness.canary import watched


@pytest.fixture
def new_scene(new_ns, new_operator, hotplate, tmp_path, cleanup):
    def make(project):
        proxy = cleanup.enter_context(fault_proxy.started(project))
        operator = new_operator("--settle-time=1s", env={"RUST_LOG": "trace"})
        ns = new_ns(project, operator)
        versions = cleanup.enter_context(watched(ns.name, "Stack", "SoftwareDeployment"))
        made = Scene(ns, proxy, hotplate, tmp_path, versions)
        cleanup.callback(made.echo.relent)
        return made

    return make


@pytest.fixture
def scene(new_scene, project):
    return new_scene(project)
