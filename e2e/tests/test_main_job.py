"""A Stack boots a server, configures it, and reruns the config when its inputs change.

Each job's tests share one server, so the deletion comes last.
"""

import ipaddress
import os
import secrets

import pytest
import yaml

from harness import eventually, sample
from harness.kube import KINDS


class Tutorial:
    """A public tutorial's template, over Swift."""

    file = "/tmp/baaaaa"
    first_value = "fooooo"
    address_output = "server_ip"
    transport = "TempURL"

    def __init__(self, reference):
        self.text = (reference / "background/generic-software-config.yaml").read_text()

    def manifest(self, value):
        template = (
            self.text.replace("6f29d6a6-9972-4ae0-aa80-040fa2d6a9cf", "debian-stock")
            .replace("2 GB Performance", "m1.small")
            .replace("foo: fooooo", f"foo: {value}")
        )
        cloud = {"secretRef": {"name": "openstack"}}
        # The template requires `image`, and then does not use it.
        spec = {"cloud": cloud, "template": template, "parameters": {"image": "debian-stock"}}
        return yaml.safe_dump(sample.web() | {"spec": spec})

    def check_outputs(self, outputs, value, server, action):
        assert outputs["result"] == (
            f"The file /tmp/baaaaa contains {value} for server {server} during {action}"
        )
        assert outputs["stdout"] == "Writing to /tmp/baaaaa\nWritten to /tmp/baaaaa\n"
        assert f"+ echo {value}\n" in outputs["stderr"]
        assert outputs["stderr"].endswith("Output to stderr\n")
        assert outputs["status_code"] == 0


class Sample:
    """Our own sample, over the guest endpoint."""

    file = "/etc/motd"
    first_value = sample.GREETING
    address_output = "address"
    transport = "Endpoint"

    def manifest(self, value):
        return yaml.safe_dump(sample.web(greeting=value))

    def check_outputs(self, outputs, value, server, action):
        assert outputs["result"].endswith(f' wrote "{value}"')
        assert outputs["result"].startswith("run 1 ") == (action == "CREATE")


# A quick run has time for one job: the tutorial where it is at hand, and else the sample.
SAMPLE_MARKS = [pytest.mark.full] if os.environ.get("HOTPLATE_REFERENCE") else []


@pytest.fixture(scope="module", params=["tutorial", pytest.param("sample", marks=SAMPLE_MARKS)])
def job(request):
    if request.param == "sample":
        return Sample()
    return Tutorial(request.getfixturevalue("reference"))


@pytest.fixture(scope="module")
def stack(job, module_ns, guests):
    module_ns.kubectl_apply(job.manifest(job.first_value))
    made = module_ns.handle("Stack", "web")
    yield made.wait_ready()
    made.delete()


def versions(ns):
    return {
        (kind, item["metadata"]["name"]): item["metadata"]["resourceVersion"]
        for kind in (*KINDS, "Secret")
        for item in ns.items(kind)
    }


def test_the_outputs_come_from_the_script_that_ran_in_the_guest(job, stack, module_ns, guests):
    module_ns.kubectl("wait", "stack/web", "--for=condition=Ready", "--timeout=60s")
    server = module_ns.project.server(stack.id("server"))

    declared = yaml.safe_load(stack.get()["spec"]["template"])["resources"]
    assert {name for name, item in stack.resources.items() if item.get("id")} == set(declared)
    assert stack.resources["server"]["transport"] == job.transport
    assert guests.read(server["id"], job.file) == f"{job.first_value}\n"
    job.check_outputs(stack.outputs, job.first_value, server["id"], "CREATE")
    [[address]] = server["addresses"].values()
    assert stack.outputs[job.address_output] == address["addr"]
    assert "Succeeded" in module_ns.kubectl("get", "softwaredeployments").stdout


