"""config/samples/web.yaml, which does Hotplate's main job: boot a server and configure it."""

import yaml

from . import lab
from .guests import Guests
from .kube import Json
from .objects import Object

FOLDER = lab.REPOSITORY / "config/samples"
GREETING = "Hello from Hotplate"


def web(**parameters: str) -> Json:
    """The Stack's manifest, with these parameters changed."""
    manifest: Json = yaml.safe_load((FOLDER / "web.yaml").read_text())
    manifest["spec"]["parameters"] |= parameters
    return manifest


def assert_configured(
    stack: Object, guests: Guests, greeting: str = GREETING, run: int = 1
) -> None:
    """Waits for Ready, and checks that the guest's last run was this one."""
    assert stack.wait_ready().outputs["result"] == f'run {run} wrote "{greeting}"'
    server = stack.id("server")
    assert guests.read(server, "/etc/motd") == f"{greeting}\n"
    assert len(guests.read(server, "/var/log/motd-runs").split()) == run
