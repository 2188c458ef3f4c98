"""A listener to which the configs in the guests report."""

import http.server
import threading

import pytest


@pytest.fixture
def heard(guest_port):
    """The paths that guests have asked of `heard.url`, in order. They outlast the guests."""

    class Paths(list):
        url = f"http://127.0.0.1:{guest_port}"

    paths = Paths()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path.lstrip("/"))
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", guest_port), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield paths
        listener.shutdown()
