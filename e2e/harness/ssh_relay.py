"""A way to a guest's sshd for the operator, which runs outside the guests' networks."""

import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from . import lab

_COPY = "exec 3<>/dev/tcp/127.0.0.1/$0 || exit; cat <&3 & cat >&3; kill $!"


def ssh_relay(server: str) -> AbstractContextManager[int]:
    """Yields a port on 127.0.0.1 whose connections lead to port 22 of this server's guest."""
    return relay(0, 22, [str(lab.SCRIPT), "guest", "exec", server])


@contextmanager
def relay(port: int, target: int, where: Sequence[str] = ()) -> Iterator[int]:
    """Leads from a loopback port to the port `target` on the loopback that `where` enters."""
    command = [*where, "bash", "-c", _COPY, str(target)]
    relays: list[subprocess.Popen[bytes]] = []

    def serve(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    end = connection.fileno()
                    relays.append(
                        subprocess.Popen(command, stdin=end, stdout=end, stderr=subprocess.DEVNULL)
                    )

    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=serve, args=[listener], daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            for relay in relays:
                relay.kill()
                relay.wait()
