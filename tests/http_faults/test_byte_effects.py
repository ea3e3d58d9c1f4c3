"""In an HTTP rule, byte effects act on one exchange, and sizes count its body."""

import time

import pytest

from http_faults.wire import read_responses, request_bytes
from support.peer import EOF, RESET
from support.site import CHUNKS, FILES, HELLO, JSON
from support.waiting import assert_took, wait_until

UPGRADE = request_bytes("/socket", headers=["Connection: Upgrade", "Upgrade: echo"])
CONNECT = b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost:1\r\n\r\n"


@pytest.mark.parametrize("stream", ["down", "up"])
def test_a_delay_spares_the_next_exchange(snag, web_server, connect, stream):
    rule = snag.add(f"path=/hello delay=1s stream={stream}")
    client = connect(web_server.address)
    sent_at = client.send(request_bytes("/hello"))
    assert client.wait_for_size(1) - sent_at >= 1
    client.wait_for_text(HELLO)
    sent_at = client.send(request_bytes("/json"))
    assert_took(client.wait_for_text(JSON) - sent_at, 0)
    wait_until(lambda: rule.stats()["active"] == 0, "the exchange to end")


def test_a_drip_lets_the_head_through(snag, web_server, connect):
    snag.add("path=/hello drip=6B/600ms")
    client = connect(web_server.address)
    sent_at = client.send(request_bytes("/hello"))
    assert_took(client.wait_for_text(b"\r\n\r\n") - sent_at, 0)
    assert client.wait_for_text(HELLO) - sent_at >= 1.2


def test_bandwidth(snag, web_server, session):
    snag.add("path=/files/100kB bandwidth=200kB/s")
    request = session(web_server)
    for name, expected_s in (("100kB", 0.5), ("1MB", 0)):
        began = time.monotonic()
        assert request(f"/files/{name}").body == FILES[name]
        assert_took(time.monotonic() - began, expected_s)


def test_corrupt_spares_the_head_and_the_chunk_framing(snag, web_server, session):
    snag.add("path=/chunked corrupt=100%")
    request = session(web_server)
    pairs = zip(request("/chunked").body, b"".join(CHUNKS), strict=True)
    assert all(got != sent for got, sent in pairs)
    assert request("/hello").body == HELLO


@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF)])
@pytest.mark.parametrize("size", [0, 1000])
def test_cut_after_counts_the_body(snag, web_server, connect, cut, end, size):
    snag.add(f"path=/files/* cut={cut} cut_after={size}B")
    client = connect(web_server.address)
    client.send(request_bytes("/hello"))
    client.wait_for_text(HELLO)
    client.send(request_bytes("/files/1MB"))
    assert client.wait_for_end() == end
    assert client.data.split(HELLO)[1].split(b"\r\n\r\n", 1)[1] == FILES["1MB"][:size]


@pytest.mark.parametrize("stream, charges", [("down", b"1"), ("up", b"0")])
def test_a_reset_loses_the_response_or_the_request(snag, streaming_server, connect, stream,
                                                   charges):
    snag.add(f"path=/charge cut=reset stream={stream}")
    client = connect(streaming_server.address)
    client.send(request_bytes("/charge", "POST"))
    assert (client.wait_for_end(), client.data) == (RESET, b"")
    assert streaming_server.request("/charges").body == charges


def test_a_timed_cut_ends_with_its_exchange(snag, nginx, connect):
    snag.add("path=/hello cut=reset cut_after=1s")
    client = connect(nginx.address)
    client.send(request_bytes("/hello"))
    client.wait_for_text(HELLO)
    assert client.stays_quiet(1.2)


def test_a_hang_lasts_until_the_rule_goes(snag, web_server, connect):
    client = connect(web_server.address)
    with snag.rule("path=/hello cut=hang") as rule:
        client.send(request_bytes("/hello", close=True))
        wait_until(lambda: rule.stats()["applied"], "the hang")
        assert web_server.request("/json").body == JSON
        assert client.stays_quiet(0.2)
    client.wait_for_end()
    assert read_responses(client.data, ["GET"])[0].body == HELLO


def test_close_delay_holds_the_fin_after_that_exchange(snag, web_server, connect):
    snag.add("path=/hello close_delay=400ms")
    client = connect(web_server.address)
    sent_at = client.send(request_bytes("/hello", close=True))
    assert client.wait_for_end() == EOF
    assert_took(client.ended_at - sent_at, 0.4)


def test_byte_effects_act_on_an_answer(snag, web_server, connect):
    snag.add("status=200 body=0123456789 delay=300ms cut=close cut_after=4B")
    client = connect(web_server.address)
    sent_at = client.send(request_bytes("/hello"))
    assert client.wait_for_end() == EOF
    assert client.data.endswith(b"\r\n\r\n0123")
    assert_took(client.time_of(1) - sent_at, 0.3)


@pytest.mark.parametrize("opening", [UPGRADE, CONNECT], ids=["upgrade", "connect"])
def test_a_tunnel_keeps_the_delay_and_is_not_edited(snag, streaming_server, connect, opening):
    rule = snag.add("delay=300ms replace=/hello/edited/")
    client = connect(streaming_server.address)
    client.send(opening)
    client.wait_for_text(b"\r\n\r\n")
    sent_at = client.send(request_bytes("/hello"))
    assert_took(client.wait_for_text(request_bytes("/hello")) - sent_at, 0.3)
    assert rule.stats()["matched"] == 1
