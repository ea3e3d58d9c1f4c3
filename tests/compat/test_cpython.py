"""CPython's own socket tests, as outside evidence that the shim does no harm.

Each module runs three times, each in a network namespace that has only loopback: without the shim,
attached with no rule, and under a delay.
"""

import collections
import json
import os

import pytest
from snag import Daemon

from compat.subjects import HOSTS
from support.build import LIBSNAG, PYTHON

# The parts of test_asyncio that use real sockets. SNAG_CPYTHON_MODULES=test_asyncio runs all of it.
ASYNCIO_MODULES = ["base_events", "buffered_proto", "events", "sendfile", "server", "sock_lowlevel",
                   "ssl", "sslproto", "streams", "subprocess", "unix_events"]
MODULES = os.environ.get("SNAG_CPYTHON_MODULES", "").split() or [
    "test_socket", "test_selectors", "test_epoll", "test_poll",
    *(f"test_asyncio.test_{name}" for name in ASYNCIO_MODULES)]

# Tests that count on bytes crossing loopback in no time, which a real network would fail too.
ASSUME_NO_LATENCY = {"test.test_epoll.TestEPoll.test_control_and_wait"}
# This one, of CPython 3.13, counts on the path holding little more than the sockets' buffers.
ASSUME_A_SHORT_PATH = {"test.test_asyncio.test_server.TestServer2.test_abort_clients"}

ISOLATED = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"]),
            "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]


def differences(expected, outcomes):
    return {name: outcomes.get(name) for name in expected.keys() | outcomes.keys()
            if expected.get(name) != outcomes.get(name)}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("module", MODULES)
def test_results_equal_those_without_the_shim(module, start, cleanup, tmp_path):
    idle, delaying = (cleanup.enter_context(Daemon()) for _ in range(2))
    delaying.add("delay=1ms")

    runs = {}
    for name, daemon in [("plain", None), ("idle", idle), ("delayed", delaying)]:
        folder = tmp_path / name
        folder.mkdir()
        preload = [f"LD_PRELOAD={LIBSNAG}", f"SNAG_SOCKET={daemon.socket}"] if daemon else []
        runs[name] = start(*ISOLATED, "env", *preload, PYTHON, HOSTS / "run_cpython_suite.py",
                           module, "results.json", cwd=folder,
                           stderr=cleanup.enter_context((folder / "log").open("w")))

    results = {}
    for name, process in runs.items():
        process.wait()
        log = (tmp_path / name / "log").read_text(errors="replace")
        print(name, log[log.find("=" * 70):] if "=" * 70 in log else log[-300:])
        assert process.returncode == 0
        results[name] = json.loads((tmp_path / name / "results.json").read_text())
        print(name, dict(collections.Counter(results[name].values())))

    assert "passed" in results["plain"].values()
    assert differences(results["plain"], results["idle"]) == {}
    delayed = differences(results["plain"], results["delayed"])
    assert delayed.keys() - ASSUME_NO_LATENCY - ASSUME_A_SHORT_PATH == set()
    assert idle.stats()["faults"] == 0
    assert bool(idle.stats()["connections"]["total"]) == bool(delaying.stats()["faults"])
