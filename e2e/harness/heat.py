"""Stacks in the lab's real Heat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import lab
from .cloud import Cloud, Json
from .project import Project
from .waiting import eventually

SERVICE = "orchestration"


class HeatStack:
    def __init__(self, project: Project, name: str, stack_id: str) -> None:
        self.name = name
        self.id = stack_id
        self._project = project
        self._path = f"/stacks/{name}/{stack_id}"

    def get(self, below: str = "") -> Json:
        return dict(self._project.get(SERVICE, self._path + below))

    @property
    def status(self) -> str:
        return str(self.get("?resolve_outputs=false")["stack"]["stack_status"])

    @property
    def outputs(self) -> Json:
        return {item["output_key"]: item["output_value"] for item in self.get()["stack"]["outputs"]}

    def id_of(self, resource: str) -> str:
        """Empty until it has one."""
        found = [r for r in self.get("/resources")["resources"] if r["resource_name"] == resource]
        return str(found[0]["physical_resource_id"]) if found else ""

    def wait(self, action: str, ending: str = "COMPLETE") -> None:
        def ended() -> bool:
            # Each look makes Heat load the whole stack, which slows its own work down.
            time.sleep(1)
            status = self.status
            return status.startswith(action) and not status.endswith("IN_PROGRESS")

        eventually(ended, f"Heat's {action}", 400)
        assert self.status == f"{action}_{ending}", self.get()["stack"]["stack_status_reason"]

    def update(self, **body: Any) -> None:
        """As `openstack stack update --existing --wait`."""
        before = self.get("?resolve_outputs=false")["stack"]["updated_time"]
        self._project.call("PATCH", SERVICE, self._path, body)
        eventually(
            lambda: self.get("?resolve_outputs=false")["stack"]["updated_time"] != before,
            "Heat to begin the update",
        )
        self.wait("UPDATE")

    def signal(self, resource: str, body: Json | None = None) -> None:
        self._project.call("POST", SERVICE, f"{self._path}/resources/{resource}/signal", body)

    def delete(self) -> None:
        if self.status != "DELETE_COMPLETE":
            self._project.call("DELETE", SERVICE, self._path)
            self.wait("DELETE")


@contextmanager
def created(project: Project, template: Json, **body: Any) -> Iterator[HeatStack]:
    """A stack whose create has begun. `body` may have `files`, `environment` and `parameters`."""
    if SERVICE not in project.urls:
        lab.up("heat")
        project.urls = Cloud(project.entry).urls
    name = lab.unique_name().replace("e2e-", "E2e_")
    made = project.call(
        "POST", SERVICE, "/stacks", {"stack_name": name, "template": template} | body
    )
    stack = HeatStack(project, name, made["stack"]["id"])
    try:
        yield stack
    finally:
        stack.delete()
