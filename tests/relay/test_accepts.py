"""With no rule, an accept under the relay waits, fails and inherits as it does without."""

import contextlib
import ctypes as c
import errno
import fcntl
import os
import resource
import signal
import socket
import struct
import threading
import time

import pytest

from hazards.calls import libc
from hazards.hosting import Background, error_of, fork, stopwatch, wait_for_state
from relay.stories import same_as_direct
from support.build import PYTHON
from support.processes import family
from support.waiting import is_listening, wait_until


def blocking_listener():
    return socket.create_server(("127.0.0.1", 0))


def bare_accept(listener):
    """Python's own would try again after EINTR."""
    return "accepted" if libc.accept(listener.fileno(), None, None) >= 0 else c.get_errno()


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("timeout_s", [0, 20])
@same_as_direct
def test_a_signal_has_its_handler_run_and_interrupts_or_restarts(snag, restarts, timeout_s):
    listener = blocking_listener()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", timeout_s, 0))
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(reader, True)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGUSR1, lambda *_: None)
    signal.siginterrupt(signal.SIGUSR1, not restarts)
    chosen, bystander = (Background(bare_accept, listener).asleep() for _ in range(2))
    signal.pthread_kill(chosen.ident, signal.SIGUSR1)
    yield os.read(reader, 1)
    clients = [socket.create_connection(listener.getsockname()) for _ in range(2)]
    yield chosen.result(), bystander.result(), len(clients)


@same_as_direct
def test_a_waiting_process_can_be_stopped_and_continued(snag):
    listener = blocking_listener()
    reap = fork(lambda: listener.accept()[0].send(b"served"))
    wait_for_state(reap.pid, "sleeping")
    time.sleep(0.1)
    os.kill(reap.pid, signal.SIGSTOP)
    wait_for_state(reap.pid, "stopped")
    os.kill(reap.pid, signal.SIGCONT)
    yield socket.create_connection(listener.getsockname()).recv(9)
    reap()


@same_as_direct
def test_timeouts_and_errors(snag):
    listener = blocking_listener()
    yield libc.accept4(listener.fileno(), None, None, 1), c.get_errno()
    yield bare_accept(socket.socket())
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 100_000))
    elapsed = stopwatch()
    yield bare_accept(listener), elapsed() >= 0.1
    listener.setblocking(False)
    yield bare_accept(listener)


@same_as_direct
def test_a_shutdown_of_the_listener_wakes_its_waiters(snag):
    listener = blocking_listener()
    waiters = [Background(bare_accept, listener).asleep() for _ in range(2)]
    listener.shutdown(socket.SHUT_RDWR)
    yield [waiter.result() for waiter in waiters]


@same_as_direct
def test_a_process_with_no_descriptor_left_loses_no_client(snag):
    listener = blocking_listener()
    client = socket.create_connection(listener.getsockname())
    client.send(b"patient")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    yield bare_accept(listener)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    yield listener.accept()[0].recv(9)


@pytest.mark.parametrize("flags", [0, socket.SOCK_NONBLOCK, socket.SOCK_CLOEXEC])
@same_as_direct
def test_the_socket_has_its_flags_and_its_listeners_options(snag, flags):
    listener = blocking_listener()
    options = {(socket.IPPROTO_TCP, socket.TCP_NODELAY): struct.pack("i", 1),
               (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE): struct.pack("i", 77),
               (socket.SOL_SOCKET, socket.SO_KEEPALIVE): struct.pack("i", 1),
               (socket.SOL_SOCKET, socket.SO_RCVBUF): struct.pack("i", 30_000),
               (socket.SOL_SOCKET, socket.SO_RCVLOWAT): struct.pack("i", 4),
               (socket.SOL_SOCKET, socket.SO_LINGER): struct.pack("ii", 1, 5),
               (socket.SOL_SOCKET, socket.SO_SNDTIMEO): struct.pack("ll", 3, 0)}
    for option, value in options.items():
        listener.setsockopt(*option, value)
    client = socket.create_connection(listener.getsockname())
    lowest_free = os.dup(0)
    os.close(lowest_free)
    fd = libc.accept4(listener.fileno(), None, None, flags)
    yield fd == lowest_free, fcntl.fcntl(fd, fcntl.F_GETFL), fcntl.fcntl(fd, fcntl.F_GETFD)
    server = socket.socket(fileno=fd)
    yield [server.getsockopt(*option, len(value)) for option, value in options.items()]
    server.setblocking(True)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)
    client.send(b"x")
    yield server.recv(1)


