"""A second Kubernetes lab, where a test may own the CRDs and serve every namespace."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import lab, ports
from .command import Program
from .evidence import shown_on_failure, tail
from .kube import GROUP, KINDS, Json, Kube

CHART = lab.REPOSITORY / "charts/hotplate"
# A release build shares the cores with all the other tests, so this only catches one that hangs.
BUILD_TIMEOUT = 3 * 3600

_STATE = lab.STATE / "spare"
_SETTINGS = {"LAB_STATE": str(_STATE), "LAB_KUBERNETES_PORT_BASE": "16010"}
_lab = Program(lab.REPOSITORY / "e2e/lab/kubernetes/lab", _SETTINGS)
_image = Program(lab.REPOSITORY / "e2e/lab/kubernetes/image", _SETTINGS)
_IMAGE = "localhost/hotplate"
_RUNTIME = "localhost/lab/runtime"


class SpareCluster(Kube):
    def __init__(self) -> None:
        super().__init__(None, _STATE / "kubernetes/cluster/kubeconfig")

    def up(self, part: str) -> None:
        _lab("up", part, timeout=900)

    def down(self, part: str) -> None:
        _lab("down", part)

    def build_image(self, context: Path, tag: str = "test") -> str:
        """Builds a Dockerfile on the lab's stand-ins for the public base images."""
        bases = ("BUILDER_IMAGE=localhost/lab/rust", f"RUNTIME_IMAGE={_RUNTIME}")
        arguments = [f"--build-arg={base}" for base in bases]
        _image("build", f"{_IMAGE}:{tag}", *arguments, context, timeout=BUILD_TIMEOUT)
        return _IMAGE

    def wrap_in_image(self, binary: Path, tag: str = "test") -> str:
        binary.with_name("Dockerfile").write_text(
            f'FROM {_RUNTIME}\nCOPY {binary.name} /hotplate\nENTRYPOINT ["/hotplate"]\n'
        )
        return self.build_image(binary.parent, tag)

    def operator_log(self) -> str:
        pods = ("--namespace=hotplate", "--selector=app.kubernetes.io/name=hotplate")
        return self.tool("kubectl")("logs", *pods, "--tail=-1").stdout

    def remove_crds(self) -> None:
        names = [f"{kind.lower()}s.{GROUP}" for kind in KINDS]
        self.tool("kubectl")("delete", "crd", "--ignore-not-found", *names)


def chart_values(image: str, guest_port: int) -> Json:
    """What the chart needs on the lab's node, whose Pods all share the host's network."""
    return {
        "image": {"repository": image, "tag": "test"},
        "replicaCount": 1,
        "strategy": {"type": "Recreate"},
        "listenAddress": "127.0.0.1",
        "guest": {"port": guest_port, "url": f"http://127.0.0.1:{guest_port}"},
        "metrics": {"port": ports.free_port()},
    }


@contextmanager
def started() -> Iterator[SpareCluster]:
    tools = _STATE / "kubernetes/tools"
    tools.parent.mkdir(parents=True, exist_ok=True)
    with (_STATE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tools.is_symlink():
            tools.symlink_to(lab.KUBERNETES_TOOLS)
        _lab("reset")
        try:
            _lab("up")
            cluster = SpareCluster()
            with shown_on_failure("the operator Pod's log", lambda: tail(cluster.operator_log())):
                yield cluster
        finally:
            _lab("reset")
