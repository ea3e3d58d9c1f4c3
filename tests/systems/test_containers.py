"""Case 55: hosts in namespaces of their own, which reach the daemon through a mounted socket."""

import os
import signal
from pathlib import Path

import pytest
from snag import Client

from support import processes
from support.build import SNAG
from support.waiting import wait_until
from systems.helper import PUPPET, Puppet, join, node_of

CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
FORK = "(lambda: os.fork() or time.sleep(600))"


@pytest.fixture(params=["outside", "sibling"])
def snag(request, start, runtime):
    """In a sibling namespace, the daemon gets no pid from SO_PEERCRED."""
    socket = runtime / "snag.sock"
    start(*CONTAINER * (request.param == "sibling"), SNAG, "daemon", "--dashboard=off", "--socket",
          socket)
    wait_until(socket.exists)
    client = Client(socket)
    wait_until(lambda: processes.run_snag("rules", "--socket", socket, status=None).returncode == 0)
    return client


@pytest.fixture
def container(snag, start, preload):
    """Its process has the pid 1, and finds the socket at a path of its own."""
    def start_container(name, *prefix, network="", setup="true"):
        variables = [] if prefix else [f"LD_PRELOAD={preload['LD_PRELOAD']}", f"SNAG_NAME={name}"]
        script = (f"{'ip link set lo up;' * bool(network)} {setup}; "
                  f'mount --bind {Path(snag.socket).parent} /mnt; exec "$@"')
        puppet = Puppet(start(*CONTAINER, *network.split(), "sh", "-ec", script, "-", "env",
                              "SNAG_SOCKET=/mnt/snag.sock", *variables, *prefix, *PUPPET,
                              **Puppet.PIPES))
        puppet("os.getpid")
        return puppet
    return start_container


def counts(snag):
    return {node["name"]: len(node["processes"]) for node in snag.nodes()}


def test_equal_pids_are_counted_apart_until_each_is_killed(snag, container):
    a, b = container("a"), container("b")
    assert a("os.getpid") == b("os.getpid") == 1
    workers = [a(FORK), a(FORK), b(FORK)]
    wait_until(lambda: counts(snag) == {"a": 3, "b": 2}, "the workers")
    assert len(snag.stats()["processes"]) == 5

    a("os.kill", workers[0], int(signal.SIGKILL))
    a("os.waitpid", workers[0], 0)
    assert counts(snag) == {"a": 2, "b": 2}
    link = join(a, b)
    with snag.rule("node=b cut=reset cut_after=0s"):
        assert a("hear", link[0]) == "ConnectionResetError"
    assert snag.stats()["connections"]["total"] == 2
    os.killpg(b.process.pid, signal.SIGKILL)
    wait_until(lambda: counts(snag) == {"a": 2, "b": 0}, "the container's end")
    assert node_of(snag, "b")["state"] == "exited"
    assert {each["node"] for each in snag.connections()} <= {"a"}


def test_an_exec_is_counted_once_and_a_main_thread_may_end(snag, container):
    a = container("a")
    again = [PUPPET[0], "-c", f"print(0, flush=True); exec(open({PUPPET[-1]!r}).read())"]
    assert a("os.execv", again[0], again) == 0
    assert a("os.system", "true") == 0
    assert counts(snag) == {"a": 1}
    a.order("__import__('threading').Timer(0.3, print, [0], {'flush': True}).start() or "
            "__import__('threading').Timer(600, int).start() or "
            "__import__('ctypes').CDLL(None).pthread_exit(0)")
    assert a.answer() == 0
    assert counts(snag) == {"a": 1}


def test_relayed_containers_are_counted_too(snag, container):
    a, b = (container(name, SNAG, "run", "--attach", "--relay", "--name", name, "--")
            for name in "ab")
    link = join(a, b)
    assert counts(snag) == {"a": 1, "b": 1}
    assert len(node_of(snag, "b")["ports"]) == 1
    with snag.partition("a", "b"):
        a("say", link[0], "hello")
        assert b("hear", link[1], 0.2) == "TimeoutError"
    assert snag.service("b", "pause")["state"] == "paused"
    os.killpg(b.process.pid, signal.SIGKILL)
    wait_until(lambda: counts(snag) == {"a": 1, "b": 0}, "the container's end")


def test_each_network_has_its_own_ports_and_addresses(snag, container):
    """No packet can pass between them, so a dial that no rule refuses fails in another way."""
    a = container("a", network="--net")
    b = container("b", network="--net", setup="ip address add 10.9.0.2/32 dev lo")
    a("listen", 6379, "0.0.0.0")
    b("listen", 6379, "0.0.0.0")
    assert node_of(snag, "b")["ports"] == [6379]
    snag.add("side=client peer_node=b connect=refuse")
    assert [a("dial", 6379, host) for host in ("127.0.0.1", "10.9.0.2", "10.9.0.3")] == [
        0, "ConnectionRefusedError", "OSError"]
    assert b("dial", 6379) == "ConnectionRefusedError"
