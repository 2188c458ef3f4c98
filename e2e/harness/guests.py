"""The guests that the lab boots for servers with the image debian-stock or debian-heat-agents."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import lab
from .command import Argument, Result, run


class Guests:
    """Each method takes a Nova server's id, and the options of `command.run`."""

    def _lab(self, *arguments: Argument, **options: Any) -> Result:
        return run([lab.SCRIPT, "guest", *arguments], **options)

    def watching(self) -> bool:
        return self._lab("status", check=False).returncode == 0

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Without guests, and so without the calls by which the lab follows Nova."""
        self._lab("down")
        try:
            yield
        finally:
            self._lab("up")

    def wait(self, server: str) -> None:
        """Until cloud-init has finished."""
        self._lab("wait", server)

    def reboot(self, server: str) -> None:
        self._lab("reboot", server)

    def run(self, server: str, script: str, **options: Any) -> Result:
        """Runs a shell script in the guest, as root."""
        return self._lab("exec", server, "sh", "-c", script, **options)

    def read(self, server: str, path: str) -> str:
        return self._lab("exec", server, "cat", path).stdout

    def client(self, *command: Argument, **options: Any) -> Result:
        """Runs a program of the host where it can reach the guests' addresses."""
        return self._lab("client", *command, **options)
