"""Deployments inside templates, on real guests."""

import http.server
import os
import random
import signal
import subprocess
import threading

import pytest

from harness import eventually, lab
from harness.deployments import call, deployment, inputs_of, script, server
from harness.hot import resource, template
from harness.kube import Kube
from harness.ssh_relay import relay, ssh_relay

AGENT = {"agent": {"type": "Heat::InstallConfigAgent"}}
ALL = ["CREATE", "UPDATE", "DELETE"]
TEXT = {"type": "string"}


@pytest.fixture
def heard(guest_port):
    """The paths that guests have asked of `heard.url`, in order. They outlast the guests."""

    class Paths(list):
        url = f"http://127.0.0.1:{guest_port}"

    paths = Paths()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path.lstrip("/"))
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", guest_port), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield paths
        listener.shutdown()


def telling(heard):
    text = f"""curl -s {heard.url}/$deploy_resource_name/$deploy_action/$value
        printf "$value+" > "$heat_outputs_path.result" """
    return script(text, "value")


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
def test_delete_actions_over_ssh_run_before_the_address_moves(ns, guests, heard):
    """The relay stands for a floating IP, which leads to the new server once that exists."""
    gives = {"id": {"get_resource": "server"}, "key": {"get_attr": ["key", "private_key"]}}
    resources = {
        "key": resource("OS::Nova::KeyPair", name="moving", save_private_key=True),
        "server": server(user_data_format="RAW", user_data="", key_name={"get_resource": "key"}),
    }
    web = ns.stack("web", template(resources, **gives)).wait_ready()
    first = web.id("server")

    def job(name, server_id, key):
        ssh = {"user": "debian", "address": "127.0.0.1", "port": port, "private_key": key}
        return {
            "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
            name: deployment("config", "", server=server_id, ssh=ssh, actions=ALL),
        }

    def newer():
        listed = ns.project.get("compute", "/servers")["servers"]
        return next((one["id"] for one in listed if one["id"] != first), None)

    with ssh_relay(first) as port:
        ns.stack("web", template(resources | job("own", *gives.values()), **gives)).wait_ready()
        body = template(job("other", {"get_param": "id"}, {"get_param": "key"}))
        body["parameters"] = {"id": TEXT, "key": TEXT}
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "web"}]).wait_ready()
        heard.clear()
        web.patch(replace={"server": "1"})
        second = eventually(newer, "the new server")
        assert heard == ["own/DELETE/", "other/DELETE/"]
    with relay(port, 22, [str(lab.SCRIPT), "guest", "exec", second]):
        assert web.wait_ready().id("server") == second
        eventually(lambda: len(heard) == 4, lambda: f"two more runs, not {heard}")
        app.wait_ready(through="InputMissing")
        assert heard[2:] == ["own/CREATE/", "other/CREATE/"]
        app.delete()
        web.delete()


@pytest.mark.full
def test_a_template_pushes_over_ssh(ns, guests, heard):
    resources = {
        "key": resource("OS::Nova::KeyPair", name="push", save_private_key=True),
        "server": server(user_data_format="RAW", user_data="", key_name={"get_resource": "key"}),
    }
    stack = ns.stack("push", template(resources)).wait_ready()
    with ssh_relay(stack.id("server")) as port:
        key = {"get_attr": ["key", "private_key"]}
        ssh = {"user": "debian", "private_key": key, "address": "127.0.0.1", "port": port}
        resources |= {
            "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
            "job": deployment(
                "config", "server", ssh=ssh, input_values={"value": "A"}, actions=ALL
            ),
        }
        body = template(resources, result={"get_attr": ["job", "result"]})
        assert ns.stack("push", body).wait_ready().outputs == {"result": "A+"}
        stack.delete()
    assert heard == ["job/CREATE/A", "job/DELETE/A"]


