"""No secret shows, wherever it comes from and whoever repeats it."""

import base64
import json

import pytest
import yaml
from tests.canary.scene import (
    HIDDEN,
    MASK,
    PARAMETERS,
    STRING,
    TABLE,
    TEXT,
    WORD,
    is_write,
    joined,
    source,
)

from harness import eventually
from harness.canary import ENCODINGS, PIECE, Canary, Echo
from harness.deployments import call, deployment, inputs_of, script
from harness.hot import attr, group, neutron, param, provider, ref, resource, template
from harness.project import CLOUD_NAME


def test_the_search_finds_any_piece_in_any_encoding():
    canary = Canary()
    secret = canary.awkward("it", 130)
    for at in range(0, len(secret) - PIECE, 3):
        piece = secret[at : at + PIECE]
        forms = [encode(piece) for encode in ENCODINGS.values()]
        forms += [
            json.dumps(repr(f"'\"{piece}")),
            base64.b64encode(f"x{secret[at:]}".encode())[:20],
        ]
        assert all(canary.leaks(f"({form})") for form in forms), piece
        assert not canary.found(f"({piece[1:]})")


def test_every_source_in_every_echo(scene):
    ns, secret = scene.ns, scene.canary.awkward
    # A ConfigMap's values are sensitive only for what the template or environment says of them.
    data = {name: secret(name) for name in ("flagged", "listed", "scalar")}
    # An apply is read as YAML, which refuses JSON's escape of an emoji.
    path = f"/api/v1/namespaces/{ns.name}/configmaps"
    ns.request("POST", path, {"metadata": {"name": "open"}, "data": data})
    ns.put_secret("more", {"unflagged": secret("unflagged")})
    environment = {
        "parameters": {"given": secret("given")},
        "parameter_defaults": {"fallback": secret("fallback")},
    }
    files = {
        "note.txt": secret("file"),
        "env.yaml": yaml.safe_dump(environment),
        "inner.yaml": provider({"it": neutron("Router", name=secret("provider"))}),
    }
    ns.put_secret("files", files)
    scene.echo.refuse(400, is_write)

    made = {"produced": attr("random", "value"), "scalar": param("scalar")}
    random = resource("OS::Heat::RandomString", length=100)
    producer = ns.stack(
        "producer",
        template({"random": random}, **made) | {"parameters": {"scalar": STRING}},
        parametersFrom=[source("ConfigMap", "open")],
        environments=[{"inline": "encrypted_param_names: scalar"}],
    ).wait_ready()
    assert set(producer.status["sensitiveOutputs"]) == set(made)
    scene.canary.add("produced", ns.secret("producer-outputs")["produced"])

    names = ["flagged", "listed", "unflagged", "given", "fallback", "produced", "scalar"]
    values = {name: param(name) for name in names} | {
        "file": {"get_file": "note.txt"},
        "random": attr("salted", "value"),
        "late": joined("a long way in, " * 10, attr("salted", "value")),
    }
    resources = {f"of-{name}": neutron("Router", name=it) for name, it in values.items()} | {
        "salted": random,
        "provider": {"type": "inner.yaml"},
        "keys": neutron("Router", value_specs=TABLE),
        "styles": group(len(Echo.STYLES), neutron("Router", name=TEXT)),
    }
    declared = PARAMETERS | dict.fromkeys(names, STRING) | {"flagged": HIDDEN}
    stack = scene.stack(
        "sources",
        template(resources) | {"parameters": declared},
        filesFrom=[source("Secret", "files")],
        environments=[{"path": "env.yaml"}, {"inline": "encrypted_param_names: [listed]"}],
        parametersFrom=[
            *(source("ConfigMap", "open", key=key) for key in ("flagged", "listed")),
            source("Secret", "values"),
            source("Secret", "more"),
            source("Stack", "producer"),
        ],
    )
    refused = scene.failures(stack, len(Echo.STYLES) + len(values) + 2)
    sent = (
        json.loads(one.body)["router"]["name"]
        for one in scene.proxy.calls
        if b'"a long' in one.body
    )
    scene.canary.add("random", next(sent)[-100:])

    scene.assert_echoed(*names, "file", "provider", "random", "text", "plain key", "awkward key")
    assert MASK in scene.ask_cluster(stack)
    assert [text for text in refused.values() if MASK not in text] == []
    scene.assert_no_leak()


