"""Each read-like and write-like call feels the faults, and keeps the kernel's manners."""

import fcntl
import os
import random
import select
import signal
import socket
import struct
import termios
import time

import pytest

from hazards.calls import READS, WRITES, read_with, write_with
from hazards.hosting import (DELAY_S, DOWN, UP, Background, error_of, in_host, pair, reasons,
                             receive, stopwatch)
from support.waiting import assert_took, wait_until

TEXT = b"the quick brown fox"


@pytest.mark.parametrize("call", WRITES)
@in_host
def test_write_is_untouched_then_delayed_then_cut(snag, call):
    near, far = pair()
    assert write_with(call, near, TEXT) == len(TEXT)
    assert receive(far, len(TEXT)) == TEXT

    with snag.rule(DOWN):
        elapsed = stopwatch()
        assert write_with(call, near, TEXT) == len(TEXT)
        assert receive(far, len(TEXT)) == TEXT
        assert_took(elapsed(), DELAY_S)

    snag.add("side=server cut=reset cut_after=9B")
    write_with(call, near, TEXT)
    assert receive(far, 9) == TEXT[:9]
    assert error_of(far.recv, 1) == "ECONNRESET"
    assert [error_of(write_with, call, near, TEXT) for _ in range(2)] == ["ECONNRESET", "EPIPE"]


@pytest.mark.parametrize("call", READS)
@in_host
def test_read_is_untouched_then_delayed_then_cut(snag, call):
    near, far = pair()
    far.send(TEXT)
    assert read_with(call, near, 100) == TEXT

    with snag.rule(UP):
        elapsed = stopwatch()
        far.send(TEXT)
        assert read_with(call, near, 100) == TEXT
        assert_took(elapsed(), DELAY_S)

    with snag.rule("side=server stream=up cut=hang"):
        far.send(TEXT)
        near.setblocking(False)
        assert error_of(read_with, call, near, 100) == "EAGAIN"
        near.setblocking(True)
    assert read_with(call, near, 100) == TEXT

    snag.add("side=server stream=up cut=reset cut_after=9B")
    far.send(TEXT)
    assert read_with(call, near, 100) == TEXT[:9]
    assert error_of(read_with, call, near, 100) == "ECONNRESET"
    assert read_with(call, near, 100) == b""


def readable_count(sock):
    return struct.unpack("i", fcntl.ioctl(sock, termios.FIONREAD, b"...."))[0]


@in_host
def test_fionread_and_peek_agree_with_read(snag):
    near, far = pair()
    snag.add("side=server stream=up after=4B cut=hang")
    far.send(TEXT)
    assert near.recv(100, socket.MSG_PEEK) == TEXT[:4]
    assert readable_count(near) == 4
    assert near.recv(100) == TEXT[:4]
    assert readable_count(near) == 0
    assert error_of(near.recv, 100, socket.MSG_PEEK | socket.MSG_DONTWAIT) == "EAGAIN"
    snag.clear()
    assert readable_count(near) == len(TEXT) - 4
    assert near.recv(100) == TEXT[4:]


@pytest.mark.parametrize("flags", [int(socket.MSG_WAITALL), socket.MSG_WAITALL + socket.MSG_PEEK])
@in_host
def test_waitall_gathers_a_drip(snag, flags):
    near, far = pair()
    snag.add("side=server stream=up drip=5B/20ms")
    elapsed = stopwatch()
    far.send(TEXT)
    assert near.recv(len(TEXT), flags) == TEXT
    assert_took(elapsed(), 0.06)


def fill(sock):
    """Writes until the socket pushes back, and returns what it took."""
    data = random.Random(1).randbytes(48 << 20)
    sent = 0
    while True:
        try:
            sent += sock.send(memoryview(data)[sent:sent + 100_000], socket.MSG_DONTWAIT)
        except BlockingIOError:
            return data[:sent]
        assert sent < len(data), "the queue has no bound"


@in_host
def test_full_queue_pushes_back_and_masks_writability(snag):
    near, far = pair()
    rule = snag.add("side=server cut=hang")
    data = fill(near)
    assert select.select([], [near], [], 0.1) == ([], [], [])
    rule.remove()
    assert receive(far, len(data)) == data
    assert select.select([], [near], [], 5)[1] == [near]


