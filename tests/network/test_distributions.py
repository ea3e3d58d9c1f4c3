"""`delay_p99` and `loss`, measured on the wire."""

import math
import selectors
import socket
import statistics
import time


def test_the_delay_has_that_median_and_that_tail(snag, redis, cleanup):
    """Each sample is the reply to one command, and 100 connections take theirs side by side."""
    snag.set_state(seed=1)
    snag.add("per=message delay=20ms delay_p99=400ms")
    selector = cleanup.enter_context(selectors.DefaultSelector())
    samples = []

    def ask(sock, register):
        register(sock, selectors.EVENT_READ, time.monotonic())
        sock.send(b"PING\r\n")

    for _ in range(100):
        ask(cleanup.enter_context(socket.create_connection(redis.address)), selector.register)
    asked = 100
    while len(samples) < 3000:
        for key, _ in selector.select():
            key.fileobj.recv(99)
            samples.append(time.monotonic() - key.data)
            if (asked := asked + 1) <= 3000:
                ask(key.fileobj, selector.modify)
    cuts = statistics.quantiles(samples, n=100)
    spread = math.log(20) / 2.326
    for percent, deviations in [(50, 0), (84, 0.994), (99, 2.326)]:
        expected_s = 0.02 * math.exp(spread * deviations)
        assert 0.75 * expected_s < cuts[percent - 1] < 1.3 * expected_s + 0.05


def stalls(peer):
    """Where the stream has paused, in bytes, and for how many times 200 ms."""
    found, size = {}, 0
    for before, after in zip(peer.arrivals, peer.arrivals[1:]):
        size += len(before.data)
        if after.at - before.at > 0.15:
            found[size] = after.at - before.at
    return found


def test_loss_stalls_at_packets_and_doubles(snag, redis, connect):
    size, count = 1448 * 4, 100
    setter = connect(redis.address)
    setter.send(b"SETRANGE k %d x\r\n" % (size - 10))  # so that the reply has that size
    setter.wait_for_text(b"\r\n")
    snag.set_state(seed=1)
    snag.add("command='GET *' loss=15%")
    peers = [connect(redis.address) for _ in range(count)]
    sent = {peer: peer.send(b"PING\r\nGET k\r\n") for peer in peers}
    for peer in peers:
        peer.wait_for_size(7 + size)
    found = [(place - 7, pause_s) for peer in peers for place, pause_s in stalls(peer).items()]
    exact = [pause_s for place, pause_s in found if place % 1448 == 0]
    assert len(exact) == len(found) and 35 < len(found) < 85  # of 400 packets
    # Timed from the command, since a reader that sees a pause begin late finds it too short.
    resumed = [peer.time_of(min(stalls(peer)) + 1) - sent[peer] for peer in peers if stalls(peer)]
    assert 0.2 < statistics.median(resumed) < 0.55
    assert 2 < sum(pause_s > 0.55 for pause_s in exact) < 25  # 200 ms, and then 400


def test_the_same_seed_loses_the_same_packets(snag, redis, connect):
    def run():
        snag.set_state(seed=7)
        rule = snag.add("command='GET *' loss=3%", id="lossy")
        peer = connect(redis.address)
        peer.send(b"PING\r\nSETRANGE k 199999 x\r\nGET k\r\n")
        peer.wait_for_size(200_027)
        assert rule.stats()["applied"] == 1
        return set(stalls(peer))
    first = run()
    assert first and first & run()
