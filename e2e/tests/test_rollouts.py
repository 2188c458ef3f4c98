"""SoftwareDeploymentGroups, on servers whose agents are simulated."""

import random
import socket
import subprocess
import time
from collections import Counter

import pytest

from harness import eventually, simulated_agents
from harness.deployments import script
from harness.fleets import GROUP, boxes, label, members, totals, wait_totals
from harness.hot import attr, idle_server, resource, template
from harness.kube import KubeError
from harness.namespace import CLOUD_NAME, CREDENTIALS

WEB = [{"stackRef": {"name": "web"}}]
ALL = ["CREATE", "UPDATE", "DELETE"]
URL = attr("s", "os_collect_config", "request", "metadata_url")
BROKEN = {"deploy_status_code": 3, "deploy_stderr": "no such package"}


def roll(ns, value="A", servers=WEB, **spec):
    ns.put("SoftwareConfig", "patch", **script("true", "value"))
    usual = {"configRef": {"name": "patch"}, "servers": servers, "inputValues": {"value": value}}
    return ns.put(GROUP, "patch", **usual | spec)


def ran(agents, value, action=None):
    runs = [run for run in agents.runs if run.inputs["value"] == value]
    return [run.server for run in runs if action in (None, run.inputs["deploy_action"])]


def annotate(ns, value):
    ns.patch(GROUP, "patch", {"metadata": {"annotations": {"hotplate.dev/reconcile": value}}})
    group = ns.handle(GROUP, "patch")
    group.wait(lambda body: body["status"].get("lastHandledReconcile") == value, "the annotation")
    return group


def only(*indexes):
    return [WEB[0] | {"resources": [f"g/{index}" for index in indexes]}]


@pytest.fixture
def start(ns, cleanup):
    """start(count) makes the Stack `web`, and gives its agents. They fail on the value `bad`."""

    def make(count, **spec):
        agents = cleanup.enter_context(simulated_agents.running(boxes(ns, "web", count, **spec)))
        agents.result = lambda run: BROKEN if run.inputs["value"] == "bad" else {}
        return agents

    return make


def test_a_canary_then_a_quarter_a_halt_and_a_correction(ns, start, hotplate):
    agents, allowed = start(8), {"web/g/0"}
    agents.result = lambda run: {} if run.server in allowed else None
    group = wait_totals(roll(ns), 1, 0, 2, 5)
    eventually(lambda: agents.running == 2, "two to fetch their runs")
    assert (ran(agents, "A")[0], len(agents.runs)) == ("web/g/0", 3)
    row = ns.kubectl("get", "softwaredeploymentgroups", "--no-headers").stdout.split()
    assert row[:7] == ["patch", "Unknown", "8", "1", "0", "2", "5"]
    agents.result = lambda run: (
        BROKEN if (run.server, run.inputs["value"]) == ("web/g/5", "B") else {}
    )
    group.wait_ready()

    message = roll(ns, "B", strategy={"maxParallel": 1}).wait_reason("ResourceFailed")
    assert "halted" in message and "web/g/5: run 2 (UPDATE) failed" in message
    assert "no such package" in message and group.condition("Stalled")["status"] == "True"
    drawn = hotplate("status", "patch", "-n", ns.name, check=False)
    assert drawn.returncode == 1 and "5/8 succeeded, 1 failed, 0 running, 2 pending" in drawn.stdout
    ns.handle("SoftwareDeployment", "patch.web.g.5").wait_reason("ResourceFailed")
    for name in ("web/g/5", "patch/web/g/5"):
        assert hotplate("logs", name, "-n", ns.name).stderr == "no such package"
    ns.operator.restart()

    roll(ns, "C")
    assert hotplate("status", "patch", "--watch", "-n", ns.name, "-o", "json").returncode == 0
    assert (ran(agents, "C")[0], len(ran(agents, "C")), len(ran(agents, "B"))) == ("web/g/5", 8, 6)
    assert agents.most_at_once == 2


def test_going_back_runs_only_where_the_bad_edit_got_and_the_annotation_repeats(ns, start):
    agents = start(4)
    group = roll(ns).wait_ready()
    roll(ns, "bad").wait_reason("ResourceFailed")
    group.reconcile()
    eventually(lambda: ran(agents, "bad") == ["web/g/0"] * 2, "a second try")
    roll(ns).wait_ready()
    assert ran(agents, "A", "UPDATE") == ["web/g/0"]
    ns.patch(GROUP, "patch", {"metadata": {"annotations": {"hotplate.dev/reconcile": "rerun"}}})
    eventually(lambda: len(ran(agents, "A", "UPDATE")) == 5, "all to run again")
    group.check_now()
    assert len(agents.runs) == 11


