"""What is live outlasts an upgrade from the last release, and the removal of the CRDs."""

import pytest
import yaml

from harness import eventually, lab, operator, sample
from harness.command import Program, run
from harness.fleets import GROUP
from harness.hot import neutron, template, volume
from harness.spare_cluster import BUILD_TIMEOUT, CHART, chart_values

pytestmark = pytest.mark.full

RELEASED = "2f278d5"


@pytest.fixture(scope="module")
def released(spare, image):
    """A checkout of the release. Its image has the tag `released`."""
    folder = lab.STATE / "released" / RELEASED
    binary = folder / "bin/hotplate"
    if not binary.exists():
        folder.mkdir(parents=True, exist_ok=True)
        run(["git", "archive", f"--output={folder / 'source.tar'}", RELEASED], cwd=lab.REPOSITORY)
        run(["tar", "-xf", "source.tar"], cwd=folder)
        run(
            ["cargo", "install", "--locked", "--debug", "--path=.", "--root=."],
            cwd=folder,
            timeout=BUILD_TIMEOUT,
        )
    spare.wrap_in_image(binary, "released")
    return folder


def test_helm_upgrades_the_last_release(
    released, spare, image, tenant, guests, guest_port, cleanup
):
    helm, release = spare.tool("helm"), ("hotplate", "--namespace=hotplate", "--wait")
    values = chart_values(image, guest_port)
    values["image"]["tag"] = "released"
    chart = released / "charts/hotplate"
    helm("install", *release, chart, "--create-namespace", "-f-", stdin=yaml.safe_dump(values))
    cleanup.callback(helm, "uninstall", *release)
    cleanup.callback(tenant.kubectl, "delete", "hotplate", "--all", "--timeout=180s")

    samples = released / "config/samples"
    tenant.kubectl("apply", "-f", samples / "web.yaml", "-f", samples / "deployment.yaml")
    web, owner = tenant.handle("Stack", "web"), tenant.handle("SoftwareDeployment", "owner")
    sample.assert_configured(web, guests)
    owners_run = owner.wait_ready(through="InputMissing").status["run"]["id"]
    kept = {"net": neutron("Net")}
    held = tenant.stack("held", template(kept | {"data": volume()})).wait_ready()
    data = held.id("data")
    assert held.edit(template(kept)).wait_held() == {"Delete data"}
    plan, ids, revision = held.status["plan"]["id"], web.ids, web.status["lastAppliedRevision"]

    log = tenant.project.access_log()
    helm("upgrade", *release, CHART, "--reuse-values", "--set=image.tag=test")
    asked = held.reconcile().get()["metadata"]["annotations"]["hotplate.dev/reconcile"]
    held.wait(lambda it: it["status"].get("lastHandledReconcile") == asked, "the check")
    assert web.check_now().condition("Drifted")["status"] == "False"
    # Its status stays the same, so only a new generation shows that the new operator has seen it.
    owner.patch(killAfter="10m").wait_ready()

    assert log.writes() == []
    assert (web.ids, web.status["lastAppliedRevision"]) == (ids, revision)
    sample.assert_configured(web, guests)
    assert owner.wait_ready().status["run"]["id"] == owners_run
    assert held.wait_held() == {"Delete data"} and held.status["plan"]["id"] == plan

    held.patch(approvedPlan=plan).wait_ready()
    assert not tenant.project.exists("block-storage", f"/volumes/{data}")
    sample.assert_configured(web.patch(parameters={"greeting": "again"}), guests, "again", run=2)
    assert web.ids == ids and "forbidden" not in spare.operator_log().lower()


@pytest.mark.parametrize("is_running", [True, False])
def test_deleting_the_crds_leaves_the_cloud_alone(is_running, spare, tenant, hotplate, tmp_path):
    def apply():
        kubectl("apply", "--server-side", "-f-", stdin=hotplate("crds").stdout)
        kubectl("wait", "--for=condition=Established", "crd", "--all")
        made = {"net": neutron("Net"), "box": {"type": "OS::Heat::DeployedServer"}}
        stacks = [tenant.stack(f"web-{number}", template(made)) for number in range(5)]
        tenant.put("SoftwareConfig", "job", config="true")
        job, host = {"configRef": {"name": "job"}, "actions": ["DELETE"]}, {"name": "web-0"}
        box = {"stackRef": host | {"resource": "box"}}
        alone = tenant.put("SoftwareDeployment", "job", server=box, **job)
        return [*stacks, alone, tenant.put(GROUP, "job", servers=[{"stackRef": host}], **job)]

    def ids(objects):
        return [one.wait_ready(through="InputMissing").ids for one in objects]

    kubectl = spare.tool("kubectl")
    program = Program(hotplate.path, {**hotplate.env, "KUBECONFIG": str(spare.kubeconfig)})
    kubectl("apply", "--server-side", "-f-", stdin=hotplate("crds").stdout)
    with operator.started(program, tmp_path) as running:
        tenant.operator = running
        before = ids(apply())
        log = tenant.project.access_log()
        if not is_running:
            running.stop()
        kubectl("delete", "--wait=false", "-f-", stdin=hotplate("crds").stdout)
        if not is_running:
            running.start()
        eventually(lambda: "hotplate" not in kubectl("get", "crd").stdout, "the CRDs to go")

        assert ids(apply()) == before and log.writes() == []
        for kind in (GROUP, "SoftwareDeployment"):
            skip = {"annotations": {"hotplate.dev/reconcile": "skip-delete-actions"}}
            tenant.patch(kind, "job", {"metadata": skip})
        tenant.empty()
    assert tenant.project.leftovers() == []
