"""Heat's deployment model and the guest endpoint. The test plays a DeployedServer's agent."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.deployments import call, deployment, inputs_of, script, server
from harness.hot import resource, template

BOX = {"type": "OS::Heat::DeployedServer"}
VALUE = {"value": {"type": "string", "default": "A"}}
TAKES_VALUE = {"input_values": {"value": {"get_param": "value"}}}
ALL = ["CREATE", "UPDATE", "DELETE"]


class Box:
    """The guest of a Stack of its own, which other Stacks deploy to by its id."""

    def __init__(self, ns, name="box", definition=BOX, **spec):
        url = {"get_attr": ["box", "os_collect_config", "request", "metadata_url"]}
        self.stack = ns.stack(name, template({"box": definition}, url=url), **spec).wait_ready()
        self.url = ns.secret(f"{name}-outputs")["url"]
        self.ns, self.id, self.seen = ns, self.stack.id("box"), set()

    def use(self, config=None, kind="Software", **properties):
        resources = {
            "config": config or resource("OS::Heat::SoftwareConfig", **script("true", "value")),
            "job": deployment("config", "", server=self.id, **TAKES_VALUE | properties)
            | {"type": f"OS::Heat::{kind}Deployment"},
        }
        return self.ns.stack("app", template(resources) | {"parameters": VALUE}, cloud=None)

    def entries(self, **options):
        return call("GET", self.url, **options).json()["deployments"]

    def take(self):
        def new():
            return next((entry for entry in self.entries() if entry["id"] not in self.seen), None)

        entry = eventually(new, "a new run")
        self.seen.add(entry["id"])
        return entry

    def answer(self, **body):
        """Ends the next run, and says what it was."""
        inputs = inputs_of(self.take())
        assert call("PUT", inputs["deploy_signal_id"], json=body).ok
        return inputs["deploy_action"], inputs["value"]


@pytest.fixture
def box(ns):
    made = Box(ns, cloud=None)
    yield made
    made.stack.delete(wait=False)


def says(one, words):
    one.wait(lambda _: words in one.condition().get("message", ""), f"`{words}`")


def test_status_tells_not_fetched_from_running_from_failed(box, ns):
    app = box.use()
    view = ns.handle("SoftwareDeployment", "app.job")
    says(app, f"not fetched yet: the server needs an agent that can reach {ns.operator.guest_url}")
    url = inputs_of(box.take())["deploy_signal_id"]
    says(app, "running on the server")
    view.wait(lambda body: body["status"].get("run", {}).get("phase") == "Fetched", "the view")

    call("PUT", url, json={"deploy_status_code": 2, "deploy_stderr": f"cannot PUT {url}"})
    assert "status 2: cannot PUT" in app.wait_reason("ResourceFailed")
    assert "cannot PUT" in view.wait_reason("ResourceFailed")
    assert url.rpartition("/")[2] not in ns.visible_text()

    app.reconcile()
    assert box.answer() == ("CREATE", "A")
    assert view.wait_ready(through="ResourceFailed").status["run"]["number"] == 2


def test_a_view_follows_its_stack_and_runs_nothing(box, ns):
    app = box.use()
    box.answer(result="one")
    view = ns.handle("SoftwareDeployment", "app.job").wait_ready()
    assert view.get()["spec"] == {"managedBy": {"name": "app", "resource": "job"}}
    run = view.status["run"]

    view.patch(inputValues={"value": "B"}).reconcile().delete()
    app.reconcile()
    assert (view.wait_ready().status["run"], view.outputs) == (run, {"result": "one"})
    ns.stack("app", template({}), cloud=None).wait_ready()
    view.wait_gone()
    assert box.entries() == []


def test_a_long_poll_is_held_until_another_replica_writes(box, ns, new_operator):
    url = box.url.replace(ns.operator.guest_url, new_operator().guest_url)
    known = {"If-None-Match": call("GET", url).headers["ETag"]}
    assert call("GET", url, headers=known | {"Prefer": "wait=1"}).status_code == 304
    with ThreadPoolExecutor() as pool:
        held = pool.submit(call, "GET", url, headers=known | {"Prefer": "wait=50"})
        app = box.use()
        (entry,) = held.result().json()["deployments"]
    signal = inputs_of(entry)["deploy_signal_id"].removeprefix(ns.operator.guest_url)
    assert call("PUT", url[: url.index("/v1/")] + signal, json={}).ok
    app.wait_ready()


def test_a_long_poll_is_granted_25_seconds_at_most(box):
    assert (
        call("GET", box.url, headers={"Prefer": "wait=50"}).headers["Preference-Applied"]
        == "wait=25"
    )


@pytest.mark.full
def test_an_older_agents_poll_ends_before_a_load_balancer_drops_it(box):
    asked = {"If-None-Match": call("GET", box.url).headers["ETag"], "Prefer": "wait=50"}
    began = time.monotonic()
    assert call("GET", box.url, headers=asked).status_code == 304
    assert 25 <= time.monotonic() - began < 40


def test_a_token_is_good_for_one_url_of_one_server(box, ns):
    other = Box(ns, "other", cloud=None)
    app = box.use()
    signal = inputs_of(box.take())["deploy_signal_id"]

    def crossed(url, token_of):
        return f"{url.rpartition('/')[0]}/{token_of.rpartition('/')[2]}"

    refused = [
        call("GET", crossed(box.url, other.url)),
        call("GET", crossed(box.url, signal)),
        call("PUT", crossed(signal, other.url), json={}),
        call("PUT", crossed(signal, box.url), json={}),
    ]
    assert [reply.status_code for reply in refused] == [404] * 4
    assert call("PUT", signal, data=b" " * (2**20 + 1)).status_code == 413
    assert other.entries() == [] and app.condition().get("status") != "True"


def test_replace_on_change_creates_anew_and_then_deletes_the_old(box):
    config = script("true") | {"inputs": [{"name": "value", "replace_on_change": True}]}
    app = box.use(resource("OS::Heat::SoftwareConfig", **config), actions=ALL)
    runs = [box.answer()]
    app.wait_ready().patch(parameters={"value": "B"})
    runs += [box.answer(), box.answer()]
    app.wait_ready().delete(wait=False)
    runs.append(box.answer())
    app.wait_gone()
    assert runs == [("CREATE", "A"), ("CREATE", "B"), ("DELETE", "A"), ("DELETE", "B")]


def test_a_structured_config_without_a_signal_is_done_once_published(box):
    config = resource("OS::Heat::StructuredConfig", config={"files": [{"get_input": "value"}]})
    box.use(config, "Structured", signal_transport="NO_SIGNAL").wait_ready()
    (entry,) = box.entries()
    assert entry["config"] == {"files": ["A"]} and "deploy_signal_id" not in inputs_of(entry)


def test_a_component_runs_for_its_own_actions_and_an_error_output_fails_it(box):
    configs = [{"actions": ["UPDATE"], "tool": "script", "config": "true"}]
    outputs = [{"name": "oops", "error_output": True}]
    app = box.use(resource("OS::Heat::SoftwareComponent", configs=configs, outputs=outputs))
    app.wait_ready()
    assert box.entries() == []
    app.patch(parameters={"value": "B"})
    assert box.answer(oops="") == ("UPDATE", "B")
    assert "error output oops" in app.wait_reason("ResourceFailed")


def test_a_server_runs_the_delete_actions_of_other_objects_before_it_goes(box, ns):
    job = standalone(ns, actions=ALL)
    box.answer()
    job.wait_ready(through="InputMissing")

    box.stack.delete(wait=False)
    assert box.answer() == ("DELETE", "")
    box.stack.wait_gone()
    job.wait_reason("InputMissing")
    job.delete()


def test_a_deployment_starts_afresh_when_the_deletion_of_its_server_is_called_off(ns):
    box = Box(ns, definition=server("tiny", user_data=""))
    job = standalone(ns, actions=ALL)
    box.answer()
    job.wait_ready(through="InputMissing")
    before = box.stack.get()["spec"]["template"]

    box.stack.edit(template({}), approval="Never")
    assert box.answer(deploy_status_code=1) == ("DELETE", "")
    box.stack.wait_reason("ResourceFailed")
    assert box.stack.patch(template=before).wait_ready().id("box") == box.id
    assert box.answer() == ("CREATE", "")
    job.wait_ready(through="InputMissing").patch(actions=["CREATE"]).wait_ready()


def standalone(ns, **spec):
    ns.put("SoftwareConfig", "job", **script("true", "value"))
    where = {"stackRef": {"name": "box", "resource": "box"}}
    return ns.put(
        "SoftwareDeployment", "job", **{"configRef": {"name": "job"}, "server": where} | spec
    )


def test_a_standalone_deployment_names_what_is_missing_and_outlasts_its_timeout(box, ns):
    job = standalone(ns, timeout="1s", server={"stackRef": {"name": "box", "resource": "bax"}})
    assert "has no server bax; it has: box" in job.wait_reason("InputMissing")
    job.patch(server={"stackRef": {"resource": "box"}}, inputValues={"value": {"get_param": "x"}})
    assert "not fetched yet" in job.wait_reason("Timeout")
    assert box.answer(result="late") == ("CREATE", {"get_param": "x"})
    assert job.wait_ready(through="Timeout").outputs == {"result": "late"}


def test_a_restart_writes_nothing_for_finished_or_failed_runs(box, ns):
    app = box.use()
    box.answer()
    job = standalone(ns)
    box.answer(deploy_status_code=1)
    app.wait_ready()
    ns.handle("SoftwareDeployment", "app.job").wait_ready()
    job.wait_reason("ResourceFailed")

    def versions():
        objects = [
            one for kind in ("Stack", "SoftwareDeployment", "Secret") for one in ns.items(kind)
        ]
        return [(one["metadata"]["name"], one["metadata"]["resourceVersion"]) for one in objects]

    before = versions()
    ns.operator.restart()
    eventually(lambda: ns.operator.metric("hotplate_reconciles_total") >= 3, "a look at each")
    assert versions() == before


def test_what_follows_from_a_sensitive_run_is_only_in_secrets(box, ns, hotplate):
    resources = {
        "config": resource("OS::Heat::SoftwareConfig", **script("true", "value")),
        "job": deployment("config", "", server=box.id, **TAKES_VALUE),
    }
    hidden = {"parameters": {"value": {"type": "string", "hidden": True}}}
    ns.put_secret("login", {"value": "s3cret-77"})
    sources = [{"kind": "Secret", "name": "login"}]
    body = template(resources, result={"get_attr": ["job", "result"]}) | hidden
    app = ns.stack("app", body, cloud=None, parametersFrom=sources)
    box.answer(result="made-from-it", deploy_stdout="made-from-it")
    job = standalone(ns, inputValuesFrom=sources)
    box.answer(result="made-from-it")

    assert app.wait_ready().status["sensitiveOutputs"] == ["result"]
    assert job.wait_ready().status["withheldOutputs"] == ["result"]
    ns.handle("SoftwareDeployment", "app.job").wait_ready()
    assert "made-from-it" not in ns.visible_text() and "s3cret-77" not in ns.visible_text()
    assert ns.secret("job-run")["result"] == ns.secret("app-outputs")["result"] == "made-from-it"
    assert hotplate("logs", "-n", ns.name, "app.job").stdout == "made-from-it"


def test_a_group_runs_one_config_on_each_server(box, ns):
    other = Box(ns, "other", cloud=None)
    group = resource(
        "OS::Heat::SoftwareDeploymentGroup",
        config={"get_resource": "config"},
        servers={"a": box.id, "b": other.id},
    )
    resources = {
        "config": resource("OS::Heat::SoftwareConfig", **script("true", "value")),
        "all": group,
    }
    app = ns.stack("app", template(resources, results={"get_attr": ["all", "result"]}), cloud=None)
    box.answer(result="one")
    other.answer(result="two")
    assert app.wait_ready().outputs == {"results": {"a": "one", "b": "two"}}
    ns.handle("SoftwareDeployment", "app.all.b").wait_ready()


def test_a_silent_server_holds_a_deletion_until_its_action_is_skipped(box, ns):
    app = box.use(actions=["DELETE"]).wait_ready()
    app.delete(wait=False)
    way_out = "hotplate.dev/reconcile=skip-delete-actions"
    says(app, way_out)
    assert "not fetched yet" in app.condition()["message"]
    ns.kubectl("annotate", "stack", "app", way_out)
    app.wait_gone()


@pytest.mark.full
def test_a_silent_server_shows_as_blocking_and_may_still_answer(box):
    app = box.use(actions=["DELETE"]).wait_ready()
    app.delete(wait=False)
    assert "not fetched yet" in app.wait_reason("DeleteBlocked", through="Deleting Succeeded")
    assert box.answer() == ("DELETE", "A")
    app.wait_gone()


def test_the_endpoint_speaks_tls(new_ns, new_operator, guest_port, tmp_path):
    cert, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=guests"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*request, *names], check=True, capture_output=True)
    operator = new_operator(
        f"--guest-listen=127.0.0.1:{guest_port}",
        f"--guest-url=https://127.0.0.1:{guest_port}",
        f"--guest-tls-cert={cert}",
        f"--guest-tls-key={key}",
    )
    box = Box(new_ns(operator=operator), cloud=None)
    assert box.url.startswith("https:") and box.entries(verify=cert) == []
