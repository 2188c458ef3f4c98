"""Puts the package on disk and hands it a command. It runs before the rest can be imported."""

import hashlib
import importlib
import json
import os
import shutil
import sys
import tempfile
from typing import Any, Dict

HOME = os.environ.get("HOTPLATE_AGENT_HOME", "/var/lib/hotplate")


def start(bundle: Dict[str, Any]) -> None:
    if sys.version_info < (3, 6):
        sys.exit("Hotplate needs Python 3.6 or later on the server")
    # One folder for each version: a push must not change the code under a running agent.
    version = hashlib.sha256(json.dumps(bundle["files"]).encode()).hexdigest()[:16]
    library = os.path.join(HOME, "agent-" + version)
    if not os.path.isdir(library):
        _unpack(bundle["files"], library)
    sys.path.insert(0, library)
    importlib.import_module("hotplate_agent." + bundle["command"]).main(bundle["argument"])


def _unpack(files: Dict[str, str], library: str) -> None:
    os.makedirs(HOME, 0o700, exist_ok=True)
    staging = tempfile.mkdtemp(dir=HOME)
    os.mkdir(os.path.join(staging, "hotplate_agent"))
    for name, source in files.items():
        with open(os.path.join(staging, "hotplate_agent", name), "wb") as file:
            file.write(source.encode())
            file.flush()
            os.fsync(file.fileno())
    try:
        os.rename(staging, library)
    except OSError:  # Another push was quicker.
        shutil.rmtree(staging)
