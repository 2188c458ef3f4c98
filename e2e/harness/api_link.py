"""A line to the Kubernetes API server that a test can cut, for one operator alone."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Literal
from urllib.parse import urlsplit

import yaml

from .kube import Kube


class ApiLink(ThreadingTCPServer):
    """`refusing` is an API server that is down, and `silent` a network that drops packets."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, kube: Kube, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.state: Literal["up", "refusing", "silent"] = "up"
        self.upstream = ("127.0.0.1", urlsplit(kube.url).port)
        port = self.server_address[1]
        flat = kube.tool("kubectl")("config", "view", "--raw", "--flatten").stdout
        config = yaml.safe_load(flat)
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        kubeconfig = folder / f"kubeconfig-{port}"
        kubeconfig.write_text(yaml.safe_dump(config))
        self.env = {"KUBECONFIG": str(kubeconfig)}


class _Relay(BaseRequestHandler):
    server: ApiLink

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            other = {self.request: upstream, upstream: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            lost = False
            while self.server.state != "refusing" and not (lost and self.server.state == "up"):
                for end in select.select(list(other), [], [], 0.1)[0]:
                    if not (data := end.recv(65536)):
                        return
                    lost = lost or self.server.state != "up"
                    if not lost:
                        other[end].sendall(data)


@contextmanager
def started(kube: Kube, folder: Path) -> Iterator[ApiLink]:
    with ApiLink(kube, folder) as link:
        threading.Thread(target=link.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield link
        finally:
            link.state = "refusing"
            link.shutdown()
