"""Deployments inside templates, pushed to real guests over SSH."""

import os
import random
import signal
import subprocess

import pytest
from tests.deployments.configs import ALL, TEXT, telling

from harness import eventually, lab
from harness.deployments import deployment, script, server
from harness.fault_proxy import Call, Reply
from harness.hot import resource, template
from harness.ssh_relay import relay, ssh_relay

pytestmark = pytest.mark.full

KEY = {"key": resource("OS::Nova::KeyPair", name="keyed", save_private_key=True)}
PRIVATE_KEY = {"get_attr": ["key", "private_key"]}
GIVES = {"id": {"get_resource": "server"}, "key": PRIVATE_KEY}


def keyed_server(note="", **properties):
    """A server that lets `KEY` in, and that another note rebuilds."""
    raw = {"user_data_format": "RAW", "user_data": f"#!/bin/sh\n# {note}"}
    return server(key_name="keyed", user_data_update_policy="REBUILD", **raw, **properties)


def with_key(note="", **properties):
    return KEY | {"server": keyed_server(note, **properties) | {"depends_on": "key"}}


def producer(ns, resources, **outputs):
    return ns.stack("web", template(resources, **outputs), approval="Never")


def ready_host(ns, note):
    return producer(ns, with_key(note), key=PRIVATE_KEY).wait_ready()


def pushed(name, heard, port, server_id, key, actions=ALL):
    ssh = {"user": "debian", "address": "127.0.0.1", "port": port, "private_key": key}
    return {
        "config": resource("OS::Heat::SoftwareConfig", **telling(heard)),
        name: deployment("config", "", server=server_id, ssh=ssh, actions=actions),
    }


def consumer(ns, heard, port):
    """A Stack whose deployment `other` runs on the server that the Stack `web` gives out."""
    body = template(pushed("other", heard, port, {"get_param": "id"}, {"get_param": "key"}))
    body["parameters"] = {"id": TEXT, "key": TEXT}
    return ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "web"}]).wait_ready()


def test_delete_actions_over_ssh_run_before_the_address_moves(ns, guests, heard):
    """The relay stands for a floating IP, which leads to the new server once that exists."""
    web = ns.stack("web", template(with_key(), **GIVES)).wait_ready()
    first = web.id("server")

    def newer():
        listed = ns.project.get("compute", "/servers")["servers"]
        return next((one["id"] for one in listed if one["id"] != first), None)

    with ssh_relay(first) as port:
        own = pushed("own", heard, port, *GIVES.values())
        ns.stack("web", template(with_key() | own, **GIVES)).wait_ready()
        app = consumer(ns, heard, port)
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


def test_a_template_pushes_over_ssh(ns, guests, heard):
    resources = with_key()
    stack = ns.stack("push", template(resources)).wait_ready()
    with ssh_relay(stack.id("server")) as port:
        ssh = {"user": "debian", "private_key": PRIVATE_KEY, "address": "127.0.0.1", "port": port}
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


def test_a_server_runs_the_delete_action_of_another_stacks_ssh_deployment(ns, guests, heard):
    stack = producer(ns, with_key(), **GIVES)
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
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "web"}]).wait_ready()

        stack.edit(template(KEY, key=PRIVATE_KEY))
        assert "the deployment job: run 2 (DELETE) failed" in stack.wait_reason("ResourceFailed")
        guests.run(server_id, "touch /run/done")
        stack.reconcile()
        stack.wait_ready(through="ResourceFailed")
    assert not ns.project.exists("compute", f"/servers/{server_id}")
    app.delete()
    assert heard == ["CREATE", "DELETE", "DELETE"]


def test_an_ssh_deployment_runs_again_when_another_stack_rebuilds_its_server(ns, guests, heard):
    server_id = ready_host(ns, "one").id("server")
    with ssh_relay(server_id) as port:
        resources = pushed(
            "job", heard, port, server_id, {"get_param": "key"}, ["CREATE", "UPDATE"]
        )
        body = template(resources) | {"parameters": {"key": TEXT}}
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "web"}]).wait_ready()
        assert app.check_now().condition("Drifted")["status"] == "False"
        assert ready_host(ns, "two").id("server") == server_id
        app.check_now().wait_ready()
        assert app.check_now().condition("Drifted")["status"] == "False"
    assert heard == ["job/CREATE/", "job/CREATE/"]


