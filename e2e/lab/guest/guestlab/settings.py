"""Where the lab keeps its state, and what the environment can change."""

import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
_LABS = Path(os.environ.get("LAB_STATE") or Path.home() / ".cache/stack-lab").resolve()
STATE = _LABS / "guest"
IMAGES = STATE / "images"
GUESTS = STATE / "guests"
CLIENT = STATE / "client"

# Written by the OpenStack lab. OS_* variables are ignored, so that a shell
# set up for a real cloud can never point the hypervisor at it.
CLOUDS_FILE = _LABS / "openstack/clouds.yaml"

IMAGE_NAMES = ("debian-stock", "debian-heat-agents")
# A Glance image is bootable when this property names one of IMAGE_NAMES.
IMAGE_PROPERTY = "lab_guest"

# Starts the name of every network namespace and cgroup, so two labs never collide.
PREFIX = "stack-lab-" + hashlib.sha256(bytes(STATE)).hexdigest()[:4]


def extra_ports() -> set[int]:
    """Host ports that guests reach besides those in the service catalog."""
    ports: set[int] = set()
    for item in os.environ.get("LAB_GUEST_PORTS", "17080-17119").replace(",", " ").split():
        first, _, last = item.partition("-")
        ports.update(range(int(first), int(last or first) + 1))
    return ports


def capture_traffic() -> bool:
    return os.environ.get("LAB_GUEST_CAPTURE") == "1"
