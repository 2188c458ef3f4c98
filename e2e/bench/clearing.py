"""Fills a namespace with thousands of objects, and leaves nothing to disturb the next round."""

import base64
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import requests

from harness import lab, namespace
from harness.hot import Json
from harness.kube import GROUP, KINDS, Kube
from harness.namespace import Namespace
from harness.operator import Operator

from .engines import until
from .rig import Rig


def apply_unseen(ns: Namespace, operator: Operator, bodies: list[Json]) -> None:
    """Stops the operator first, so that it meets them all at once when it starts."""
    operator.stop()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ns.stack, (f"s{n}" for n in range(len(bodies))), map(json.dumps, bodies)))


def _drop_from_etcd(prefix: str) -> None:
    """The API server would take minutes, with two calls for each object that has a finalizer."""
    # In ASCII, the digit 0 follows the slash.
    keys = {"key": f"/registry/{prefix}/", "range_end": f"/registry/{prefix}0"}
    body = {name: base64.b64encode(key.encode()).decode() for name, key in keys.items()}
    with requests.Session() as session:
        session.trust_env = False
        session.post(f"{lab.etcd_url()}/v3/kv/deleterange", json=body).raise_for_status()


@contextmanager
def crowded_namespace(rig: Rig, operator: Operator) -> Iterator[Namespace]:
    """Ends the operator, and removes the objects. What they made in the cloud stays."""
    with namespace.created(rig.project, operator) as ns:
        try:
            yield ns
        finally:
            operator.kill()
            for plural in (*(f"{GROUP}/{kind.lower()}s" for kind in KINDS), "secrets", "events"):
                _drop_from_etcd(f"{plural}/{ns.name}")
    until(partial(_is_gone, Kube(), ns.name), 1)


def _is_gone(cluster: Kube, name: str) -> bool:
    return not cluster.find("Namespace", name)
