"""Nova's compute service, whose fake driver here ends a server's guest when a rebuild begins.

The guest lab only polls Nova, so the old system would otherwise take runs meant for the new one.
"""

import os
import subprocess
from pathlib import Path
from typing import Any, NoReturn

from nova.cmd import compute
from nova.virt.fake import FakeDriver


def rebuild(_driver: FakeDriver, **arguments: Any) -> NoReturn:
    server = arguments["instance"].uuid
    if Path(os.environ["LAB_STATE"], "guest/guests", server).exists():
        subprocess.run([os.environ["LAB_GUEST_SCRIPT"], "power-off", server], check=True)
    # This asks Nova for its usual rebuild.
    raise NotImplementedError


if __name__ == "__main__":
    FakeDriver.rebuild = rebuild
    compute.main()
