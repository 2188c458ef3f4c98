"""History, rollback, and the tokens that replace or rerun one resource."""

import json

import pytest

from harness import eventually
from harness.deployments import deployment, script, server
from harness.hot import (
    attr,
    failure,
    group,
    idle_server,
    neutron,
    param,
    provider,
    ref,
    resource,
    template,
    volume,
)

PASSWORD = resource("OS::Heat::RandomString")


def outcomes(stack):
    return [entry.get("outcome") for entry in stack.status["history"]]


def steps(entry):
    return {f"{change['action']} {change['name']}" for change in entry["changes"]}


def test_history_has_applies_approvals_and_repairs_and_no_secret(ns, hotplate):
    def version(**more):
        net = neutron("Net", name=param("name"))
        return template({"net": net} | more) | {"parameters": {"name": {"type": "string"}}}

    ns.put_secret("values", {"name": "hunter2-name"})
    values = [{"kind": "Secret", "name": "values"}]
    stack = ns.stack("web", version(password=PASSWORD), parametersFrom=values).wait_ready()
    approved = stack.edit(version()).approve().wait_ready().get()["spec"]["approvedPlan"]
    ns.project.call("PUT", "network", f"/networks/{stack.id('net')}", {"network": {"name": "x"}})
    stack.check_now().check_now()
    stack.edit(version(nap=resource("OS::Heat::Delay", min_wait=600)))
    eventually(lambda: outcomes(stack)[0] is None, "an unfinished apply")
    stack.edit(version(bad=failure())).wait_reason("ResourceFailed")

    assert outcomes(stack) == ["Failed", "Superseded", "Repaired", "Succeeded", "Succeeded"]
    failed, _, repair, removal, first = history = stack.status["history"]
    assert failed["message"].startswith("bad: ") and failed["startedAt"] <= failed["finishedAt"]
    assert (steps(repair), repair["revision"]) == ({"Update net"}, removal["revision"])
    assert (steps(removal), removal["approval"]) == ({"Delete password"}, approved)
    assert steps(first) == {"Create net", "Create password"} and "approval" not in first
    assert hotplate("history", "web", "-n", ns.name, "-o", "json").json() == history
    shown = hotplate("history", "web", "-n", ns.name).stdout
    assert f"approved as {approved}" in shown and "name drifted" in shown
    assert "hunter2" not in shown + json.dumps(history)


def test_a_rollback_restores_the_files_and_values_of_the_last_revision(ns, hotplate):
    def version(**more):
        resources = {"net": neutron("Net", name=param("name")), "password": PASSWORD}
        body = template(resources | more, password=ref("password"), text={"get_file": "text"})
        return body | {"parameters": {"name": {"type": "string"}}}

    ns.put_secret("values", {"name": "first"})
    values = [{"kind": "Secret", "name": "values"}]
    stack = ns.stack("web", version(), parametersFrom=values, files={"text": "one"}).wait_ready()
    ids, outputs = stack.ids, ns.secret("web-outputs")
    stack.patch(suspend=True).wait_reason("Suspended")
    ns.put_secret("values", {"name": "second"})
    salted = resource("OS::Heat::RandomString", salt="new")
    bad = version(password=salted, data=volume(), bad=failure("net", "data", "password"))
    stack.edit(bad, files={"text": "two"}, onFailure="Rollback", suspend=False)

    message = stack.wait_reason("RolledBack", through="Suspended")
    assert message.startswith("bad: ") and stack.condition("Stalled")["status"] == "True"
    assert (stack.ids, ns.secret("web-outputs")) == (ids, outputs)
    assert ns.project.neutron("network", ids["net"])["name"] == "first"
    assert ns.project.ids("volumes") == set()
    assert outcomes(stack) == ["RolledBack", "Succeeded"]
    assert hotplate("status", "web", "-n", ns.name, "--watch", check=False).returncode == 1

    log = ns.project.access_log()
    generation = stack.patch(interval="1s").get()["metadata"]["generation"]
    stack.wait(lambda body: body["status"]["observedGeneration"] == generation, "another run")
    assert (stack.wait_reason("RolledBack"), log.writes()) == (message, [])
    ns.project.call("PUT", "network", f"/networks/{ids['net']}", {"network": {"name": "x"}})
    eventually(lambda: outcomes(stack)[0] == "Repaired", "a repair of the restored revision")
    assert ns.project.neutron("network", ids["net"])["name"] == "first"
    assert stack.edit(version()).wait_ready().outputs["text"] == "two"