def test_servers_come_and_go_by_label_path_and_count(ns, start, cleanup):
    agents, web = start(3), ns.handle("Stack", "web")
    selector = {"stackSelector": {"matchLabels": {"tier": "web"}}}
    group = roll(ns, servers=[selector], actions=ALL).wait_ready()
    assert group.status["totals"]["servers"] == 0
    assert group.status["warnings"] == [
        "spec.servers[0] selects nothing: no Stack has these labels"
    ]
    label(web, ns, tier="web")
    assert "warnings" not in wait_totals(group, 3, 0, 0, 0).status

    group.patch(servers=[selector | {"resources": ["g/0", "*/2"]}]).wait_ready()
    assert ran(agents, "A", "DELETE") == ["web/g/1"]
    ns.handle("SoftwareDeployment", "patch.web.g.1").wait_gone()
    group.patch(servers=[selector]).wait_ready()
    boxes(ns, "web", 2)
    wait_totals(group, 2, 0, 0, 0).delete()
    assert ran(agents, "A", "DELETE") == ["web/g/1", "web/g/2", "web/g/0", "web/g/1"]
    assert ran(agents, "A", "CREATE") == ["web/g/0", "web/g/1", "web/g/2", "web/g/1"]
    assert ns.names("SoftwareDeployment") == []
    assert not [name for name in ns.names("Secret") if "patch" in name]


def test_a_server_without_an_agent_fails_alone(ns, start):
    agents = start(2)
    ns.stack(
        "bare", template({"server": idle_server(networks=[{"network": "private"}])})
    ).wait_ready()
    group = roll(ns, servers=[{"stackRef": {"name": "bare"}}, *WEB])
    assert "bare/server: it has neither an agent nor `ssh`" in group.wait_reason("ResourceFailed")
    assert (totals(group), len(agents.runs)) == ((2, 1, 0, 0), 2)


def test_failures_within_the_budget_a_pause_and_suspend(ns, start):
    agents, times = start(4), []
    agents.result = lambda run: (
        times.append(time.monotonic()) or BROKEN if run.server == "web/g/1" else {}
    )
    group = roll(ns, suspend=True, strategy={"maxFailures": "25%", "pause": "1s"})
    group.wait_reason("Suspended")
    assert (totals(group), agents.runs) == ((0, 0, 0, 4), [])
    began = time.monotonic()
    assert "1 of 4 servers failed" in group.patch(suspend=False).wait_reason("ResourceFailed")
    assert totals(group) == (3, 1, 0, 0) and times[0] - began >= 1


def test_an_overdue_run_halts_until_its_result_comes(ns, start):
    agents = start(2)
    agents.result = lambda _: None
    group = roll(ns, timeout="1s")
    assert "running on the server since" in group.wait_reason("Timeout")
    assert totals(group) == (0, 1, 0, 1)
    agents.result = lambda _: {}
    group.wait_ready(through="Timeout")
    assert len(agents.runs) == 2


def test_retries_come_before_a_halt_and_can_be_cancelled(ns, start, hotplate):
    agents = start(2)
    group = roll(ns, "bad", retry={"attempts": 2, "backoff": "1s"})
    group.wait_reason("ResourceFailed")
    assert ran(agents, "bad") == ["web/g/0"] * 2
    group.patch(retry={"attempts": 3, "backoff": "10m"})
    view = ns.handle("SoftwareDeployment", "patch.web.g.0")
    view.wait(lambda body: "retryAt" in body["status"].get("run", {}), "the pause")
    assert "attempt 3 of 3" in members(group)["web/g/0"]["message"]
    assert "run 2 is cancelled" in hotplate("cancel", "patch", "-n", ns.name).stdout
    wait_totals(group, 0, 1, 0, 1)
    assert not group.get()["metadata"].get("annotations")


def test_an_older_agent_is_asked_for_nothing_that_it_cannot_do(ns, start, hotplate):
    agents = start(1)
    agents.result = lambda _: None
    assert "hotplate upgrade-agent" in roll(ns, killAfter="1m").wait_reason("ResourceFailed")
    assert agents.runs == []
    roll(ns)
    view = ns.handle("SoftwareDeployment", "patch.web.g.0")
    view.wait(lambda body: body["status"].get("run", {}).get("phase") == "Fetched", "the run")
    assert (
        "hotplate upgrade-agent" in hotplate("cancel", "web/g/0", "-n", ns.name, check=False).stderr
    )
    agents.result = lambda _: {}


