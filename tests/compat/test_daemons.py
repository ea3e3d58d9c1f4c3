"""Sandboxed and forking daemons under `snag run`: whole with no rule, and under each fault.

Where one of a daemon's processes can have no faults, that must be reported.
"""

import contextlib
import signal
import subprocess
import time

import pytest
from snag import Client

from compat.daemons import DAEMONS, PAYLOAD, ssh_command
from hazards.hosting import reasons
from support import processes
from support.build import SNAG
from support.servers import Servers
from support.waiting import assert_took, wait_until

every_daemon = pytest.mark.parametrize(
    "running", [f"{name}{option}" for name in DAEMONS for option in ("", " --relay")],
    indirect=True)
both_streams = pytest.mark.parametrize("stream", ["down", "up"])


class Running:
    def __init__(self, servers, name, *options):
        socket = servers.new_folder() / "snag.sock"
        self.daemon = DAEMONS[name]
        self.skip = None if options else self.daemon.skip  # the relay reaches every process
        self.server = self.daemon.start(servers, [SNAG, "run", *options, "--quiet", "--socket",
                                                  socket, "--dashboard", "off", "--"])
        self.snag = Client(socket)

    def add(self, words):
        return self.snag.add(f"{self.server.match} {words}")

    def fetch(self):
        """How long the payload took."""
        began = time.monotonic()
        is_whole = self.daemon.fetch(self.server) == PAYLOAD
        assert is_whole
        return time.monotonic() - began

    def assert_reported(self, rule):
        if self.skip:
            wait_until(lambda: rule.stats()["skipped"], "a skipped fault")
            assert self.skip in reasons(self.snag)
        else:
            assert rule.stats()["skipped"] == 0, reasons(self.snag)
        assert self.snag.stats()["lost_bytes"] == 0


@pytest.fixture(scope="module")
def running(request):
    with contextlib.closing(Servers()) as servers:
        started = Running(servers, *request.param.split())
        yield started
        processes.stop(started.server.process, signal.SIGTERM)


@pytest.fixture(autouse=True)
def recovery(running):
    # A server may close the last test's connection late, and a new rule would match that too.
    wait_until(lambda: not running.snag.connections(), "the earlier connections to close")
    running.snag.reset_stats()
    yield
    running.snag.clear()
    running.fetch()


@every_daemon
def test_no_rule(running):
    running.fetch()
    stats = running.snag.stats()
    assert stats["connections"]["total"] >= 1
    assert stats["faults"] == 0


@every_daemon
@both_streams
@pytest.mark.parametrize("words", ["delay=40ms", "drip=9kB/4ms delay=40ms"])
def test_lossless_fault(running, stream, words):
    rule = running.add(f"{words} stream={stream}")
    elapsed_s = running.fetch()
    running.assert_reported(rule)
    assert elapsed_s >= 0.04
    assert rule.stats()["matched"] == rule.stats()["applied"] == 1


@every_daemon
def test_reset(running):
    rule = running.add("cut=reset cut_after=0s")
    with pytest.raises((OSError, EOFError)):
        running.fetch()
    assert rule.stats()["applied"] == 1


@pytest.mark.parametrize("running", ["sshd"], indirect=True)
@both_streams
def test_case_20_a_session_of_sshd_has_its_faults(running, start, stream):
    client = start(*ssh_command(running.server, "cat"), stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE, bufsize=0)

    def round_trip_s():
        began = time.monotonic()
        client.stdin.write(b"line\n")
        while client.stdout.readline() != b"line\n":
            assert client.poll() is None
        return time.monotonic() - began

    round_trip_s()
    running.add(f"delay=200ms stream={stream}")
    assert_took(round_trip_s(), 0.2)
    running.snag.cut(running.snag.connections()[-1]["id"])
    assert client.wait(10) == 255


@pytest.mark.parametrize("running", ["socat"], indirect=True)
def test_case_27_socat_echoes_late(running, connect):
    running.add("stream=up delay=30ms")
    for _ in range(5):
        peer = connect(running.server.address)
        sent_at = peer.send(b"echo")
        peer.shutdown()
        assert_took(peer.wait_for_text(b"echo") - sent_at, 0.03)


@pytest.mark.parametrize("running", ["python-cgi"], indirect=True)
def test_case_28_a_cgi_script_writes_after_its_server(running, connect):
    running.add("drip=10B/20ms")
    peer = connect(running.server.address)
    sent_at = peer.send(b"POST /cgi-bin/echo HTTP/1.0\r\nContent-Length: 4\r\n\r\nbody")
    peer.wait_for_end()
    lines = peer.data.split(b"\r\n")
    assert [line.split(b" ")[0] for line in lines] == [
        b"HTTP/1.0", b"Server:", b"Date:", b"Content-Type:", b"", b"body"]
    assert peer.time_of(100) - sent_at >= 0.18
