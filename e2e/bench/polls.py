"""How the bare script waits for a server or a volume."""

import re
import threading
import time
from collections import defaultdict
from typing import NamedTuple, Protocol

from harness.cloud import Cloud, CloudError
from harness.slowness import Slowness

from .engines import PATIENCE

SERVICES = {"server": "compute", "volume": "block-storage"}
GONE = "gone"


class Sent(NamedTuple):
    """The call that began the work."""

    # `SERVICE METHOD PATH`.
    line: str
    at: float
    answered: float


class Polls(Protocol):
    def reach(self, kind: str, its_id: str, status: str, sent: Sent) -> None: ...


def _has(cloud: Cloud, kind: str, its_id: str, status: str) -> bool:
    try:
        now: str = cloud.get(SERVICES[kind], f"/{kind}s/{its_id}")[kind]["status"]
    except CloudError as error:
        if error.status != 404:
            raise
        now = GONE
    assert not now.lower().startswith("error"), f"the {kind} {its_id} failed"
    return now == status


class SteadyPolls:
    """Each resource on its own, at the shortest intervals that Hotplate uses."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    def reach(self, kind: str, its_id: str, status: str, sent: Sent) -> None:
        while time.monotonic() < sent.at + PATIENCE:
            time.sleep({"server": 0.5, "volume": 0.25}[kind])
            if _has(self._cloud, kind, its_id, status):
                return
        raise AssertionError(f"the {kind} {its_id} is not {status} after {PATIENCE} s")


class InformedPolls:
    """Polls every 50 ms, from the moment at which the profile's delay ends.

    A hundred resources that were each polled so often would take all of the lab's CPU, and make
    the yardstick slower than the cloud is. So no poll is sent that the profile is sure to turn
    away, and those that the lab keeps waiting after that share one list of ids.
    """

    PAUSE = 0.05
    BETWEEN_LOOKS = 120

    def __init__(self, cloud: Cloud, slowness: Slowness) -> None:
        self._cloud = cloud
        self._slowness = slowness
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lists: dict[str, tuple[float, set[str]]] = {}

    def reach(self, kind: str, its_id: str, status: str, sent: Sent) -> None:
        [work] = (work for work in self._slowness.work if re.fullmatch(work.call, sent.line))
        # The poll is held for as long as the call was, and so arrives as the work ends.
        time.sleep(max(0, sent.at + work.seconds - time.monotonic()))
        if _has(self._cloud, kind, its_id, status):
            return
        query = "" if status == GONE else f"?status={status}"
        looked = time.monotonic()
        while time.monotonic() < sent.at + PATIENCE:
            if (its_id in self._listed(kind, query)) == (status == GONE):
                # One that has failed would never show in the list.
                if time.monotonic() > looked + self.BETWEEN_LOOKS:
                    looked = time.monotonic()
                    _has(self._cloud, kind, its_id, status)
                continue
            # Such a list does not show the profile's delay, which may have begun late.
            is_over = time.monotonic() > sent.answered + work.seconds
            if is_over or _has(self._cloud, kind, its_id, status):
                return
        raise AssertionError(f"the {kind} {its_id} is not {status} after {PATIENCE} s")

    def _listed(self, kind: str, query: str) -> set[str]:
        asked, path = time.monotonic(), f"/{kind}s{query}"
        with self._locks[path]:
            if path not in self._lists or self._lists[path][0] < asked:
                time.sleep(self.PAUSE)
                ids = {item["id"] for item in self._cloud.get(SERVICES[kind], path)[f"{kind}s"]}
                self._lists[path] = (time.monotonic(), ids)
            return self._lists[path][1]
