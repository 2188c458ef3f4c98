"""config/samples/web-tier.yaml, and autoscaling.yaml on top of it."""

import pytest
import yaml

from harness import certificates, dns, lab, sample

pytestmark = [pytest.mark.full, pytest.mark.needs("barbican", "designate", "aodh")]


@pytest.mark.parametrize("transport", ["Endpoint", "TempURL"])
def test_its_name_resolves_and_alarms_scale_it(ns, project, transport, tmp_path):
    certificate = certificates.make(tmp_path)
    ns.put_secret("shop-tls", {"tls.crt": certificate.pem, "tls.key": certificate.key_pem})
    templates, manifest = yaml.safe_load_all((sample.FOLDER / "web-tier.yaml").read_text())
    manifest["spec"]["parameters"]["domain"] = f"{lab.unique_name()}.test."
    ns.kubectl_apply(yaml.safe_dump_all([templates, manifest]))
    stack = ns.handle("Stack", "shop").wait_ready()

    def members():
        return project.get("load-balancer", f"/pools/{stack.id('pool')}/members")["members"]

    assert dns.addresses(stack.outputs["host"]) == [stack.outputs["address"]]
    listener = project.get("load-balancer", f"/listeners/{stack.id('listener')}")["listener"]
    assert listener["protocol"] == "TERMINATED_HTTPS"
    assert listener["default_tls_container_ref"].endswith(stack.id("tls"))
    assert len(members()) == 2

    # The group would ignore the second alarm for five minutes.
    text = (sample.FOLDER / "autoscaling.yaml").read_text().replace("cooldown: 300", "cooldown: 0")
    manifest = yaml.safe_load(text)
    manifest["spec"]["guest"] = {"transport": transport}
    ns.kubectl_apply(yaml.safe_dump(manifest))
    scaling = ns.handle("Stack", "shop-scaling").wait_ready()
    assert len(members()) == 3

    for alarm, size in (("busy", 2), ("idle", 1)):
        project.send("PUT", "alarming", f"/alarms/{scaling.id(alarm)}/state", json="alarm")
        scaling.wait(lambda now, size=size: now["status"]["outputs"]["servers"] == size, alarm)
        scaling.wait_ready()
        assert len(members()) == len(project.ids("servers")) == 2 + size

    log = project.access_log()
    for one in (stack, scaling):
        assert one.check_now().condition("Drifted")["reason"] == "NoDrift"
    assert log.writes() == []
    [action] = project.get("alarming", f"/alarms/{scaling.id('busy')}")["alarm_actions"]
    assert action[-32:] not in ns.visible_text()
    assert certificate.key_pem.splitlines()[1] not in ns.visible_text()
    scaling.delete()
    stack.delete()
    assert project.leftovers() == []