@in_host
def test_blocking_write_completes_in_full(snag):
    near, far = pair()
    snag.add("side=server bandwidth=4MB/s")
    data = random.Random(2).randbytes(2_000_000)
    reader = Background(receive, far, len(data))
    assert near.send(data) == len(data)
    assert reader.result() == data


@in_host
def test_socket_timeouts_end_a_held_call(snag):
    near, far = pair()
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        near.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, 100_000))
    snag.add("side=server stream=both cut=hang")
    far.send(TEXT)
    fill(near)
    for call, argument in ((near.recv, 1), (near.send, b"x")):
        elapsed = stopwatch()
        assert error_of(call, argument) == "EAGAIN"
        assert_took(elapsed(), 0.1)
    snag.clear()
    far.close()


@in_host
def test_write_after_a_cut_raises_sigpipe_unless_told_not_to(snag):
    near, far = pair()
    signals = []
    signal.signal(signal.SIGPIPE, lambda *_: signals.append(1))
    snag.add("side=server cut=close cut_after=0s")
    assert far.recv(1) == b""
    assert error_of(near.send, b"x", socket.MSG_NOSIGNAL) == "EPIPE"
    assert not signals
    assert error_of(near.send, b"x") == "EPIPE"
    wait_until(lambda: signals == [1], "the handler")


@in_host
def test_options_and_flags_stay_the_hosts_own(snag):
    near, far = pair()
    near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
    near.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    snag.add("side=server drip=4B/100ms")
    near.send(TEXT)
    pieces = []
    while sum(map(len, pieces)) < len(TEXT):
        pieces.append(far.recv(100))
        assert near.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) == 0
        assert near.getsockopt(socket.IPPROTO_TCP, socket.TCP_CORK) == 1
        assert os.get_blocking(near.fileno())
    assert b"".join(pieces) == TEXT
    assert len(pieces) >= 4


@in_host
def test_urgent_data_keeps_its_place_and_is_reported(snag):
    near, far = pair()
    rule = snag.add(DOWN)
    near.send(b"ab")
    near.send(b"!", socket.MSG_OOB)
    near.send(b"cd")
    assert select.select([], [], [far], 5)[2] == [far]
    assert far.recv(1, socket.MSG_OOB) == b"!"
    assert receive(far, 4) == b"abcd"
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "urgent data" in reasons(snag)


@in_host
def test_read_that_began_before_the_rule_is_held(snag):
    near, far = pair()
    reader = Background(lambda: (near.recv(100), time.monotonic())).asleep()
    snag.add(UP)
    sent_at = time.monotonic()
    far.send(TEXT)
    data, at = reader.result()
    assert data == TEXT
    assert_took(at - sent_at, DELAY_S)


@pytest.mark.parametrize("call", ["send", "sendfile"])
@in_host
def test_body_whose_write_began_before_a_delay_still_ends_its_response(snag, call):
    snag.add("side=server path=/invented status=503")
    near, far = pair()
    body = bytes(16 << 20)
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
    far.send(b"GET / HTTP/1.1\r\n\r\n")
    near.recv(100)
    near.send(head)
    file = os.memfd_create("body")
    os.write(file, body)
    writer = (Background(near.sendall, body) if call == "send" else
              Background(os.sendfile, near.fileno(), file, 0, len(body))).asleep()
    snag.add(DOWN)
    assert len(receive(far, len(head + body))) == len(head + body)
    writer.result()
    Background(near.recv, 100)
    far.send(b"GET /invented HTTP/1.1\r\n\r\n")
    assert Background(far.recv, 12).result() == b"HTTP/1.1 503"


@pytest.mark.parametrize("cut, outcome", [("reset", "ECONNRESET"), ("close", None)])
@in_host
def test_cut_wakes_a_blocked_read(snag, cut, outcome):
    near, far = pair()
    reader = Background(error_of, near.recv, 100).asleep()
    snag.add(f"side=server cut={cut} cut_after=0s")
    assert reader.result() == outcome
    assert error_of(far.recv, 1) == outcome


@in_host
def test_cut_wakes_a_blocked_write(snag):
    near, far = pair()
    fill(near)
    writer = Background(error_of, near.sendall, bytes(8 << 20)).asleep()
    snag.cut(next(each["id"] for each in snag.connections() if each["side"] == "server"))
    assert writer.result() in ("ECONNRESET", "EPIPE")
    assert error_of(receive, far, 1 << 30) == "ECONNRESET"
