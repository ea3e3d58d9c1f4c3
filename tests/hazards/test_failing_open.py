"""When the daemon, a host or a resource is gone, traffic goes on and the gauges are right."""

import ctypes
import os
import resource
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from hazards.calls import libc
from hazards.hosting import (DELAY_S, DOWN, NOBODY, environment, in_host, pair, reasons, receive,
                             round_trip_s)
from support.build import PYTHON
from support.waiting import assert_took, wait_for_listener, wait_until

ECHO = """
import socket, sys, threading
def echo(sock):
    while data := sock.recv(65536):
        sock.sendall(data)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    threading.Thread(target=echo, args=listener.accept()[:1]).start()
"""


@pytest.fixture
def start_echo(start, socket_path, port):
    def start_one(**options):
        process = start(PYTHON, "-Sc", ECHO, port, env=environment(socket_path), **options)
        wait_for_listener(port, process)
        return process
    return start_one


@pytest.mark.parametrize("stream", ["down", "up"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_faults_end_with_the_daemon(start_daemon, start_echo, connect, port, stream, ending):
    daemon, client = start_daemon()
    host = start_echo()
    client.add(f"stream={stream} cut=hang")
    peer = connect(port)
    peer.send(b"held")
    assert peer.stays_quiet(0.2)

    daemon.send_signal(ending)
    ended_at = time.monotonic()
    assert_took(peer.wait_for_text(b"held") - ended_at, 0, slack_s=2.5)
    assert round_trip_s(connect(port)) < 1
    assert host.poll() is None


def test_host_attaches_to_a_later_daemon_and_again_after_a_restart(start_daemon, start_echo,
                                                                   connect, port):
    host = start_echo(stderr=subprocess.PIPE)
    peer = connect(port)
    round_trip_s(peer)
    assert b"no daemon is listening" in host.stderr.readline()
    for _ in range(2):
        daemon, client = start_daemon()
        wait_until(client.connections, "the open connection to be listed")
        client.add(DOWN)
        assert_took(round_trip_s(peer), DELAY_S)
        assert_took(round_trip_s(connect(port)), DELAY_S)
        daemon.kill()
        daemon.wait()


def test_killed_host_leaves_the_gauges_right(start_daemon, start_echo, connect, port):
    client = start_daemon()[1]
    host = start_echo()
    rule = client.add("cut=hang")
    for _ in range(3):
        connect(port).send(b"x")
    wait_until(lambda: rule.stats()["applied"] == rule.stats()["active"] == 3)

    host.kill()
    wait_until(lambda: not client.stats()["processes"], "the process to go")
    stats = client.stats()
    assert (stats["connections"]["open"], stats["connections"]["total"]) == (0, 3)
    assert (rule.stats()["active"], rule.stats()["applied"], stats["bytes"]["up"]) == (0, 3, 3)


def test_nginx_reload_keeps_held_bytes_and_faults(snag, servers, connect):
    nginx = servers.nginx(workers=2)
    wait_until(lambda: len(snag.stats()["processes"]) == 3)
    before = {each["pid"] for each in snag.stats()["processes"]}
    rule = snag.add("delay=500ms")
    request = b"GET /no-such-page HTTP/1.0\r\n\r\n"
    old = connect(nginx.port)
    sent_at = old.send(request)
    wait_until(lambda: rule.stats()["applied"])

    nginx.process.send_signal(signal.SIGHUP)
    assert_took(old.wait_for_text(b"</html>") - sent_at, 0.5)
    wait_until(lambda: before & {each["pid"] for each in snag.stats()["processes"]}
               == {nginx.process.pid}, "the old workers to go")
    new = connect(nginx.port)
    sent_at = new.send(request)
    assert_took(new.wait_for_text(b"</html>") - sent_at, 0.5)


@pytest.mark.parametrize("stream", ["down", "up"])
@in_host
def test_out_of_descriptors(snag, stream):
    near, far = pair()
    sender, receiver = (near, far) if stream == "down" else (far, near)
    epoll = select.epoll()
    epoll.register(receiver, select.EPOLLIN)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    lowest_free = os.dup(0)
    os.close(lowest_free)
    # One is left for the API's socket, and the pump needs two.
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 1, limits[1]))
    try:
        rule = snag.add(f"side=server stream={stream} delay=1h")
        sender.send(b"x")
        assert epoll.poll(5, 1)
        assert receiver.recv(1) == b"x"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "out of descriptors" in reasons(snag)
    assert snag.stats()["connections"]["untracked"] == 1


@in_host
def test_out_of_memory(snag):
    near, far = pair()
    rule = snag.add("side=server delay=1h")
    near.send(b"x")
    data = bytes(range(256)) * 65536
    view, scratch = memoryview(data), bytearray(len(data) + 1)
    arrived = memoryview(scratch)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (4 << 20), limits[1]))
    while arrived:
        readable, writable, _ = select.select([far], [near] if view else [], [], 10)
        assert readable or writable
        if readable:
            arrived = arrived[far.recv_into(arrived):]
        if writable:
            view = view[near.send(view, socket.MSG_DONTWAIT):]

    resource.setrlimit(resource.RLIMIT_AS, limits)
    assert scratch == b"x" + data
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "out of memory" in reasons(snag)
    near.close()
    assert receive(far, 1) == b""


def become_unprivileged():
    """RLIMIT_NPROC does not bind root."""
    if os.getuid() == 0:
        os.setuid(NOBODY)


@pytest.mark.parametrize("call", ["setrlimit", "setrlimit64", "prlimit", "prlimit64"])
@in_host
def test_host_that_forbids_itself_threads_still_has_its_faults(snag, call):
    snag.add(DOWN)
    become_unprivileged()
    arguments = [resource.RLIMIT_NPROC, bytes(16)]
    assert libc[call](*([0, *arguments, None] if "prlimit" in call else arguments)) == 0
    time.sleep(1.2)  # longer than an idle pump would stay
    near, far = pair()
    sent_at = time.monotonic()
    near.send(b"x")
    assert far.recv(1) == b"x"
    assert_took(time.monotonic() - sent_at, DELAY_S)


@in_host
def test_out_of_threads(snag):
    rule = snag.add("side=server delay=1h")
    if not (child := os.fork()):
        become_unprivileged()
        ctypes.CDLL("libc.so.6").setrlimit(resource.RLIMIT_NPROC, bytes(16))  # past the hook
        near, far = pair()
        near.send(b"x")
        os._exit(far.recv(1) != b"x")
    assert os.waitpid(child, 0)[1] == 0
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "threads" in reasons(snag)
