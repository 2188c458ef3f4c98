"""Where the lab keeps things, and starting its parts on demand."""

import fcntl
import os
import secrets
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from .command import Program

REPOSITORY = Path(__file__).resolve().parents[2]
SCRIPT = REPOSITORY / "e2e/lab/lab"
STATE = Path(os.environ.get("LAB_STATE") or Path.home() / ".cache/stack-lab").resolve()
KUBECONFIG = STATE / "kubernetes/cluster/kubeconfig"
KUBERNETES_TOOLS = STATE / "kubernetes/tools"
CLOUDS_YAML = STATE / "openstack/clouds.yaml"
ACCESS_LOGS = STATE / "openstack/logs/access"
_MDNS_PORT_OFFSET = 16

# Every program under test gets these, so that a shell set up for a real cluster or cloud is safe.
ENVIRONMENT = {
    "KUBECONFIG": str(KUBECONFIG),
    "OS_CLIENT_CONFIG_FILE": str(CLOUDS_YAML),
    "OS_CLOUD": "demo",
}


def up(*parts: str) -> None:
    subprocess.run([SCRIPT, "up", *parts], check=True, stdin=subprocess.DEVNULL)


def install(tool: str, program: str) -> Program:
    """A program that few tests need, by its path among the Kubernetes lab's tools."""
    STATE.mkdir(parents=True, exist_ok=True)
    with (STATE / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command: list[str | Path] = [SCRIPT, "kubernetes", "install", tool]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return Program(KUBERNETES_TOOLS / program, ENVIRONMENT)


def listening(url: str) -> bool:
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0


def name_server() -> tuple[str, int]:
    """Where Designate answers DNS queries, over UDP and TCP."""
    return "127.0.0.1", int((STATE / "openstack/data/port-base").read_text()) + _MDNS_PORT_OFFSET


def etcd_url() -> str:
    """It takes no password, and listens one port above the API server."""
    [cluster] = yaml.safe_load(KUBECONFIG.read_text())["clusters"]
    return f"http://127.0.0.1:{(urlsplit(cluster['cluster']['server']).port or 0) + 1}"


def unique_name() -> str:
    """Several test runs can share one lab, so nothing in it has a fixed name."""
    return f"e2e-{secrets.token_hex(4)}"
