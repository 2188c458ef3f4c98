"""Loopback ports for servers that tests start."""

import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from . import lab

# The guest lab forwards these from every guest to the host.
_GUEST_PORTS = range(17080, 17120)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def guest_port() -> Iterator[int]:
    """Reserves a port that guests can reach; a lock keeps it while its server restarts."""
    locks = lab.STATE / "ports"
    locks.mkdir(parents=True, exist_ok=True)
    # From the top, because `make demo` has the first.
    for port in reversed(_GUEST_PORTS):
        with (locks / str(port)).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not lab.listening(f"http://127.0.0.1:{port}"):
                yield port
                return
    raise AssertionError(f"every port in {_GUEST_PORTS} is taken")
