"""Connect faults, as blocking and non-blocking callers see them."""

import errno
import select
import socket
import struct
import tempfile

import pytest

from hazards.calls import wait_with
from hazards.hosting import Background, error_of, in_host, reasons, stopwatch
from support.engines import engine  # noqa: F401
from support.ports import listen
from support.waiting import assert_took, wait_until

each_wait = pytest.mark.parametrize("call", ["poll", "select", "epoll_wait"])
each_failure = pytest.mark.parametrize("fault, error", [("refuse", "ECONNREFUSED"),
                                                        ("unreachable", "EHOSTUNREACH")])


def begin(listener):
    sock = socket.socket(listener.family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    assert sock.connect_ex(listener.getsockname()) == errno.EINPROGRESS
    return sock


def pending_error(sock):
    return errno.errorcode.get(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def was_dialled(listener):
    return bool(select.select([listener], [], [], 0.05)[0])


@each_failure
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@in_host
def test_blocking_dial_fails_and_the_socket_can_try_again(snag, fault, error, host):
    listener = listen((host, 0))
    sock = socket.socket(listener.family)
    rule = snag.add(f"side=client connect={fault} times=1")
    assert error_of(sock.connect, listener.getsockname()) == error
    assert not was_dialled(listener)
    assert rule.stats()["applied"] == 1
    sock.connect(listener.getsockname())
    assert was_dialled(listener)


@each_wait
@each_failure
@in_host
def test_non_blocking_dial_fails_through_so_error(snag, call, fault, error):
    listener = listen()
    snag.add(f"side=client connect={fault} connect_delay=100ms")
    elapsed = stopwatch()
    sock = begin(listener)
    assert wait_with(call, sock, select.POLLOUT, 5) & select.POLLOUT
    assert_took(elapsed(), 0.1)
    assert [pending_error(sock), pending_error(sock)] == [error, None]
    assert error_of(sock.getpeername) == "ENOTCONN"
    assert not was_dialled(listener)


@in_host
def test_refusal_looks_like_the_kernels(snag):
    def story(listener):
        sock = begin(listener)
        return [wait_with("poll", sock, select.POLLIN | select.POLLOUT, 5), error_of(sock.recv, 1),
                error_of(sock.send, b"x"), pending_error(sock)]

    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    real = story(bound)
    snag.add("side=client connect=refuse")
    assert story(listen()) == real


@each_wait
@in_host
def test_non_blocking_dial_is_established_late(snag, call):
    listener = listen()
    snag.add("side=client connect_delay=1s")
    elapsed = stopwatch()
    sock = begin(listener)
    assert sock.connect_ex(listener.getsockname()) == errno.EALREADY
    assert error_of(sock.send, b"x") == error_of(sock.recv, 1) == "EAGAIN"
    assert not was_dialled(listener)
    assert wait_with(call, sock, select.POLLOUT, 5) == select.POLLOUT
    assert_took(elapsed(), 1)
    assert pending_error(sock) is None
    sock.send(b"x")
    assert listener.accept()[0].recv(1) == b"x"


@in_host
def test_blocking_dial_is_established_late(snag):
    listener = listen()
    snag.add("side=client connect_delay=200ms")
    elapsed = stopwatch()
    sock = socket.socket()
    sock.connect(listener.getsockname())
    assert_took(elapsed(), 0.2)
    assert sock.getpeername() == listener.getsockname()


@pytest.mark.parametrize("fault", ["connect_delay=2s", "connect=timeout"])
@in_host
def test_case_19_the_clients_own_timeout_fires(snag, fault):
    listener = listen()
    snag.add(f"side=client {fault}")
    elapsed = stopwatch()
    with pytest.raises(TimeoutError):
        socket.create_connection(listener.getsockname(), timeout=0.5)
    assert_took(elapsed(), 0.5)

    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 200_000))
    elapsed = stopwatch()
    assert sock.connect_ex(listener.getsockname()) == errno.EINPROGRESS
    assert_took(elapsed(), 0.2)
    sock.close()
    assert not was_dialled(listener)


@in_host
def test_removing_the_rule_lets_a_held_dial_go(snag):
    listener = listen()
    with snag.rule("side=client connect=timeout"):
        dialler = Background(error_of, socket.socket().connect, listener.getsockname()).asleep()
        sock = begin(listener)
    assert dialler.result() is None
    assert wait_with("poll", sock, select.POLLOUT, 5) == select.POLLOUT


@pytest.mark.parametrize("timeout", [None, 5])
@in_host
def test_redirect_dials_elsewhere(snag, timeout):
    asked, other = listen(), listen()
    snag.add(side="client", port=asked.getsockname()[1], redirect="%s:%d" % other.getsockname())
    socket.create_connection(asked.getsockname(), timeout).send(b"x")
    assert other.accept()[0].recv(1) == b"x"
    assert not was_dialled(asked)


@in_host
def test_redirect_to_another_family_is_reported(snag):
    listener = listen()
    rule = snag.add("side=client redirect=[::1]:9")
    socket.create_connection(listener.getsockname())
    assert was_dialled(listener)
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "another address family" in reasons(snag)


@pytest.mark.shim_only("the relay carries only TCP")
@in_host
def test_unix_dial_is_refused(snag):
    with tempfile.TemporaryDirectory() as folder:
        listener = listen(f"{folder}/s")
        snag.add(f"side=client unix={folder}/* connect=refuse")
        assert error_of(socket.socket(socket.AF_UNIX).connect, f"{folder}/s") == "ECONNREFUSED"
        assert not was_dialled(listener)


@in_host
def test_server_side_refusal_is_a_reset_after_accept(snag):
    listener = listen()
    snag.add("side=server connect=refuse")
    far = socket.create_connection(listener.getsockname())
    near = listener.accept()[0]
    assert error_of(far.recv, 1) == error_of(near.recv, 1) == "ECONNRESET"


@in_host
def test_connect_faults_spare_open_connections(snag):
    listener = listen()
    far = socket.create_connection(listener.getsockname())
    near = listener.accept()[0]
    rule = snag.add("connect=refuse")
    far.send(b"x")
    assert near.recv(1) == b"x"
    assert rule.stats()["matched"] == 0
