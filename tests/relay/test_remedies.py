"""Where the shim names `--relay` for a skipped fault, the relay applies that fault."""

import ctypes as c
import fcntl
import os
import resource
import socket

import pytest

from hazards import seccomp
from hazards.calls import libc
from hazards.hosting import DELAY_S, DOWN, in_host, pair, stopwatch
from support.engines import engine  # noqa: F401
from support.waiting import assert_took, wait_until

SO_ZEROCOPY, MSG_ZEROCOPY = 60, 0x4000000


def through_stdio(sock):
    libc.fdopen.restype = c.c_void_p
    stream = c.c_void_p(libc.fdopen(sock.fileno(), b"w"))
    libc.fputs(b"x", stream)
    libc.fflush(stream)


def without_libc(sock):
    c.CDLL("libc.so.6").write(sock.fileno(), b"x", 1)
    sock.send(b"y")


def with_zero_copy(sock):
    sock.setsockopt(socket.SOL_SOCKET, SO_ZEROCOPY, 1)
    sock.send(b"x", MSG_ZEROCOPY)


def with_sigio(sock):
    fcntl.fcntl(sock, fcntl.F_SETFL, os.O_ASYNC)
    sock.send(b"x")


def in_a_sandbox(sock):
    seccomp.install({"getsockopt": seccomp.KILL})
    sock.send(b"x")


def with_no_descriptors(sock):
    resource.setrlimit(resource.RLIMIT_NOFILE, (7, 7))
    sock.send(b"x")


@pytest.mark.parametrize("way", ["through_stdio", "without_libc", "with_zero_copy", "with_sigio",
                                 "in_a_sandbox", "with_no_descriptors"])
@in_host
def test_the_remedy_works(snag, engine, way):  # noqa: F811
    rule = snag.add(DOWN)
    near, far = pair()
    elapsed = stopwatch()
    globals()[way](near)
    assert far.recv(1) == b"x"
    if engine == "relay":
        assert_took(elapsed(), DELAY_S)
        assert rule.stats()["skipped"] == 0
    else:
        skips = wait_until(lambda: [each for each in snag.events() if each["type"] == "skipped"])
        assert all(skip["reason"].endswith("; use --relay") for skip in skips)