@pytest.mark.full
def test_a_rollback_waits_before_it_deletes_a_password_that_it_cannot_go_back_to(ns):
    resources = {
        "net": neutron("Net"),
        "subnet": neutron("Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "password": resource("OS::Heat::RandomString", salt=ref("subnet")),
    }
    stack = ns.stack("web", template(resources), onFailure="Rollback").wait_ready()
    # The range cannot exist twice, so the old subnet is gone by the time of the failure.
    stack.edit(template(resources | {"bad": failure("password")}), replace={"subnet": "1"})
    assert "Delete password" in stack.wait_held()
    assert stack.approve().wait_reason("RolledBack").endswith("is restored")


@pytest.mark.full
def test_a_timeout_is_rolled_back_also_across_a_kill(new_ns, new_operator):
    ns = new_ns(operator=new_operator())
    resources = {"net": neutron("Net", name="first")}
    stack = ns.stack("web", template(resources), onFailure="Rollback").wait_ready()
    late = {"net": neutron("Net", name="second"), "data": volume()}
    late["nap"] = resource("OS::Heat::Delay", min_wait=600) | {"depends_on": ["net", "data"]}
    stack.edit(template(late), timeout="10s")
    eventually(lambda: stack.resources.get("nap", {}).get("state") == "Creating", "the delay")
    ns.operator.kill()
    ns.operator.start()
    assert stack.wait_reason("RolledBack").startswith("not done within 10s")
    assert ns.project.neutron("network", stack.id("net"))["name"] == "first"
    assert ns.project.ids("volumes") == set()


def test_one_member_is_replaced_once(ns, hotplate):
    member = {
        "port": neutron("Port", network="private"),
        "server": idle_server(networks=[{"port": ref("port")}]),
    }
    resources = {"web": group(2, {"type": "member.yaml"}), "password": PASSWORD}
    body = template(resources, password=ref("password"))
    stack = ns.stack("web", body, files={"member.yaml": provider(member)}).wait_ready()
    rows = {
        name: (row["type"], row["state"], row["resources"])
        for name, row in stack.composites.items()
    }
    assert rows == {
        "web": ("OS::Heat::ResourceGroup", "Ready", 4),
        "web/0": ("member.yaml", "Ready", 2),
        "web/1": ("member.yaml", "Ready", 2),
    }
    assert stack.status["totals"]["total"] == 5

    def replaced_by(path):
        before = stack.ids
        hotplate("replace", "web", path, "-n", ns.name)
        hotplate("status", "web", "-n", ns.name, "--watch", "--timeout", "3m")
        return {name for name, its_id in stack.ids.items() if before[name] != its_id}

    assert replaced_by("web/0/server") == {"web/0/server"}
    assert replaced_by("web/1") == {"web/1/port", "web/1/server"}
    password = ns.secret("web-outputs")["password"]
    assert replaced_by("password") == set() and ns.secret("web-outputs")["password"] != password
    ids, tokens, log = stack.ids, stack.get()["spec"]["replace"], ns.project.access_log()
    assert ns.project.ids("servers") == {ids["web/0/server"], ids["web/1/server"]}
    assert stack.patch(replace=None).wait_ready().patch(replace=tokens).wait_ready().ids == ids
    assert log.writes() == []

    for command, path in [("replace", "web/7"), ("rerun", "web/1")]:
        refused = hotplate(command, "web", path, "-n", ns.name, check=False)
        assert refused.returncode == 1 and f"at {path};" in refused.stderr
    message = stack.patch(rerun={"web/1": "1"}).wait_reason("InvalidTemplate")
    assert message == "spec.rerun names web/1, which is no deployment and holds none"


@pytest.mark.full
def test_a_deployment_is_run_once_more_and_a_failed_script_is_rolled_back(ns, guests, hotplate):
    def version(value):
        text = 'echo "$value" >> /root/runs; test "$value" != bad'
        return template(
            {
                "agent": {"type": "Heat::InstallConfigAgent"},
                "server": server(),
                "config": resource("OS::Heat::SoftwareConfig", **script(text, "value")),
                "install": deployment("config", "server", input_values={"value": value}),
            },
            code=attr("install", "deploy_status_code"),
        )

    def runs():
        return guests.read(stack.id("server"), "/root/runs").split()

    stack = ns.stack("web", version("one"), rerun={"install": "0"}).wait_ready()
    log = ns.project.access_log()
    hotplate("rerun", "web", "install", "-n", ns.name)
    assert stack.wait_ready().steps == {"Update install"} and runs() == ["one", "one"]
    stack.patch(rerun={"install": "0"}).wait_ready().patch(rerun=None).wait_ready()
    assert runs() == ["one", "one"]
    stack.edit(version("bad"), onFailure="Rollback").wait_reason("RolledBack")
    assert runs() == ["one", "one", "bad", "one"] and log.writes() == []


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_watching_waits_for_the_revision_that_the_sources_have_now(
    new_ns, new_operator, hotplate, kind
):
    ns = new_ns(operator=new_operator())
    put = ns.put_secret if kind == "Secret" else ns.put_config_map
    put("values", {"word": "one"})
    body = template({}, word=param("word")) | {"parameters": {"word": {"type": "string"}}}
    ns.stack("web", body, parametersFrom=[{"kind": kind, "name": "values"}]).wait_ready()
    watch = ("status", "web", "-n", ns.name, "--watch", "--timeout")
    ns.operator.stop()
    put("values", {"word": "two"})
    stale = hotplate(*watch, "500ms", check=False)
    assert stale.returncode == 1 and "is not Ready after" in stale.stderr
    ns.operator.start()
    hotplate(*watch, "1m")
    assert ns.secret("web-outputs")["word"] == "two"
