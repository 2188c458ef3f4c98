"""Configuration tools for guests to install: Debian's packages, and Salt as its makers publish it.

They are downloaded once, into the lab's state, and served on a port that guests can reach.
"""

import functools
import sys
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

from . import lab, ports
from .command import run

_PACKAGES = ("ansible-core", "puppet-agent", "cfengine3")
_SALT = "salt==3007.16"
_FOLDER = lab.STATE / "guest/tools"

# The parts of Puppet and CFEngine that would query a metadata service. dpkg leaves them out.
METADATA_CLIENTS = [
    *(
        f"/usr/lib/ruby/vendor_ruby/facter/facts/linux/{fact}.rb"
        for fact in ("az_metadata", "cloud/provider", "ec2_metadata", "ec2_userdata", "gce")
    ),
    "/usr/share/cfengine3/masterfiles/inventory/any.cf",
]

# Takes the place of Salt's bootstrap script. The Python package has no services of its own.
_SALT_INSTALLER = """set -e
curl -fsS {url}/salt.tar | tar -x -C /opt
for name in salt salt-call salt-master salt-minion; do
    printf '#!/bin/sh\\nPYTHONPATH=/opt/salt exec python3 /opt/salt/bin/%s "$@"\\n' $name \\
        >/usr/bin/$name
    chmod +x /usr/bin/$name
done
for name in salt-master salt-minion; do
    printf '[Service]\\nExecStart=%s\\n[Install]\\nWantedBy=multi-user.target\\n' $name \\
        >/etc/systemd/system/$name.service
done
"""


def _download(folder: Path) -> None:
    (folder / "partial").mkdir()
    settings = {
        "Dir::State::status": lab.STATE / "guest/images/debian-stock/var/lib/dpkg/status",
        "Dir::Cache::archives": folder,
        "Dir::Cache::pkgcache": "",
        "Dir::Cache::srcpkgcache": "",
    }
    apt = ["apt-get", "-qy", "--download-only", "--no-install-recommends"]
    run([*apt, *(f"-o{name}={value}" for name, value in settings.items()), "install", *_PACKAGES])
    # A version's epoch is saved as %3a, which would not survive as a URL.
    for package in folder.glob("*%*"):
        package.rename(package.with_name(package.name.replace("%", "_")))
    (folder / "Packages").write_text(run(["dpkg-scanpackages", "."], cwd=folder).stdout)
    with tempfile.TemporaryDirectory() as salt, tarfile.open(folder / "salt.tar", "w") as archive:
        # The host is Debian 12, so its own Python is the guests'.
        pip = [sys.executable, "-m", "pip", "--python", "/usr/bin/python3"]
        run([*pip, "install", "--target", salt, _SALT], timeout=900)
        archive.add(salt, "salt")


class Mirror:
    def __init__(self, url: str) -> None:
        self.url = url

    @property
    def user_data(self) -> str:
        """Has a guest take its packages from here, and start none of their services."""
        excluded = "".join(f"path-exclude={path}\n" for path in METADATA_CLIENTS)
        files = {
            "/etc/apt/sources.list.d/tools.list": f"deb [trusted=yes] {self.url} ./\n",
            "/etc/dpkg/dpkg.cfg.d/no-metadata": excluded,
            "/usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n",
        }
        written = [{"path": p, "content": text, "permissions": "0755"} for p, text in files.items()]
        return "#cloud-config\n" + yaml.safe_dump({"write_files": written})

    @property
    def salt_installer_url(self) -> str:
        return f"{self.url}/install-salt.sh"


@contextmanager
def served() -> Iterator[Mirror]:
    if not _FOLDER.exists():
        staging = Path(tempfile.mkdtemp(dir=_FOLDER.parent))
        _download(staging)
        staging.rename(_FOLDER)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=str(_FOLDER))
    with ports.guest_port() as port, ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        mirror = Mirror(f"http://127.0.0.1:{port}")
        (_FOLDER / "install-salt.sh").write_text(_SALT_INSTALLER.format(url=mirror.url))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield mirror
        server.shutdown()
