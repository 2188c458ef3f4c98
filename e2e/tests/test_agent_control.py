"""How the agent ends, supersedes and resumes runs, as a process on this machine."""

import base64
import json
import os
import runpy
import signal
import time
from pathlib import Path

import pytest

from harness import eventually, lab
from harness.local_agent import entry, notice, result_of


def controlled(text, **control):
    return entry(text) | {"hotplate": {"deployment": "one", "timeout": 600} | control}


def hanging(folder, trap="", **control):
    """Its children are in its own process group, in another, and in another session."""
    children = "".join(
        f"{way} sleep infinity & echo $! >> {folder}/pids\n" for way in ("", "timeout 99", "setsid")
    )
    return controlled(f"{trap}\necho begun\n{children}touch {folder}/up; wait", **control)


def begun(folder):
    eventually((folder / "up").exists, "the run to begin")


def survivors(folder):
    def is_alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    return list(filter(is_alive, (folder / "pids").read_text().split()))


def test_kill_after_gives_a_script_time_to_clean_up(agent, tmp_path):
    body = agent.run(hanging(tmp_path, "trap 'sleep .3; echo tidied; exit' TERM", killAfter=1))
    assert (body["deploy_ended_by"], body["deploy_stdout"]) == ("killAfter", "begun\ntidied\n")
    assert survivors(tmp_path) == []


def test_the_worker_is_ended_before_it_can_report_the_end_of_its_script(monkeypatch):
    source = lab.REPOSITORY / "src/software/agent/hotplate_agent/processes.py"
    end_session, signalled = runpy.run_path(str(source))["end_session"], []
    end_session.__globals__["_members"] = lambda _: {8, 9, 15} - set(signalled)
    monkeypatch.setattr(os, "kill", lambda pid, _: signalled.append(pid))
    end_session(15)
    assert signalled == [15, 8, 9, 15]


@pytest.mark.full
def test_what_ignores_term_is_killed(agent, tmp_path):
    body = agent.run(hanging(tmp_path, "trap '' TERM", killAfter=1))
    assert (body["deploy_ended_by"], survivors(tmp_path)) == ("killAfter", [])


def test_a_limit_that_is_added_ends_a_run_of_an_earlier_agent_process(agent, tmp_path):
    server, run = agent.poll(), hanging(tmp_path)
    server.publish(run)
    begun(tmp_path)
    agent.restart()
    run["hotplate"]["killAfter"] = 1
    server.publish(run)
    assert (server.signal(run)["deploy_ended_by"], survivors(tmp_path)) == ("killAfter", [])


def test_under_wait_a_run_finishes_and_its_result_comes_with_the_next(agent, tmp_path):
    old = controlled(
        f"touch {tmp_path}/up; until [ -e {tmp_path}/go ]; do sleep .05; done; echo old"
    )
    new, server = controlled("echo new", follows=[old["id"]]), agent.poll()
    server.publish(old)
    begun(tmp_path)
    server.publish(new)
    eventually(lambda: list(agent.home.glob("polled/*/stop.json")), "the agent to notice")
    (tmp_path / "go").touch()
    earlier = server.signal(new)["deploy_superseded"]
    assert (earlier["deploy_stdout"], earlier["deploy_status_code"]) == ("old\n", 0)


def test_a_run_that_is_withdrawn_holds_the_server_only_until_its_timeout(agent, tmp_path):
    server, other = agent.poll(), controlled("true", deployment="other")
    server.publish(hanging(tmp_path, timeout=1))
    begun(tmp_path)
    server.publish(other)
    assert (server.signal(other)["deploy_status_code"], survivors(tmp_path)) == (0, [])


def test_a_run_that_is_cancelled_before_its_turn_never_begins(agent, tmp_path):
    server, run = agent.poll(), controlled(f"touch {tmp_path}/ran")
    server.publish(cancelled=run)
    assert server.signal(run)["deploy_ended_by"] == "cancel"
    assert not (tmp_path / "ran").exists()


def test_a_queued_push_says_what_it_waits_for_and_never_follows_its_successor(agent, tmp_path):
    first = hanging(tmp_path, deployment="other")
    first["inputs"].append({"name": "deploy_resource_name", "value": "slow"})
    agent.start_push(first)
    begun(tmp_path)
    old = agent.start_push(controlled(f"touch {tmp_path}/ran"))
    assert json.loads(next(filter(bytes.strip, old.stdout)))["deploy_busy"]["name"] == "slow"
    new = agent.start_push(controlled("echo new"))
    assert result_of(old)["deploy_ended_by"] == "supersede"
    assert agent.run({"id": first["id"], "cancelled": True})["deploy_ended_by"] == "cancel"
    assert result_of(new)["deploy_stdout"] == "new\n"
    assert not (tmp_path / "ran").exists()


def test_reboots_are_counted_and_bounded(agent, tmp_path):
    def reboots():
        path = tmp_path / "reboots"
        return path.read_text().split() if path.exists() else []

    run = controlled("echo $deploy_reboots; exit 194", rebootExitCode=194)
    for count in range(1, 6):
        push = agent.start_push(run)
        eventually(lambda count=count: len(reboots()) == count, "the command reboot")
        push.kill()
        push.wait()
        os.kill(int(reboots()[-1]), signal.SIGKILL)
        (state,) = agent.home.glob("pushed/*/reboot.json")
        state.write_text(json.dumps(json.loads(state.read_text()) | {"boot": "the one before"}))
    body = agent.run(run)
    assert (body["deploy_stdout"].split(), body["deploy_status_code"]) == (list("012345"), 194)
    assert "5 is the limit" in body["deploy_stderr"]


