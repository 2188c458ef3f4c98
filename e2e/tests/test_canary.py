"""Secrets go through every source, function, type and failure, and show nowhere.

The cloud quotes each request that it refuses, and the operator logs all that it can. Each test also
checks that the secret did travel and that something was masked, so that silence cannot pass.
"""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template

import pytest
import yaml

from harness import eventually, fault_proxy, lab
from harness.canary import ENCODINGS, PIECE, Canary, Echo, strings, watched
from harness.deployments import call, deployment, inputs_of, script
from harness.fault_proxy import Reply
from harness.hot import attr, group, neutron, param, provider, ref, resource, template
from harness.kube import KINDS
from harness.namespace import CREDENTIALS
from harness.objects import condition
from harness.project import CLOUD_NAME

MASK = "(sensitive)"
STRING = {"type": "string"}
HIDDEN = STRING | {"hidden": True}
# `text` is awkward and long, `line` fits a description, `word` is a valid name,
# and `table` has secrets for keys.
TEXT, LINE, WORD, TABLE = map(param, ("text", "line", "word", "table"))
PARAMETERS = {"text": HIDDEN, "line": HIDDEN, "word": HIDDEN, "table": HIDDEN | {"type": "json"}}
OUTPUTS = ([], ["-ojson"])
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"


def source(kind, name, **more):
    return {"kind": kind, "name": name, **more}


def joined(*parts):
    return {"list_join": ["", list(parts)]}


def value(of):
    return resource("OS::Heat::Value", value=of)


def with_parameters(body):
    return body if "Parameters" in body else {"parameters": PARAMETERS} | body


def is_write(request):
    return request.is_write


def is_not_login(request):
    """Version discovery passes too, or no call would get as far as its own path."""
    return not request.is_login and not re.fullmatch(r"/*(v[\d.]+/?)?", request.path)


