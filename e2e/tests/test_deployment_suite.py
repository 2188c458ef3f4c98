"""One suite for every way to a real guest: both agents over both transports, and SSH.

Each test runs on all five at once, and compares their results by way.
"""

import pytest

from harness import eventually
from harness.deployments import call, script, server
from harness.hot import resource, template
from harness.ssh_relay import ssh_relay

SWIFT = {"software_config_transport": "POLL_TEMP_URL"}
POLLING = {
    "agent-endpoint": server(),
    "agent-swift": server(**SWIFT),
    "heat-endpoint": server("debian-heat-agents"),
    "heat-swift": server("debian-heat-agents", **SWIFT),
}
WAYS = [*POLLING, "ssh"]


class Fleet:
    def __init__(self, ns, stack, ssh_port):
        self.ns, self.stack, self.ssh_port = ns, stack, ssh_port

    def deploy(self, name, config, **spec):
        """One config for all servers. It comes last, since the order must not matter."""
        made = {
            way: self.ns.put(
                "SoftwareDeployment",
                f"{name}-{way}",
                configRef={"name": name},
                **self.reach(way) | spec,
            )
            for way in WAYS
        }
        self.ns.put("SoftwareConfig", name, **config)
        return made

    def reach(self, way):
        if way != "ssh":
            return {"server": {"stackRef": {"name": "fleet", "resource": way}}}
        login = {"user": "debian", "port": self.ssh_port, "secretRef": {"name": "fleet-outputs"}}
        return {"server": {"address": "127.0.0.1"}, "ssh": login}


@pytest.fixture(scope="module")
def fleet(module_ns, guests):
    others = {
        "agent": {"type": "Heat::InstallConfigAgent"},
        "key": resource("OS::Nova::KeyPair", name="fleet", save_private_key=True),
        "ssh": server(user_data_format="RAW", user_data="", key_name={"get_resource": "key"}),
    }
    outputs = {"private_key": {"get_attr": ["key", "private_key"]}}
    stack = module_ns.stack("fleet", template(POLLING | others, **outputs)).wait_ready()
    with ssh_relay(stack.id("ssh")) as port:
        yield Fleet(module_ns, stack, port)
        module_ns.delete("SoftwareDeployment", "")
        eventually(lambda: not module_ns.items("SoftwareDeployment"), "the deployments to go")


def after_run(deployments, number, phase="Succeeded"):
    """Each deployment's status, once that run has reached the phase."""

    def reached(body):
        run = body.get("status", {}).get("run", {})
        ended = run.get("phase") in (phase, "Succeeded", "Failed")
        return run.get("number", 0) >= number and ended

    found = {way: one.wait(reached, f"run {number}")["status"] for way, one in deployments.items()}
    runs = {way: (status["run"]["number"], status["run"]["phase"]) for way, status in found.items()}
    assert runs == everywhere((number, phase)), found
    return found


def results(deployments, number):
    return {way: s["outputs"]["result"] for way, s in after_run(deployments, number).items()}


def everywhere(value):
    return dict.fromkeys(WAYS, value)


def change(deployments, **values):
    for one in deployments.values():
        one.patch(inputValues=values)


def journal(name, line):
    """A script that adds a line to a file, and gives the whole file as its result."""
    return f'echo "{line}" >> /root/{name}; cp /root/{name} "$heat_outputs_path.result"'


def test_inputs_arrive_as_text_and_outputs_come_back(fleet):
    text = 'it\'s "quoted"\n$(touch /root/ran) `id` \\ é 漢字 %s'
    body = """printf %s "$text" > "$heat_outputs_path.result"
        echo out; echo err >&2; ! test -e /root/ran"""
    made = fleet.deploy("text", script(body, "text"), inputValues={"text": text})

    for status in after_run(made, 1).values():
        assert status["outputs"] == {"result": text}
        assert (status["stdout"], status["stderr"], status["statusCode"]) == ("out\n", "err\n", 0)
    transports = {way: fleet.stack.resources[way].get("transport") for way in WAYS}
    assert list(transports.values()) == ["Endpoint", "TempURL", "Endpoint", "TempURL", None]


def test_there_and_back_runs_three_times_and_nova_sees_no_write(fleet):
    log = fleet.ns.project.access_log()
    config = script(journal("aba", "$deploy_action $value"), "value")
    made = fleet.deploy("aba", config, inputValues={"value": "A"})
    after_run(made, 1)
    change(made, value="B")
    after_run(made, 2)
    change(made, value="A")

    assert results(made, 3) == everywhere("CREATE A\nUPDATE B\nUPDATE A\n")
    assert log.writes("nova") == []