def gated(folder, **control):
    text = f"touch {folder}/up; until [ -e {folder}/go ]; do sleep .05; done; echo done"
    return controlled(text, **control)


def test_an_earlier_cancel_spares_a_later_run(agent, tmp_path):
    running = gated(tmp_path, follows=["gone"], cancels=["gone"])
    latest = controlled("true", follows=[running["id"], "gone"], cancels=["gone"])
    server = agent.poll()
    server.publish(running)
    begun(tmp_path)
    server.publish(latest)
    stop = agent.home / f"polled/run-{running['id']}/stop.json"
    eventually(stop.exists, "the agent to notice")
    time.sleep(0.4)
    (tmp_path / "go").touch()
    assert server.signal(latest)["deploy_superseded"]["deploy_stdout"] == "done\n"


def test_a_cancel_that_the_server_missed_comes_with_the_next_run(agent, tmp_path):
    old = hanging(tmp_path)
    agent.start_push(old)
    begun(tmp_path)
    body = agent.run(controlled("true", follows=[old["id"]], cancels=[old["id"]]))
    assert (body["deploy_superseded"]["deploy_ended_by"], survivors(tmp_path)) == ("cancel", [])


@pytest.mark.parametrize("way", ["poll", "push"])
def test_cancelling_a_queued_run_ends_the_one_that_it_follows(agent, tmp_path, way):
    old = hanging(tmp_path, "trap 'sleep .3; exit' TERM")
    new, server = controlled(f"touch {tmp_path}/ran", follows=[old["id"]]), agent.poll()
    send = server.publish if way == "poll" else agent.start_push
    send(old)
    begun(tmp_path)
    send(new)
    eventually(lambda: list(agent.home.glob("*/*/outdated")), "the agent to notice")
    if way == "poll":
        server.publish(cancelled=new)
    body = server.signal(new) if way == "poll" else agent.run(notice(new, "cancelled"))
    assert [one["deploy_ended_by"] for one in (body, body["deploy_superseded"])] == ["cancel"] * 2
    assert survivors(tmp_path) == [] and not (tmp_path / "ran").exists()


def test_an_older_run_that_is_pushed_late_never_begins(agent, tmp_path):
    old = controlled(f"touch {tmp_path}/ran", onSupersede="Cancel")
    new = agent.start_push(gated(tmp_path, follows=[old["id"]], onSupersede="Cancel"))
    begun(tmp_path)
    assert agent.run(old)["deploy_ended_by"] == "supersede"
    (tmp_path / "go").touch()
    assert result_of(new)["deploy_stdout"] == "done\n" and not (tmp_path / "ran").exists()


def test_an_old_copy_of_the_document_ends_nothing_and_begins_nothing(agent, tmp_path):
    old = controlled(f"touch {tmp_path}/ran", onSupersede="Cancel")
    new, server = gated(tmp_path, follows=[old["id"]], onSupersede="Cancel"), agent.poll()
    server.publish(new)
    begun(tmp_path)
    server.publish(old)
    time.sleep(0.8)
    (tmp_path / "go").touch()
    assert server.signal(new)["deploy_stdout"] == "done\n"
    assert server.signal(old)["deploy_ended_by"] == "supersede"
    assert not (tmp_path / "ran").exists()


def test_a_push_that_is_withdrawn_holds_the_server_only_until_its_timeout(agent, tmp_path):
    run = hanging(tmp_path, timeout=1)
    push = agent.start_push(run)
    begun(tmp_path)
    assert agent.run(notice(run, "withdrawn")) == {"deploy_status_code": 0}
    assert (result_of(push)["deploy_ended_by"], survivors(tmp_path)) == ("supersede", [])


def test_no_run_begins_while_the_server_shuts_down(agent, tmp_path):
    server, reboots = agent.poll(), tmp_path / "reboots"
    push = agent.start_push(controlled("exit 194", rebootExitCode=194))
    supervisor = eventually(lambda: reboots.exists() and reboots.read_text(), "the command reboot")
    push.kill()
    push.wait()
    os.kill(int(supervisor), signal.SIGTERM)
    other = controlled("true", deployment="other")
    server.publish(other)
    eventually((agent.home / f"polled/run-{other['id']}/lock").exists, "the run to be queued")
    time.sleep(0.5)
    assert server.puts == []
    (state,) = agent.home.glob("pushed/*/reboot.json")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"boot": "the one before"}))
    assert server.signal(other)["deploy_status_code"] == 0
    assert server.puts == [f"/{kind}/{other['id']}" for kind in ("start", "signal")]


def test_a_start_notice_is_repeated_until_it_arrives(agent, tmp_path):
    server, run = agent.poll(), gated(tmp_path)
    server.start_refusals.append(503)
    server.publish(run)
    eventually(lambda: len(server.puts) == 2, "a second notice")
    (tmp_path / "go").touch()
    server.signal(run)
    assert server.puts == [f"/{kind}/{run['id']}" for kind in ("start", "start", "signal")]


def test_a_script_that_kills_its_worker_leaves_nothing_behind(agent, tmp_path):
    text = f"timeout 99 sleep 99 & echo $! > {tmp_path}/pids; sleep .3; kill 0"
    assert "cut short" in agent.run(controlled(text))["deploy_stderr"]
    assert survivors(tmp_path) == []


def test_a_follower_gets_the_reason_of_a_failure(agent):
    push = agent.start_push(controlled("printf oops >&2; sleep .3; kill -9 $$"))
    *_, last, body = map(json.loads, filter(None, push.communicate()[0].splitlines()))
    followed = base64.b64decode(last["deploy_progress"]["stderr"]["data"]).decode()
    expected = "oops\nThe run was cut short by signal 9.\n"
    assert (followed, body["deploy_stderr"]) == (expected, expected)
