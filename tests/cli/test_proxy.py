"""`snag proxy`: a faithful relay, under the same rules."""

import contextlib
import http.client
import os
import random
import resource
import signal
import socket
import threading
import time

import pytest

from cli.serving import NO_DASHBOARD, is_alive, report
from support import ports, processes
from support.peer import EOF, RESET, Peer
from support.site import noise
from support.waiting import assert_took, is_listening, wait_for_listener, wait_until


@pytest.fixture
def upstream(cleanup):
    return cleanup.enter_context(ports.listen())


@pytest.fixture
def open_proxy(serve):
    def open_to(to_port, *arguments, to_host="127.0.0.1", listen="127.0.0.1:0", **options):
        proxy = serve("proxy", "--listen", listen, "--to", f"{to_host}:{to_port}", *arguments,
                      **options)
        proxy.port = int(proxy.wait_for(r"relaying \S+:(\d+) to")[1])
        proxy.relay_pid = processes.family(proxy.process.pid)[1]
        return proxy
    return open_to


@pytest.fixture
def proxy(open_proxy, upstream):
    return open_proxy(upstream.getsockname()[1])


@pytest.fixture
def link(proxy, upstream, connect, cleanup):
    """`link()` gives the client's and the server's end of a relayed connection."""
    def open_link(reading=True):
        client = connect(proxy.port, reading=reading)
        return client, cleanup.enter_context(Peer.accept(upstream, reading))
    return open_link


@pytest.fixture(params=["up", "down"])
def ends(request, link):
    """Like `link`, but gives a sender and a receiver, in each direction in turn."""
    return lambda **options: link(**options)[::1 if request.param == "up" else -1]


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def fill(peer):
    """Sends until nothing more is taken, and returns what was."""
    data = noise(1 << 16)
    sent = []
    peer.sock.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        while len(sent) < 2000:
            sent.append(data[:peer.sock.send(data)])
    peer.sock.settimeout(20)
    return b"".join(sent)


def test_in_front_of_a_go_server(open_proxy, go_server, start, port, tmp_path):
    (tmp_path / "file").write_bytes(noise(300_000))
    wait_for_listener(port, start(go_server, f"127.0.0.1:{port}", tmp_path))
    proxy = open_proxy(port)

    def get():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.port, 20)) as client:
            client.request("GET", "/file")
            response = client.getresponse()
            return response.status, response.getheader("X-Snag"), response.read()

    assert get() == (200, None, noise(300_000))
    proxy.cli("add", "fault", "path=/file", "status=503", "then", "set_header=X-Snag: yes")
    assert get()[0] == 503
    assert get() == (200, "yes", noise(300_000))
    proxy.cli("add", "fault", f"port={proxy.port}", "delay=200ms")
    started_at = time.monotonic()
    assert get()[2] == noise(300_000)
    assert_took(time.monotonic() - started_at, 0.2)
    proxy.cli("add", "fault", "cut=reset", "cut_after=1kB")
    with pytest.raises(ConnectionResetError):
        get()


def test_each_rule_applies_once_on_the_accepted_side(proxy, link, upstream):
    proxy.cli("add", "slow", "process=snag", "delay=200ms")
    proxy.cli("add", "far", f"port={upstream.getsockname()[1]}", "delay=1h")
    client, server = link()
    sent_at = server.send(b"greeting")
    assert_took(client.wait_for_text(b"greeting") - sent_at, 0.2)
    stats = report("stats")
    assert (stats["rules"]["slow"]["matched"], stats["rules"]["far"]["matched"]) == (1, 0)
    assert stats["connections"]["total"] == 1
    assert stats["processes"] == [{"pid": proxy.relay_pid, "name": "snag"}]


@pytest.mark.parametrize("words", ["pass", "stream=both delay=20ms"])
def test_a_half_close_is_forwarded_and_the_other_way_goes_on(proxy, ends, words):
    proxy.cli("add", "rule", *words.split())
    idle = descriptors(proxy.relay_pid)
    first, second = ends()
    first.send(b"question")
    first.shutdown()
    assert (second.wait_for_end(), second.data) == (EOF, b"question")
    second.send(noise(1_000_000))
    second.shutdown()
    assert (first.wait_for_end(), first.data) == (EOF, noise(1_000_000))
    wait_until(lambda: descriptors(proxy.relay_pid) <= idle + 2, "the link to close")


@pytest.mark.parametrize("words", ["pass", "delay=50ms"])
def test_a_reset_is_forwarded_behind_its_data(proxy, ends, words):
    proxy.cli("add", "rule", *words.split())
    sender, receiver = ends()
    sender.send(noise(20_000))
    sender.reset()
    assert (receiver.wait_for_end(), receiver.data) == (RESET, noise(20_000))


