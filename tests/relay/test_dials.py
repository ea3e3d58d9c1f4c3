"""With no rule, a dial under the relay has the addresses and the outcome that it has without."""

import ctypes as c
import errno
import select
import signal
import socket
import struct

import pytest

from hazards.calls import libc
from hazards.hosting import Background, error_of, in_host, pair, receive
from relay.stories import same_as_direct
from support.build import PYTHON, SNAG
from support.peer import Peer
from support.ports import free_port, listen
from support.processes import run
from support.waiting import wait_until

each_family = pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
each_mode = pytest.mark.parametrize("timeout", [None, 10], ids=["blocking", "non-blocking"])


def events_of(sock, timeout_s=10):
    poller = select.poll()
    poller.register(sock, select.POLLIN | select.POLLOUT)
    return sum(events for _, events in poller.poll(timeout_s * 1000))


def pending_error(sock):
    return errno.errorcode.get(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def dial_result(sock, address):
    return errno.errorcode.get(sock.connect_ex(address))


def crowded_listener(host="127.0.0.1"):
    """It drops SYNs until it has accepted, so a dial has its outcome only at the next try."""
    # A port that no other test can take once the listener has closed.
    address = (host, free_port())
    listener = listen(address, backlog=0)
    first = socket.create_connection(address)
    assert events_of(listener) == select.POLLIN
    return listener, first


@each_family
@each_mode
@same_as_direct
def test_both_ends_have_each_others_addresses(snag, host, timeout):
    listener = listen((host, 0))
    client = socket.create_connection(listener.getsockname()[:2], timeout)
    server, address = listener.accept()
    yield address == client.getsockname() == server.getpeername(), address[0]
    yield client.getpeername() == server.getsockname() == listener.getsockname()
    yield dial_result(client, listener.getsockname()), dial_result(client, listener.getsockname())
    yield dial_result(server, listener.getsockname()), dial_result(listener, address)


@pytest.mark.parametrize("source", ["127.0.0.2", "0.0.0.0"])
def test_a_server_outside_sees_the_address_that_the_program_bound(preload, port, source):
    with listen() as listener:
        script = (f"import socket; s = socket.create_connection({listener.getsockname()}, None,"
                  f"({source!r}, {port})); print(*s.getsockname())")
        told = run(PYTHON, "-c", script, env=preload, check=True).stdout
        with Peer.accept(listener) as server:
            assert told.split() == [source.replace("0.0.0.0", "127.0.0.1"), str(port)]
            assert told.split() == list(map(str, server.sock.getpeername()))


@same_as_direct
def test_ipv4_through_ipv6_sockets(snag):
    listener = socket.create_server(("::ffff:127.0.0.1", 0), family=socket.AF_INET6,
                                    dualstack_ipv6=True)
    client = socket.socket(socket.AF_INET6)
    client.connect(("::ffff:127.0.0.1", listener.getsockname()[1]))
    server, address = listener.accept()
    yield server.family, address[0], client.getpeername()[0], address == client.getsockname()
    client.send(b"mapped")
    yield server.recv(9)


@same_as_direct
def test_the_wildcard_address_dials_this_machine(snag):
    listener = listen()
    yield socket.create_connection(("0.0.0.0", listener.getsockname()[1])).getpeername()[0]


@same_as_direct
def test_names_after_a_reset_and_into_bad_buffers(snag):
    near, far = pair()
    own = far.getsockname()
    for call in (libc.getsockname, libc.getpeername):
        for capacity, buffer in [(2, c.create_string_buffer(b"####")), (-1, b"#"), (16, None)]:
            size = c.c_int(capacity)
            result = call(far.fileno(), buffer, c.byref(size))
            yield result and c.get_errno(), result or (size.value, buffer.raw)
    near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    near.close()
    yield error_of(far.recv, 1), error_of(far.getpeername), far.getsockname()[1] == own[1]


@same_as_direct
def test_bad_addresses_get_the_kernels_errors(snag):
    sock = socket.socket()
    v6 = struct.pack("H", socket.AF_INET6) + bytes(26)
    for address, size in [(None, 16), (v6, 28), (v6, 1), (v6, 4000)]:
        yield libc.connect(sock.fileno(), address, size), c.get_errno()
    yield libc.connect(0, v6, 28), c.get_errno(), libc.connect(999, v6, 28), c.get_errno()


@each_family
@same_as_direct
def test_a_refusal_and_another_try(snag, host):
    for blocks in (True, False):
        closed = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        closed.bind((host, 0))
        sock = socket.socket(closed.family)
        sock.setblocking(blocks)
        yield dial_result(sock, closed.getsockname()), events_of(sock)
        yield dial_result(sock, closed.getsockname()), pending_error(sock)
        closed.listen()
        sock.setblocking(True)
        yield dial_result(sock, closed.getsockname()), sock.send(b"x"), closed.accept()[0].recv(1)


@same_as_direct
def test_another_try_does_not_need_the_port_of_the_first(snag):
    listener, sock, rival = listen(), socket.socket(), socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(("127.0.0.1", 0))
    first = sock.getsockname()
    sock.connect(listener.getsockname())
    served = listener.accept()[0]
    libc.connect(sock.fileno(), bytes(16), 16)
    yield error_of(served.recv, 1)
    rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    rival.bind(first)
    rival.listen()
    yield dial_result(sock, listener.getsockname()), sock.getsockname() != first


@each_family
@same_as_direct
def test_a_slow_dial_is_connecting_until_it_succeeds(snag, host):
    listener, _ = crowded_listener(host)
    sock = socket.socket(listener.family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    yield dial_result(sock, listener.getsockname()), events_of(sock, 0.1), pending_error(sock)
    yield dial_result(sock, listener.getsockname()), error_of(sock.getpeername)
    own = sock.getsockname()
    listener.accept()
    yield events_of(sock), pending_error(sock), listener.accept()[1] == own == sock.getsockname()


@pytest.mark.parametrize("ask", ["SO_ERROR", "connect", "blocking"])
@same_as_direct
def test_a_slow_dial_fails_with_the_real_error(snag, ask):
    listener, _ = crowded_listener()
    address, sock = listener.getsockname(), socket.socket()
    sock.setblocking(ask == "blocking")
    dialler = Background(dial_result, sock, address)
    wait_until(lambda: sock.getsockname()[1], "the dial to begin")
    listener.close()
    yield dialler.result(), events_of(sock) & ~select.POLLIN
    if ask != "blocking":
        yield pending_error(sock) if ask == "SO_ERROR" else dial_result(sock, address)
    yield pending_error(sock)


@same_as_direct
def test_a_signal_interrupts_a_blocking_dial_which_goes_on(snag):
    listener, _ = crowded_listener()
    address = struct.pack("H", socket.AF_INET) + struct.pack(
        "!H4s8x", listener.getsockname()[1], socket.inet_aton("127.0.0.1"))
    sock = socket.socket()
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    yield libc.connect(sock.fileno(), address, 16), c.get_errno()
    listener.accept()
    yield libc.connect(sock.fileno(), address, 16), sock.send(b"x"), listener.accept()[0].recv(1)


@same_as_direct
def test_the_sockets_own_limit_on_a_dial_holds(snag):
    listener, _ = crowded_listener()
    for timeout in (None, 10):
        sock = socket.socket()
        sock.settimeout(timeout)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 200)
        yield error_of(sock.connect, listener.getsockname())


@same_as_direct
def test_a_close_takes_a_dialling_socket_out_of_its_epoll_set(snag):
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    with select.epoll() as epoll:
        for _ in range(300):
            with socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as sock:
                epoll.register(sock)
                sock.connect_ex(closed.getsockname())
                sock.getsockname()
            yield epoll.poll(0)


@in_host
def test_a_dial_that_was_given_up_is_dropped(snag):
    listener = listen()
    with snag.rule("side=client connect=timeout"):
        with pytest.raises(TimeoutError):
            socket.create_connection(listener.getsockname(), 0.1)
        wait_until(lambda: not snag.connections(), "the dial to go")
    assert not select.select([listener], [], [], 0.1)[0]


def test_errors_of_routing_are_the_kernels(tmp_path):
    script = ("import socket\n"
              "for host in ['192.0.2.1', '198.51.100.1', '203.0.113.1', '2001:db8::1']:\n"
              "  for blocks in (True, False):\n"
              "    s = socket.socket(socket.AF_INET6 if ':' in host else socket.AF_INET)\n"
              "    s.setblocking(blocks); print(s.connect_ex((host, 80)))")

    def errors(*prefix):
        """In a namespace with loopback alone, so nothing leaves it."""
        return run("unshare", "-rn", "sh", "-c", 'ip link set lo up; '
                   'ip route add unreachable 198.51.100.1; ip route add prohibit 203.0.113.1; "$@"',
                   "sh", *prefix, PYTHON, "-c", script, check=True).stdout.split()

    direct = errors()
    assert {errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EACCES} <= set(map(int, direct))
    assert errors(SNAG, "run", "--relay", "--socket", tmp_path / "s", "--dashboard", "off",
                  "--") == direct


@pytest.mark.parametrize("when", ["before", "after"])
def test_keep_alives_reach_the_real_connection(start, preload, when):
    with listen() as listener:
        steps = ["s.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)",
                 f"s.connect({listener.getsockname()})"][::1 if when == "before" else -1]
        start(PYTHON, "-c", f"import socket, signal; s = socket.socket(); {'; '.join(steps)};"
              "signal.pause()", env=preload)
        with Peer.accept(listener):
            wait_until(lambda: "keepalive" in run("ss", "-tno", "dport", "=",
                                                  listener.getsockname()[1]).stdout, "the timer")


@same_as_direct
def test_urgent_data_keeps_its_place(snag):
    near, far = pair()
    far.send(b"before")
    far.send(b"!", socket.MSG_OOB)
    far.send(b"after")
    select.select([], [], [near], 10)
    yield near.recv(1, socket.MSG_OOB), receive(near, 11)


@same_as_direct
def test_sockets_that_are_not_tcp_are_left_alone(snag):
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", 0))
    datagrams.connect(datagrams.getsockname())
    yield datagrams.send(b"udp"), datagrams.recv(9), datagrams.getpeername()[0]
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("")
    listener.listen()
    client = socket.socket(socket.AF_UNIX)
    client.connect(listener.getsockname())
    yield listener.accept()[0].send(b"unix"), client.recv(9)
