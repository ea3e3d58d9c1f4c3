"""Fixtures of the HTTP suite."""

import contextlib
from pathlib import Path

import pytest

from support.build import NODE
from support.engines import engine  # noqa: F401
from support.waiting import wait_until

pytest.register_assert_rewrite("http_faults.wire")


@pytest.fixture
def skip_reasons(snag):
    """Waits for a fault to be skipped, and returns the reasons so far."""
    def reasons():
        return [event["reason"] for event in snag.events() if event["type"] == "skipped"]
    return lambda: wait_until(reasons, "a skipped fault")


@pytest.fixture
def session(cleanup):
    """`session(server)` gives a function that makes requests on one kept connection."""
    def open_session(server):
        connection = cleanup.enter_context(contextlib.closing(server.http()))

        def request(path, method="GET", body=None, headers=None):
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        return request
    return open_session


@pytest.fixture
def streaming_server(servers):
    """Preloaded Node, with the routes of hosts/streaming_server.js."""
    address = servers.new_address()
    script = Path(__file__).parent / "hosts/streaming_server.js"
    return servers.launch("node", address, [NODE, script, *address])
