"""An operator process that handles only the objects of its own shard."""

import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import environ
from pathlib import Path
from typing import Any

import requests

from . import lab, ports
from .command import Program
from .evidence import shown_on_failure, tail
from .waiting import eventually


class Operator:
    """`flags` follow the usual ones, and may be changed between a stop and a start."""

    def __init__(
        self,
        hotplate: Program,
        folder: Path,
        guest_port: int,
        flags: Sequence[str] = (),
        *,
        shard: str | None = None,
        endpoint: bool = True,
        leader_elect: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.shard = shard or lab.unique_name()
        self.flags = list(flags)
        self.guest_address = f"127.0.0.1:{guest_port}"
        self.guest_url = f"http://{self.guest_address}" if endpoint else None
        self.log_file = folder / f"{lab.unique_name()}.log"
        self.log_file.touch()
        self._hotplate = hotplate
        self._leader_elect = leader_elect
        self._env = {**environ, **hotplate.env, "NO_COLOR": "1", **(env or {})}
        self._metrics_address = ""
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process, "the operator is stopped"
        return self._process.pid

    def log(self) -> str:
        """Everything it has written, across restarts."""
        return self.log_file.read_text(errors="replace")

    def start(self) -> None:
        assert not self.running, "the operator is already running"
        self._metrics_address = f"127.0.0.1:{ports.free_port()}"
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        eventually(self._ready, "the operator to be ready", 60)

    def _command(self) -> list[str]:
        options = {
            "--shard": self.shard,
            "--metrics-listen": self._metrics_address,
            "--guest-listen": self.guest_address,
            "--guest-url": self.guest_url,
            "--lease-namespace": "default" if self._leader_elect else None,
        }
        given = {flag.partition("=")[0] for flag in self.flags}
        usual = [
            f"{flag}={value}" for flag, value in options.items() if value and flag not in given
        ]
        if not self._leader_elect:
            usual.append("--no-leader-elect")
        return [str(self._hotplate.path), "operator", *usual, *self.flags]

    def _ready(self) -> bool:
        self.check_alive()
        try:
            return self.get("/readyz").ok
        except requests.ConnectionError:
            return False

    def check_alive(self) -> None:
        """Fails if the process ended without being told to."""
        if self._process and (status := self._process.poll()) is not None:
            self._process = None
            raise AssertionError(f"the operator exited with {status}:\n{self.log()[-3000:]}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if process := self._process:
            self._process = None
            process.send_signal(how)
            try:
                process.wait(60)
            finally:
                process.kill()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def get(self, path: str) -> requests.Response:
        """Asks the metrics listener."""
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self._metrics_address}{path}", timeout=30)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of a metric's series that have these labels."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        samples = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines())
        return sum(
            float(value)
            for series, _, value in samples
            if series.partition("{")[0] == name and all(label in series for label in wanted)
        )


@contextmanager
def started(hotplate: Program, folder: Path, *flags: str, **options: Any) -> Iterator[Operator]:
    with ports.guest_port() as port:
        operator = Operator(hotplate, folder, port, flags, **options)
        try:
            with shown_on_failure(
                f"operator log {operator.log_file}", lambda: tail(operator.log())
            ):
                operator.start()
                yield operator
        finally:
            operator.kill()


def settle_time(is_patient: bool) -> str:
    """The flag. A patient operator lets a late create show before it sends it again, under load."""
    return f"--settle-time={15 if is_patient else 2}s"