def test_a_failure_is_shown_and_an_edit_of_the_config_reruns_every_server(fleet, hotplate):
    made = fleet.deploy("fail", script("echo try >> /root/fail; echo no disk >&2; exit 3"))
    after_run(made, 1, "Failed")
    for one in made.values():
        message = one.wait_reason("ResourceFailed")
        assert "status 3" in message and "no disk" in message
    logs = hotplate("logs", "-n", fleet.ns.name, "fail-ssh")
    assert "no disk" in logs.stderr

    fleet.ns.put("SoftwareConfig", "fail", **script(journal("fail", "$deploy_action")))
    assert results(made, 2) == everywhere("try\nCREATE\n")


def test_a_restart_in_mid_run_loses_nothing_and_repeats_nothing(fleet, guests):
    body = f"{journal('restart', 'ran')}; until test -e /root/go; do sleep 0.2; done"
    made = fleet.deploy("restart", script(body))
    servers = [fleet.stack.id(way) for way in WAYS]
    for one in servers:
        guests.run(one, "until test -e /root/restart; do sleep 0.2; done")
    # The status follows the guest by up to a second, and may say something else first.
    first = made["agent-endpoint"]
    first.wait(lambda _: "running" in first.condition().get("message", ""), "the run to show")
    assert "running" in first.wait_reason("Progressing")

    fleet.ns.operator.kill()
    for one in servers:
        guests.run(one, "touch /root/go")
    fleet.ns.operator.start()

    assert results(made, 1) == everywhere("ran\n")


def test_a_late_signal_is_not_taken_for_the_next_run(fleet, guests):
    body = """echo "$deploy_signal_id" > /root/late-$value
        until test -e /root/go-$value; do sleep 0.2; done
        printf $value > "$heat_outputs_path.result" """
    made = fleet.deploy("late", script(body, "value"), inputValues={"value": "old"})
    servers = {way: fleet.stack.id(way) for way in WAYS}
    wait = "until test -s /root/late-{0}; do sleep 0.2; done; cat /root/late-{0}"
    urls = {way: guests.run(one, wait.format("old")).stdout.strip() for way, one in servers.items()}
    change(made, value="new")
    for one in made.values():
        one.wait(lambda body: body["status"]["run"]["number"] == 2, "the second run")

    # The first run's own signal comes now, while the second is awaited.
    for one in servers.values():
        guests.run(one, f"touch /root/go-old; {wait.format('new')}")
    assert call("PUT", urls["agent-endpoint"], json={"result": "old"}).status_code == 410
    assert all(one.condition().get("status") != "True" for one in made.values())
    for one in servers.values():
        guests.run(one, "touch /root/go-new")
    assert results(made, 2) == everywhere("new")


def test_a_sensitive_input_shows_nowhere_even_with_tracing(fleet, hotplate):
    secret = "s3cret-4f9a1c"
    fleet.ns.put_secret("login", {"password": secret})
    body = 'set -x; echo "$password" | tee "$heat_outputs_path.result"; exit 1'
    sources = [{"kind": "Secret", "name": "login"}]
    made = fleet.deploy("trace", script(body, "password"), inputValuesFrom=sources)

    assert all(status["sensitive"] for status in after_run(made, 1, "Failed").values())
    for one in made.values():
        one.wait_reason("ResourceFailed")
    assert secret not in fleet.ns.visible_text()
    logs = hotplate("logs", "-n", fleet.ns.name, "trace-heat-swift", "-o", "json").json()
    assert secret in logs["stderr"] and logs["outputs"] == {"result": f"{secret}\n"}


def test_delete_actions_run_after_their_config_is_gone(fleet, guests):
    config = script(journal("delete", "$deploy_action $value"), "value")
    made = fleet.deploy("delete", config, inputValues={"value": "x"}, actions=["CREATE", "DELETE"])
    after_run(made, 1)
    fleet.ns.delete("SoftwareConfig", "delete")
    for one in made.values():
        one.delete(wait=False)
    for one in made.values():
        one.wait_gone()

    files = {way: guests.read(fleet.stack.id(way), "/root/delete") for way in WAYS}
    assert files == everywhere("CREATE x\nDELETE x\n")


@pytest.mark.full
def test_the_annotation_reruns(fleet):
    made = fleet.deploy("again", script(journal("again", "$deploy_action")))
    after_run(made, 1)
    for one in made.values():
        one.reconcile()
    assert results(made, 2) == everywhere("CREATE\nUPDATE\n")


@pytest.mark.full
def test_ssh_refuses_another_host_key(fleet):
    fleet.ns.put("SoftwareConfig", "pinned", **script("true"))
    spec = fleet.reach("ssh")
    spec["ssh"]["hostKey"] = "SHA256:" + "A" * 43
    one = fleet.ns.put("SoftwareDeployment", "pinned", configRef={"name": "pinned"}, **spec)
    assert "host key" in one.wait_reason("ResourceFailed", through="InputMissing")
