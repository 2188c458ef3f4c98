"""Wait conditions and scaling policies, over the endpoint and over Swift."""

import json
import subprocess

import pytest

from harness.deployments import call, server
from harness.hot import resource, template

HANDLE = {"get_resource": "handle"}
HEAT = "OS::Heat::WaitConditionHandle", "OS::Heat::WaitCondition"
SWIFT = "OS::Heat::SwiftSignalHandle", "OS::Heat::SwiftSignal"


def waiting(ns, types, **properties):
    """Applies the handle alone, for its command; then the condition too."""
    resources = {"handle": {"type": types[0]}}
    ns.stack("wait", template(resources, curl={"get_attr": ["handle", "curl_cli"]})).wait_ready()
    curl = ns.secret("wait-outputs")["curl"]

    def signal(**body):
        data = '--data-binary "$0"' if body else ""
        command = ["sh", "-c", f"{curl} --noproxy '*' --fail {data}", json.dumps(body)]
        subprocess.run(command, check=True, capture_output=True)

    resources["wait"] = resource(types[1], handle=HANDLE, **{"timeout": 120} | properties)
    outputs = {"data": {"get_attr": ["wait", "data"]}}
    return ns.stack("wait", template(resources, **outputs)), signal


@pytest.mark.parametrize("types", [HEAT, SWIFT], ids=["endpoint", "swift"])
def test_a_condition_counts_distinct_signals(ns, types):
    stack, signal = waiting(ns, types, count=3)
    signal(id="a", data="old")
    signal(id="a", data="new")
    signal(id="b", data=[1])
    stack.wait(lambda _: "2 of 3" in stack.condition().get("message", ""), "two signals")
    signal(reason="done")

    assert stack.wait_ready().outputs == {"data": '{"a": "new", "b": [1], "3": null}'}
    stack.delete()
    assert ns.project.leftovers() == [] and ns.names("Secret") == ["openstack"]


def test_a_failure_gives_its_reason_and_after_a_change_it_waits_anew(ns):
    stack, signal = waiting(ns, HEAT)
    signal(status="FAILURE", reason="no disk")
    assert "no disk" in stack.wait_reason("ResourceFailed")
    stack.patch(template=stack.get()["spec"]["template"] + "description: mended\n")
    stack.wait_reason("Progressing")
    signal(data="fine")
    assert stack.wait_ready().outputs == {"data": '{"1": "fine"}'}


def test_a_time_out_names_the_address(ns):
    stack, _ = waiting(ns, HEAT, timeout=1)
    assert f"0 of 1 signals have come to {ns.operator.guest_url}" in stack.wait_reason(
        "ResourceFailed"
    )


def test_cloudformation_signals_go_to_the_reference(ns):
    resources = {"handle": {"type": "AWS::CloudFormation::WaitConditionHandle"}}
    stack = ns.stack("aws", template(resources, url=HANDLE)).wait_ready()
    url = ns.secret("aws-outputs")["url"]
    assert call("PUT", url, json={"Status": "FINE"}).status_code == 400
    assert call(
        "PUT", url, json={"Status": "SUCCESS", "Reason": "", "UniqueId": "x", "Data": "y"}
    ).ok

    resources["wait"] = resource("AWS::CloudFormation::WaitCondition", Handle=HANDLE, Timeout=60)
    ns.stack("aws", template(resources, data={"get_attr": ["wait", "Data"]}))
    assert stack.wait_ready().outputs == {"data": '{"x": "y"}'}
    assert url.rpartition("/")[2] not in ns.visible_text()


@pytest.mark.full
@pytest.mark.parametrize("transport", ["Endpoint", "TempURL"])
def test_user_data_signals_from_a_real_guest(ns, guests, transport):
    text = """#!/bin/sh\nNOTIFY --data-binary '{"data": "booted"}'\n"""
    params = {"NOTIFY": {"get_attr": ["handle", "curl_cli"]}}
    data = {"str_replace": {"template": text, "params": params}}
    resources = {
        "handle": {"type": HEAT[0]},
        "server": server(user_data_format="RAW", user_data=data),
        "wait": resource(HEAT[1], handle=HANDLE, timeout=170),
    }
    body = template(resources, data={"get_attr": ["wait", "data"]})
    stack = ns.stack("boot", body, guest={"transport": transport})
    assert stack.wait_ready().outputs == {"data": '{"1": "booted"}'}


@pytest.mark.parametrize("transport", ["Endpoint", pytest.param("TempURL", marks=pytest.mark.full)])
def test_a_policy_scales_its_group_and_cools_down(ns, transport):
    def policy(adjustment, cooldown):
        return resource(
            "OS::Heat::ScalingPolicy",
            auto_scaling_group_id={"get_resource": "group"},
            adjustment_type="change_in_capacity",
            scaling_adjustment=adjustment,
            cooldown=cooldown,
        )

    member = resource("OS::Heat::Value", value=1)
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=4, resource=member)
    outputs = {name: {"get_attr": [name, "alarm_url"]} for name in ("up", "down")}
    outputs["size"] = {"get_attr": ["group", "current_size"]}
    body = template({"group": group, "up": policy(2, 0), "down": policy(-1, 3600)}, **outputs)
    stack = ns.stack("scale", body, guest={"transport": transport}).wait_ready()
    urls = ns.secret("scale-outputs")

    for name, size in ("up", 3), ("up", 4), ("down", 3):
        assert call("PUT", urls[name]).ok
        stack.wait(lambda now, size=size: now["status"]["outputs"]["size"] == size, f"size {size}")
    assert call("PUT", urls["up"]).ok
    stack.reconcile().patch(interval="9m").wait_ready()
    assert stack.outputs["size"] == 3
