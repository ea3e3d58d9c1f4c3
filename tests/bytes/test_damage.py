"""The effects that change or lose bytes: corrupt, and each kind of cut."""

import time

import pytest

from support.link import wait_until_applied
from support.peer import EOF
from support.site import noise
from support.waiting import assert_took


def flipped_positions(link, size, write_size):
    data = noise(size)
    for offset in range(0, size, write_size):
        link.sender.send(data[offset:offset + write_size])
    link.sender.shutdown()
    assert link.receiver.wait_for_end() == EOF
    pairs = zip(data, link.receiver.data, strict=True)
    return [position for position, (sent, got) in enumerate(pairs) if sent != got]


def test_corrupt_flips_its_share_of_the_bytes(any_link):
    any_link.snag.set_state(seed="corrupt")
    any_link.open("corrupt=10%")
    assert 1800 < len(flipped_positions(any_link, 20_000, 20_000)) < 2200


def test_corrupt_begins_after_its_size(link):
    link.open("corrupt=1 after=100B")
    assert flipped_positions(link, 300, 70) == list(range(100, 300))


def test_corrupt_does_not_depend_on_how_writes_are_split(server_link):
    def run(write_size):
        server_link.snag.add(f"corrupt=5% stream={server_link.stream}", id="noise")
        server_link.open()
        positions = flipped_positions(server_link, 2000, write_size)
        server_link.snag.clear()
        server_link.host.close()
        return positions

    assert run(2000) == run(37) != []


def test_reset_at_the_next_byte(any_link):
    [rule] = any_link.open("cut=reset")
    any_link.receiver.send(b"the other stream")
    any_link.sender.wait_for_text(b"the other stream")
    assert rule.stats()["applied"] == 0

    any_link.sender.send(b"x")
    any_link.assert_reset()
    assert any_link.receiver.data == b""
    assert rule.stats()["applied"] == 1


def test_reset_after_exactly_that_many_bytes(any_link):
    any_link.open("cut=reset cut_after=1kB")
    any_link.sender.send(noise(600))
    any_link.receiver.wait_for_size(600)
    any_link.sender.send(noise(5000)[600:])
    any_link.assert_reset()
    assert any_link.receiver.data == noise(1000)


def test_a_cut_does_not_wait_for_a_further_byte(link):
    link.open("cut=reset cut_after=4B")
    link.sender.send(b"four")
    link.assert_reset()
    assert link.receiver.data == b"four"


def test_a_stream_shorter_than_cut_after_is_whole(link):
    [rule] = link.open("cut=reset cut_after=5B")
    link.sender.send(b"four")
    link.sender.shutdown()
    assert link.receiver.wait_for_end() == EOF
    assert link.receiver.data == b"four"
    assert rule.stats()["applied"] == 0


def test_cut_after_counts_from_the_rule_on_an_open_connection(link):
    link.open()
    link.sender.send(b"before ")
    link.receiver.wait_for_size(7)
    link.add("cut=reset cut_after=5B")
    link.sender.send(b"after, and more")
    link.assert_reset()
    assert link.receiver.data == b"before after"


def test_writing_after_a_reset_fails(link):
    link.open("cut=reset")
    link.sender.send(b"x")
    link.assert_reset()
    with pytest.raises(BrokenPipeError):
        link.host.send(b"y")


def test_zero_seconds_cuts_an_idle_connection(any_link):
    any_link.open()
    any_link.add("cut=reset cut_after=0s")
    any_link.assert_reset()


def test_a_delay_also_delays_its_cut(link):
    link.open("cut=reset delay=150ms")
    sent_at = link.sender.send(b"x")
    link.assert_reset()
    assert_took(link.receiver.ended_at - sent_at, 0.15)


def test_close_ends_both_streams_cleanly(any_link):
    any_link.open("cut=close cut_after=1kB")
    any_link.sender.send(noise(5000))
    assert any_link.receiver.wait_for_end() == EOF
    assert any_link.sender.wait_for_end() == EOF
    assert any_link.receiver.data == noise(1000)


def test_close_discards_later_input(link):
    link.open("cut=close")
    link.sender.send(b"x")
    assert link.far.wait_for_end() == EOF
    for _ in range(5):
        link.far.send(noise(1000))  # would fail if the host's kernel had answered with a reset
        time.sleep(0.01)
    assert link.host.wait_for_end() == EOF
    assert link.host.data == b""


def test_half_close_lets_the_other_stream_go_on(any_link):
    any_link.open("cut=half_close cut_after=1kB")
    any_link.sender.send(noise(5000))
    assert any_link.receiver.wait_for_end() == EOF
    assert any_link.receiver.data == noise(1000)

    any_link.receiver.send(b"still here")
    any_link.sender.wait_for_text(b"still here")
    assert any_link.sender.end is None


def test_hang_loses_no_byte(any_link):
    [rule] = any_link.open("cut=hang cut_after=1kB")
    any_link.sender.send(noise(20_000))
    any_link.sender.shutdown()
    any_link.receiver.wait_for_size(1000)
    wait_until_applied(rule)
    any_link.receiver.send(b"the other stream")
    any_link.sender.wait_for_text(b"the other stream")
    assert any_link.receiver.stays_quiet(0.1)
    assert any_link.receiver.size == 1000
    assert rule.stats()["active"] == 1

    rule.remove()
    assert any_link.receiver.wait_for_end() == EOF
    assert any_link.receiver.data == noise(20_000)


def test_hang_holds_a_lone_fin(link):
    [rule] = link.open("cut=hang")
    link.sender.shutdown()
    assert link.receiver.stays_quiet(0.15)
    rule.remove()
    assert link.receiver.wait_for_end() == EOF
