"""Under a fault, options and closes mean what they do to the kernel, or that is reported."""

import ctypes
import errno
import fcntl
import os
import resource
import select
import signal
import socket
import struct
import termios
import time

import pytest

from hazards.calls import libc, wait_with
from hazards.hosting import (DELAY_S, DOWN, UP, Background, assert_skipped, error_of, in_host, pair,
                             receive, stopwatch)
from support.ports import listen
from support.waiting import assert_took, wait_until

BOTH = "side=server stream=both delay=150ms"
SO_PEEK_OFF, TCP_ULP, TCP_INQ = 42, 31, 36


def set_linger(sock, seconds):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, seconds))


@pytest.mark.parametrize("rule", ["contains=NEVER cut=reset", "path=/never status=503", DOWN, UP])
@pytest.mark.parametrize("where", ["socket", "listener"])
@in_host
def test_case_26_read_waits_for_the_low_water_mark(snag, rule, where):
    rule = snag.add(rule)
    listener = listen()
    if where == "listener":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 8)
    far = socket.create_connection(listener.getsockname())
    near = listener.accept()[0]
    near.settimeout(None)
    if where == "socket":
        near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 8)
    far.send(b"\1bc")
    assert not wait_with("poll", near, select.POLLIN, 2 * DELAY_S)
    reader = Background(near.recv, 99)
    time.sleep(2 * DELAY_S)
    far.send(b"defghijk")  # The kernel wakes a sleeping reader only for 8 that it has not copied.
    assert reader.result() == b"\1bcdefghijk"
    far.send(b"end")
    far.close()
    assert near.recv(99) == b"end"


def narrow_pair(kind):
    """A connection whose kernel buffers fill early, and the size of the writes that fill them."""
    if kind == "unix":
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("")
        listener.listen()
    else:
        listener = listen()
    if kind == "fixed":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    far = socket.socket(listener.family)
    far.connect(listener.getsockname())
    return listener.accept()[0], far, 50 if kind == "unix" else 1 << 20


def send_in_pieces(sock, data, piece_bytes):
    for at in range(0, len(data), piece_bytes):
        sock.sendall(data[at:at + piece_bytes])


@pytest.mark.parametrize("kind", ["default", "fixed", "unix"])
@pytest.mark.parametrize("words", ["status=503", "stream=up delay=1s"])
@pytest.mark.parametrize("wait", [None, "poll", "epoll_wait"])
@in_host
def test_held_head_may_be_larger_than_the_kernels_buffer(snag, kind, words, wait):
    snag.add(f"{'unix=*' * (kind == 'unix')} side=server path=/never {words}")
    near, far, piece_bytes = narrow_pair(kind)
    head = b"GET / HTTP/1.1\r\nCookie: %s\r\n\r\n" % (b"x" * 130_000)
    Background(send_in_pieces, far, head, piece_bytes)
    assert not wait or wait_with(wait, near, select.POLLIN, 10)
    assert Background(receive, near, len(head)).result() == head


@in_host
def test_start_of_a_head_may_pin_a_packet_that_fills_the_kernels_buffer(snag):
    snag.add("side=server path=/never status=503")
    head = b"GET / HTTP/1.1\r\nCookie: %s\r\n\r\n" % (b"x" * 130_000)
    for size in range(60_000, 130_000, 4000):
        near, far, _ = narrow_pair("default")
        near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        first = b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (size, bytes(size))
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        send_in_pieces(far, first + head, 10_000)
        assert wait_with("poll", near, select.POLLIN, 10)
        assert receive(near, len(first)) == first
        assert wait_with("poll", near, select.POLLIN, 10), size
        assert receive(near, len(head)) == head


@in_host
def test_upload_that_filled_the_kernels_buffer_before_the_first_read_has_one_delay(snag):
    snag.add("side=server stream=up delay=1s")
    near, far = pair()
    Background(far.sendall, bytes(1 << 20))
    time.sleep(DELAY_S)
    elapsed = stopwatch()
    assert receive(near, 1 << 20) == bytes(1 << 20)
    assert_took(elapsed(), 1, slack_s=0.7)


