"""However a descriptor is closed or reused, no fault lands on the wrong one."""

import ctypes
import errno
import os
import platform
import re
import socket
import tempfile
from pathlib import Path

import pytest

from hazards.calls import checked, libc
from hazards.hosting import (DELAY_S, DOWN, UP, environment, error_of, in_host, pair, reasons,
                             receive, stopwatch)
from support.build import LIBSNAG, PYTHON
from support.processes import run
from support.waiting import assert_took, wait_until

SYS_CLOSE = 3 if platform.machine() == "x86_64" else 57
SYS_IO_URING_SETUP = 425

libc.fdopen.restype = ctypes.c_void_p

CLOSERS = {
    "close": os.close,
    "syscall": lambda fd: libc.syscall(SYS_CLOSE, fd),
    "close_range": lambda fd: libc.close_range(fd, fd, 0),
    "closefrom": libc.closefrom,
    "dup2": lambda fd: libc.dup2(0, fd),
}


def open_descriptors():
    return sorted(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize("how", CLOSERS)
@in_host
def test_close_waits_behind_queued_bytes_and_frees_the_number(snag, how):
    near, far = pair()
    snag.add(DOWN)
    fd = near.detach()
    elapsed = stopwatch()
    os.write(fd, b"queued")
    CLOSERS[how](fd)
    with tempfile.TemporaryFile(buffering=0) as file:
        assert how == "dup2" or file.fileno() <= fd
        file.write(b"a file")
        assert os.pread(file.fileno(), 9, 0) == b"a file"
    assert receive(far, 99) == b"queued"
    assert_took(elapsed(), DELAY_S)


@pytest.mark.parametrize("rule", [DOWN, UP])
@in_host
def test_file_that_takes_the_number_after_an_unseen_close_is_untouched(snag, rule):
    near, far = pair()
    snag.add(rule)
    with tempfile.TemporaryFile() as file:
        fd = near.detach()
        ctypes.CDLL("libc.so.6").dup2(file.fileno(), fd)  # libc's own, past the hook
        os.write(fd, b"a file")
        os.lseek(fd, 0, os.SEEK_SET)
        assert os.read(fd, 9) == b"a file"
    assert far.recv(1) == b""


@in_host
def test_stdio_keeps_the_order_and_is_reported(snag):
    near, far = pair()
    rule = snag.add(DOWN)
    near.send(b"first ")
    stream = ctypes.c_void_p(libc.fdopen(near.detach(), b"w"))
    libc.fputs(b"second", stream)
    libc.fclose(stream)
    assert receive(far, 99) == b"first second"
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "stdio" in reasons(snag)
    assert [each["side"] for each in snag.connections()] == ["client"]


@in_host
def test_shims_descriptors_cannot_be_closed_or_overwritten(snag):
    near, far = pair()
    snag.add("side=server delay=500ms")
    elapsed = stopwatch()
    near.send(b"x")
    first = near.fileno()
    near.close()
    for fd in range(first, 100):
        assert error_of(os.close, fd) == "EBADF"
    for fd in range(first, 100):
        os.dup2(0, fd)
    assert receive(far, 9) == b"x"
    assert_took(elapsed(), 0.5)


@in_host
def test_no_descriptor_is_kept_while_idle(snag):
    assert open_descriptors() == ["0", "1", "2", "3"]  # the last is the listing's own
    near, far = pair()
    before = open_descriptors()
    with snag.rule("side=server stream=both delay=1ms"):
        near.send(b"x")
        far.send(far.recv(1))
        assert near.recv(1) == b"x"
    wait_until(lambda: open_descriptors() == before, "the pump to close its descriptors")


@in_host
def test_other_sockets_are_untouched(snag):
    rule = snag.add("stream=both cut=reset cut_after=0s")
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", 0))
    datagrams.connect(datagrams.getsockname())
    for one, other in (socket.socketpair(), (datagrams, datagrams)):
        one.send(b"intact")
        assert other.recv(9) == b"intact"
    assert rule.stats()["matched"] == 0


@pytest.mark.parametrize("rule", [None, DOWN, UP])
@in_host
def test_errno_is_kept_by_calls_that_succeed(snag, rule):
    near, far = pair()
    if rule:
        snag.add(rule)
    far.send(b"x")
    buffer = ctypes.create_string_buffer(1)
    for call in (libc.read, libc.write, lambda fd, *_: libc.close(fd)):
        ctypes.set_errno(errno.EDOM)
        checked(call(near.fileno(), buffer, 1))
        assert ctypes.get_errno() == errno.EDOM
    near.detach()


@pytest.mark.parametrize("allowed", [False, True])
def test_io_uring_is_refused_unless_asked_for(snag, allowed):
    def setup_errno(env):
        return run(PYTHON, "-c", "import ctypes as c; c.CDLL(None, use_errno=True)"
                   f".syscall({SYS_IO_URING_SETUP}, 0, None); print(c.get_errno())", env=env).stdout

    env = {**environment(snag.socket), "SNAG_IO_URING": str(int(allowed))}
    assert setup_errno(env) == (setup_errno({}) if allowed else f"{errno.ENOSYS}\n")


def exported(library):
    listing = run("nm", "--dynamic", "--defined-only", library, check=True).stdout
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


def test_library_needs_glibc_alone_and_exports_only_its_hooks():
    dynamic = run("readelf", "--dynamic", LIBSNAG, check=True).stdout.splitlines()
    needed = [line.split()[-1] for line in dynamic if "NEEDED" in line]
    assert needed == ["[libpthread.so.0]", "[libdl.so.2]", "[libc.so.6]"]
    assert not any("PATH" in line for line in dynamic)
    assert any("BIND_NOW" in line for line in dynamic)
    libc_path = next(word for word in Path("/proc/self/maps").read_text().split()
                     if word.endswith("/libc.so.6"))
    assert {"read", "epoll_wait"} <= exported(LIBSNAG)
    assert exported(LIBSNAG) - exported(libc_path) == {"snag_wall_clock"}  # for libsnag-clock.so


@pytest.mark.parametrize("library", ["libsnag.so", "libsnag-clock.so"])
def test_library_asks_for_nothing_newer_than_glibc_2_28(library):
    needs = run("readelf", "--version-info", LIBSNAG.with_name(library), check=True).stdout
    versions = re.findall(r"Name: (\S+)", needs.partition("needs")[2])
    assert versions and all(re.fullmatch(r"GLIBC_2(\.\d+)+", name) for name in versions)
    assert max(int(name.split(".")[1]) for name in versions) <= 28
