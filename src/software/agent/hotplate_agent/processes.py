"""Starting processes beside this one, and ending all that a run has started."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterable, Iterator, Set

# Between TERM and KILL.
GRACE = 10
# Most runs are over by then, and need nothing beside them.
HELPER_DELAY = 0.2


def fork(work: Callable[[], object]) -> int:
    child = os.fork()
    if child:
        return child
    try:
        work()
    finally:
        os._exit(0)


@contextmanager
def repeating(step: Callable[[], None]) -> Iterator[None]:
    """Calls `step` again and again meanwhile. A thread would not do, since the caller forks."""
    parent = os.getpid()

    def repeat() -> None:
        time.sleep(HELPER_DELAY)
        while os.getppid() == parent:
            step()

    helper = fork(repeat)
    try:
        yield
    finally:
        os.kill(helper, signal.SIGKILL)
        os.waitpid(helper, 0)


def _members(sessions: Set[int]) -> Set[int]:
    """The processes of these sessions and their descendants, whose sessions are added."""
    table = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent, _, session = (path / "stat").read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                table.append((int(path.name), int(parent), int(session)))
    while True:
        found = {pid for pid, _, session in table if session in sessions}
        more = {session for _, parent, session in table if parent in found} - sessions
        if not more:
            return found
        sessions |= more


def _signal(pids: Iterable[int], how: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, how)


def end_session(leader: int) -> None:
    """A process group would not be enough: `timeout` and `sudo` each start one of their own."""
    sessions, began = {leader}, time.monotonic()
    left = _members(sessions)
    # The leader goes first, or it could report the end of its script.
    _signal([leader, *sorted(left)], signal.SIGTERM)
    # Nothing ends a process that hangs in the kernel, so the wait has an end.
    while left and time.monotonic() - began < 2 * GRACE:
        time.sleep(0.05)
        left = _members(sessions)
        if time.monotonic() - began > GRACE:
            _signal(left, signal.SIGKILL)
