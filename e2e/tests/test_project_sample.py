"""config/samples/project.yaml."""

import pytest
import yaml

from harness import lab, sample
from harness.cloud import Cloud


@pytest.mark.full
def test_its_user_can_log_in_to_a_project_with_the_quotas(admin, new_ns, new_project):
    ns, team = new_ns(project=new_project(network=False, role="admin")), lab.unique_name()
    ns.put_secret("openstack-admin", {"clouds.yaml": ns.project.clouds_yaml()})
    manifest = yaml.safe_load((sample.FOLDER / "project.yaml").read_text())
    manifest["spec"]["parameters"] |= {"team": team, "servers": 3}
    ns.kubectl_apply(yaml.safe_dump(manifest))
    stack = ns.handle("Stack", "project").wait_ready()

    password = ns.secret("project-outputs")["deployer_password"]
    assert password not in ns.visible_text()
    login = {"username": f"{team}-deployer", "password": password, "project_name": team}
    deployer = Cloud(admin.entry | {"auth": admin.entry["auth"] | login})
    assert deployer.id == stack.outputs["project_id"]
    assert deployer.get("compute", "/limits")["limits"]["absolute"]["maxTotalInstances"] == 3

    stack.delete()
    assert not admin.exists("identity", f"/projects/{deployer.id}")
    assert not admin.exists("identity", f"/users/{deployer.user_id}")
