"""Deployments inside templates, on real guests that poll for them."""

import pytest
from tests.deployments.configs import AGENT, ALL, TEXT, telling

from harness import eventually
from harness.deployments import call, deployment, inputs_of, script, server
from harness.hot import resource, template
from harness.kube import Kube


@pytest.mark.full
def test_an_output_feeds_another_server_and_deletes_run_in_a_dying_namespace(ns, guests, heard):
    fed = {"value": {"get_attr": ["first", "result"]}}
    resources = AGENT | {
        "one": server(),
        "two": server(software_config_transport="POLL_TEMP_URL"),
        "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
        "first": deployment(
            "config", "one", input_values={"value": {"get_param": "v"}}, actions=ALL
        ),
        "second": deployment("config", "two", input_values=fed, actions=ALL),
        "apart": deployment("config", "two", input_values={"value": "x"}),
    }
    body = template(resources, result={"get_attr": ["second", "result"]}) | {
        "parameters": {"v": TEXT}
    }
    stack = ns.stack("pair", body, parameters={"v": "A"}).wait_ready()
    ns.put("SoftwareConfig", "config", **telling(heard))
    where = {"stackRef": {"name": "pair", "resource": "two"}}
    alone = {"configRef": {"name": "config"}, "server": where, "inputValues": {"value": "y"}}
    ns.put("SoftwareDeployment", "alone", actions=ALL, **alone).wait_ready(through="InputMissing")

    heard.clear()
    log = ns.project.access_log()
    assert stack.patch(parameters={"v": "B"}).wait_ready().outputs == {"result": "B++"}
    assert heard == ["first/UPDATE/B", "second/UPDATE/B+"] and log.writes("nova") == []

    heard.clear()
    Kube().delete("Namespace", ns.name)
    eventually(lambda: not Kube().find("Namespace", ns.name), "the namespace to go")
    assert heard.count("alone/DELETE/y") == 1
    assert [path for path in heard if "alone" not in path] == ["second/DELETE/B+", "first/DELETE/B"]
    assert ns.project.leftovers() == []


def test_a_gone_server_needs_no_delete_action(ns):
    resources = {
        "server": server("tiny", user_data=""),
        "config": resource("OS::Heat::SoftwareConfig", **script("true")),
        "job": deployment("config", "server", actions=["DELETE"]),
    }
    stack = ns.stack("gone", template(resources)).wait_ready()
    ns.project.call("DELETE", "compute", f"/servers/{stack.id('server')}")
    eventually(lambda: not ns.project.get("compute", "/servers")["servers"], "the server to go")
    stack.delete()
    assert ns.names("Secret") == ["openstack"]


@pytest.mark.full
def test_a_rebuilt_or_replaced_server_gets_its_deployments_again(ns, guests, heard):
    def stack(policy, note):
        data = {"list_join": ["", ["#!/bin/sh\n# ", note]]}
        parts = [{"config": {"get_attr": ["agent", "config"]}}, {"config": data}]
        resources = AGENT | {
            "boot": resource("OS::Heat::MultipartMime", parts=parts),
            "server": server(user_data={"get_resource": "boot"}, user_data_update_policy=policy),
            "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
            "own": deployment("config", "server", actions=["CREATE", "DELETE"]),
        }
        return ns.stack("web", template(resources), approval="Never").wait_ready()

    def runs(count):
        eventually(lambda: len(heard) >= count, lambda: f"{count} runs, not {heard}")
        alone.wait_ready(through="InputMissing")
        found = sorted(heard)
        heard.clear()
        return found

    ns.put("SoftwareConfig", "config", **telling(heard))
    where = {"stackRef": {"name": "web", "resource": "server"}}
    spec = {"configRef": {"name": "config"}, "server": where, "actions": ALL}
    alone = ns.put("SoftwareDeployment", "alone", **spec)
    first = stack("REBUILD", "one").id("server")
    assert runs(2) == ["alone/CREATE/", "own/CREATE/"]
    assert stack("REBUILD", "two").id("server") == first
    assert runs(2) == ["alone/CREATE/", "own/CREATE/"]
    assert stack("REPLACE", "three").id("server") != first
    assert runs(4) == ["alone/CREATE/", "alone/DELETE/", "own/CREATE/", "own/DELETE/"]


