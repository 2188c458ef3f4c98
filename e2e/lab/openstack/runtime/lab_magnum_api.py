"""Magnum's API, which here lets other clients than Hotplate wait until a new cluster can be shown.

Magnum answers 400 between storing a cluster and storing its node groups. Heat takes that for a
failed create, so a comparison with Heat would depend on chance. Hotplate must cope with it.
"""

import time
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from magnum.wsgi.api import application as _api
from webob import Request

TOO_EARLY = b"field/attribute master_count"
PAUSE_SECONDS, MOST_PAUSES = 0.2, 100


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Serve one request."""
    request = Request(environ)
    may_wait = request.method == "GET" and not (request.user_agent or "").startswith("hotplate/")
    # Serving a request changes its environ, and the access log reads the user from the first one.
    untouched = dict(environ)
    response = request.get_response(_api)
    for _ in range(MOST_PAUSES):
        if not may_wait or TOO_EARLY not in response.body:
            break
        time.sleep(PAUSE_SECONDS)
        response = Request(dict(untouched)).get_response(_api)
    return list(response(environ, start_response))
