"""Several rules on one connection."""

import pytest

from support.peer import EOF
from support.site import noise
from support.waiting import assert_took


@pytest.mark.parametrize("rates", [("100kB/s", "10MB/s"), ("10MB/s", "100kB/s")], ids="+".join)
def test_the_slowest_rate_wins(server_link, rates):
    server_link.open(*(f"bandwidth={rate}" for rate in rates))
    sent_at = server_link.sender.send(noise(20_000))
    assert_took(server_link.receiver.wait_for_size(20_000) - sent_at, 0.2)


def test_equal_rates_do_not_add_up(server_link):
    server_link.open(*["bandwidth=100kB/s"] * 8)
    sent_at = server_link.sender.send(noise(20_000))
    assert_took(server_link.receiver.wait_for_size(20_000) - sent_at, 0.2)


def test_the_earliest_cut_wins(server_link):
    later, earlier = server_link.open("cut=reset cut_after=2kB", "cut=close cut_after=1kB")
    server_link.sender.send(noise(5000))
    assert server_link.receiver.wait_for_end() == EOF
    assert server_link.receiver.data == noise(1000)
    assert (earlier.stats()["applied"], later.stats()["applied"]) == (1, 0)


def test_different_effects_combine(server_link):
    server_link.open("delay=100ms", "drip=10B/50ms", "cut=reset cut_after=25B")
    sent_at = server_link.sender.send(noise(100))
    server_link.assert_reset()
    assert server_link.receiver.data == noise(25)
    assert_took(server_link.receiver.time_of(1) - sent_at, 0.1)
    assert_took(server_link.receiver.time_of(21) - sent_at, 0.2)


def test_final_hides_later_rules(server_link):
    _, hidden = server_link.open("delay=1ms final=yes", "cut=reset")
    server_link.sender.send(b"whole")
    server_link.receiver.wait_for_text(b"whole")
    assert hidden.stats()["matched"] == 0


def test_removing_one_rule_leaves_the_other(server_link):
    long, _ = server_link.open("delay=1h", "delay=200ms")
    sent_at = server_link.sender.send(b"x")
    long.remove()
    assert_took(server_link.receiver.wait_for_size(1) - sent_at, 0.2)
