"""The keys that say when a rule fires, and its steps."""

import time

import pytest

from bytes.probing import probe
from support.link import wait_until_applied
from support.waiting import assert_took, wait_until


@pytest.mark.parametrize("words, expected", [
    ("probability=1 cut=reset", "RRR"),
    ("probability=0 cut=reset", "..."),
    ("skip=2 cut=reset", "..RR"),
    ("times=2 cut=reset", "RR.."),
    ("skip=1 times=2 cut=reset", ".RR.."),
    ("cut=reset then cut=close", "RFFF"),
    ("cut=reset then cut=close then pass", "RF.."),
    ("cut=reset count=3 then pass", "RRR.."),
    ("pass count=2 then cut=reset", "..RR"),
    ("repeat=cycle cut=reset count=2 then pass then cut=close", "RR.FRR.FR"),
    ("repeat=none cut=reset then cut=close", "RF.."),
    ("skip=1 times=3 repeat=cycle cut=reset then cut=close", ".RFR.."),
])
def test_sequence(snag, redis, words, expected):
    rule = snag.add(words)
    assert probe(redis, len(expected)) == expected
    assert rule.stats()["matched"] == len(expected)
    assert rule.stats()["applied"] == len(expected.replace(".", ""))


def test_probability_is_drawn_for_each_connection(snag, redis):
    snag.set_state(seed="draw")
    rule = snag.add("probability=25% cut=reset")
    resets = probe(redis, 400).count("R")
    assert 65 < resets < 135
    assert rule.stats()["applied"] == resets


def test_times_counts_firings_and_not_draws(snag, redis):
    snag.set_state(seed="draw")
    snag.add("probability=30% times=5 cut=reset")
    assert probe(redis, 100).count("R") == 5


def test_random_repeat_draws_every_step(snag, redis):
    snag.set_state(seed="draw")
    snag.add("repeat=random cut=reset then cut=close then pass")
    outcomes = probe(redis, 90)
    assert all(outcomes.count(kind) > 12 for kind in "RF.")
    assert outcomes != outcomes[:3] * 30


def test_workers_share_the_counters(snag, servers):
    nginx = servers.nginx(workers=4, listen_options="reuseport", backend=False)
    snag.add("skip=3 times=20 repeat=cycle cut=reset then cut=close")
    assert probe(nginx, 30) == "..." + "RF" * 10 + "." * 7
    assert len({event["pid"] for event in snag.events() if event["type"] == "fault"}) > 1


def test_replacing_a_rule_restarts_it_and_resetting_stats_does_not(snag, redis):
    words = "cut=reset then cut=close"
    snag.add(words, id="steps")
    assert probe(redis, 2) == "RF"
    snag.reset_stats()
    assert probe(redis) == "F"
    wait_until(lambda: not snag.connections(), "the connections to close")
    rule = snag.add(words, id="steps")
    assert probe(redis, 2) == "RF"
    assert rule.stats()["matched"] == 2


def test_a_change_to_other_rules_draws_nothing_again(server_link):
    [rule] = server_link.open("delay=1ms")
    for count in range(1, 4):
        server_link.add("port=1 delay=1h")
        server_link.sender.send(b"x")
        server_link.receiver.wait_for_size(count)
    assert rule.stats()["matched"] == rule.stats()["applied"] == 1


def test_enabled(snag, redis):
    rule = snag.add("enabled=no cut=reset")
    assert probe(redis) == "."
    rule.adjust(enabled=True)
    assert probe(redis) == "R"


def test_the_master_switch_lets_held_bytes_go(server_link):
    [rule] = server_link.open("cut=hang")
    server_link.sender.send(b"held")
    wait_until_applied(rule)
    server_link.snag.set_state(enabled=False)
    server_link.receiver.wait_for_text(b"held")

    server_link.snag.set_state(enabled=True)
    server_link.sender.send(b"again")
    assert server_link.receiver.stays_quiet(0.1)
    assert server_link.receiver.data == b"held"


def test_start_reaches_an_idle_connection(link):
    link.open()
    added_at = time.monotonic()
    link.add("start=200ms cut=reset cut_after=0s")
    link.assert_reset()
    assert_took(link.far.ended_at - added_at, 0.2)


def test_the_end_of_duration_lets_held_bytes_go(link):
    link.open()
    added_at = time.monotonic()
    link.add("duration=400ms cut=hang")
    link.sender.send(b"held")
    assert_took(link.receiver.wait_for_text(b"held") - added_at, 0.4)


def test_every_flaps(snag, redis):
    earliest = time.monotonic()
    snag.add("every=600ms duration=300ms cut=reset")
    latest = time.monotonic()

    seen = {}
    while (before := time.monotonic()) < latest + 1.8:
        result = probe(redis)
        phase = int((before - latest) / 0.3)
        if phase == int((time.monotonic() - earliest) / 0.3):
            seen.setdefault(phase, set()).add(result)
        time.sleep(0.01)
    assert len(seen) >= 4
    assert seen == {phase: {"R."[phase % 2]} for phase in seen}
