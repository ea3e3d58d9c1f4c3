"""Held bytes go out on every ending that a process can see, and what the others lose is counted."""

import ctypes
import os
import resource
import signal
import socket
import threading
import time

import pytest

from hazards.calls import libc
from hazards.hosting import (DOWN, assert_ends_late, assert_skipped, environment, fork,
                             in_host, pair, receive, stopwatch)
from hazards.seccomp import NUMBERS
from support.build import LIBSNAG, PYTHON
from support.processes import run, run_snag
from support.waiting import assert_took, wait_until

SA_RESETHAND = 0x80000000


def die_of(number):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), number)
    time.sleep(20)


def restore_the_default_and_raise():
    signal.signal(signal.SIGTERM, lambda *_: (signal.signal(signal.SIGTERM, signal.SIG_DFL),
                                              signal.raise_signal(signal.SIGTERM)))
    die_of(signal.SIGTERM)


def write_to_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.write(writer, b"x")


ENDINGS = {
    "SIGTERM": (lambda: die_of(signal.SIGTERM), signal.SIGTERM),
    "SIGHUP": (lambda: die_of(signal.SIGHUP), signal.SIGHUP),
    "SIGRTMAX": (lambda: die_of(signal.SIGRTMAX), signal.SIGRTMAX),
    "alarm": (lambda: (signal.setitimer(signal.ITIMER_REAL, 0.01), time.sleep(20)), signal.SIGALRM),
    "SIGPIPE": (write_to_a_closed_pipe, signal.SIGPIPE),
    "handler": (restore_the_default_and_raise, signal.SIGTERM),
    "abort": (lambda: (resource.setrlimit(resource.RLIMIT_CORE, (0, 0)), os.abort()),
              signal.SIGABRT),
    "quick_exit": (lambda: libc.quick_exit(3), 3 << 8),
    "exit_group": (lambda: libc.syscall(NUMBERS["exit_group"], 4), 4 << 8),
    "daemon": (lambda: libc.daemon(1, 1), 0),
}


@pytest.mark.parametrize("how", ENDINGS)
@in_host
def test_case_31_held_bytes_go_out_and_the_status_is_kept(snag, how):
    end, status = ENDINGS[how]
    near, far = pair()
    rule = snag.add(DOWN)
    elapsed = stopwatch()
    reap = fork(lambda: (near.send(b"last words"), end()))
    near.close()
    assert_ends_late(far, b"last words", elapsed)
    reap(status)
    assert rule.stats()["skipped"] == snag.stats()["lost_bytes"] == 0


def test_nodes_own_handler_for_sigterm_loses_nothing(snag, node, connect):
    rule = snag.add("delay=500ms")
    peer = connect(node.address)
    sent_at = peer.send(b"GET /hello HTTP/1.0\r\n\r\n")
    wait_until(lambda: rule.stats()["applied"])
    node.process.terminate()
    assert_took(peer.wait_for_text(b"host") - sent_at, 0.5)
    assert node.process.wait(10) == -signal.SIGTERM


@in_host
def test_host_sees_its_own_signal_actions(snag):
    def actions():
        buffers = [ctypes.create_string_buffer(256) for _ in range(signal.NSIG)]
        for number, buffer in enumerate(buffers):
            libc.sigaction(number, None, buffer)
        return [(buffer.raw[:16], buffer.raw[136:140].replace(b"\4", b"\0")) for buffer in buffers]

    near, far = pair()
    before = actions()
    snag.add("side=server delay=1h")
    near.send(b"x")
    assert actions() == before
    libc.signal.restype = ctypes.c_void_p
    assert libc.signal(signal.SIGTERM, ctypes.c_void_p(1)) is None
    os.kill(os.getpid(), signal.SIGTERM)
    assert libc.signal(signal.SIGTERM, None) == 1
    snag.clear()


@in_host
def test_signal_stops_the_other_threads_at_once(snag):
    def child():
        threading.Thread(target=lambda: (time.sleep(0.5), os.write(writer, b"alive"))).start()
        near.send(b"x")
        die_of(signal.SIGTERM)

    near, far = pair()
    reader, writer = os.pipe()
    snag.add("side=server delay=1s")
    fork(child)(signal.SIGTERM)
    os.close(writer)
    assert (far.recv(1), os.read(reader, 9)) == (b"x", b"")


@pytest.mark.parametrize("how", ["SIGTERM", "quick_exit"])
@in_host
def test_other_connections_do_not_wait_for_the_end(snag, how):
    def child():
        slow, other = listener.accept()[0], listener.accept()[0]
        other.send(b"at once")
        slow.send(b"x")
        ENDINGS[how][0]()

    listener = socket.create_server(("127.0.0.1", 0))
    rule = snag.add("side=server times=1 delay=8s")
    reap = fork(child)
    slow, other = (socket.create_connection(listener.getsockname()) for _ in range(2))
    elapsed = stopwatch()
    assert receive(other, 99) == b"at once"
    assert elapsed() < 4
    rule.remove()
    assert receive(slow, 9) == b"x"
    reap(ENDINGS[how][1])


def test_what_a_librarys_destructor_writes_goes_out(snag, tmp_path):
    (tmp_path / "late.c").write_text("""
        #include <unistd.h>
        __attribute__((destructor)) static void say(void) { write(9, "last words", 10); }""")
    run("gcc", "-shared", "-fPIC", "-o", tmp_path / "late.so", tmp_path / "late.c", check=True)
    listener = socket.create_server(("127.0.0.1", 0))
    snag.add("delay=150ms stream=up")
    elapsed = stopwatch()
    run("bash", "-c", "exec 9<>/dev/tcp/%s/%d" % listener.getsockname(), check=True,
        env={**environment(snag.socket), "LD_PRELOAD": f"{LIBSNAG}:{tmp_path}/late.so"})
    assert_ends_late(listener.accept()[0], b"last words", elapsed)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
@in_host
def test_what_a_kill_or_a_crash_loses_is_counted(snag, number):
    near, far = pair()
    rule = snag.add("side=server delay=1h")
    fork(lambda: (near.send(b"last words"), die_of(number)))(number)
    assert snag.stats()["lost_bytes"] == 10
    assert_skipped(snag, rule, "10 held bytes are lost")


KILLED_CLIENT = """
import os, socket
server = socket.create_server(("127.0.0.1", 0))
if not os.fork():
    client = socket.create_connection(server.getsockname())
    client.send(b"last words")
    os.kill(os.getpid(), 9)
os.wait()
"""


def test_lost_bytes_fail_a_strict_run(socket_path):
    result = run_snag("run", "--strict", "--socket", socket_path, "--dashboard", "off", "--rule",
                      "stream=up delay=1h", "--", PYTHON, "-Sc", KILLED_CLIENT, status=1)
    assert "10 held bytes were lost" in result.stderr