def test_a_reset_after_a_half_close_is_forwarded(ends):
    sender, receiver = ends()
    sender.shutdown()
    assert receiver.wait_for_end() == EOF
    sender.reset()
    wait_until(lambda: receiver.sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "the reset")


def test_writing_to_a_closed_peer_fails_in_the_end(ends):
    sender, receiver = ends()
    receiver.send(b"bye")
    receiver.close()
    assert (sender.wait_for_end(), sender.data) == (EOF, b"bye")
    with pytest.raises(BrokenPipeError):
        wait_until(lambda: not sender.send(b"x"), "a failed write")


def test_a_cut_reaches_both_sides(proxy, link):
    client, server = link()
    proxy.cli("cut", report("conns")["connections"][0]["id"])
    assert (client.wait_for_end(), server.wait_for_end()) == (RESET, RESET)


def test_a_stalled_reader_holds_back_its_sender_alone(proxy, ends, link):
    sender, receiver = ends(reading=False)
    sent = fill(sender)
    assert len(sent) < 64 << 20
    before_s = processes.cpu_seconds(proxy.relay_pid)
    client, server = link()
    client.send(b"healthy")
    server.wait_for_text(b"healthy")
    time.sleep(0.3)
    assert processes.cpu_seconds(proxy.relay_pid) - before_s < 0.1
    sender.shutdown()
    receiver.start_reading()
    assert receiver.wait_for_end() == EOF and receiver.data == sent


def test_a_reset_reaches_a_peer_that_is_not_reading(ends):
    sender, receiver = ends(reading=False)
    fill(sender)
    sender.reset()
    wait_until(lambda: receiver.sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "the reset")


def test_any_split_of_writes_arrives_intact_both_ways(link):
    def send_in_pieces(peer, seed):
        draw = random.Random(seed)
        data = noise(2_000_000, seed)
        while data:
            size = draw.choice([1, 100, 5000, 70_000, 300_000])
            peer.send(data[:size])
            data = data[size:]
        peer.shutdown()

    peers = [peer for _ in range(5) for peer in link()]
    for seed, peer in enumerate(peers):
        threading.Thread(target=send_in_pieces, args=(peer, seed)).start()
    for seed, peer in enumerate(peers):
        assert peer.wait_for_end() == EOF and peer.data == noise(2_000_000, seed ^ 1)


def test_clients_are_reset_while_the_server_is_down(open_proxy, port, connect):
    proxy = open_proxy(port)
    for _ in range(3):
        with contextlib.suppress(ConnectionResetError):
            assert connect(proxy.port).wait_for_end() == RESET
    assert proxy.log.count(f"cannot reach 127.0.0.1:{port}: Connection refused") == 1
    with ports.listen(port) as listener:
        connect(proxy.port).send(b"back")
        with Peer.accept(listener) as server:
            server.wait_for_text(b"back")


def test_ipv6_and_host_names(open_proxy, upstream, connect):
    proxy = open_proxy(upstream.getsockname()[1], to_host="localhost", listen="[::1]:0")
    assert "relaying [::1]:" in proxy.log
    connect(("::1", proxy.port)).send(b"six")
    with Peer.accept(upstream) as server:
        server.wait_for_text(b"six")


def test_out_of_descriptors_it_waits_and_recovers(proxy, link, connect, upstream):
    limits = resource.prlimit(proxy.relay_pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.relay_pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    connect(proxy.port).send(b"patient")
    proxy.wait_for("cannot accept: Too many open files")
    before_s = processes.cpu_seconds(proxy.relay_pid)
    time.sleep(0.3)
    assert processes.cpu_seconds(proxy.relay_pid) - before_s < 0.1
    resource.prlimit(proxy.relay_pid, resource.RLIMIT_NOFILE, limits)
    with Peer.accept(upstream) as server:
        server.wait_for_text(b"patient")


def test_a_port_in_use_is_an_error(upstream):
    address = "%s:%d" % upstream.getsockname()
    result = processes.run_snag("proxy", *NO_DASHBOARD, "--listen", address, "--to", "127.0.0.1:1",
                                status=1)
    assert f"cannot listen on {address}: Address already in use" in result.stderr


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGINT, 0),
                                            (signal.SIGKILL, -signal.SIGKILL)])
def test_the_relay_ends_with_snag(proxy, number, status):
    assert proxy.stop(number) == status
    wait_until(lambda: not is_alive(proxy.relay_pid) and not is_listening(proxy.port), "its end")


def test_attach(snag, serve, upstream, connect, port):
    snag.add("delay=200ms", id="slow")
    serve("proxy", "--attach", "--socket", snag.socket, "--listen", f"127.0.0.1:{port}", "--to",
          "%s:%d" % upstream.getsockname(), dashboard=()).wait_for("relaying")
    client = connect(port)
    with Peer.accept(upstream) as server:
        sent_at = server.send(b"late")
        assert_took(client.wait_for_text(b"late") - sent_at, 0.2)