class Scene:
    """A namespace with all that its users can see, and the Secret `values` for `PARAMETERS`."""

    def __init__(self, ns, proxy, hotplate, folder, versions):
        self.ns, self.proxy, self.hotplate, self.folder = ns, proxy, hotplate, folder
        self.versions, self.printed = versions, []
        self.canary, self.echo = Canary(), Echo()
        proxy.rule = self.echo
        self.canary.add("the project's password", ns.project.entry["auth"]["password"])
        ns.put_secret(CREDENTIALS, {"clouds.yaml": proxy.clouds_yaml()})
        self.new_values("")

    def new_values(self, prefix):
        awkward, plain = self.canary.awkward, self.canary.plain
        table = {
            plain(f"{prefix}plain key"): awkward(f"{prefix}item", 130),
            awkward(f"{prefix}awkward key", 130): plain(f"{prefix}plain item"),
        }
        self.values = {
            "text": awkward(f"{prefix}text"),
            "line": self.canary.line(f"{prefix}line"),
            "word": plain(f"{prefix}word"),
            "table": json.dumps(table),
        }
        self.ns.put_secret("values", self.values)

    def stack(self, name, body, **spec):
        usual = {"parametersFrom": [source("Secret", "values")]}
        return self.ns.stack(name, with_parameters(body), **usual | spec)

    def says(self, one, words):
        """Waits for the words, in any version of the status."""

        def seen():
            self.ns.operator.check_alive()
            own = (v for v in self.versions[:] if v["metadata"].get("name") == one.name)
            return any(words in text for body in own for text in strings(body.get("status")))

        eventually(seen, lambda: f"`{words}` in {one.name}: {one.condition()}")

    def failures(self, stack, count):
        """The message of each resource, once so many have failed. A retry may clear one again."""
        found = {}

        def enough():
            for body in self.versions[:]:
                if body["metadata"].get("name") == stack.name:
                    rows = body.get("status", {}).get("resources", [])
                    listed = [row for row in rows if "resources" not in row]
                    found.update(
                        {r["name"]: r["message"] for r in listed if r["state"] == "Failed"}
                    )
            return len(found) >= count

        def others():
            rows = stack.status.get("resources", [])
            return {row["name"]: row.get("message") for row in rows if row["name"] not in found}

        eventually(enough, lambda: f"{count} failures, but {others()}: {stack.condition()}")
        return found

    def settled(self, one):
        """The reason, once it is Ready or has failed."""
        ended = one.wait(lambda body: condition(body).get("status") in ("True", "False"), "an end")
        return condition(ended)["reason"]

    def run(self, commands, **options):
        def run(command):
            result = self.hotplate(*command, check=False, **options)
            assert result.returncode in (0, 1), result.stderr
            return f"hotplate {' '.join(command)}", result.stdout + result.stderr

        with ThreadPoolExecutor(2) as pool:
            printed = list(pool.map(run, commands))
        self.printed += printed
        return "\n".join(text for _, text in printed)

    def ask_cluster(self, stack, names=("status", "plan", "graph")):
        """What the commands that read the cluster print."""
        subjects = {"status": stack.name, "plan": "-f-", "graph": f"stack/{stack.name}"}
        commands = [[name, subjects[name]] for name in names]
        return self.run(
            [[*command, "-n", self.ns.name, *output] for command in commands for output in OUTPUTS],
            stdin=json.dumps(stack.get()),
        )

    def ask_files(self, body, files, environment=None, names=("validate", "render", "graph")):
        """What the commands that read files print. Values come by a file and by options."""
        body = with_parameters(body)
        values = {k: v for k, v in self.values.items() if k in body.get("parameters", ["text"])}
        in_file = {name: values.pop(name) for name in ("line", "table") if name in values}
        files = files | {
            "t.yaml": yaml.safe_dump(body, sort_keys=False),
            "e.yaml": yaml.safe_dump({"parameters": in_file} | (environment or {})),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        given = [f"-P{name}={text}" for name, text in values.items()]
        commands = [
            [command, *output, "t.yaml", "-ee.yaml", *given]
            for command in names
            for output in OUTPUTS
        ]
        return self.run(commands, cwd=self.folder)

    def assert_echoed(self, *labels):
        """Status shows the first failure, while other calls may still be on their way."""
        eventually(
            lambda: set(labels) <= self.canary.found("\n".join(self.echo.said)),
            f"echoes of {labels}",
        )

    def assert_no_leak(self):
        ns = self.ns
        objects = [*self.versions, *(item for kind in KINDS for item in ns.items(kind))]
        places = {
            "objects": set(strings(objects)),
            "events": set(strings(ns.items("Event"))),
            "metadata of Secrets": set(strings([one["metadata"] for one in ns.items("Secret")])),
            "metrics": {ns.operator.get("/metrics").text},
            "log": {ns.operator.log()},
        }
        for command, text in self.printed:
            places.setdefault(" ".join(command.split()[:2]), set()).add(text)
        assert self.versions
        assert "DEBUG" in ns.operator.log() or not self.echo.said
        leaks = [
            f"in {place}, {leak}"
            for place, texts in places.items()
            for leak in self.canary.leaks("\n".join(texts))[:10]
        ]
        if leaks:
            pytest.fail("\n".join(leaks), pytrace=False)


@pytest.fixture
def new_scene(new_ns, new_operator, hotplate, tmp_path, cleanup):
    def make(project):
        proxy = cleanup.enter_context(fault_proxy.started(project))
        operator = new_operator("--settle-time=1s", env={"RUST_LOG": "trace"})
        ns = new_ns(project, operator)
        versions = cleanup.enter_context(watched(ns.name, "Stack", "SoftwareDeployment"))
        made = Scene(ns, proxy, hotplate, tmp_path, versions)
        cleanup.callback(made.echo.relent)
        return made

    return make


@pytest.fixture
def scene(new_scene, project):
    return new_scene(project)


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


def replacing(function, text, params):
    return {function: {"template": text, "params": params}}


def yaql(expression, data):
    return {"yaql": {"expression": expression, "data": data}}


WORKING = {
    "get_param": TEXT,
    "get_param_path": {"get_param": ["table", yaql("$.data.keys().first()", TABLE)]},
    "get_attr": attr("held", "value"),
    "get_resource": ref("old"),
    "resource_facade": attr("old", "facade"),
    "list_join": {"list_join": [WORD, [TEXT, TABLE]]},
    "str_replace": replacing("str_replace", "a X", {"X": TEXT}),
    "placeholders": replacing("str_replace", joined(TABLE), TABLE),
    "str_replace_strict": replacing("str_replace_strict", "a X", {"X": TABLE}),
    "str_replace_vstrict": replacing("str_replace_vstrict", joined(TEXT, "_"), {"_": "b"}),
    "str_split": {"str_split": ["\n", TEXT, 1]},
    "digest": {"digest": ["sha256", TEXT]},
    "repeat": {"repeat": {"for_each": {"X": [TEXT]}, "template": {"X": 1}}},
    "repeat_keys": {"repeat": {"for_each": {"X": TABLE}, "template": "X"}},
    "map_merge": {"map_merge": [{"a": 1}, TABLE]},
    "map_replace": {"map_replace": [{"a": 1}, {"keys": {"a": TEXT}}]},
    "map_replace_values": {"map_replace": [{"a": "b"}, {"values": {"b": TEXT}}]},
    "if": {"if": ["always", TEXT, "no"]},
    "yaql": yaql("$.data.toUpper()", TEXT),
    "yaql_expression": yaql(joined("'", WORD, "'"), {}),
    "filter": {"filter": [["a"], ["a", TEXT]]},
    "contains": {"contains": [TEXT, [TEXT]]},
    "list_concat": {"list_concat": [["a"], [TEXT]]},
    "list_concat_unique": {"list_concat_unique": [[TEXT], [TEXT]]},
    "make_url": {"make_url": {"host": WORD, "password": TEXT, "path": TEXT, "query": TABLE}},
}
GIVEN = {"Ref": "given"}
OLD = {
    "Ref": GIVEN,
    "Fn::Base64": {"Fn::Base64": GIVEN},
    "Fn::Join": {"Fn::Join": ["-", ["a", GIVEN]]},
    "Fn::Split": {"Fn::Split": ["\n", GIVEN]},
    "Fn::Select": {"Fn::Select": [1, ["a", GIVEN]]},
    "Fn::Replace": {"Fn::Replace": [{"X": GIVEN}, "a X"]},
    "Fn::ResourceFacade": {"Fn::ResourceFacade": "Metadata"},
    "Fn::MemberListToMap": {
        "Fn::MemberListToMap": [
            "K",
            "V",
            [{"Fn::Join": ["", [".member.0.K=", GIVEN]]}, ".member.0.V=1"],
        ]
    },
}
CFN = {
    "Fn::If": {"Fn::If": ["always", GIVEN, "no"]},
    "Fn::GetAtt": {"Fn::GetAtt": ["held", "value"]},
}


def output_name(function):
    return function.replace("::", "")


def test_every_function_that_works(scene):
    old = {output_name(name): expression for name, expression in OLD.items()}
    cfn = {output_name(name): expression for name, expression in CFN.items()}
    old |= {"facade": {"resource_facade": "metadata"}, "OS::stack_id": GIVEN}
    files = {
        "old.yaml": template({}, **old)
        | {"heat_template_version": "2013-05-23", "parameters": {"given": STRING}},
        "cfn.template": {
            "AWSTemplateFormatVersion": "2010-09-09",
            "Parameters": {"given": {"Type": "String"}},
            "Conditions": {"always": {"Fn::Equals": [GIVEN, GIVEN]}},
            "Resources": {"held": {"Type": "OS::Heat::Value", "Properties": {"value": GIVEN}}},
            "Outputs": {name: {"Value": expression} for name, expression in cfn.items()},
        },
    }
    files = {name: json.dumps(body) for name, body in files.items()}
    removal = [{"resource_list": [WORD, "0"]}]
    resources = {
        "held": value(TEXT),
        "old": resource("old.yaml", given=TEXT) | {"metadata": {"note": TEXT}},
        "cfn": resource("cfn.template", given=TEXT),
        "any": {"type": "OS::Heat::None", "properties": TABLE},
        "fewer": group(1, value(TEXT), removal_policies=removal),
        "typed": group(1, {"type": joined("My::", WORD)}),
        "chain": resource("OS::Heat::ResourceChain", resources=[joined("My::", WORD)]),
    }
    outputs = WORKING.copy()
    outputs |= {output_name(name): attr("old", output_name(name)) for name in OLD}
    outputs |= {name: attr("cfn", name) for name in cfn}
    outputs |= {"removed": attr("fewer", "removed_rsrc_list"), "members": attr("fewer", "value")}
    always = {"and": [{"equals": [TEXT, TEXT]}, {"or": [{"not": {"equals": [WORD, ""]}}, False]}]}
    body = template(resources, **outputs) | {"conditions": {"always": always}}
    registry = {"resource_registry": {"My::*": "OS::Heat::None"}}
    stack = scene.stack(
        "functions", body, files=files, environments=[{"inline": json.dumps(registry)}]
    )
    stack.wait_ready()

    kept = scene.ns.secret("functions-outputs")
    assert kept["get_param"] == scene.values["text"]
    assert {name for name in outputs if not scene.canary.found(kept.get(name, ""))} == {
        "digest",
        "contains",
    }
    scene.ask_cluster(stack)
    assert MASK in scene.ask_files(body, files, registry)
    scene.assert_no_leak()
    assert set(stack.status["sensitiveOutputs"]) == set(outputs)


def failing(text, table):
    """Calls that fail for what these two hold, and so have a reason to quote it."""
    return {
        "get_param": {"get_param": text},
        "get_attr": attr("held", text),
        "get_attr_name": attr(text, "value"),
        "get_resource": {"get_resource": text},
        "list_join": {"list_join": [",", text]},
        "list_join_glue": {"list_join": [table, ["a"]]},
        "str_replace": replacing("str_replace", table, {"a": text}),
        "str_replace_params": replacing("str_replace", "a", text),
        "str_replace_strict": replacing("str_replace_strict", "a", table),
        "str_replace_vstrict": replacing("str_replace_vstrict", "a", table),
        "str_split": {"str_split": ["\n", text, 999]},
        "str_split_index": {"str_split": [",", "a", text]},
        "digest": {"digest": [text, "a"]},
        "repeat": {"repeat": {"for_each": table, "template": "a"}},
        "map_merge": {"map_merge": [table, text]},
        "map_replace": {"map_replace": [{"a": 1, "b": 2}, {"keys": {"a": text, "b": text}}]},
        "map_replace_section": {"map_replace": [{"a": 1}, table]},
        "if": {"if": [text, 1, 2]},
        "yaql_number": yaql("int($.data)", text),
        "yaql_key": yaql("dict(a => 1)[$.data]", text),
        "yaql_pattern": yaql("regex('(' + $.data)", text),
        "yaql_derived": yaql("int($.data.toUpper().substring(3))", text),
        "yaql_syntax": yaql(joined("a ", text), {}),
        "filter": {"filter": [text, table]},
        "contains": {"contains": [text, 1]},
        "list_concat": {"list_concat": [[1], text]},
        "list_concat_unique": {"list_concat_unique": [table]},
        "make_url": {"make_url": {"host": "a", "port": text}},
        "make_url_scheme": {"make_url": {"scheme": joined(text, ":"), "host": "a"}},
        "make_url_keys": {"make_url": table},
    }


def test_every_function_that_fails(scene):
    calls, held = failing(TEXT, TABLE), {"held": value(1)}
    body = template({name: value(it) for name, it in calls.items()} | held)
    stack = scene.stack("calls", body)
    assert "sensitive" in stack.wait_reason("InvalidTemplate")
    # Status has room for the first errors alone, and the commands print them all.
    printed = scene.ask_files(body, {})
    scene.ask_cluster(stack)
    scene.assert_no_leak()
    assert int(re.search(r"has (\d+) errors", printed)[1]) >= len(calls)


def refusals():
    """Templates that cannot be applied for what a secret holds."""
    number = {"type": "number", "hidden": True}
    narrow = HIDDEN | {"constraints": [{"allowed_pattern": "a"}]}
    text_of_stack = joined("heat_template_version: wallaby\nresources: {a: {type: ", WORD, "}}")
    nested = json.dumps(template({"it": neutron("Net")}))
    resources = {
        "property-names": {"type": "OS::Neutron::Net", "properties": TABLE},
        "field-names": neutron("Router", external_gateway_info=TABLE),
        "provider-names": {"type": "empty.yaml", "properties": TABLE},
        "member-names": group(1, {"type": "OS::Neutron::Net", "properties": TABLE}),
        "member-type": group(1, {"type": TEXT}),
        "member-file": group(1, {"type": joined(WORD, ".yaml")}),
        "chain-type": resource("OS::Heat::ResourceChain", resources=[WORD]),
        "count": group(TEXT, value(1)),
        "value-type": resource("OS::Heat::Value", value=TEXT, type="json"),
        "stack-text": resource("OS::Heat::Stack", template=text_of_stack),
        "stack-syntax": resource("OS::Heat::Stack", template=joined("{", TEXT)),
        "stack-names": resource("OS::Heat::Stack", template=nested, parameters=TABLE),
        "region": resource("OS::Heat::Stack", template=nested, context={"region_name": WORD}),
        "policy": neutron("Net") | {"deletion_policy": TEXT},
        "selector": neutron("Net") | {"metadata": {"hotplate": {"existing": TABLE}}},
        "missing-name": neutron("Port", network=TEXT),
        "missing-id": neutron("Net") | {"external_id": WORD},
        "missing-match": neutron("Net") | {"metadata": {"hotplate": {"existing": {"name": LINE}}}},
    }
    cases = {name: template({"it": one}) for name, one in resources.items()}
    for name, declared in (("parameter-type", number), ("constraint", narrow)):
        cases[name] = template({}) | {"parameters": PARAMETERS | {"text": declared}}
    cases["condition"] = template({"it": value(1) | {"condition": "odd"}}) | {
        "conditions": {"odd": TEXT}
    }
    select = {"Fn::Select": [TEXT, ["a"]]}
    cases["select"] = template({"it": value(select)}) | {"heat_template_version": "2013-05-23"}
    cases["mapping"] = {
        "HeatTemplateFormatVersion": "2012-12-12",
        "Parameters": {"text": {"Type": "String", "NoEcho": True}},
        "Mappings": {"map": {"a": {"b": 1}}},
        "Resources": {
            "it": {
                "Type": "OS::Heat::Value",
                "Properties": {"value": {"Fn::FindInMap": ["map", {"Ref": "text"}, "b"]}},
            }
        },
    }
    return cases


FILES = {"empty.yaml": provider({})}


@pytest.mark.full
def test_templates_that_fail(scene):
    stacks = [scene.stack(name, body, files=FILES) for name, body in refusals().items()]
    word = scene.canary.plain("faulty file")
    faulty = {
        "syntax": f"parameters:\n  text: {word}: x",
        "section": f"{word}: 1",
        "unknown": f"parameters: {{other: {word}}}",
        "registry": f"resource_registry: {{My::Thing: {word}}}",
    }
    scene.ns.put_secret("files", faulty)
    for name in faulty:
        spec = {"filesFrom": [source("Secret", "files")], "environments": [{"path": name}]}
        stacks.append(scene.stack(f"file-{name}", template({"it": resource("My::Thing")}), **spec))

    reasons = {one.name: scene.settled(one) for one in stacks}
    assert [name for name, reason in reasons.items() if reason == "Succeeded"] == []
    assert MASK in json.dumps(scene.ns.statuses())
    scene.assert_no_leak()


@pytest.mark.full
def test_templates_that_fail_on_the_command_line(scene):
    printed = []
    for name, body in refusals().items():
        printed.append(scene.ask_files(body, FILES, names=["validate", "render"]))
        # A plan works from the manifest, so the operator need not be kept busy.
        stack = scene.stack(name, body, files=FILES, suspend=True)
        printed.append(scene.ask_cluster(stack, ["plan"]))
    assert any(MASK in text for text in printed)
    scene.assert_no_leak()


@pytest.mark.full
def test_functions_that_fail_on_a_random_string(scene):
    """No input holds this secret, so it is known only once the apply has made it."""
    text = attr("random", "value")
    table = {"map_replace": [{"a": "b"}, {"keys": {"a": text}}]}
    base = {"random": resource("OS::Heat::RandomString"), "held": value(1)}
    calls = failing(text, table)
    stacks = {
        name: scene.stack(name.replace("_", "-"), template(base, secret=text, it=it))
        for name, it in calls.items()
    }
    # A call fails first as an output, which is a warning, and then as a property.
    for name, one in stacks.items():
        if scene.settled(one) == "Succeeded":
            assert "left out" in one.status["warnings"][0]
            scene.canary.add(name, scene.ns.secret(f"{one.name}-outputs")["secret"])
            one.edit(with_parameters(template(base | {"it": value(calls[name])})))
    reasons = {name: scene.settled(one) for name, one in stacks.items()}
    scene.assert_no_leak()
    assert [name for name, reason in reasons.items() if reason == "Succeeded"] == []


def live_through_failures(scene, stacks, tamper):
    """Takes Stacks that are Ready through drift, a held plan, and refused calls of each kind."""
    echo, ns = scene.echo, scene.ns
    tamper()
    for one in stacks:
        one.reconcile()
    scene.says(stacks[0], "DriftDetected")
    scene.ask_cluster(stacks[0], ["status", "plan"])

    echo.refuse(403, is_not_login)
    for one in stacks:
        one.reconcile()
    for one in stacks:
        scene.says(one, "HTTP 403")
    scene.says(stacks[0], "CheckFailed")
    scene.ask_cluster(stacks[0], ["plan"])

    echo.refuse(400, is_write)
    scene.new_values("new ")
    for one in stacks:
        scene.says(one, "AwaitingApproval")
    assert MASK in scene.ask_cluster(stacks[0], ["status", "plan"])
    for one in stacks:
        one.approve()
    for one in stacks:
        one.wait_reason("ResourceFailed")
    scene.assert_echoed("new line", "new word")

    echo.refuse(422, is_write)
    for one in stacks:
        one.delete(wait=False)
    for one in stacks:
        scene.says(one, "HTTP 422")
    scene.ask_cluster(stacks[0], ["status"])
    echo.relent()
    for one in stacks:
        if ns.find("Stack", one.name):
            one.reconcile()
    for one in stacks:
        one.wait_gone()


def test_the_failures_of_a_life(scene):
    """The ids of a key pair and a container are their names, so their paths hold the secret."""
    resources = {
        "net": neutron("Net", name=LINE, tags=[WORD]),
        "key": resource("OS::Nova::KeyPair", name=WORD, public_key=PUBLIC_KEY),
        # It is irreplaceable, so new values make the plan wait.
        "random": resource("OS::Heat::RandomString", character_sequences=[{"sequence": WORD}]),
        "found": neutron("Net")
        | {"metadata": {"hotplate": {"existing": {"name": param("theirs")}}}},
        "outer": resource("OS::Swift::Container") | {"external_id": param("theirs")},
    }
    cloud, theirs = scene.ns.project, scene.canary.plain("theirs")
    cloud.create("network", "/networks", "network", name=theirs)
    cloud.call("PUT", "object-store", f"/{theirs}")
    scene.ns.put_secret("theirs", {"theirs": theirs})
    scene.echo.refuse(503, is_write)
    stack = scene.stack(
        "life",
        template(resources, key=ref("key"), outer=ref("outer"))
        | {"parameters": PARAMETERS | {"theirs": STRING}},
        parametersFrom=[source("Secret", "values"), source("Secret", "theirs")],
        drift={"mode": "Report"},
    )
    scene.says(stack, "HTTP 503")
    scene.echo.relent()
    stack.wait_ready()
    assert cloud.neutron("network", stack.id("net"))["name"] == scene.values["line"]

    def tamper():
        change = {"network": {"name": f"was {scene.values['line']}"}}
        cloud.call("PUT", "network", f"/networks/{stack.id('net')}", change)

    live_through_failures(scene, [stack], tamper)
    scene.assert_echoed("word")
    scene.assert_no_leak()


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


def documented_types():
    """For each type in the reference, its properties as (kind, is required, constraints)."""
    page = (lab.REPOSITORY / "docs/types.md").read_text()
    row = r"^\| `([^`.\[]+)` \| ([^|]+) \| ([^|]*) \| (?:update|replace|refused) \| (.*) \|$"
    return {
        name: {
            key: (kind, default == "required", rule)
            for key, kind, default, rule in re.findall(row, section, re.MULTILINE)
        }
        for name, section in re.findall(r"^## (\S+::\S+)\n(.*?)(?=^## |\Z)", page, re.M | re.S)
    }


TYPES = documented_types()
CLOUD_TYPES = [name for name in TYPES if name.startswith("OS::") and "::Heat::" not in name]
# Each resource refers to an id of its own, or one would wait for another that never comes.
MADE_UP = "00000000-0000-4000-8000-00000000"
SOME_ID = f"{MADE_UP}9999"
REFERENCE = re.compile(r"\*\w+\.\w+\*")
WORD_TABLE = {"map_replace": [{"a": LINE}, {"keys": {"a": WORD}}]}
ROLES = {"roles": [{"role": "$ref", "project": SOME_ID}]}
# What these refer to is looked for in a whole list, and its absence stops a Stack before any step.
LISTED = ("cinder-encryptedvolumetype", "cinder-qosassociation", "magnum-cluster")
# What the reference cannot tell: which properties need or exclude each other, and which plain
# strings are ids or addresses. None leaves one out.
PARTICULAR = {
    "OS::Aodh::CompositeAlarm": {"composite_rule": {"operator": "or", "rules": [TABLE, TABLE]}},
    "OS::Barbican::Order": {"bit_length": 256, "algorithm": "aes"}
    | dict.fromkeys(("pass_phrase", "subject_dn", "ca_id", "profile", "request_data")),
    "OS::Manila::ShareNetwork": {"nova_network": None},
    "OS::Manila::ShareType": {"extra_specs": WORD_TABLE},
    "OS::Octavia::AvailabilityZone": {"name": WORD},
    "OS::Aodh::LBMemberHealthAlarm": {"pool": "$ref"},
    "OS::Neutron::L2GatewayConnection": {"l2_gateway_id": "$ref"},
    "OS::Neutron::MeteringRule": {"metering_label_id": "$ref"},
    "OS::Neutron::TaaS::TapFlow": {"tap_service": "$ref"},
    "OS::Neutron::IKEPolicy": {"lifetime": None},
    "OS::Neutron::IPsecPolicy": {"lifetime": None},
    "OS::Neutron::IPsecSiteConnection": {"dpd": None, "peer_cidrs": ["10.0.0.0/24"]}
    | dict.fromkeys(("vpnservice_id", "ikepolicy_id", "ipsecpolicy_id"), "$ref"),
    "OS::Neutron::L2Gateway": {"devices": [{"device_name": LINE, "interfaces": [{"name": LINE}]}]},
    "OS::Octavia::AvailabilityZoneProfile": {"availability_zone_data": "{}"},
    "OS::Octavia::FlavorProfile": {"flavor_data": "{}"},
    "OS::Octavia::Quota": {"pool": 1},
    "OS::Cinder::Quota": {"volumes": 1},
    "OS::Cinder::Volume": {"size": 1},
    "OS::Cinder::VolumeType": {"metadata": WORD_TABLE},
    "OS::Keystone::Region": {"id": WORD},
    "OS::Neutron::RBACPolicy": {"object_id": "$ref"},
    "OS::Neutron::Quota": {"port": 1},
    "OS::Nova::Flavor": {"flavorid": WORD, "extra_specs": WORD_TABLE},
    "OS::Nova::Quota": {"cores": 1},
    "OS::Cinder::VolumeAttachment": {"instance_uuid": "$ref"},
    "OS::Glance::Image": {"location": None, "data_base64": None},
    "OS::Keystone::GroupRoleAssignment": ROLES,
    "OS::Keystone::UserRoleAssignment": ROLES,
    "OS::Neutron::ExtraRouteSet": {
        "routes": [{"destination": "10.0.0.0/8", "nexthop": "10.0.0.1"}]
    },
    "OS::Neutron::FloatingIPAssociation": {"floatingip_id": "$ref"},
    "OS::Neutron::FloatingIPPortForward": {"floating_ip": "$ref"},
    "OS::Neutron::ProviderNet": {"network_type": "vlan", "segmentation_id": None},
    "OS::Neutron::Router": {"external_gateway_info": None, "l3_agent_id": None},
    "OS::Neutron::RouterGateway": {"network": "$ref"},
    "OS::Neutron::RouterInterface": {"subnet": "$ref"},
    "OS::Neutron::Segment": {"network_type": "flat"},
    "OS::Neutron::Subnet": {"cidr": "10.0.0.0/24", "gateway_ip": None},
    "OS::Neutron::SubnetPool": {"prefixes": ["10.0.0.0/16"]},
    "OS::Nova::FloatingIP": {"pool": "$ref"},
    "OS::Nova::FloatingIPAssociation": {"floating_ip": "$ref"},
    "OS::Nova::KeyPair": {"name": WORD},
    "OS::Nova::Server": {
        "flavor": "m1.tiny",
        "image": "$ref",
        "reservation_id": None,
        "password_private_key": None,
        "deployment_swift_data": None,
    },
    "OS::Nova::ServerGroup": {"rules": None},
    "OS::Octavia::L7Policy": {"action": "REDIRECT_TO_URL"},
    "OS::Octavia::L7Rule": {"type": "HEADER"},
    "OS::Octavia::HealthMonitor": {"type": "HTTP"},
    "OS::Octavia::Pool": {"listener": "$ref", "session_persistence": None},
    "OS::Swift::Container": {
        "name": WORD,
        "X-Container-Read": WORD,
        "X-Container-Write": WORD,
        "X-Container-Meta": {"a": WORD},
        "X-Account-Meta": None,
    },
}


def short(kind):
    return kind.removeprefix("OS::").replace("::", "-").lower()


def filled(kind, reference):
    """A resource with a secret wherever any text will do, and no more than it needs elsewhere."""

    def fitting(sort, is_required, rule):
        if rule in ("", "sensitive") and sort in ("string", "map"):
            return LINE if sort == "string" else TABLE
        if not is_required:
            return None
        if rule.startswith("`"):
            return rule.split("`")[1]
        if sort.startswith("list"):
            return ["$ref" if REFERENCE.search(rule) else LINE]
        return (
            "$ref"
            if REFERENCE.search(rule)
            else {"string": "10.0.0.1", "boolean": True}.get(sort, 1)
        )

    properties = {key: fitting(*about) for key, about in TYPES[kind].items()}
    properties |= {"tags": [WORD]} if "tags" in properties else {}
    properties |= PARTICULAR.get(kind.replace("Neutron::LBaaS", "Octavia"), {})
    text = json.dumps({key: it for key, it in properties.items() if it is not None})
    return resource(kind, **json.loads(text.replace('"$ref"', json.dumps(reference))))


def pretend(request):
    """Has a sound item of every kind under each made-up id, so that a create gets to its write."""
    asked = re.search(
        rf"/([\w-]+)(/|(?:/detail)?\?(?:.*&)?id=)({MADE_UP}\d+)($|[?&])", request.path
    )
    if request.method != "GET" or not asked:
        return request.forward()
    plural, its_id = asked[1].replace("-", "_"), asked[3]
    item = dict.fromkeys(("id", "uuid", "network_id", "listener_id"), its_id) | {
        "name": "some",
        "status": {"image": "active", "block-storage": "available"}.get(request.service, "ACTIVE"),
        "provisioning_status": "ACTIVE",
        **{parent: [{"id": its_id}] for parent in ("loadbalancers", "listeners", "pools")},
    }
    if asked[2] != "/":
        body = {plural: [item]}
    elif request.service in ("image", "dns", "container-infra"):
        body = item
    else:
        irregular = {
            "types": "volume_type",
            "qos_specs": plural,
            "availabilityzoneprofiles": "availability_zone_profile",
        }
        body = {irregular.get(plural) or re.sub("ies$", "y", plural).removesuffix("s"): item}
    return Reply(200, json.dumps(body).encode(), {"Content-Type": "application/json"})


@pytest.mark.full
@pytest.mark.needs("aodh", "barbican", "designate", "magnum", "manila")
def test_every_cloud_type_is_refused(new_project, new_scene):
    """Once at the write, and once at the look-up of what it refers to by a secret name."""
    assert len(CLOUD_TYPES) > 60
    scene = new_scene(new_project(role="admin", network=False))
    scene.echo.otherwise, messages, word = pretend, {}, scene.values["word"]
    for name, reference, which in (
        (
            "write",
            lambda index: f"{MADE_UP}{index:04}",
            # Cinder associates QoS specs by a GET.
            lambda one: is_write(one) or "/associate?" in one.path,
        ),
        (
            "read",
            lambda index: joined(WORD, str(index)),
            lambda one: one.is_write or word in one.path,
        ),
    ):
        scene.echo.refuse(400, which)
        every = {short(kind): filled(kind, reference(at)) for at, kind in enumerate(CLOUD_TYPES)}
        unchecked = {key: it for key, it in every.items() if name == "write" or key not in LISTED}
        # Floating IPs wait for every router of their Stack, and no router is made.
        for apart in (False, True):
            some = {key: it for key, it in unchecked.items() if ("floatingip" in key) == apart}
            stack = scene.stack(f"{name}-{len(some)}", template(some))
            stack.wait_reason("ResourceFailed")
            messages.setdefault(name, {}).update(scene.failures(stack, len(some)))
            scene.ask_cluster(stack, ["status", "plan"])
            stack.patch(suspend=True)
    refusal = scene.stack("listed", template({key: every[key] for key in LISTED}))
    messages["read"] |= dict(
        part.split(": ", 1) for part in refusal.wait_reason("ResourceFailed").split("; ")
    )
    assert MASK in scene.ask_files(template(every), {}, names=["render"])
    scene.assert_echoed("line", "word", "plain key")
    said = {kind: "\n".join(one[kind] for one in messages.values()) for kind in every}
    unmasked = {kind: it for kind, it in said.items() if "HTTP 400: " not in it or MASK not in it}
    assert not unmasked, json.dumps(unmasked, indent=1)
    scene.assert_no_leak()


@pytest.mark.full
def test_every_property_of_every_type_is_given_what_does_not_fit(scene):
    for given in (LINE, TABLE):
        resources = {
            short(kind): resource(kind, **dict.fromkeys(properties, given))
            for kind, properties in TYPES.items()
        }
        assert "sensitive" in scene.ask_files(template(resources), {}, names=["validate"])
        scene.stack("misfits", template(resources)).wait_reason("InvalidTemplate")
    scene.assert_no_leak()


def with_secrets(name, case, project, unique):
    """A case of test_types.py, with secrets for its name and description."""
    known = TYPES[case["type"]]
    words = {"unique": unique, "project": project.id, "private": project.network_id}
    text = Template(json.dumps(case.get("properties", {}))).safe_substitute(words)
    # An administrator sees the network `private` of every project.
    text = text.replace('"network": "private"', f'"network": "{project.network_id}"')
    properties = json.loads(text.replace('subnet": "private"', f'subnet": "{project.subnet_id}"'))
    # Other cases refer to a Keystone user and its domain by name.
    if "name" in known and case["type"] not in ("OS::Keystone::User", "OS::Keystone::Domain"):
        properties["name"] = joined(WORD, "-", name)
    if "description" in known:
        properties["description"] = LINE
    return resource(case["type"], **properties) | {"depends_on": case.get("depends_on", [])}


@pytest.mark.full
def test_the_failures_of_a_life_for_real_resources(new_project, new_scene):
    project = new_project(role="admin")
    project.lift_quotas()
    scene, stacks = new_scene(project), {}
    # These have a type of each core service. Another test has every type refused once.
    families = (
        "glance-swift",
        "keystone",
        "neutron",
        "nova-cinder",
        "nova-cinder-admin",
        "octavia",
    )
    for file in (Path(__file__).with_name("types") / f"{name}.yaml" for name in families):
        unique = lab.unique_name()
        cases = yaml.safe_load(file.read_text())["resources"]
        resources = {
            name: with_secrets(f"{file.stem}-{name}", case, project, unique)
            for name, case in cases.items()
        }
        stacks[file.stem] = scene.stack(file.stem, template(resources), drift={"mode": "Report"})
    for one in stacks.values():
        one.wait_ready().patch(approval="Always")
    for one in stacks.values():
        one.wait_ready()
    first = stacks.pop("neutron")

    def tamper():
        project.call("PUT", "network", f"/networks/{first.id('net')}", {"network": {"name": "a"}})

    live_through_failures(scene, [first, *stacks.values()], tamper)
    scene.assert_no_leak()