@pytest.mark.parametrize("kind, size", [("default", 1 << 20), ("fixed", 4096), ("unix", 100_000)])
@in_host
def test_low_water_mark_may_be_as_large_as_the_kernel_allows(snag, kind, size):
    snag.add(f"{'unix=*' * (kind == 'unix')} side=server stream=up delay=1ms")
    near, far, piece_bytes = narrow_pair(kind)
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
    Background(send_in_pieces, far, bytes(size), piece_bytes)
    assert Background(near.recv, size).result() == bytes(size)


@in_host
def test_timeout_ends_the_wait_for_the_low_water_mark(snag):
    near, far = pair()
    snag.add("side=server stream=up delay=1ms")
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 8)
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 300_000))
    far.send(b"abc")
    assert near.recv(99) == b"abc"


@pytest.mark.parametrize("rule", [DOWN, UP, BOTH])
@pytest.mark.parametrize("wait_s", [0, 2 * DELAY_S])
@pytest.mark.parametrize("engine", ["shim", "relay"])
@in_host
def test_case_37_close_with_unread_input_is_a_reset(snag, rule, wait_s):
    near, far = pair()
    snag.add(rule)
    far.send(b"unread")
    time.sleep(wait_s)
    near.send(b"answer")
    near.close()
    assert receive(far, 6) == b"answer"
    assert error_of(far.recv, 1) == "ECONNRESET"


@in_host
def test_close_is_a_fin_if_the_input_never_arrived(snag):
    near, far = pair()
    snag.add("side=server stream=up cut=hang")
    far.send(b"hung")
    near.close()
    assert far.recv(1) == b""


@in_host
def test_case_38_close_with_no_linger_is_a_reset_behind_the_bytes(snag):
    near, far = pair()
    snag.add(BOTH)
    set_linger(near, 0)
    near.send(b"answer")
    near.close()
    assert receive(far, 6) == b"answer"
    assert error_of(far.recv, 1) == "ECONNRESET"


@pytest.mark.parametrize("delay_s, expected_s", [(0.3, 0.3), (3, 1)])
@in_host
def test_case_38_lingering_close_waits_for_the_bytes_or_its_time(snag, delay_s, expected_s):
    near, far = pair()
    rule = snag.add(f"side=server delay={delay_s}s")
    set_linger(near, 1)
    elapsed = stopwatch()
    near.send(b"answer")
    near.close()
    assert_took(elapsed(), expected_s)
    rule.remove()
    assert receive(far, 99) == b"answer"


@in_host
def test_case_38_siocoutq_counts_held_bytes(snag):
    def unsent():
        return struct.unpack("i", fcntl.ioctl(near, termios.TIOCOUTQ, bytes(4)))[0]

    near, far = pair()
    with snag.rule("side=server stream=both delay=1h"):
        near.send(b"answer")
        assert unsent() == 6
    assert far.recv(9) == b"answer"
    wait_until(lambda: unsent() == 0)


@in_host
def test_case_38_tcp_inq_counts_only_what_is_due(snag):
    near, far = pair()
    near.setsockopt(socket.IPPROTO_TCP, TCP_INQ, 1)
    rule = snag.add("side=server stream=up after=6B delay=1h")
    far.send(b"duenow, and later")
    for expected in [(b"due", 3), (b"now", 0)]:
        data, [(_, _, left)], *_ = near.recvmsg(3, 64)
        assert (data, *struct.unpack("i", left)) == expected
    assert rule.stats()["skipped"] == 0


every_order = pytest.mark.parametrize("rule_first", [True, False])


def in_order(snag, rule_first, prepare):
    """Returns the rule, which is added before or after the call."""
    if rule_first:
        return (snag.add("side=server stream=both delay=1h"), prepare())[0]
    prepare()
    return snag.add("side=server stream=both delay=1h")


@every_order
@pytest.mark.parametrize("through", ["fcntl", "ioctl"])
@in_host
def test_case_38_sigio_passes_and_is_reported(snag, rule_first, through):
    def prepare():
        fcntl.fcntl(near, fcntl.F_SETOWN, os.getpid())
        if through == "fcntl":
            fcntl.fcntl(near, fcntl.F_SETFL, os.O_ASYNC)
        else:
            fcntl.ioctl(near, termios.FIOASYNC, struct.pack("i", 1))

    near, far = pair()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    rule = in_order(snag, rule_first, prepare)
    far.send(b"x")
    assert signal.sigtimedwait([signal.SIGIO], 5)
    assert near.recv(1, socket.MSG_DONTWAIT) == b"x"
    assert_skipped(snag, rule, "SIGIO")


