"""Running programs, the `hotplate` binary among them."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Argument = str | Path


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def run(
    command: Sequence[Argument],
    *,
    check: bool = True,
    stdin: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
) -> Result:
    """Runs a command to its end. `env` adds to this process's environment."""
    done = subprocess.run(
        command,
        input=stdin.encode(),
        cwd=cwd,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        capture_output=True,
        check=False,
    )
    result = Result(
        done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    )
    if check and result.returncode != 0:
        line = shlex.join(map(str, command))
        raise AssertionError(f"{line} exited {result.returncode}\n{result.stdout}{result.stderr}")
    return result


@dataclass(frozen=True)
class Program:
    """A program with the settings that each call of it needs; takes the options of `run`."""

    path: Path
    env: Mapping[str, str]

    def __call__(
        self, *arguments: Argument, env: Mapping[str, str] | None = None, **options: Any
    ) -> Result:
        return run([self.path, *arguments], env={**self.env, **(env or {})}, **options)
