import functools

import pytest
from snag import Daemon

from api.flooding import ready_flood
from api.wire import TOKEN, Api


@pytest.fixture
def api(snag):
    """The test's daemon, on its Unix socket."""
    return Api(snag.socket)


@pytest.fixture
def served(port):
    """A daemon that also has a TCP port."""
    with Daemon("--token", TOKEN, dashboard=f"127.0.0.1:{port}") as daemon:
        yield daemon


@pytest.fixture
def remote(served, port):
    """`served`, over TCP with its token."""
    return Api(port, {"Authorization": f"Bearer {TOKEN}", "Host": f"127.0.0.1:{port}"})


@pytest.fixture
def flood(snag, start):
    return functools.partial(ready_flood, snag, start)