def test_upgrade_agent_skips_a_server_that_never_called_and_lists_a_slow_one(ns, hotplate, cleanup):
    urls = boxes(ns, "web", 2)
    agents = cleanup.enter_context(simulated_agents.running({"web/g/1": urls["web/g/1"]}))
    warm_up = roll(ns, servers=[WEB[0] | {"resources": ["g/1"]}]).wait_ready()
    warm_up.delete()
    agents.result = lambda _: None
    slow = hotplate("upgrade-agent", "web", "-n", ns.name, "--timeout", "3s", check=False)
    agents.result = lambda _: {}
    rows = [line.split(None, 2) for line in slow.stdout.splitlines()]
    assert [row[:2] for row in rows] == [["web/g/0", "Skipped"], ["web/g/1", "Pending"]]
    assert "never called" in rows[0][2]
    assert slow.returncode == 1 and "within the timeout" in slow.stderr


def test_only_the_declared_output_of_a_sensitive_run_is_shown(ns, start):
    agents, secret = start(1), "s3cret-77d1"
    agents.result = lambda _: {"version": "1.2", "result": secret, "deploy_stdout": secret}
    ns.put_secret("login", {"value": secret})
    outputs = [{"name": "version", "sensitive": False}, {"name": "result"}]
    ns.put("SoftwareConfig", "patch", **script("true", "value") | {"outputs": outputs})
    sources = [{"kind": "Secret", "name": "login"}]
    ns.put(GROUP, "patch", configRef={"name": "patch"}, servers=WEB, inputValuesFrom=sources)
    status = ns.handle("SoftwareDeployment", "patch.web.g.0").wait_ready().status
    assert (status["outputs"], status["withheldOutputs"]) == ({"version": "1.2"}, ["result"])
    assert secret not in ns.visible_text()


def test_a_halt_outlasts_its_server_and_a_larger_group(ns, start, cleanup):
    agents, third = start(1), {"maxFailures": "34%"}
    failing = cleanup.enter_context(simulated_agents.running(boxes(ns, "one", 1)))
    failing.result = agents.result
    servers = [{"stackRef": {"name": "one"}}, *WEB]
    group = roll(ns, "bad", servers, strategy=third)
    group.wait_reason("ResourceFailed")
    ns.handle("Stack", "one").delete()
    boxes(ns, "web", 3)
    message = wait_totals(group, 0, 0, 0, 3).wait_reason("ResourceFailed")
    assert "halted" in message and "one/g/0: it failed" in message and agents.runs == []
    agents.result = lambda _: None
    annotate(ns, "1")
    eventually(lambda: ran(agents, "bad") == ["web/g/0"], "the next canary")
    agents.result = lambda _: {}


@pytest.mark.full
def test_a_halt_outlasts_a_rebuild_and_the_annotation_tries_only_that_server(ns, start, cleanup):
    def apply(user_data):
        server = idle_server(
            networks=[{"network": "private"}],
            user_data_format="SOFTWARE_CONFIG",
            user_data=user_data,
            user_data_update_policy="REBUILD",
        )
        ns.stack("one", template({"s": server}, url=URL), approval="Never").wait_ready()

    agents = start(2)
    apply("#a")
    one = cleanup.enter_context(simulated_agents.running({"s": ns.secret("one-outputs")["url"]}))
    one.result = agents.result
    group = roll(ns, "bad", [{"stackRef": {"name": "one"}}, *WEB])
    group.wait_reason("ResourceFailed")
    apply("#b")
    group.wait(lambda _: "waiting for its turn" in members(group)["one/s"]["message"], "the disk")
    assert "one/s: it failed" in group.wait_reason("ResourceFailed")
    assert (len(one.runs), agents.runs) == (1, [])
    wait_totals(annotate(ns, "1"), 0, 1, 0, 2)
    assert (len(one.runs), agents.runs) == (2, [])


def test_a_retry_goes_only_to_the_failed_and_then_finishes_a_rerun(ns, start):
    agents = start(4)
    group = roll(ns, strategy={"maxParallel": 2}).wait_ready()
    agents.runs.clear()
    agents.result = lambda run: {} if run.server == "web/g/0" else BROKEN
    wait_totals(annotate(ns, "rerun"), 1, 2, 0, 1)
    agents.result = lambda run: BROKEN if run.server == "web/g/1" else {}
    wait_totals(annotate(ns, "1"), 2, 1, 0, 1)
    assert "web/g/3" not in ran(agents, "A")
    agents.result = lambda _: {}
    wait_totals(annotate(ns, "2"), 4, 0, 0, 0)
    assert ran(agents, "A")[-2:] == ["web/g/1", "web/g/3"] and totals(group) == (4, 0, 0, 0)


