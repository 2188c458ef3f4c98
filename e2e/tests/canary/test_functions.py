"""No secret shows through a function or a template, whether that works or fails."""

import json
import re

import pytest
from tests.canary.scene import (
    HIDDEN,
    LINE,
    MASK,
    PARAMETERS,
    STRING,
    TABLE,
    TEXT,
    WORD,
    joined,
    source,
    value,
    with_parameters,
)

from harness.hot import attr, group, neutron, provider, ref, resource, template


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
