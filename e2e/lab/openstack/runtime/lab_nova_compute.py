"""Nova's compute service, whose fake driver here ends a server's guest when a rebuild begins.

The guest lab only polls Nova, so the old system would otherwise take runs meant for the new one.
"""

import os
import subprocess
from pathlib import Path
from typing import NoReturn

from nova.cmd import compute
from nova.objects.instance import Instance
from nova.virt.fake import FakeDriver


def rebuild(_driver: FakeDriver, instance: Instance, **_others: object) -> NoReturn:
    """End the guest, and leave the rest to Nova's usual rebuild."""
    server = instance.uuid
    if Path(os.environ["LAB_STATE"], "guest/guests", server).exists():
        # The services' settings for Python would keep the script from finding its package.
        env = {name: os.environ[name] for name in ("PATH", "LAB_STATE")}
        subprocess.run([os.environ["LAB_GUEST_SCRIPT"], "power-off", server], check=True, env=env)
    raise NotImplementedError


if __name__ == "__main__":
    FakeDriver.rebuild = rebuild
    compute.main()
