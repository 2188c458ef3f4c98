"""Waiting for something that happens in another process."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because a wait ends as soon as it can and no test measures speed.
TIMEOUT = float(os.environ.get("HOTPLATE_TEST_TIMEOUT") or 180)
# Keeps these frames out of pytest's tracebacks.
__tracebackhide__ = True


def eventually(
    probe: Callable[[], T | None], what: str | Callable[[], str], timeout: float = TIMEOUT
) -> T:
    """Returns the first truthy result of `probe`, or fails and says what was awaited."""
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:.0f}s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.7)
    return result
