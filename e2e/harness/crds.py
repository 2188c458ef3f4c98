"""Installs a binary's CRDs in a cluster that other builds of Hotplate may be using."""

import fcntl

import yaml

from . import lab
from .command import Program
from .kube import GROUP, Json, Kube
from .waiting import eventually

_KIND = "CustomResourceDefinition"
_BUILT = f"e2e.{GROUP}/built"


def install(hotplate: Program, kube: Kube) -> None:
    """The newest binary decides what a field is, and no binary takes a field away."""
    built = int(hotplate.path.stat().st_mtime)
    with lab.KUBECONFIG.with_name("crds.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for crd in filter(None, yaml.safe_load_all(hotplate("crds").stdout)):
            _install(kube, crd, built)


def _install(kube: Kube, crd: Json, built: int) -> None:
    name = crd["metadata"]["name"]
    if present := kube.find(_KIND, name):
        present_built = int(present["metadata"].get("annotations", {}).get(_BUILT, 0))
        older, newer = (crd, present) if present_built > built else (present, crd)
        _add_missing_fields(_schema(newer), _schema(older))
        crd["spec"], built = newer["spec"], max(built, present_built)
    crd["metadata"].setdefault("annotations", {})[_BUILT] = str(built)
    kube.apply(crd)
    eventually(lambda: _established(kube.get(_KIND, name)), f"{name} to be established")


def _schema(crd: Json) -> Json:
    return dict(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])


def _add_missing_fields(schema: Json, other: Json) -> None:
    if "items" in schema and "items" in other:
        _add_missing_fields(schema["items"], other["items"])
    if "properties" in schema:
        for name, field in other.get("properties", {}).items():
            _add_missing_fields(schema["properties"].setdefault(name, field), field)


def _established(crd: Json) -> bool:
    conditions = crd["status"].get("conditions") or []
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
