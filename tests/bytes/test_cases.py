"""Scenarios that fault injectors are known to get wrong.

Those missing from the numbering are with the HTTP, launcher and connect tests.
"""

import contextlib
import subprocess
import threading
import time

import pytest

from bytes.probing import probe
from support.build import PYTHON
from support.dialogue import converse, download
from support.link import wait_until_applied
from support.peer import EOF, RESET, Peer
from support.processes import cpu_seconds
from support.servers import HOSTS
from support.site import noise
from support.waiting import assert_took

MEGABYTE = noise(1_000_000)


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def test_01_a_delay_does_not_accumulate_over_writes(link):
    link.open("delay=100ms")
    sent_at = [link.sender.send(MEGABYTE[offset:offset + 10_000])
               for offset in range(0, len(MEGABYTE), 10_000)]
    assert_took(link.receiver.wait_for_size(len(MEGABYTE)) - sent_at[-1], 0.1)
    assert sent_at[-1] - sent_at[0] < 3
    assert link.receiver.data == MEGABYTE


def test_02_each_message_is_equally_late(link):
    link.open("delay=300ms")
    sent_at = []
    for _ in range(25):
        sent_at.append(link.sender.send(b"m"))
        time.sleep(0.02)
    delays = sorted(link.receiver.wait_for_size(count) - at for count, at in enumerate(sent_at, 1))
    assert delays[0] >= 0.3
    # Messages that were let go in batches would be 450 ms late on average.
    assert_took(delays[len(delays) // 2], 0.3, slack_s=0.1)


def test_03_two_delays_add(link):
    rules = link.open("delay=100ms", "delay=100ms")
    sent_at = link.sender.send(b"x")
    assert_took(link.receiver.wait_for_size(1) - sent_at, 0.2)
    assert [rule.stats()["applied"] for rule in rules] == [1, 1]


@pytest.mark.parametrize("rules", [[], ["delay=100ms"]], ids=["plain", "delayed"])
def test_04_an_answer_after_a_half_close_arrives(link, rules):
    link.open(*rules)
    link.client.send(b"question")
    link.client.shutdown()
    assert link.server.wait_for_end() == EOF
    assert link.server.data == b"question"
    link.server.send(MEGABYTE)
    link.server.close()
    assert link.client.wait_for_end() == EOF
    assert link.client.data == MEGABYTE


@pytest.mark.parametrize("side", ["server", "client"])
def test_05_a_reset_that_was_not_drawn_leaves_a_clean_end(make_link, side):
    link = make_link(side)
    link.open("cut=reset probability=0", receiver_reads=False)
    sending = in_background(lambda: (link.server.send(MEGABYTE), link.server.close()))
    sending.join(0.3)
    time.sleep(0.1)
    link.client.start_reading()
    assert link.client.wait_for_end() == EOF
    assert link.client.data == MEGABYTE
    sending.join()


def test_06_a_reset_added_to_a_busy_connection_is_a_reset(snag, redis, connect):
    for _ in range(10):
        client = connect(redis.address)
        client.send(b"PING\r\n")
        client.wait_for_size(7)
        with snag.rule("cut=reset"):
            client.send(b"PING\r\n")
            assert client.wait_for_end() == RESET
        assert client.data == b"+PONG\r\n"


def test_06_a_reset_added_during_a_download_is_a_reset(snag, web_server, connect):
    snag.add("bandwidth=200kB/s")
    client = connect(web_server.address)
    client.send(download(web_server, "1MB").request)
    client.wait_for_size(10_000)
    snag.add("cut=reset")
    assert client.wait_for_end() == RESET


def test_07_removing_a_delay_under_a_stalled_reader(link, cli):
    [rule] = link.open("delay=1h", receiver_reads=False)
    data = MEGABYTE * 12
    sending = in_background(lambda: (link.sender.send(data), link.sender.shutdown()))
    wait_until_applied(rule)
    sending.join(0.3)

    removing_at = time.monotonic()
    cli("rm", rule.id)
    assert_took(time.monotonic() - removing_at, 0)
    time.sleep(0.1)
    link.receiver.start_reading()
    assert link.receiver.wait_for_end() == EOF
    assert link.receiver.data == data
    sending.join()


@pytest.mark.parametrize("word", ["drip=0B/10ms", "delay=-5ms", "probability=7", "latancy=1s"])
def test_08_a_senseless_value_is_refused_by_name(snag, cli, word):
    snag.add("delay=1ms", id="slow")
    before = snag.rules()
    assert word.partition("=")[0] in cli("add", "slow", "cut=reset", word, status=2).stderr
    assert snag.rules() == before


@pytest.mark.parametrize("traffic", [True, False], ids=["busy", "idle"])
def test_09_a_timed_close_ignores_traffic(link, traffic):
    link.add("cut=close cut_after=300ms")
    opened_at = time.monotonic()
    link.open()
    with contextlib.suppress(BrokenPipeError):
        while traffic and not link.receiver.end and time.monotonic() < opened_at + 3:
            link.sender.send(b"x")
            time.sleep(0.1)
    assert link.receiver.wait_for_end() == EOF
    assert_took(link.receiver.ended_at - opened_at, 0.3)


@pytest.mark.parametrize("stream", ["down", "up"])
@pytest.mark.parametrize("name", ["nginx", "redis", "node", "python"])
def test_13_a_drip_leaves_the_others_fast_and_the_cpu_idle(snag, servers, connect, name, stream):
    server = servers.start(name)
    dialogue = download(server)
    rule = snag.add(f"times=1 drip=1B/100ms stream={stream}")
    slow = connect(server.address)
    slow.send(dialogue.request)
    wait_until_applied(rule)

    times_s = []
    for _ in range(21):
        with Peer.dial(server.address) as healthy:
            times_s.append(converse(healthy, dialogue))
    assert sorted(times_s)[10] < 0.04

    used_s = cpu_seconds(server.process.pid)
    time.sleep(0.6)
    assert cpu_seconds(server.process.pid) - used_s < 0.1
    assert slow.size < 100 and slow.end is None
    rule.remove()
    slow.wait_for_text(dialogue.payload)


def test_15_the_same_seed_fails_the_same_requests(snag, servers):
    def failures(seed, workers):
        snag.set_state(seed=seed)
        nginx = servers.nginx(workers=workers, listen_options="reuseport", backend=False)
        with snag.rule(f"port={nginx.port} probability=50% cut=reset", id="flaky"):
            return probe(nginx, 60)

    first = failures("one", workers=1)
    assert set(first) == {"R", "."}
    assert failures("one", workers=3) == first
    assert failures("two", workers=1) != first


@pytest.mark.parametrize("side, stream", [("server", "down"), ("client", "up")])
def test_16_a_host_that_writes_and_exits_loses_nothing(make_link, side, stream):
    link = make_link(side, stream)
    link.open("delay=300ms")
    sent_at = time.monotonic()
    link.host.tell("send_and_exit", MEGABYTE)
    assert link.far.wait_for_end() == EOF
    assert link.far.data == MEGABYTE
    assert_took(link.far.time_of(1) - sent_at, 0.3)
    assert_took(link.far.ended_at - sent_at, 0.3)
    assert link.host.process.wait(10) == 0


@pytest.mark.parametrize("rules", [[], ["delay=100ms"], ["drip=1B/1h"], ["cut=hang"]],
                         ids=["plain", "delay", "drip", "hang"])
def test_17_a_real_reset_reaches_the_host(link, rules):
    link.open(*rules)
    link.sender.send(b"some bytes")
    link.far.reset()
    assert link.host.wait_for_end() == RESET


@pytest.mark.parametrize("words", ["cut=reset", "cut=hang", "delay=1h", "drip=1B/1h", "corrupt=1"])
def test_18_empty_writes_and_other_descriptors_are_untouched(snag, start, preload, words):
    rule = snag.add(f"{words} stream=both")
    plain, preloaded = (
        start(PYTHON, HOSTS / "other_descriptors.py", env=env, stdout=subprocess.PIPE).stdout.read()
        for env in ({}, preload))
    assert b"socketpair" in plain
    assert preloaded == plain
    assert rule.stats()["matched"] == 2
    assert rule.stats()["applied"] == 0