def test_ssh_deployments_run_again_after_a_failed_replacement(ns, guests, heard, unplaceable):
    def host(jobs, **more):
        return producer(ns, with_key(**more) | jobs, **GIVES)

    web = host({}).wait_ready()
    first = web.id("server")
    with ssh_relay(first) as port:
        own = pushed("own", heard, port, *GIVES.values())
        host(own).wait_ready()
        app = consumer(ns, heard, port)
        heard.clear()

        host(own, flavor=unplaceable, flavor_update_policy="REPLACE")
        web.wait(lambda _: "undone" in web.condition().get("message", ""), "the way back")
        assert host(own).wait_ready(through="ResourceFailed").id("server") == first
        app.wait_ready(through="InputMissing").check_now()
        assert app.check_now().condition("Drifted")["status"] == "False"
        assert heard[:2] == ["own/DELETE/", "other/DELETE/"]
        assert sorted(heard[2:]) == ["other/CREATE/", "own/CREATE/"]
        app.delete()
        web.delete()


def test_an_ssh_deployment_runs_again_after_a_deletion_is_called_off(
    proxied_ns, proxy, guests, heard
):
    ns, whole = proxied_ns, template(with_key(), **GIVES)
    web = ns.stack("web", whole, approval="Never").wait_ready()
    first = web.id("server")
    with ssh_relay(first) as port:
        app = consumer(ns, heard, port)
        proxy.rule = lambda call: Reply(403) if call.method == "DELETE" else call.forward()
        web.edit(template(KEY, id=first, key=PRIVATE_KEY)).wait_reason("ResourceFailed")
        assert web.edit(whole).wait_ready(through="ResourceFailed").id("server") == first
        proxy.rule = Call.forward
        app.wait_ready(through="InputMissing").check_now()
        assert app.check_now().condition("Drifted")["status"] == "False"
        assert heard == ["other/CREATE/", "other/DELETE/", "other/CREATE/"]
        app.delete()


def test_a_deployment_on_an_external_server_follows_its_owner(ns, guests, heard):
    server_id = ready_host(ns, "one").id("server")
    with ssh_relay(server_id) as port:
        resources = pushed("other", heard, port, {"get_resource": "seen"}, {"get_param": "key"})
        resources["seen"] = {"type": "OS::Nova::Server", "external_id": server_id}
        body = template(resources) | {"parameters": {"key": TEXT}}
        app = ns.stack("app", body, parametersFrom=[{"kind": "Stack", "name": "web"}]).wait_ready()
        web = ready_host(ns, "two")
        assert app.check_now().check_now().condition("Drifted")["status"] == "False"
        assert heard == ["other/CREATE/", "other/CREATE/"]
        web.edit(template(KEY, key=PRIVATE_KEY))
        web.wait_ready()
        assert heard[2:] == ["other/DELETE/"]
    app.delete()


def test_a_server_moves_away_and_back_under_its_deployment_without_a_run(ns, guests, heard):
    def app(note, port=None, server_id=None, **spec):
        job = pushed("job", heard, port, server_id or {"get_resource": "server"}, PRIVATE_KEY)
        resources = (KEY if server_id else with_key(note)) | (job if port else {})
        return ns.stack("app", template(resources), approval="Never", **spec)

    def web(machine, **spec):
        return ns.stack("web", template(machine), approval="Never", **spec)

    def source(stack):
        return {"server": {"fromStack": stack, "resource": "server"}}

    server_id = app("one").wait_ready().id("server")
    app("two").wait_ready()
    with ssh_relay(server_id) as port:
        app("two", port).wait_ready()
        released = app("two", port, server_id, releases={"server": {"toStack": "web"}}).wait_ready()
        web({"server": keyed_server("two")}, imports=source("app")).wait_ready(
            through="InputMissing"
        )
        released.check_now()
        assert heard == ["job/CREATE/"]

        web({"server": keyed_server("three")}).wait_ready()
        assert released.check_now().check_now().condition("Drifted")["status"] == "False"
        assert heard == ["job/CREATE/"] * 2

        web({}, releases={"server": {"toStack": "app"}}).wait_ready()
        app("three", port, imports=source("web")).wait_ready(through="InputMissing").check_now()
        assert heard == ["job/CREATE/"] * 2
        released.delete()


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
    } | with_key(networks=[{"subnet": {"get_resource": "subnet"}}])
    kubeconfig = tmp_path / "kubeconfig"
    whole = ns.kubectl("config", "view", "--flatten").stdout
    kubeconfig.write_text(whole.replace(ns.url, f"https://127.0.0.1:{guest_port}"))
    command = [lab.SCRIPT, "guest", "client", "env", f"KUBECONFIG={kubeconfig}", hotplate.path]
    flags = ["operator", "--no-leader-elect", f"--shard={usual.shard}"]

    with relay(guest_port, int(ns.url.rpartition(":")[2])):
        # The lab's script stays as the operator's parent, so the signal must go to both.
        operator = subprocess.Popen([*command, *flags], process_group=0)
        try:
            stack = ns.stack("find", template(resources, private_key=PRIVATE_KEY)).wait_ready()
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
