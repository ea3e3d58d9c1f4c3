"""`contains`: a fault for one message and its reply."""

import pytest

from support.dialogue import redis_command
from support.peer import RESET
from support.waiting import assert_took, wait_until


@pytest.fixture(params=["server", "client"])
def talk(request, make_link):
    return make_link(request.param)


def say(sender, receiver, *parts):
    """Sends each part once the one before has arrived. Returns how long the last took."""
    for part in parts:
        size = receiver.size + len(part)
        sent_at = sender.send(part)
        elapsed_s = receiver.wait_for_size(size) - sent_at
    return elapsed_s


def test_only_the_reply_to_that_message_is_late(talk):
    [rule] = talk.open("contains=SLOW delay=1200ms")
    for message, expected_s in [(b"quick", 0), (b"a SLOW one", 1.2), (b"slow is not it", 0)]:
        say(talk.client, talk.server, message)
        assert_took(say(talk.server, talk.client, b"reply"), expected_s)
    assert rule.stats()["matched"] == rule.stats()["applied"] == 1


def test_every_part_of_the_reply_is_late(talk):
    talk.open("contains=SLOW delay=100ms")
    say(talk.client, talk.server, b"SLOW")
    for part in (b"one", b"two"):
        assert_took(say(talk.server, talk.client, part), 0.1)


@pytest.mark.parametrize("parts", [(b"..CO", b"MMIT.."), tuple(bytes([c]) for c in b"COCOMMIT")],
                         ids=["halves", "bytes"])
def test_text_is_found_across_reads(talk, parts):
    talk.open("contains=COMMIT cut=reset")
    say(talk.client, talk.server, *parts)
    talk.server.send(b"done")
    talk.assert_reset()
    assert talk.client.data == b""


def test_text_in_the_down_stream_is_no_match(talk):
    [rule] = talk.open("contains=COMMIT cut=reset")
    say(talk.client, talk.server, b"ask")
    say(talk.server, talk.client, b"COMMIT", b"more")
    assert rule.stats()["matched"] == 0


def test_a_message_matches_once(talk):
    [rule] = talk.open(r"contains=\x00\r\n delay=1ms")
    for _ in range(3):
        say(talk.client, talk.server, b"\0\r\n\0\r\n", b"\0\r\n")
        say(talk.server, talk.client, b"reply")
    assert rule.stats()["matched"] == 3


def test_one_slow_redis_command(snag, redis, connect):
    snag.add("contains=slow-key delay=1h")
    slow, other = connect(redis.address), connect(redis.address)
    slow.send(redis_command(b"SET", b"slow-key", b"1"))
    other.send(redis_command(b"PING"))
    other.wait_for_text(b"+PONG")
    assert slow.stays_quiet(0.1)
    snag.clear()
    slow.wait_for_text(b"+OK")


@pytest.mark.parametrize("stream, stored", [("down", b":1\r\n"), ("up", b":0\r\n")])
def test_a_lost_reply_and_a_lost_command(snag, redis, connect, stream, stored):
    snag.add(f"contains=INCR cut=reset stream={stream}")
    client = connect(redis.address)
    client.send(redis_command(b"PING"))
    client.wait_for_text(b"+PONG\r\n")
    client.send(redis_command(b"INCR", b"counter"))
    assert client.wait_for_end() == RESET
    assert client.data == b"+PONG\r\n"

    witness = connect(redis.address)
    witness.send(redis_command(b"EXISTS", b"counter"))
    witness.wait_for_size(4)
    assert witness.data == stored


def test_steps_follow_messages_on_one_connection(snag, redis, connect):
    rule = snag.add("contains=PING pass then delay=100ms then cut=reset")
    client = connect(redis.address)
    for count, expected_s in [(1, 0), (2, 0.1)]:
        sent_at = client.send(b"PING\r\n")
        assert_took(client.wait_for_size(7 * count) - sent_at, expected_s)
    client.send(b"PING\r\n")
    assert client.wait_for_end() == RESET
    wait_until(lambda: rule.stats()["active"] == 0, "the fault to end")