def test_the_private_key_is_only_in_the_secret_and_logs_in(job, stack, module_ns, guests, tmp_path):
    key = module_ns.secret("web-outputs")["private_key"]
    assert stack.status["sensitiveOutputs"] == ["private_key"]
    assert key.splitlines()[2] not in module_ns.visible_text()

    (tmp_path / "key").write_text(key)
    (tmp_path / "key").chmod(0o600)
    address = ipaddress.ip_address(stack.outputs[job.address_output])
    options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    guests.wait(stack.id("server"))
    ssh = ["ssh", "-F/dev/null", *(f"-o{option}" for option in options), "-i", tmp_path / "key"]
    seen = guests.client(*ssh, f"debian@{address}", "cat", job.file).stdout
    assert seen == guests.read(stack.id("server"), job.file)


def test_a_changed_input_reruns_the_script_on_the_same_server(job, stack, module_ns, guests):
    server, log = stack.id("server"), module_ns.project.access_log()

    for value in ("changed", job.first_value):
        module_ns.kubectl_apply(job.manifest(value))
        job.check_outputs(stack.wait_ready().outputs, value, server, "UPDATE")
        assert guests.read(server, job.file) == f"{value}\n"

    assert stack.id("server") == server
    assert log.writes("nova") == []


def test_a_standalone_deployment_reruns_when_it_or_its_config_changes(stack, module_ns, guests):
    server, log = stack.id("server"), module_ns.project.access_log()
    config, manifest = yaml.safe_load_all((sample.FOLDER / "deployment.yaml").read_text())
    deployment = module_ns.handle("SoftwareDeployment", "owner")

    module_ns.kubectl_apply(yaml.safe_dump(manifest))
    assert "set-owner" in deployment.wait_reason("InputMissing")
    module_ns.kubectl_apply(yaml.safe_dump(config))
    assert deployment.wait_ready(through="InputMissing").outputs["result"] == "owned by storefront"
    assert guests.read(server, "/etc/owner") == "storefront\n"

    deployment.patch(inputValues={"team": "search"}).wait_ready()
    assert deployment.outputs["result"] == "owned by search"
    assert guests.read(server, "/etc/owner") == "search\n"

    script = config["spec"]["config"].replace("owned by", "run by").replace("/owner", "/runner")
    module_ns.handle("SoftwareConfig", "set-owner").patch(config=script)
    eventually(lambda: deployment.outputs.get("result") == "run by search", "the third run")
    assert guests.read(server, "/etc/runner") == "search\n"

    assert deployment.status["serverId"] == stack.id("server") == server
    assert log.writes("nova") == []
    deployment.delete()
    module_ns.handle("SoftwareConfig", "set-owner").delete()


def test_a_restart_and_an_unchanged_apply_run_and_write_nothing(job, stack, module_ns, guests):
    server, mark = stack.id("server"), secrets.token_hex(8)
    guests.run(server, f"echo {mark} > {job.file}")
    before, log = versions(module_ns), module_ns.project.access_log()

    module_ns.operator.restart()
    module_ns.kubectl_apply(job.manifest(job.first_value))
    eventually(lambda: module_ns.operator.metric("hotplate_reconciles_total"), "a reconcile")
    assert versions(module_ns) == before
    stack.check_now()

    # The Stack itself has the annotation that asked for the check.
    assert versions(module_ns) | {("Stack", "web"): ""} == before | {("Stack", "web"): ""}
    assert log.writes() == []
    assert guests.read(server, job.file) == f"{mark}\n"


def test_deleting_the_stack_leaves_nothing(stack, module_ns):
    assert "servers" in {item.kind for item in module_ns.project.leftovers()}

    module_ns.kubectl("delete", "stack/web", "--timeout=180s")

    assert module_ns.project.leftovers() == []
    eventually(
        lambda: list(versions(module_ns)) == [("Secret", "openstack")],
        lambda: f"only the credentials to remain of {list(versions(module_ns))}",
    )
    assert not module_ns.get("Secret", "openstack")["metadata"].get("finalizers")


def test_deleting_the_namespace_leaves_nothing(ns, kubectl, guests):
    ns.kubectl_apply((sample.FOLDER / "deployment.yaml").read_text())
    ns.kubectl_apply((sample.FOLDER / "web.yaml").read_text())
    sample.assert_configured(ns.handle("Stack", "web"), guests)
    ns.handle("SoftwareDeployment", "owner").wait_ready(through="InputMissing")

    kubectl("delete", "namespace", ns.name, "--timeout=180s")

    assert ns.project.leftovers() == []