def test_a_failed_login(scene):
    scene.echo.refuse(401, lambda request: request.is_login)
    document = yaml.safe_load(scene.proxy.clouds_yaml())
    texts = {}
    for name in ENCODINGS:
        document["clouds"][CLOUD_NAME]["auth"]["password"] = scene.canary.awkward(name)
        texts[name] = yaml.safe_dump(document)
    word = scene.values["word"]
    texts["unparsed"] = f"clouds:\n  {CLOUD_NAME}:\n    auth: {{password: {word}: x}}"
    texts["misplaced"] = f"clouds:\n  {CLOUD_NAME}:\n    auth: password={word}"
    stacks = {}
    for name, text in texts.items():
        scene.ns.put_secret(name, {"clouds.yaml": text})
        cloud = {"secretRef": {"name": name}, "cloudName": CLOUD_NAME}
        stacks[name] = scene.ns.stack(name, template({"net": neutron("Net")}), cloud=cloud)

    assert "Succeeded" not in [scene.settled(one) for one in stacks.values()]
    scene.assert_echoed(*ENCODINGS)
    assert MASK in scene.ask_cluster(stacks["raw"])
    scene.assert_no_leak()
    messages = [stacks[name].wait_reason("LoginFailed") for name in ENCODINGS]
    assert [text for text in messages if MASK not in text] == []


@pytest.mark.full
def test_what_guests_say(scene):
    """The test plays the agent, and answers each run and a wait condition with the secret."""
    ns, text = scene.ns, scene.values["text"]
    quoted = " ".join(encode(text[:40]) for encode in ENCODINGS.values())
    url = attr("box", "os_collect_config", "request", "metadata_url")
    box = scene.stack("box", template({"box": resource("OS::Heat::DeployedServer")}, url=url))
    server = box.wait_ready().id("box")

    servers = {"map_replace": [{"a": server}, {"keys": {"a": WORD}}]}
    inputs = {"input_values": {"value": TEXT}}
    resources = {
        "config": resource("OS::Heat::SoftwareConfig", **script("true", "value")),
        "bad": deployment("config", "", server=server, **inputs),
        "named": deployment("config", "", server=server, name=WORD),
        "each": resource(
            "OS::Heat::SoftwareDeploymentGroup", config=ref("config"), servers=servers, **inputs
        ),
    }
    app = scene.stack("app", template(resources))
    good = scene.stack(
        "good",
        template(
            {name: resources[name] for name in ("config", "each")},
            results=attr("each", "result"),
            logs=attr("each", "deploy_stdouts"),
        ),
    )
    ns.put_secret("inputs", {"value": scene.canary.awkward("input")})
    ns.put("SoftwareConfig", "job", **script("true", "value"))
    job = ns.put(
        "SoftwareDeployment",
        "job",
        configRef={"name": "job"},
        server={"stackRef": {"name": "box", "resource": "box"}},
        inputValuesFrom=[source("Secret", "inputs")],
    )
    handle = {"handle": resource("OS::Heat::WaitConditionHandle")}
    wait = scene.stack("wait", template(handle, url=attr("handle", "endpoint"))).wait_ready()
    endpoint = ns.secret("wait-outputs")["url"]
    awaited = resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600)
    scene.stack("wait", template(handle | {"wait": awaited}))
    scene.says(wait, "0 of 1")
    assert call("PUT", endpoint, json={"status": "FAILURE", "reason": quoted, "id": text[:40]}).ok

    def published():
        entries = call("GET", ns.secret("box-outputs")["url"]).json()["deployments"]
        return len(entries) == 5 and entries

    entries = eventually(published, "the runs")
    assert {"text", "word", "input"} <= scene.canary.found(json.dumps(entries))
    for entry in entries:
        given = inputs_of(entry)
        said = f"{entry['name']} {given['value']!r} {given['value']}"
        answer = {"deploy_stdout": said, "deploy_stderr": said, "result": said}
        status = 0 if "good" in given["deploy_stack_id"] else 1
        assert call(
            "PUT", given["deploy_signal_id"], json=answer | {"deploy_status_code": status}
        ).ok

    for one in (app, job, wait, ns.handle("SoftwareDeployment", "app.bad")):
        one.wait_reason("ResourceFailed")
    good.wait_ready()
    assert {"text", "word"} <= scene.canary.found(ns.secret("good-outputs")["results"])
    eventually(lambda: len(ns.names("SoftwareDeployment")) == 5, "the views")
    scene.ask_cluster(app)
    scene.assert_no_leak()
    assert MASK in wait.condition()["message"]
