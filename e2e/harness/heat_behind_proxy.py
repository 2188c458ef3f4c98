"""Has the lab's Heat make one client's calls to the cloud through a fault proxy.

Heat's engine takes the catalog from the token as Heat's API has checked it. So a second API, which
checks tokens through the proxy, hands the engine a catalog that leads through the proxy too.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import lab, ports
from .cloud import Cloud
from .fault_proxy import FaultProxy
from .heat import SERVICE
from .project import Project
from .waiting import eventually

_STATE = lab.STATE / "openstack"


@contextmanager
def started(project: Project, proxy: FaultProxy, folder: Path) -> Iterator[Cloud]:
    """A client of the project whose `orchestration` is that second API."""
    address, override = f"127.0.0.1:{ports.free_port()}", folder / "heat-behind-proxy.conf"
    keystone = proxy.rewrite(project.entry["auth"]["auth_url"].encode()).decode()
    # Heat validates before it answers, one call at a time. On a slow cloud that takes minutes.
    patience = "[DEFAULT]\nrpc_response_timeout = 1800\n"
    override.write_text(f"{patience}[keystone_authtoken]\nauth_url = {keystone}\n")
    server = ["-m", "lab_wsgi", "heat.wsgi.api", address, str(override.with_suffix(".jsonl"))]
    configs = [f"--config-file={file}" for file in (_STATE / "etc/heat.conf", override)]
    command = [str(_STATE / "venv/bin/python"), *server, *configs]
    env = {"PYTHONPATH": str(_STATE / "runtime"), "HOME": str(folder)}
    log = override.with_suffix(".log")
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=env, cwd=folder, stdout=output, stderr=output) as process,
    ):

        def listens() -> bool:
            assert process.poll() is None, f"Heat's API exited:\n{log.read_text()[-3000:]}"
            return lab.listening(f"http://{address}")

        try:
            eventually(listens, "Heat's API")
            client = Cloud(project.entry)
            client.urls[SERVICE] = f"http://{address}/v1/{project.id}"
            # It listens before it has loaded Heat, and this waits for that.
            client.get(SERVICE, "/stacks")
            yield client
        finally:
            process.terminate()
