"""Daemons that a test stops, kills and starts again, and hosts that outlive them."""

import subprocess
from pathlib import Path

import pytest

from hazards.hosting import environment
from snag import Client
from support.build import PYTHON, SNAG
from support.waiting import wait_for_listener


@pytest.fixture
def socket_path(tmp_path_factory):
    return tmp_path_factory.mktemp("d") / "s"


@pytest.fixture
def start_daemon(start, socket_path):
    def start_one(*options, prefix=(), **popen_options):
        process = start(*prefix, SNAG, "daemon", "--socket", socket_path, "--dashboard", "off",
                        *options, **popen_options)
        wait_for_listener(str(socket_path), process)
        return process, Client(socket_path)
    return start_one


@pytest.fixture
def start_sleeper(start, port):
    """Starts hosts/sleeper.py under the daemon at `path`, or under none."""
    def start_one(path, *arguments, prefix=()):
        process = start(*prefix, PYTHON, "-S", Path(__file__).parent / "hosts" / "sleeper.py", port,
                        *arguments, env=environment(path) if path else {}, text=True, bufsize=1,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        wait_for_listener(port, process)
        return process
    return start_one
