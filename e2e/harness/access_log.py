"""What one project asked of the cloud, as the services themselves logged it."""

import json
from collections.abc import Iterator

from . import lab
from .cloud import USER_AGENT, Cloud, Json


class AccessLog:
    """Starts when it is made. A service is named by its program, such as `nova`."""

    def __init__(self, project: Cloud) -> None:
        self._project = project
        self._starts = {file: file.stat().st_size for file in lab.ACCESS_LOGS.glob("*.jsonl")}

    def _lines(self) -> Iterator[Json]:
        for file, start in self._starts.items():
            with file.open("rb") as log:
                log.seek(start)
                for line in log:
                    if line.endswith(b"}\n") and line.startswith(b"{"):
                        yield json.loads(line) | {"service": file.stem}

    def everything(self) -> list[Json]:
        """Includes the test's own calls and those between services."""
        name, swift_account = self._project.name, f"/AUTH_{self._project.id}"
        ours = (c for c in self._lines() if c["project"] == name or swift_account in c["path"])
        return sorted(ours, key=lambda call: call["time"])

    def calls(self, service: str | None = None) -> list[Json]:
        """The calls of the operator and its guests: service, method, path, query and status."""
        return [
            call
            for call in self.everything()
            if service in (None, call["service"])
            and call["agent"] != USER_AGENT
            and not call["service_user"]
        ]

    def writes(self, service: str | None = None) -> list[str]:
        """Those of `calls` that may change something, as `nova POST /v2.1/servers`."""
        return [
            f"{call['service']} {call['method']} {call['path']}"
            for call in self.calls(service)
            if is_write(call)
        ]


def is_write(call: Json) -> bool:
    return call["method"] not in ("GET", "HEAD")
