"""`cut=blackhole`: the kernel's own timers run out, at both ends."""

import contextlib
import errno
import os
import signal
import socket
import time

import pytest

from support.build import PYTHON
from support.ports import listen
from support.processes import family, run
from support.waiting import assert_took, wait_until

KEEPS_ALIVE = "SO_KEEPALIVE=1, TCP_KEEPIDLE=1, TCP_KEEPINTVL=1, TCP_KEEPCNT=1"


@pytest.fixture
def link(cleanup, puppet):
    """`link(options)` has the puppet dial with those, and gives the other end."""
    def open_link(options="", version="ipv4"):
        host = {"ipv4": "127.0.0.1", "ipv6": "::1"}[version]
        listener = cleanup.enter_context(socket.create_server(
            (host, 0), family=socket.AF_INET6) if version == "ipv6" else listen())
        assert puppet(f"dial({host!r}, {listener.getsockname()[1]}, {options})") == host
        peer = cleanup.enter_context(listener.accept()[0])
        peer.settimeout(20)
        return peer
    return open_link


def is_acknowledged(peer):
    """Sends a byte, and says whether the other end takes it."""
    peer.send(b"?")
    time.sleep(0.1)
    return not any(peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 28)[24:])


@pytest.mark.parametrize("version", ["ipv4", "ipv6"])
def test_keep_alives_run_out_in_a_host_that_is_asleep(snag, puppet, link, version):
    began = time.monotonic()
    link(KEEPS_ALIVE, version)
    puppet.begin("sock.recv(9)")
    time.sleep(0.05)
    snag.add("cut=blackhole")
    assert puppet.finish() == "ETIMEDOUT"
    assert_took(time.monotonic() - began, 2, 3)


def test_they_pass_under_a_hang(snag, puppet, link):
    peer = link(KEEPS_ALIVE)
    snag.add("cut=hang stream=both duration=2500ms")
    peer.send(b"late")
    assert puppet("sock.recv(9)") == b"late"


def test_what_the_link_has_held_is_lost_with_it(snag, puppet, link):
    snag.add("cut=blackhole cut_after=3B")
    link(KEEPS_ALIVE).send(b"abcdef")
    assert [puppet("sock.recv(9)") for _ in range(2)] == [b"abc", "ETIMEDOUT"]


def test_the_user_timeout_runs_out(snag, puppet, link):
    peer = link("TCP_USER_TIMEOUT=700")
    snag.add("cut=blackhole").wait()
    assert puppet("sock.send(b'lost') and sock.recv(9)") == "ETIMEDOUT"
    assert_took(puppet.took_s, 0.7, 3)
    peer.settimeout(0.05)
    with pytest.raises((socket.timeout, ConnectionResetError)):
        peer.recv(9)


@pytest.mark.parametrize("option", ["keep_alive", "user_timeout"])
def test_the_peers_timers_run_out_too(snag, link, option):
    peer = link()
    snag.add("cut=blackhole").wait()
    if option == "keep_alive":
        for name in socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT:
            peer.setsockopt(socket.IPPROTO_TCP, name, 1)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    else:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 500)
        peer.send(b"lost")
    with pytest.raises(OSError) as failure:
        peer.recv(9)
    assert failure.value.errno == errno.ETIMEDOUT


def test_no_byte_is_lost_if_it_lifts_first(snag, puppet, link):
    peer = link()
    rule = snag.add("cut=blackhole")
    rule.wait()
    assert not is_acknowledged(peer)
    puppet("sock.sendall(b'up' * 5000) or sock.shutdown(socket.SHUT_WR)")
    peer.settimeout(0.2)
    with pytest.raises(socket.timeout):
        peer.recv(9)
    rule.remove()
    peer.settimeout(20)
    assert b"".join(iter(lambda: peer.recv(9999), b"")) == b"up" * 5000
    assert puppet("sock.recv(9)") == b"?"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_the_daemon_while_the_host_sleeps(snag, puppet, link, how):
    peer = link()
    puppet.begin("sock.recv(9)")
    time.sleep(0.05)
    snag.add("cut=blackhole").wait()
    assert not is_acknowledged(peer)
    snag.process.send_signal(how)
    assert puppet.finish() == b"?"


def test_it_spares_other_connections(snag, puppet, link):
    dead = link()
    puppet("globals().update(kept=sock)")
    snag.add(f"port={dead.getsockname()[1]} cut=blackhole").wait()
    link().send(b"fine")
    assert puppet("sock.recv(9)") == b"fine"


def test_a_program_that_has_given_up_leaves_nothing_behind(snag, puppet, link):
    peer = link("TCP_USER_TIMEOUT=100")
    rule = snag.add("cut=blackhole")
    rule.wait()
    assert puppet("sock.send(b'lost') and sock.recv(9)") == "ETIMEDOUT"
    puppet("sock.close()")
    rule.remove()
    with pytest.raises(ConnectionResetError):
        peer.recv(9)
    wait_until(lambda: not snag.connections())


def test_a_client_that_exits_does_not_wait_for_the_link(snag, preload):
    rule = snag.add("side=client cut=blackhole")
    with listen() as listener:
        began = time.monotonic()
        run(PYTHON, "-c", "import socket; "
            f"socket.create_connection({listener.getsockname()}).send(b'lost')", env=preload,
            check=True)
    assert time.monotonic() - began < 5 and rule.stats()["skipped"] == 0


def test_one_step_fails_new_connections_and_cuts_open_ones(snag, puppet, link):
    peer = link()
    snag.add("connect=refuse cut=reset cut_after=0s")
    with pytest.raises(ConnectionResetError):
        peer.recv(9)
    assert puppet(f"dial(*{peer.getsockname()})") == "ECONNREFUSED"


@pytest.mark.parametrize("cut", ["blackhole", "reset cut_after=0s", "close cut_after=0s"])
@pytest.mark.parametrize("stream", ["down", "up"])
def test_no_byte_of_the_other_stream_outruns_a_cut(snag, puppet, link, cut, stream):
    """All are stopped, so that the engine meets the rule and the later bytes at once. The delay
    makes the cut the shim's own work, once its rule thread runs."""
    snag.add(f"delay=1ms stream={stream}")
    peer = link()
    *engine, program = family(puppet.process.pid)
    for pid in (*engine, program):
        os.kill(pid, signal.SIGSTOP)
    try:
        snag.add(f"cut={cut} stream={stream}")
        with contextlib.suppress(ConnectionError):  # the deputy may have cut it
            peer.send(b"late" * (stream == "up"))
        puppet.begin("sock.send(b'late')" if stream == "down" else "0")
        os.kill(program, signal.SIGCONT)
        puppet.finish()
    finally:
        for pid in (*engine, program):
            os.kill(pid, signal.SIGCONT)
    assert puppet("time.sleep(0.1) or sock.recv(9, socket.MSG_DONTWAIT)") != b"late"
    with contextlib.suppress(BlockingIOError, ConnectionError):
        peer.setblocking(False)
        assert peer.recv(9) == b""


def test_a_request_that_came_before_the_accept_is_held_too(snag, puppet, connect):
    snag.add("side=server cut=blackhole")
    port = puppet("(listener := socket.create_server(('127.0.0.1', 0))).getsockname()[1]")
    connect(port).send(b"early")
    assert puppet("(sock := listener.accept()[0]) and time.sleep(0.1)") is None
    assert puppet("sock.recv(9, socket.MSG_DONTWAIT)") == "EAGAIN"
