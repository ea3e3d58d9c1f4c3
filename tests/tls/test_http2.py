"""What a client sees of a server's HTTP/2, frame by frame: in the clear, and in its own TLS."""

import json
import random
import time

import pytest
from h2.errors import ErrorCodes

from support.site import HELLO
from support.waiting import assert_took, wait_until
from tls.harness import start_site
from tls.streams import Client


@pytest.fixture(params=["clear", "tls"])
def identity(request, pki):
    return pki.server if request.param == "tls" else None


@pytest.fixture
def snag(open_tls, identity):
    return open_tls(*identity.options if identity else [])


@pytest.fixture
def dial(snag, identity, pki, cleanup):
    server = start_site(snag.servers, identity, prefix=snag.prefix)

    def open_client():
        client = Client(server.port, identity and pki.ca.client_context("h2"))
        cleanup.callback(client.sock.close)
        return client
    return open_client


@pytest.fixture
def client(dial):
    return dial()


@pytest.mark.parametrize("cut, code", [("reset", ErrorCodes.INTERNAL_ERROR),
                                       ("close", ErrorCodes.CANCEL)])
def test_a_cut_comes_after_exactly_its_bytes_however_late_they_are_read(snag, client, cut, code):
    snag.add(f"path=/bytes/* cut={cut} cut_after=70001B")
    stream = client.ask("/bytes/3000000")
    time.sleep(0.1)
    assert (client.finish(stream).reset, len(stream.body)) == (code, 70001)


def test_a_fault_on_one_stream_leaves_its_neighbours_alone(snag, client):
    assert client.get("/").body == HELLO  # the rules come while the connection is open
    snag.add("path=/slow delay=2s", id="slow")
    snag.add("path=/bytes/40 drip=10B/700ms", id="drip")
    snag.add("path=/bytes/9000000 cut=hang cut_after=5B", id="hang")
    snag.add("path=/answer status=503", id="answer")
    snag.add("path=/bytes/5000 cut=reset cut_after=1234B", id="reset")
    slow, drip, hung, answered, reset, bulk = map(client.ask, [
        "/slow", "/bytes/40", "/bytes/9000000", "/answer", "/bytes/5000", "/bytes/3000000"])
    assert len(client.finish(bulk).body) == 3_000_000
    assert client.finish(answered).status == 503
    assert (client.finish(reset).reset, len(reset.body)) == (ErrorCodes.INTERNAL_ERROR, 1234)
    assert not slow.head and not drip.seconds
    [connection] = snag.connections()
    assert (connection["protocol"], set(connection["rules"])) == ("h2", {"slow", "drip", "hang"})
    assert_took(client.finish(slow).seconds, 2)
    assert_took(client.finish(drip).seconds, 2.1)
    assert (list(map(len, drip.frames)), len(hung.body)) == ([10] * 4, 5)
    snag.remove("hang")
    assert len(client.finish(hung).body) == 9_000_000
    assert not snag.reasons()


@pytest.mark.parametrize("words", ["path=/other status=500", "stream=both delay=1ms path=*"])
def test_all_that_a_stream_can_carry_passes(snag, client, words):
    snag.add(words)
    stream = client.ask("/trailers", "POST", ends=False)
    client.h2.send_data(stream.id, b"some")
    client.h2.send_headers(stream.id, [("x-sum", "42")], end_stream=True)
    client.flush()
    assert (client.finish(stream).body, stream.trailers) == (b"body", {"x-sum": "42"})

    stream = client.get("/interim")
    assert (stream.interim, stream.body) == ([{":status": "103", "link": "</a>"}], b"after")
    assert client.get("/refuse").reset == ErrorCodes.ENHANCE_YOUR_CALM
    assert client.get("/", method="HEAD").head["content-length"] == str(len(HELLO))
    assert client.get("/status/204").status == 204
    assert client.get("/push").body == b"asked"
    assert client.finish(client.streams[2]).body == b"gift"

    sent = {"cookie": "a=1; b=2", "x-long": "v" * 20_000, "x-empty": ""}
    seen = json.loads(client.get("/headers", headers=sent.items()).body)
    assert seen == {**sent, ":method": "GET", ":scheme": client.scheme, ":path": "/headers",
                    ":authority": "localhost"}

    client.h2.ping(b"12345678")
    client.flush()
    client.until(lambda: client.pongs == [b"12345678"])
    assert client.h2.remote_settings.max_concurrent_streams == 77
    assert client.get("/leave").body == b"left"
    client.until(lambda: client.goaway)
    assert client.goaway.additional_data == b"bye"
    assert not snag.reasons()


