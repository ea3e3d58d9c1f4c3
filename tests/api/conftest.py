import subprocess

import pytest
from snag import Daemon

from api.wire import TOKEN, Api
from support import build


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
    """`flood(connections, events_per_s, seconds)` readies tests/drivers/event_flood.c."""
    def ready(*numbers):
        snag.add("side=server delay=1ms", id="flood")
        process = start(build.program("event_flood"), snag.socket, *numbers, text=True, bufsize=1,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        return process
    return ready
