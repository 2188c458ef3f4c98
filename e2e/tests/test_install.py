"""The main job, on Hotplate installed in each of the ways that the manual gives."""

import json
import tarfile

import pytest
import yaml

from harness import eventually, lab, namespace, operator, sample
from harness.command import Program, run
from harness.spare_cluster import BUILD_TIMEOUT, CHART, chart_values

pytestmark = pytest.mark.full


@pytest.mark.parametrize("scope", ["cluster", "namespace"])
def test_helm_installs_it_and_upgrades_it_in_the_middle_of_a_create(
    scope, spare, image, tenant, guests, guest_port, cleanup
):
    values = chart_values(image, guest_port)
    values["watchNamespaces"] = [tenant.name] if scope == "namespace" else []
    helm = spare.tool("helm")
    release = ("hotplate", "--namespace=hotplate", "--wait")
    helm("install", *release, CHART, "--create-namespace", "-f-", stdin=yaml.safe_dump(values))
    cleanup.callback(helm, "uninstall", *release)
    first_pod = spare.tool("kubectl")("get", "pods", "-n", "hotplate", "-o", "name").stdout

    log = tenant.project.access_log()
    files = [f"--filename={sample.FOLDER / name}" for name in ("web.yaml", "deployment.yaml")]
    tenant.kubectl("apply", *files)
    eventually(lambda: log.writes("neutron"), "the first resource")
    helm("upgrade", *release[:2], CHART, "--reuse-values", "--set=logFormat=text")
    stack = tenant.handle("Stack", "web")
    assert stack.condition().get("status") != "True", "the upgrade came too late to test anything"

    sample.assert_configured(stack, guests)
    assert spare.tool("kubectl")("get", "pods", "-n", "hotplate", "-o", "name").stdout != first_pod
    made = [item.kind for item in tenant.project.leftovers() if item.kind != "ports"]
    assert made == ["servers", "keypairs", "routers", "subnets", "networks"]
    tenant.handle("SoftwareDeployment", "owner").wait_ready(through="InputMissing")
    server = stack.id("server")
    sample.assert_configured(stack.patch(parameters={"greeting": "again"}), guests, "again", run=2)
    assert stack.id("server") == server
    assert stack.events()

    tenant.kubectl("delete", *files, "--timeout=180s")
    assert tenant.project.leftovers() == []
    assert "forbidden" not in spare.operator_log().lower()


def test_kustomize_installs_it(spare, image, tenant, guests, cleanup, tmp_path):
    (tmp_path / "base").symlink_to(lab.REPOSITORY / "config/base")
    pod = "/spec/template/spec/containers/0"
    port = chart_values(image, 0)["metrics"]["port"]
    # Only what the lab's node needs, whose Pods are all on the host's network.
    listen = [f"--metrics-listen=127.0.0.1:{port}", "--guest-listen=127.0.0.1:0"]
    changes = {
        "/spec/replicas": 1,
        f"{pod}/args/3": listen[0],
        f"{pod}/args/4": listen[1],
        f"{pod}/ports": [{"name": "metrics", "containerPort": port}],
    }
    patch = [{"op": "replace", "path": path, "value": value} for path, value in changes.items()]
    relax = [{"op": "remove", "path": "/metadata/labels"}]
    overlay = {
        "resources": ["base"],
        "images": [{"name": "hotplate", "newName": image, "newTag": "test"}],
        "patches": [
            {"target": {"kind": "Deployment"}, "patch": json.dumps(patch)},
            {"target": {"kind": "Namespace"}, "patch": json.dumps(relax)},
        ],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    kubectl = spare.tool("kubectl")

    kubectl("apply", "--server-side", "-k", tmp_path)
    cleanup.callback(kubectl, "delete", "-k", tmp_path)
    cleanup.callback(tenant.empty)
    kubectl("rollout", "status", "-n", "hotplate", "deployment/hotplate", "--timeout=120s")

    tenant.kubectl("apply", "-f", sample.FOLDER / "web.yaml")
    stack = tenant.handle("Stack", "web")
    sample.assert_configured(stack, guests)
    assert stack.resources["server"]["transport"] == "TempURL"
    stack.delete()
    assert tenant.project.leftovers() == []


@pytest.fixture
def cargo():
    # The checkout's target folder spares the dependencies another build.
    flags = ["--locked", f"--target-dir={lab.REPOSITORY / 'target'}"]
    return lambda *arguments, cwd: run(
        ["cargo", *arguments, *flags], cwd=cwd, timeout=BUILD_TIMEOUT
    )


def packaged_crate(cargo, folder):
    cargo("package", "--no-verify", "--allow-dirty", cwd=lab.REPOSITORY)
    crates = (lab.REPOSITORY / "target/package").glob("hotplate-*.crate")
    with tarfile.open(max(crates, key=lambda crate: crate.stat().st_mtime)) as crate:
        crate.extractall(folder, filter="data")
    return f"--path={next(folder.glob('hotplate-*'))}"


def git_url(cargo, folder):
    return f"--git={lab.REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [packaged_crate, git_url])
def test_cargo_installs_it(source, cargo, installed_crds, project, guests, tmp_path):
    cargo("install", source(cargo, tmp_path), f"--root={tmp_path}", cwd=tmp_path)
    installed = Program(tmp_path / "bin/hotplate", lab.ENVIRONMENT)

    with (
        operator.started(installed, tmp_path) as running,
        namespace.created(project, running) as ns,
    ):
        ns.apply(sample.web())
        sample.assert_configured(ns.handle("Stack", "web"), guests)
