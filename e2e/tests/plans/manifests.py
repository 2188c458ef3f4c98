"""The manifests that the tests of this folder plan, and the parts of a plan that they read."""

import yaml

from harness.hot import attr, group, resource, template
from harness.kube import API_VERSION, KINDS

CLOUD = {"secretRef": {"name": "openstack"}}
ALL = ["CREATE", "UPDATE", "DELETE"]
BOX = {"type": "OS::Heat::DeployedServer"}
PASSWORD = "hunter2-8f3ka91"


def thing(value, **properties):
    return resource("OS::Heat::TestResource", value=value, **properties)


def an(kind, name, labels=None, **spec):
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def stack(name, body, **spec):
    return an("Stack", name, template=yaml.safe_dump(body), **spec)


def taking(name, producer, body, **spec):
    body = body | {"parameters": {"word": {"type": "string"}}}
    return stack(name, body, parametersFrom=[{"kind": "Stack", "name": producer}], **spec)


def boxes(count, **spec):
    urls = attr("g", "os_collect_config", "request", "metadata_url")
    return stack("web", template({"g": group(count, BOX)}, urls=urls), **spec)


def steps(plan):
    return [f"{change['action']} {change['name']}" for change in plan["changes"]]


def runs(plan):
    return [f"{one['wave']} {one['action']} {one['server']}" for one in plan.get("runs", [])]


def differences(change):
    return {one["name"]: (one["old"], one["new"]) for one in change["properties"]}


def versions(ns):
    objects = [item["metadata"] for kind in (*KINDS, "Secret") for item in ns.items(kind)]
    return {item["uid"]: item["resourceVersion"] for item in objects}