@every_order
@in_host
def test_case_38_registration_outlives_its_descriptor(snag, rule_first):
    near, far = pair()
    epoll, copy, number = select.epoll(), near.dup(), near.fileno()
    epoll.register(near, select.EPOLLIN)
    rule = in_order(snag, rule_first, near.close)
    far.send(b"x")
    assert epoll.poll(5) == [(number, select.EPOLLIN)]
    assert copy.recv(1, socket.MSG_DONTWAIT) == b"x"
    assert_skipped(snag, rule, "epoll set")


@every_order
@in_host
def test_case_38_peek_offset_passes_and_is_reported(snag, rule_first):
    name = f"\0snag-tests-{os.getpid()}"  # TCP has the option only from Linux 6.9 on
    listener, far = listen(name), socket.socket(socket.AF_UNIX)
    far.connect(name)
    near = listener.accept()[0]
    far.send(b"abcd")
    words = f"unix=@{name[1:]} side=server stream=up delay=1h"
    rule = rule_first and snag.add(words)
    near.setsockopt(socket.SOL_SOCKET, SO_PEEK_OFF, 0)
    rule = rule or snag.add(words)
    assert [near.recv(2, socket.MSG_PEEK) for _ in range(2)] == [b"ab", b"cd"]
    assert near.recv(9) == b"abcd"
    assert_skipped(snag, rule, "SO_PEEK_OFF")


@in_host
def test_case_38_held_bytes_go_before_kernel_tls_begins(snag):
    near, far = pair()
    rule = snag.add("side=server delay=1h")
    near.send(b"handshake")
    assert error_of(near.setsockopt, socket.IPPROTO_TCP, TCP_ULP, b"tls") in (None, "ENOENT")
    assert far.recv(99, socket.MSG_DONTWAIT) == b"handshake"
    assert_skipped(snag, rule, "kernel TLS")


@pytest.mark.parametrize("call", ["sendto", "sendmsg"])
@pytest.mark.parametrize("engine", ["shim", "relay"])
@in_host
def test_case_39_fast_open_is_a_dial(snag, call):
    def send(sock):
        if call == "sendto":
            return sock.sendto(b"hello", socket.MSG_FASTOPEN, listener.getsockname())
        return sock.sendmsg([b"hello"], [], socket.MSG_FASTOPEN, listener.getsockname())

    listener = listen()
    with snag.rule("side=client connect=refuse"):
        assert error_of(send, socket.socket()) == "ECONNREFUSED"
        assert not select.select([listener], [], [], 0.05)[0]
    for rule, delay_s in [("port=1 delay=1s", 0), ("side=client stream=up delay=150ms", DELAY_S)]:
        snag.add(rule)
        sock = socket.socket()
        elapsed = stopwatch()
        assert send(sock) == 5
        assert listener.accept()[0].recv(9) == b"hello"
        assert_took(elapsed(), delay_s)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("engine", ["shim", "relay"])
@in_host
def test_case_39_held_dial_has_its_local_address(snag, host):
    listener = listen((host, 0))
    snag.add("side=client connect_delay=200ms")
    sock = socket.socket(listener.family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    assert sock.connect_ex(listener.getsockname()) == errno.EINPROGRESS
    early = sock.getsockname()
    assert early == listener.accept()[1] == sock.getsockname()


@in_host
def test_input_that_has_arrived_is_read_after_a_shutdown_for_reading(snag):
    near, far = pair()
    snag.add(UP)
    elapsed = stopwatch()
    far.send(b"arrived")
    near.shutdown(socket.SHUT_RD)
    assert receive(near, 99) == b"arrived"
    assert_took(elapsed(), DELAY_S)


@in_host
def test_select_on_a_high_descriptor_never_reports_held_bytes(snag):
    def wait():
        while True:
            bits = (ctypes.c_ubyte * 256)()
            bits[1500 // 8] = 1 << 1500 % 8
            if libc.select(1501, bits, None, None, None) == 1:
                return time.monotonic()

    resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
    near, far = pair()
    os.dup2(near.fileno(), 1500)
    waiter = Background(wait).asleep()
    snag.add(UP)
    sent_at = time.monotonic()
    far.send(b"x")
    assert_took(waiter.result() - sent_at, DELAY_S)