@pytest.mark.full
def test_a_server_runs_the_delete_action_of_another_stacks_ssh_deployment(ns, guests, heard):
    key = {"key": resource("OS::Nova::KeyPair", name="host", save_private_key=True)}
    host = server(user_data_format="RAW", user_data="", key_name={"get_resource": "key"})
    gives = {"id": {"get_resource": "server"}, "key": {"get_attr": ["key", "private_key"]}}
    stack = ns.stack("host", template(key | {"server": host}, **gives), approval="Never")
    server_id = stack.wait_ready().id("server")
    with ssh_relay(server_id) as port:
        ssh = {"user": "debian", "private_key": {"get_param": "key"}, "address": "127.0.0.1"}
        text = f"curl -s {heard.url}/$deploy_action; test $deploy_action = CREATE -o -e /run/done"
        resources = {
            "config": resource("OS::Heat::SoftwareConfig", **script(text)),
            "job": deployment(
                "config", "", server=server_id, ssh=ssh | {"port": port}, actions=ALL
            ),
        }
        body = template(resources) | {"parameters": {"key": TEXT}}
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "host"}]).wait_ready()

        stack.edit(template(key, key=gives["key"]))
        assert "the deployment job: run 2 (DELETE) failed" in stack.wait_reason("ResourceFailed")
        guests.run(server_id, "touch /run/done")
        stack.reconcile()
        stack.wait_ready(through="ResourceFailed")
    assert not ns.project.exists("compute", f"/servers/{server_id}")
    app.delete()
    assert heard == ["CREATE", "DELETE", "DELETE"]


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
def test_an_ssh_deployment_runs_again_when_another_stack_rebuilds_its_server(ns, guests, heard):
    def host(note):
        settings = {"user_data": f"#!/bin/sh\n# {note}", "user_data_update_policy": "REBUILD"}
        resources = {
            "key": resource("OS::Nova::KeyPair", name="rebuilt", save_private_key=True),
            "server": server(user_data_format="RAW", key_name={"get_resource": "key"}, **settings),
        }
        body = template(resources, key={"get_attr": ["key", "private_key"]})
        return ns.stack("host", body, approval="Never").wait_ready()

    server_id = host("one").id("server")
    with ssh_relay(server_id) as port:
        ssh = {"user": "debian", "private_key": {"get_param": "key"}, "address": "127.0.0.1"}
        resources = {
            "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
            "job": deployment("config", "", server=server_id, ssh=ssh | {"port": port}),
        }
        body = template(resources) | {"parameters": {"key": TEXT}}
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "host"}]).wait_ready()
        assert app.check_now().condition("Drifted")["status"] == "False"
        assert host("two").id("server") == server_id
        app.check_now().wait_ready()
        assert app.check_now().condition("Drifted")["status"] == "False"
    assert heard == ["job/CREATE/", "job/CREATE/"]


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


@pytest.mark.full
def test_ssh_finds_the_address_of_a_stacks_server(
    new_ns, new_operator, guests, hotplate, guest_port, tmp_path
):
    """The operator runs where the guests' own addresses can be reached."""
    usual = new_operator()
    usual.stop()
    ns = new_ns(operator=usual)
    resources = {
        "net": {"type": "OS::Neutron::Net"},
        "subnet": resource(
            "OS::Neutron::Subnet",
            network={"get_resource": "net"},
            cidr=f"10.201.{random.randrange(256)}.0/24",
        ),
        "key": resource("OS::Nova::KeyPair", name="find", save_private_key=True),
        "server": server(
            user_data_format="RAW",
            user_data="",
            key_name={"get_resource": "key"},
            networks=[{"subnet": {"get_resource": "subnet"}}],
        ),
    }
    kubeconfig = tmp_path / "kubeconfig"
    whole = ns.kubectl("config", "view", "--flatten").stdout
    kubeconfig.write_text(whole.replace(ns.url, f"https://127.0.0.1:{guest_port}"))
    command = [lab.SCRIPT, "guest", "client", "env", f"KUBECONFIG={kubeconfig}", hotplate.path]
    flags = ["operator", "--no-leader-elect", f"--shard={usual.shard}"]

    with relay(guest_port, int(ns.url.rpartition(":")[2])):
        # The lab's script stays as the operator's parent, so the signal must go to both.
        operator = subprocess.Popen([*command, *flags], process_group=0)
        try:
            key = {"get_attr": ["key", "private_key"]}
            stack = ns.stack("find", template(resources, private_key=key)).wait_ready()
            text = 'id -un > "$heat_outputs_path.result"; test $deploy_action != DELETE'
            ns.put("SoftwareConfig", "who", **script(text))
            job = ns.put(
                "SoftwareDeployment",
                "who",
                configRef={"name": "who"},
                server={"stackRef": {"name": "find", "resource": "server"}},
                ssh={"user": "debian", "secretRef": {"name": "find-outputs"}},
                actions=ALL,
            )
            job.wait(lambda _: "public" in job.condition().get("message", "").lower(), "no address")
            assert job.patch(ssh={"addressType": "Private"}).wait_ready().outputs == {
                "result": "root\n"
            }
            assert job.status["serverId"] == stack.id("server")
            stack.delete(wait=False)
            assert "(DELETE) failed" in stack.wait_reason("DeleteBlocked", through="Deleting")
            ns.kubectl("annotate", "stack/find", "hotplate.dev/reconcile=skip-delete-actions")
            stack.wait_gone()
            job.delete()
        finally:
            os.killpg(operator.pid, signal.SIGTERM)
            operator.wait()


@pytest.mark.parametrize(
    "needy", [server("tiny", user_data=""), {"type": "OS::Heat::WaitConditionHandle"}]
)
def test_without_a_transport_nothing_is_created(new_ns, new_operator, needy):
    ns = new_ns(operator=new_operator(endpoint=False))
    body = template({"net": {"type": "OS::Neutron::Net"}, "needy": needy | {"depends_on": "net"}})
    stack = ns.stack("cut-off", body, guest={"transport": "Endpoint"})
    assert "--guest-url" in stack.wait_reason("ResourceFailed")
    assert ns.project.leftovers() == []