@pytest.mark.full
def test_delete_actions_run_before_a_replacement_takes_the_port(ns, guests, heard, unplaceable):
    def stack(**more):
        resources = AGENT | {
            "port": resource("OS::Neutron::Port", network="private"),
            "server": server(networks=[{"port": {"get_resource": "port"}}], **more),
            "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
            "own": deployment("config", "server", actions=ALL),
        }
        return ns.stack("web", template(resources), approval="Never")

    def runs(count):
        eventually(lambda: len(heard) >= count, lambda: f"{count} runs, not {heard}")
        found = [heard.pop(0) for _ in range(count)]
        return sorted(found)

    creates, deletes = ["alone/CREATE/", "own/CREATE/"], ["alone/DELETE/", "own/DELETE/"]
    ns.put("SoftwareConfig", "config", **telling(heard))
    where = {"stackRef": {"name": "web", "resource": "server"}}
    spec = {"configRef": {"name": "config"}, "server": where, "actions": ALL}
    alone = ns.put("SoftwareDeployment", "alone", **spec)
    web = stack().wait_ready()
    first = web.id("server")
    assert runs(2) == creates

    # The server is put back after a replacement that fails, and is then configured again.
    stack(flavor=unplaceable, flavor_update_policy="REPLACE")
    web.wait(lambda _: "undone" in web.condition().get("message", ""), "the way back")
    assert runs(2) == deletes
    assert stack().wait_ready(through="ResourceFailed").id("server") == first
    assert runs(2) == creates

    assert web.patch(replace={"server": "1"}).wait_ready().id("server") != first
    assert (runs(2), runs(2)) == (deletes, creates)
    alone.wait_ready(through="InputMissing")
    assert heard == [] and not ns.project.exists("compute", f"/servers/{first}")


@pytest.mark.full
def test_a_deployment_runs_again_when_another_stack_rebuilds_its_server(ns):
    def host(note):
        rebuilt = server("tiny", user_data=note, user_data_update_policy="REBUILD")
        url = {"get_attr": ["server", "os_collect_config", "request", "metadata_url"]}
        return ns.stack("host", template({"server": rebuilt}, url=url), approval="Never")

    def runs():
        return call("GET", ns.secret("host-outputs")["url"]).json()["deployments"]

    server_id = host("one").wait_ready().id("server")
    resources = {
        "config": resource("OS::Heat::SoftwareConfig", **script("true")),
        "job": deployment("config", "", server=server_id, signal_transport="NO_SIGNAL"),
    }
    app = ns.stack("app", template(resources)).wait_ready()
    [first] = runs()
    assert host("two").wait_ready().id("server") == server_id and runs() == []
    app.check_now().wait_ready()
    [second] = runs()
    assert second["id"] != first["id"] and inputs_of(second)["deploy_action"] == "CREATE"
    assert app.check_now().condition("Drifted")["status"] == "False" and runs() == [second]


@pytest.mark.full
def test_a_sequence_fails_on_os_collect_config_before_any_step(ns, guests, heard):
    steps = [f"#!/bin/sh\ncurl -s {heard.url}/{name}" for name in ("one", "two")]
    resources = {
        "server": server("debian-heat-agents"),
        "config": resource("Hotplate::Config::Sequence", group="script", components=steps),
        "job": deployment("config", "server"),
    }
    stack = ns.stack("steps", template(resources))
    assert "needs Heat::InstallConfigAgent or ssh" in stack.wait_reason("ResourceFailed")
    assert heard == []


@pytest.mark.parametrize(
    "needy", [server("tiny", user_data=""), {"type": "OS::Heat::WaitConditionHandle"}]
)
def test_without_a_transport_nothing_is_created(new_ns, new_operator, needy):
    ns = new_ns(operator=new_operator(endpoint=False))
    body = template({"net": {"type": "OS::Neutron::Net"}, "needy": needy | {"depends_on": "net"}})
    stack = ns.stack("cut-off", body, guest={"transport": "Endpoint"})
    assert "--guest-url" in stack.wait_reason("ResourceFailed")
    assert ns.project.leftovers() == []