def test_a_missing_config_or_stack_repeats_nothing(ns, start):
    agents = start(2, deletionPolicy="Retain")
    group = roll(ns).wait_ready()
    ns.delete("SoftwareConfig", "patch")
    group.wait_reason("InputMissing")
    assert totals(group) == (2, 0, 0, 0)
    roll(ns).wait_ready(through="InputMissing")
    ns.handle("Stack", "web").delete()
    wait_totals(group, 0, 0, 0, 0)
    boxes(ns, "web", 2, deletionPolicy="Retain")
    wait_totals(group, 2, 0, 0, 0)
    assert len(agents.runs) == 2


def test_a_delete_action_is_skipped_only_if_it_is_blocked_or_no_longer_listed(ns, start):
    agents = start(4)
    group = roll(ns, actions=ALL).wait_ready()
    agents.result = lambda run: BROKEN if run.server == "web/g/3" else {}
    group.patch(servers=only(0, 1, 2)).wait_reason("DeleteBlocked")
    group.patch(servers=WEB).wait_reason("DeleteBlocked")
    assert [member["name"] for member in group.status["members"]].count("web/g/3") == 1
    group.patch(servers=only(0, 1, 2))
    annotate(ns, "skip-delete-actions").wait_ready(through="DeleteBlocked")
    group.patch(servers=only(0, 1)).wait_ready()
    group.patch(servers=only(0), actions=["CREATE", "UPDATE"]).wait_ready()
    assert ran(agents, "A", "DELETE") == ["web/g/3", "web/g/2"]


def test_a_run_of_an_earlier_revision_is_shown_and_its_report_collected(ns, start):
    agents = start(1)
    agents.result = lambda _: None
    wait_totals(roll(ns), 0, 0, 1, 0)
    group = roll(ns, "B", suspend=True)
    group.wait_reason("Suspended")
    assert members(group)["web/g/0"]["state"] == "Running"
    agents.result = lambda _: BROKEN
    view = ns.handle("SoftwareDeployment", "patch.web.g.0")
    view.wait(lambda body: body["status"].get("run", {}).get("phase") == "Failed", "the report")
    assert len(agents.runs) == 1


@pytest.mark.full
def test_a_server_that_no_run_has_reached_leaves_without_a_delete_action(ns, cleanup, tmp_path):
    mute = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "k"], check=True
    )
    ns.put_secret("login", {"ssh-privatekey": (tmp_path / "k").read_text()})
    ssh = {"user": "x", "port": mute.getsockname()[1], "secretRef": {"name": "login"}}
    boxes(ns, "web", 1)
    servers = [{"address": "127.0.0.1", "ssh": ssh}, *WEB]
    group = roll(ns, servers=servers, actions=ALL, timeout="1s", strategy={"canary": 0})
    wait_totals(group, 0, 2, 0, 0).patch(servers=[{"stackRef": {"name": "none"}}])
    assert "members" not in group.wait_ready(timeout=10).status


@pytest.mark.full
def test_a_blocked_delete_action_stays_stalled_and_is_retried_beside_an_overdue_run(ns, cleanup):
    urls = boxes(ns, "web", 2)
    agents = cleanup.enter_context(simulated_agents.running(urls))
    group = roll(ns, actions=ALL, timeout="2s", strategy={"maxParallel": 2}).wait_ready()
    agents.result = lambda _: None
    roll(ns, "B", only(0), actions=ALL, timeout="2s", strategy={"maxParallel": 2})
    group.wait(lambda _: members(group)["web/g/1"]["state"] == "Failed", "the blocked DELETE")
    for _ in range(80):
        assert members(group)["web/g/1"]["state"] == "Failed"
        time.sleep(0.2)
    group.wait(lambda _: totals(group) == (0, 1, 0, 0), "the overdue run")
    agents.result = lambda run: {} if run.server == "web/g/1" else None
    group.wait(lambda _: "web/g/1" not in members(group), "the leaver to go", 60)
    agents.result = lambda _: {}
    group.wait_ready(through="Timeout")
    assert len(agents.runs) == 4
    group.delete()


