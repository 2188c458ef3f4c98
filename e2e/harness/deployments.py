"""Pieces of templates that deploy software, and a guest's side of the protocol."""

from typing import Any

import requests

from .hot import Json, resource
from .hot import server as any_server


def server(image: str = "debian-stock", **properties: Any) -> Json:
    """On debian-stock it gets Hotplate's agent, which the template must have as `agent`."""
    usual: Json = {"image": image, "user_data_format": "SOFTWARE_CONFIG"}
    if image == "debian-stock":
        usual["user_data"] = {"get_attr": ["agent", "config"]}
    eager = {"metadata": {"os-collect-config": {"polling_interval": 1}}}
    return any_server(**usual | properties) | eager


def script(text: str, *inputs: str, outputs: tuple[str, ...] = ("result",)) -> Json:
    """The spec of a SoftwareConfig object, or the properties of such a resource."""
    return {
        "group": "script",
        "config": f"#!/bin/sh\n{text}\n",
        "inputs": [{"name": name} for name in inputs],
        "outputs": [{"name": name} for name in outputs],
    }


def deployment(config: str, on: str, **properties: Any) -> Json:
    links = {"config": {"get_resource": config}, "server": {"get_resource": on}}
    return resource("OS::Heat::SoftwareDeployment", **links | properties)


def call(method: str, url: str, **options: Any) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **options)


def inputs_of(entry: Json) -> Json:
    return {one["name"]: one["value"] for one in entry["inputs"]}
