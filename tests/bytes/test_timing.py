"""The effects that make bytes late: delay, jitter, bandwidth, drip, close_delay and after."""

import socket
import struct
import time

import pytest

from support.link import wait_until_applied
from support.peer import EOF
from support.site import noise
from support.waiting import assert_took

DATA_SEGMENTS_IN_OFFSET = 152  # of tcpi_data_segs_in, in struct tcp_info


def test_delay_holds_the_bytes_and_the_fin(any_link):
    [rule] = any_link.open("delay=100ms")
    sent_at = any_link.sender.send(noise(5000))
    assert_took(any_link.receiver.wait_for_size(1) - sent_at, 0.1)
    shut_at = any_link.sender.shutdown()

    assert any_link.receiver.wait_for_end() == EOF
    assert_took(any_link.receiver.ended_at - shut_at, 0.1)
    assert any_link.receiver.data == noise(5000)
    assert rule.stats()["applied"] == 1


def test_delay_spares_the_other_stream(link):
    [rule] = link.open("delay=1h")
    link.receiver.send(b"against the stream")
    link.sender.wait_for_text(b"against the stream")
    assert rule.stats()["applied"] == 0


@pytest.mark.parametrize("side", ["server", "client"])
def test_both_streams_are_delayed(make_link, side):
    link = make_link(side, "both")
    link.open("delay=100ms")
    for sender, receiver in [(link.client, link.server), (link.server, link.client)]:
        sent_at = sender.send(b"ping")
        assert_took(receiver.wait_for_size(4) - sent_at, 0.1)


def test_the_default_stream_is_down(snag, make_link):
    link = make_link()
    snag.add("delay=1h")
    link.open()
    link.client.send(b"up")
    link.server.wait_for_text(b"up")
    link.server.send(b"down")
    assert link.client.stays_quiet(0.2)


def test_jitter_varies_the_delay(link):
    link.snag.set_state(seed="jitter")
    link.open("delay=10ms jitter=80ms")
    delays = []
    for count in range(1, 11):
        sent_at = link.sender.send(b"x")
        delays.append(link.receiver.wait_for_size(count) - sent_at)
        assert_took(delays[-1], 0.01)
    assert max(delays) - min(delays) > 0.03


def test_jitter_keeps_the_order(any_link):
    any_link.open("jitter=50ms")
    for number in range(100):
        any_link.sender.send(bytes([number]))
    any_link.sender.shutdown()
    assert any_link.receiver.wait_for_end() == EOF
    assert any_link.receiver.data == bytes(range(100))


def test_bandwidth_has_no_initial_burst(any_link):
    any_link.open("bandwidth=500kB/s")
    sent_at = any_link.sender.send(noise(100_000))
    assert_took(any_link.receiver.wait_for_size(100_000) - sent_at, 0.2)

    received = 0
    for at, data in any_link.receiver.arrivals:
        received += len(data)
        assert received <= (at - sent_at) * 500_000
    assert any_link.receiver.data == noise(100_000)


def test_bandwidth_saves_nothing_up_while_idle(server_link):
    server_link.open("bandwidth=100kB/s")
    server_link.sender.send(b"x")
    server_link.receiver.wait_for_size(1)
    time.sleep(0.3)
    sent_at = server_link.sender.send(noise(20_000))
    assert_took(server_link.receiver.wait_for_size(20_001) - sent_at, 0.2)


@pytest.mark.parametrize("stream", ["down", "up"])
@pytest.mark.parametrize("shared, expected_s", [("no", 0.4), ("yes", 1.2)])
def test_bandwidth_shared_between_processes(make_link, stream, shared, expected_s):
    links = [make_link("server", stream) for _ in range(3)]
    links[0].add(f"bandwidth=100kB/s shared={shared}")
    for link in links:
        link.open()
    started_at = min(link.sender.send(noise(40_000)) for link in links)
    finished_at = max(link.receiver.wait_for_size(40_000) for link in links)
    assert_took(finished_at - started_at, expected_s, slack_s=0.75)


def test_drip_sends_whole_pieces_on_the_beat(any_link):
    any_link.open("drip=10B/40ms")
    sent_at = any_link.sender.send(noise(55))
    any_link.receiver.wait_for_size(55)

    for piece in range(6):
        assert_took(any_link.receiver.time_of(10 * piece + 1) - sent_at, 0.04 * piece)
    assert all(len(data) % 10 == 0 for _, data in any_link.receiver.arrivals[:-1])
    assert any_link.receiver.data == noise(55)


def test_the_first_piece_of_a_drip_goes_at_once(link):
    link.open("drip=3B/1h")
    link.sender.send(b"abcdef")
    link.receiver.wait_for_size(3)
    assert link.receiver.stays_quiet(0.1)
    assert link.receiver.data == b"abc"


def test_each_piece_of_a_drip_is_a_segment(make_link):
    link = make_link()
    link.open("drip=10B/10ms")
    link.sender.send(noise(200))
    link.receiver.wait_for_size(200)
    info = link.far.sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
    assert struct.unpack_from("I", info, DATA_SEGMENTS_IN_OFFSET) == (20,)


def test_close_delay_holds_the_fin(any_link):
    any_link.open("close_delay=150ms")
    any_link.sender.send(b"last words")
    shut_at = any_link.sender.shutdown()
    assert any_link.receiver.wait_for_end() == EOF
    assert_took(any_link.receiver.ended_at - shut_at, 0.15)
    assert any_link.receiver.data == b"last words"


@pytest.mark.parametrize("ending", ["shutdown", "close"])
def test_close_delay_holds_nothing_but_the_fin(link, ending):
    [rule] = link.open("close_delay=1h")
    link.sender.send(b"last words")
    getattr(link.sender, ending)()
    link.receiver.wait_for_text(b"last words")
    wait_until_applied(rule)
    assert link.receiver.stays_quiet(0.1)
    rule.remove()
    assert link.receiver.wait_for_end() == EOF


def test_after_a_size_splits_a_write(any_link):
    [rule] = any_link.open("after=1kB delay=1h")
    any_link.sender.send(noise(3000))
    any_link.receiver.wait_for_size(1000)
    assert any_link.receiver.stays_quiet(0.1)
    assert any_link.receiver.size == 1000

    rule.remove()
    any_link.receiver.wait_for_size(3000)
    assert any_link.receiver.data == noise(3000)


def test_after_a_duration(link):
    link.open()
    link.add("after=700ms delay=1h")
    added_at = time.monotonic()
    link.sender.send(b"early")
    link.receiver.wait_for_text(b"early")
    time.sleep(max(0, added_at + 0.7 - time.monotonic()))
    link.sender.send(b"late")
    assert link.receiver.stays_quiet(0.1)
    assert link.receiver.data == b"early"


def test_a_rule_reaches_a_connection_that_is_open(any_link):
    any_link.open()
    any_link.sender.send(b"a")
    any_link.receiver.wait_for_size(1)
    any_link.add("delay=100ms")
    sent_at = any_link.sender.send(b"b")
    assert_took(any_link.receiver.wait_for_size(2) - sent_at, 0.1)