@same_as_direct
def test_a_client_that_left_before_the_accept(snag):
    listener = blocking_listener()
    for resets in (False, True):
        with socket.create_connection(listener.getsockname()) as client:
            client.send(b"last words")
            address = client.getsockname()
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        time.sleep(0.1)
        server, peer = listener.accept()
        yield peer == address, server.getsockname() == listener.getsockname()
        yield server.recv(99), error_of(server.recv, 1)


@same_as_direct
def test_each_of_many_waiters_gets_one_client(snag):
    listener = blocking_listener()

    def serve():
        with listener.accept()[0] as server:
            server.send(server.recv(9))

    reapers = [fork(serve) for _ in range(10)]
    for _ in range(30):
        threading.Thread(target=serve).start()
    clients = [socket.create_connection(listener.getsockname()) for _ in range(40)]
    for number, client in enumerate(clients):
        client.send(b"%d" % number)
    yield [client.recv(9) for client in clients]
    for reap in reapers:
        reap()


def test_the_port_of_a_killed_server_is_free_at_once(servers):
    script = ("import os, socket, sys, time\n"
              "if os.fork(): time.sleep(60)\n"
              "socket.create_server(('127.0.0.1', int(sys.argv[1]))).accept()")
    address = servers.new_address()
    server = servers.launch("python", address, [PYTHON, "-c", script, address[1]])
    *_, relay, _, waiter = family(server.process.pid)
    time.sleep(0.2)
    with contextlib.ExitStack() as stack:
        os.kill(relay, signal.SIGSTOP)
        stack.callback(os.kill, relay, signal.SIGCONT)
        os.kill(waiter, signal.SIGKILL)
        wait_until(lambda: not is_listening(address), "the port to close")


@same_as_direct
def test_a_storm_of_signals_interrupts_no_call_that_cannot_block(snag):
    """dnsmasq drops a client if its getsockname meets the SIGCHLD of an earlier one."""
    listener = blocking_listener()
    listener.setblocking(False)
    served = socket.create_connection(listener.getsockname())
    accepted = listener.accept()[0]
    name, size = c.create_string_buffer(16), c.c_int(16)
    target = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", 1, 127, 0, 0, 1)

    def dial():
        with socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as sock:
            return libc.connect(sock.fileno(), target, len(target))

    calls = {
        "listen": lambda: libc.listen(listener.fileno(), 9),
        "accept": lambda: libc.accept(listener.fileno(), None, None),
        "accept4": lambda: libc.accept4(listener.fileno(), None, None, 0),
        "connect": dial,
        "getsockname": lambda: libc.getsockname(accepted.fileno(), name, c.byref(size)),
        "getpeername": lambda: libc.getpeername(accepted.fileno(), name, c.byref(size)),
        "getsockopt": lambda: libc.getsockopt(served.fileno(), socket.SOL_SOCKET, socket.SO_ERROR,
                                              name, c.byref(c.c_int(4))),
    }
    signal.signal(signal.SIGALRM, lambda *_: None)
    for label, call in calls.items():
        errors = set()
        for attempt in range(300):
            signal.setitimer(signal.ITIMER_REAL, (1 + attempt % 40) / 1e6)
            errors.add(call() and c.get_errno())
        yield label, errno.EINTR in errors