@pytest.mark.full
def test_a_broken_login_harms_only_the_servers_that_need_it(ns, start):
    agents, credentials = start(1), ns.secret(CREDENTIALS)
    ns.put_secret("other", credentials)
    cloud = {"secretRef": {"name": "other"}, "cloudName": CLOUD_NAME}
    box = template({"s": resource("OS::Heat::DeployedServer")}, url=URL)
    ns.stack("db", box, cloud=cloud).wait_ready()
    ns.stack("swift", box, cloud=cloud, guest={"transport": "TempURL"}).wait_ready()
    with simulated_agents.running({"db/s": ns.secret("db-outputs")["url"]}):
        ns.put_secret("other", dict.fromkeys(credentials, "clouds: {}"))
        try:
            servers = [{"stackRef": {"name": name}} for name in ("swift", "db", "web")]
            group = roll(ns, servers=servers)
            assert "swift/s: the login of the Stack swift" in group.wait_reason("ResourceFailed")
            assert totals(group) == (2, 1, 0, 0)
            group.patch(servers=WEB).wait_ready().delete()
        finally:
            ns.put_secret("other", credentials)
    assert len(agents.runs) == 1


@pytest.mark.full
def test_the_servers_of_a_stack_whose_record_is_unreadable_stay_in_the_totals(ns, start):
    agents = start(2)
    group = roll(ns).wait_ready()
    name = next(name for name in ns.names("Secret") if "web" in name and "record" in name)
    stored = ns.find("Secret", name)["data"]
    ns.patch("Secret", name, {"data": dict.fromkeys(stored, "AAAA")})
    try:
        label(ns.handle("Stack", "web"), ns, seen="again")
        wait_totals(group, 0, 2, 0, 0)
        assert "the record of the Stack web cannot be read" in group.wait_reason("ResourceFailed")
    finally:
        ns.patch("Secret", name, {"data": stored})
    wait_totals(group, 2, 0, 0, 0)
    assert len(agents.runs) == 2


def test_the_api_server_refuses_a_bad_spec(ns):
    for spec, place in [
        ({"servers": [WEB[0] | {"resources": ["group/["]}]}, "resources[0]"),
        ({"servers": [WEB[0] | {"resources": ["/a"]}]}, "resources[0]"),
        ({"servers": [{"address": "192.0.2.1"}]}, "an address needs ssh"),
        ({"servers": [{}]}, "give one of"),
        *(({"strategy": {"maxParallel": bad}}, "maxParallel") for bad in (0, "0%", "101%", "5")),
        ({"strategy": {"canary": -1}}, "canary"),
        ({"strategy": {"pause": "soon"}}, "pause"),
    ]:
        with pytest.raises(KubeError) as refusal:
            roll(ns, **spec)
        assert place in str(refusal.value)
    roll(ns, strategy={"canary": "0%", "maxParallel": "100%", "pause": "0s"}).wait_ready()


@pytest.mark.parametrize(
    ("count", "kills"), [(20, 2), pytest.param(200, 20, marks=pytest.mark.full)]
)
def test_kills_repeat_nothing_and_never_widen_the_rollout(ns, start, count, kills):
    agents, dice, limit = start(count), random.Random(17), count // 10
    agents.seconds = 0.1 if count < 100 else 1
    for value in "AB":
        group = roll(ns, value, strategy={"maxParallel": "10%"})
        for kill in range(kills // 2):
            wanted = count * kill * 2 // kills + dice.randrange(1, limit)
            eventually(lambda: len(ran(agents, value)) >= wanted, "progress", 300)  # noqa: B023
            time.sleep(dice.random() * agents.seconds)
            ns.operator.kill()
            ns.operator.start()
        group.wait_ready(timeout=300)
        assert Counter(ran(agents, value)) == {f"web/g/{index}": 1 for index in range(count)}
    assert agents.most_at_once == limit


@pytest.mark.full
def test_more_servers_run_at_once_than_are_worked_on_and_each_runs_once(ns, start):
    agents, strategy = start(300), {"canary": 0, "maxParallel": "100%", "maxFailures": 1}
    agents.result = lambda _: None
    group = roll(ns, strategy=strategy)
    eventually(lambda: agents.running == 300, "all to run at once", 180)
    wait_totals(group, 0, 0, 300, 0)

    agents.result = lambda run: BROKEN if run.server == "web/g/7" else {}
    wait_totals(group, 299, 1, 0, 0)
    roll(ns, "B", strategy=strategy)
    eventually(lambda: len(ran(agents, "B")) == 300, "the next run", 180)
    wait_totals(group, 299, 1, 0, 0)

    assert len(agents.runs) == 600 and len(set(ran(agents, "A"))) == 300
