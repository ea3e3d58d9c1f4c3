"""A connection that HTTP rules only inspect is like an idle one, and still feels every change."""

import os
import select
import signal
import socket
import tempfile
import time
from contextlib import closing

import pytest

from hazards.calls import unhooked
from hazards.hosting import (DELAY_S, UP, IDLE_THREADS, Background, environment, error_of, in_host,
                             pair, receive, thread_count)
from support.dialogue import http_get
from support.peer import RESET
from support.servers import Servers
from support.site import HELLO
from support.waiting import assert_took, wait_until

INSPECT = "side=server path=/never status=503"
REQUEST = http_get("/a")


def response(body):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def rested(snag):
    """A connection that has carried one exchange under a rule that does not match it."""
    snag.add(INSPECT)
    near, far = pair()
    far.send(REQUEST)
    assert near.recv(999) == REQUEST
    near.send(response(b"x"))
    assert far.recv(999) == response(b"x")
    return near, far


def ask(peer):
    size = peer.size
    peer.send(http_get("/hello"))
    wait_until(lambda: peer.data[size:].endswith(HELLO), "the response")
    return peer.data[size:]


@pytest.mark.parametrize("words", [INSPECT, "set_header=X-Seen:1"])
def test_a_server_gets_no_thread(snag, nginx, connect, words):
    snag.add(words)
    for _ in range(3):
        peer = connect(nginx.address)
        assert (b"X-Seen: 1" in ask(peer)) == ("X-Seen" in words)
        worker = max(snag.connections(), key=lambda connection: connection["id"])["pid"]
        assert thread_count(worker) == IDLE_THREADS
        peer.close()


def test_a_sleeping_host_is_cut_by_a_new_rule(snag, nginx, connect):
    snag.add(INSPECT)
    peer = connect(nginx.address)
    ask(peer)
    began = time.monotonic()
    snag.add("cut=reset cut_after=150ms")
    assert peer.wait_for_end() == RESET
    assert_took(peer.ended_at - began, DELAY_S)


def test_a_stopped_daemon_ends_the_edits(start_daemon, socket_path, connect, cleanup):
    daemon, snag = start_daemon()
    snag.add("set_header=X-Seen:1")
    servers = cleanup.enter_context(closing(Servers(environment(socket_path))))
    peer = connect(servers.nginx().address)
    assert b"X-Seen" in ask(peer)
    daemon.send_signal(signal.SIGSTOP)
    wait_until(lambda: b"X-Seen" not in ask(peer), "the heartbeat to go stale")
    daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: b"X-Seen" in ask(peer), "the rule to be back")


@pytest.mark.parametrize("wait", ["recv", "epoll", "poll"])
@in_host
def test_a_wait_that_began_before_a_delay_heeds_it(snag, wait):
    near, far = rested(snag)
    poller = select.epoll() if wait == "epoll" else select.poll()
    poller.register(near, select.POLLIN)

    def read():
        if wait != "recv":
            poller.poll()
        return near.recv(999, 0 if wait == "recv" else socket.MSG_DONTWAIT), time.monotonic()

    reader = Background(read).asleep()
    snag.add(UP)
    sent_at = time.monotonic()
    far.send(REQUEST)
    data, got_at = reader.result()
    assert data == REQUEST
    assert_took(got_at - sent_at, DELAY_S)


@pytest.mark.parametrize("body_bytes", [3000, 20_000])
@in_host
def test_a_full_socket_loses_and_reorders_nothing(snag, body_bytes):
    near, far = rested(snag)
    count = 12_000_000 // body_bytes
    asking = Background(far.sendall, REQUEST * count)
    assert receive(near, len(REQUEST) * count) == REQUEST * count
    asking.result()
    responses = [response(b"%09d " % index * (body_bytes // 10)) for index in range(count)]
    writer = Background(lambda: [near.sendall(each) for each in responses]).asleep()
    assert receive(far, sum(map(len, responses))) == b"".join(responses)
    writer.result()


@in_host
def test_a_request_is_seen_across_more_buffers_than_one_slice_has(snag):
    near, far = rested(snag)
    snag.add("side=server path=/a set_header=X-Seen:1")
    far.send(REQUEST)
    buffers = [bytearray(1) for _ in range(100)]
    assert near.recvmsg_into(buffers)[0] == len(REQUEST)
    assert b"".join(buffers).startswith(REQUEST)
    near.sendmsg([bytes([byte]) for byte in response(b"x")])
    edited = response(b"x").replace(b"\r\n\r\n", b"\r\nX-Seen: 1\r\n\r\n")
    assert receive(far, len(edited)) == edited


@in_host
def test_a_file_that_took_the_number_unseen_is_left_alone(snag):
    near, far = rested(snag)
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(b"GET /")
        file.seek(0)
        unhooked.dup2(file.fileno(), near.fileno())
        assert os.read(near.fileno(), 99) == b"GET /"


@in_host
def test_errors_are_the_kernels(snag):
    near, far = rested(snag)
    assert error_of(near.recv, 1, socket.MSG_DONTWAIT) == "EAGAIN"
    far.send(REQUEST)
    near.recv(999)
    far.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    far.close()
    select.select([near], [], [])
    assert [error_of(near.send, response(b"x")) for _ in range(2)] == ["ECONNRESET", "EPIPE"]
