"""Fixtures for every suite. Helpers that need no fixture are in support/.

`snag` is the Python client's own fixture: a daemon for one test, with no rules.
"""

import contextlib
import os
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("support")

from support import build, engines, ports, processes  # noqa: E402
from support.peer import Peer  # noqa: E402
from support.servers import WEB_SERVERS, Servers  # noqa: E402

pytest_plugins = ["snag.pytest_plugin"]

os.environ["SNAG_BINARY"] = str(build.SNAG)
os.environ.pop("SNAG_SOCKET", None)
for name in ("http_proxy", "https_proxy", "all_proxy"):
    os.environ.pop(name, None)
    os.environ.pop(name.upper(), None)

# A run in the background, or under nohup, ignores these, and so would every program it starts.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    items[:] = filter(engines.applies, items)


@pytest.fixture(autouse=True)
def release_ports():
    """Gives back the ports that a test claimed. Those of wider fixtures stay claimed."""
    claimed = ports.claimed_ports()
    yield
    ports.release_ports(keep=claimed)


@pytest.fixture
def port():
    return ports.free_port()


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def cli(snag):
    """`cli("add", "slow", "delay=1s", status=0)` runs the CLI against this test's daemon."""
    def run(*arguments, env=None, **options):
        return processes.run_snag(*arguments, env={"SNAG_SOCKET": snag.socket, **(env or {})},
                                  **options)
    return run


@pytest.fixture
def engine():
    """The folders of wire tests have each engine in turn: see support/engines.py."""
    return "shim"


@pytest.fixture
def preload(snag, engine):
    """The variables that put a program under this test's daemon, and under its engine."""
    return engines.variables(engine, snag.socket)


@pytest.fixture
def start(cleanup):
    """`start(*command, env={...}, **popen_options)`; its process group ends after the test."""
    def start_process(*command, **options) -> subprocess.Popen:
        process = processes.start(*command, **options)
        cleanup.callback(processes.stop, process)
        return process
    return start_process


@pytest.fixture
def connect(cleanup):
    """`connect(where)` gives a recording Peer, closed after the test."""
    return lambda where, **options: cleanup.enter_context(Peer.dial(where, **options))


@pytest.fixture
def servers(preload):
    """Starts preloaded servers: `servers.nginx(family="ipv6", workers=2)`."""
    with contextlib.closing(Servers(preload)) as started:
        yield started


@pytest.fixture
def plain_servers():
    """Starts servers that are not preloaded, and needs no daemon."""
    with contextlib.closing(Servers()) as started:
        yield started


@pytest.fixture
def nginx(servers):
    return servers.nginx()


@pytest.fixture
def redis(servers):
    return servers.redis()


@pytest.fixture
def node(servers):
    return servers.node()


@pytest.fixture
def python_server(servers):
    return servers.python()


@pytest.fixture(params=WEB_SERVERS)
def web_server(request, servers):
    """Preloaded nginx, Node and Python in turn, serving the routes of support/site.py."""
    return servers.start(request.param)