def test_a_client_that_does_not_read_holds_its_server_back(snag, client):
    stream = client.ask("/bytes/100000000")
    client.unread.add(stream.id)
    client.pause(0.5)
    assert len(stream.body) == 65535
    assert int(client.get("/written").body) < 4_000_000


def test_a_conversation_is_answered_before_it_ends(snag, client):
    snag.add("path=/echo status=503", id="no")
    stream = client.finish(client.ask("/echo", "POST", ends=False))
    assert stream.status == 503
    assert client.get("/").status == 200


def test_rechunk_sets_the_size_of_frames(snag, client):
    snag.add("rechunk=5B", id="small")
    assert client.get("/").frames == [HELLO[at:at + 5] for at in range(0, len(HELLO), 5)]


def test_goaway_lets_the_neighbours_finish(snag, client):
    snag.add("path=/slow delay=300ms", id="slow")
    snag.add("path=/away cut=goaway", id="away")
    slow, away = client.ask("/slow"), client.ask("/away")
    assert (client.finish(away).reset, away.head) == (ErrorCodes.INTERNAL_ERROR, None)
    assert (client.goaway.error_code, client.goaway.last_stream_id) == (0, away.id)
    assert client.finish(slow).body == HELLO
    client.until(lambda: client.has_ended)


def test_goaway_refuses_a_request_that_the_server_never_had(snag, dial):
    snag.add("path=/away cut=goaway stream=up", id="away")
    client = dial()
    assert client.get("/away").reset == ErrorCodes.REFUSED_STREAM and client.goaway
    assert b"away" not in dial().get("/seen").body


def test_a_rule_without_http_keys_acts_on_the_whole_connection(snag, client):
    waiting = client.ask("/never")
    assert client.get("/").status == 200
    snag.add("cut=reset cut_after=1ms", id="cut")
    with pytest.raises(OSError):
        client.finish(waiting)
    wait_until(lambda: not snag.connections())


def test_streams_at_random_keep_their_own_bytes(snag, client):
    """Seeded: many at once, some cancelled, while the rules change."""
    chance = random.Random(13)
    steps = ["delay=3ms", "stream=both jitter=4ms", "drip=9kB/1ms", "rechunk=3kB", "pass",
             "set_header='X-A: 1'", "bandwidth=20MB/s", "replace=/absent/other/"]
    expected = bytes(i % 251 for i in range(1 << 16)) * 4
    for _ in range(25):
        snag.add("path=/bytes/* repeat=random " + " then ".join(chance.sample(steps, 3)), id="rule")
        sizes = [chance.choice([0, 1, 16384, 16385, chance.randrange(200_000)]) for _ in range(20)]
        streams = [client.ask(f"/bytes/{size}") for size in sizes]
        client.h2.reset_stream(streams.pop().id)
        if chance.random() < 0.5:
            snag.remove("rule")
        for stream, size in zip(streams, sizes):
            assert (client.finish(stream).reset, stream.body) == (None, expected[:size])


def test_bytes_that_are_not_http2_end_the_connection_with_a_notice(snag, client):
    assert client.get("/").status == 200
    client.sock.sendall(b"\0\0\1\4\0\0\0\0\0x")
    client.until(lambda: client.has_ended)
    assert client.goaway.error_code == ErrorCodes.FRAME_SIZE_ERROR
    snag.await_reason("the client's HTTP/2 is not valid", "notice")


@pytest.mark.parametrize("is_early", [True, False])
def test_an_early_answer_does_not_wait_for_the_upload(snag, client, is_early):
    snag.add(f"query=big status=413 early={is_early}")
    stream = client.ask("/echo?big", "POST", [("content-length", "1")], ends=False)
    if not is_early:
        client.pause(0.2)
        assert not stream.head
        client.h2.send_data(stream.id, b"1", end_stream=True)
        client.flush()
    assert client.finish(stream).status == 413
    assert client.get("/").body == HELLO
