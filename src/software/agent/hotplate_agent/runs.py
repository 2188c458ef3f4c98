"""Each run happens at most once and always has a result, whichever process dies when."""

import os
import shutil
import traceback
from pathlib import Path
from typing import List
from urllib.parse import quote

from . import disk, groups
from .job import failure

# Apart, so that pushes never make the agent forget a run that its document still lists.
POLLED = disk.HOME / "polled"
PUSHED = disk.HOME / "pushed"
REMEMBERED = 200
CUT_SHORT = "The run was cut short: the server rebooted or lost power, or the run was killed."


class Run:
    def __init__(self, entry: disk.Json, parent: Path = POLLED) -> None:
        self.entry = entry
        self.folder = parent / ("run-" + quote(entry["id"], safe=""))
        self._started = self.folder / "started"
        self._result = self.folder / "result.json"
        self._delivered = self.folder / "delivered"

    def is_started(self) -> bool:
        return self._started.exists()

    def is_delivered(self) -> bool:
        return self._delivered.exists()

    def mark_delivered(self) -> None:
        disk.save(self._delivered, b"")
        self._result.unlink()

    def result(self) -> bytes:
        """Starts the run unless that was done before, and waits for the body of its signal."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with disk.lock(self.folder / "lock"):
            if not self.is_started():
                self._detach()
        # The fork still holds the lock, so this waits for its end.
        with disk.lock(self.folder / "lock"):
            if not self._result.exists():
                disk.save(self._result, disk.encode(failure(CUT_SHORT, self.folder / "work")))
                disk.save(self._started, b"")
            shutil.rmtree(self.folder / "work", ignore_errors=True)
            return self._result.read_bytes()

    def _detach(self) -> None:
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                self._work()
        finally:
            os._exit(0)

    def _work(self) -> None:
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        os.umask(0o022)
        # One run at a time, also when several are pushed at once.
        with disk.lock(disk.HOME / "lock"):
            try:
                disk.save(self._started, b"")
                body = groups.apply(self.entry, self.folder / "work")
            except Exception:
                body = failure("The agent failed:\n" + traceback.format_exc(), self.folder / "work")
            disk.save(self._result, disk.encode(body))


def prune(parent: Path, current: List[disk.Json]) -> None:
    """Forgets the oldest runs, but none of these."""
    keep = {Run(entry, parent).folder for entry in current}
    for folder in sorted(set(parent.glob("run-*")) - keep, key=_modified)[:-REMEMBERED]:
        shutil.rmtree(folder, ignore_errors=True)


def _modified(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except FileNotFoundError:  # Another push has just pruned it.
        return 0
