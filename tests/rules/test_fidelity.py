"""Each fidelity that `snag capabilities` claims, and a model's semantics, on the wire.

The test of a semantic is named after it. The far end of each connection is not preloaded.
"""

import base64
import json

import pytest

from rules.checking import model
from support.engines import engine  # noqa: F401
from support.link import Link
from support.peer import EOF, RESET, Peer
from support.ports import listen
from support.processes import run_snag
from support.site import HELLO, noise
from support.waiting import assert_took

BODY = noise(1000)
REQUEST = b"POST /pay HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 1000\r\n\r\n" + BODY
HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n"
CORRUPTED = {"flip-byte": BODY[:500] + bytes([BODY[500] ^ 0xff]) + BODY[501:],
             "invalid-encoding": b"\xff\xfe" + BODY, "truncate": BODY[:500]}


class Wire:
    """A scripted client and server, one of them preloaded, under a model of one step."""

    def __init__(self, link):
        self.link = link

    def ask(self, **step):
        self.link.snag.replace(model(step, match={"path": "/pay"}))
        self.link.open()
        self.client, self.server = self.link.client, self.link.server
        self.client.send(REQUEST)

    def answer(self):
        """Returns when the server answered."""
        self.server.wait_for_text(BODY)
        return self.server.send(HEAD + BODY)

    def exchange(self, **step):
        self.ask(**step)
        return self.answer()


def assert_message(peer, body):
    """The peer gets a message with that body and its length. Returns the head."""
    peer.wait_for_text(b"\r\n\r\n" + body)
    head, _, rest = peer.data.partition(b"\r\n\r\n")
    assert rest == body and b"content-length: %d\r\n" % len(body) in head.lower() + b"\r\n"
    return head


@pytest.fixture
def new_link(snag, start, preload, cleanup, port):
    return lambda side: Link(snag, start, preload, cleanup, ("127.0.0.1", port), side, "down")


@pytest.fixture(params=["server", "client"])
def wire(request, new_link):
    return Wire(new_link(request.param))


def test_every_claim_has_a_test():
    report = json.loads(run_snag("capabilities", "--json").stdout)
    assert (report["schema"], report["adapter"]) == (
        "wp-codebox/transport-fault-capabilities/v1", "snag")
    claims = {claim["semantic"]: claim["fidelity"] for claim in report["capabilities"]}
    assert list(claims) == sorted(claims) and len(claims) == 15
    assert {name: fidelity for name, fidelity in claims.items() if fidelity != "exact"} == {
        "connection-refusal": "emulated", "host-remap": "emulated"}
    assert [claim["semantic"] for claim in report["capabilities"]
            if "The real handler" in claim["reason"]] == ["connection-reset", "timeout"]
    assert [name for name in claims if "test_" + name.replace("-", "_") not in globals()] == []


def test_bandwidth(wire):
    sent = wire.exchange(bandwidthBytesPerSecond=2500)
    assert_message(wire.client, BODY)
    assert_took(wire.client.time_of(len(HEAD) + 250) - sent, 0.1)
    assert_took(wire.client.time_of(len(HEAD) + 1000) - sent, 0.4)


def test_chunked_response(wire):
    wire.exchange(chunkBytes=400)
    wire.client.wait_for_text(b"\r\n0\r\n\r\n")
    head, _, body = wire.client.data.partition(b"\r\n\r\n")
    assert b"transfer-encoding: chunked" in head.lower() and b"content-length" not in head.lower()
    assert body == b"190\r\n%s\r\n190\r\n%s\r\nc8\r\n%s\r\n0\r\n\r\n" % (
        BODY[:400], BODY[400:800], BODY[800:])


def test_connection_refusal(wire):
    wire.ask(connection="refuse")
    assert (wire.client.wait_for_end(), wire.client.data) == (RESET, b"")
    assert (wire.server.wait_for_end(), wire.server.data) == (RESET, b"")


def test_connection_refusal_is_real_when_the_match_needs_no_request(snag, new_link):
    link = new_link("client")
    snag.replace(model({"connection": "refuse"}))
    with pytest.raises(ConnectionRefusedError):
        link.open()


def test_connection_reset(wire):
    wire.exchange(connection="reset")
    assert (wire.client.wait_for_end(), wire.client.data) == (RESET, b"")


def test_delay(wire):
    sent = wire.exchange(delayMs=200)
    assert_message(wire.client, BODY)
    assert_took(wire.client.time_of(1) - sent, 0.2)


def test_disconnect_after_bytes(wire):
    wire.exchange(disconnectAfterBytes=123)
    assert (wire.client.wait_for_end(), wire.client.data) == (EOF, HEAD + BODY[:123])


def test_half_close(wire):
    wire.exchange(connection="half-close")
    assert (wire.client.wait_for_end(), wire.client.data) == (EOF, b"")
    later = REQUEST.replace(b"/pay", b"/later")
    wire.client.send(later)
    wire.server.wait_for_size(len(REQUEST + later))
    assert wire.server.data == REQUEST + later


def test_host_remap(snag, new_link, cleanup, port):
    link = new_link("client")
    target = cleanup.enter_context(listen())
    snag.replace(model({"remapHost": f"127.0.0.1:{target.getsockname()[1]}"},
                       match={"host": f"localhost:{port}"}))
    link.host.ask("dial", link.address, True)
    link.host.send(REQUEST)
    assert_message(cleanup.enter_context(Peer.accept(target)), BODY)


def test_jitter(wire, snag):
    snag.set_state(seed="jitter")
    sent = wire.exchange(delayMs=20, jitterMs=150)
    delays = [wire.client.wait_for_size(len(HEAD + BODY)) - sent]
    for count in range(2, 11):
        wire.client.send(REQUEST)
        wire.server.wait_for_size(count * len(REQUEST))
        sent = wire.server.send(HEAD + BODY)
        delays.append(wire.client.wait_for_size(count * len(HEAD + BODY)) - sent)
    assert wire.client.data == (HEAD + BODY) * 10
    assert min(delays) >= 0.02 and max(delays) - min(delays) > 0.04
    assert_took(max(delays), 0.09)


def test_malformed_response(wire):
    wire.exchange(malformed=True)
    assert_message(wire.client, b"\xff\xfe\x00" + BODY[:16])


@pytest.mark.parametrize("kind", CORRUPTED)
def test_request_corruption(wire, kind):
    wire.ask(requestCorruption=kind)
    assert_message(wire.server, CORRUPTED[kind])
    wire.server.send(HEAD + BODY)
    assert_message(wire.client, BODY)


@pytest.mark.parametrize("kind", CORRUPTED)
def test_response_corruption(wire, kind):
    wire.exchange(responseCorruption=kind)
    assert_message(wire.client, CORRUPTED[kind])
    assert b"\r\nAccept-Encoding: identity" in assert_message(wire.server, BODY)


def test_case_59_a_step_corrupts_the_request_and_faults_the_response(wire):
    wire.ask(requestCorruption="truncate", responseCorruption="flip-byte", status=500, delayMs=100)
    assert_message(wire.server, CORRUPTED["truncate"])
    sent = wire.server.send(HEAD + BODY)
    assert assert_message(wire.client, CORRUPTED["flip-byte"]).startswith(b"HTTP/1.1 500 ")
    assert_took(wire.client.time_of(1) - sent, 0.1)


def test_case_59_a_malformed_response_is_then_corrupted(wire):
    wire.exchange(malformed=True, responseCorruption="invalid-encoding")
    assert_message(wire.client, b"\xff\xfe" + b"\xff\xfe\x00" + BODY[:16])


def test_response_substitution(wire):
    body = bytes(range(256))
    wire.ask(status=402, bodyBase64=base64.b64encode(body).decode(), headers={"X-Why": "test"})
    head = assert_message(wire.client, body)
    assert head.startswith(b"HTTP/1.1 402 ") and b"\r\nX-Why: test" in head
    wire.server.stays_quiet(0.1)
    assert wire.server.data == b""


def test_a_status_alone_keeps_the_real_body(wire):
    wire.exchange(status=500)
    assert assert_message(wire.client, BODY).startswith(b"HTTP/1.1 500 ")


def test_timeout(wire):
    sent = wire.exchange(delayMs=100, timeoutMs=150)
    assert (wire.client.wait_for_end(), wire.client.data) == (RESET, b"")
    assert_took(wire.client.ended_at - sent, 0.25)


def test_truncated_response(wire):
    wire.exchange(truncateAfterBytes=7)
    assert_message(wire.client, BODY[:7])


@pytest.mark.parametrize("repeat, statuses", [
    ("last", [501, 200, 502, 502, 502]), ("cycle", [501, 200, 502, 501, 200]),
    ("none", [501, 200, 502, 200, 200])])
def test_a_sequence_repeats(check, cli, python_server, repeat, statuses):
    cli("load", check.save(model({"status": 501}, {"passthrough": True}, {"status": 502},
                                 repeat=repeat)))
    assert [python_server.request().status for _ in statuses] == statuses


def test_the_first_rule_that_matches_wins(snag, python_server):
    given = model({"passthrough": True}, match={"path": "/hello"})
    given["rules"].append({"id": "rest", "match": {}, "sequence": [{"status": 503}]})
    snag.replace(given)
    spared = python_server.request("/hello")
    assert (spared.status, spared.body) == (200, HELLO)
    assert python_server.request("/json").status == 503


@pytest.mark.parametrize("match, hit, miss", [
    ({"path": "/a*"}, {"path": "/a*?q=1"}, {"path": "/ab"}),
    ({"pathPattern": r"^/(?:bill|receipt)s/\d+$"}, {"path": "/bills/12"}, {"path": "/bills/d"}),
    ({"method": "post"}, {"method": "POST"}, {"method": "GET"}),
    ({"host": "a.test"}, {"headers": {"Host": "A.test:80"}}, {"headers": {"Host": "b.test"}}),
    ({"headers": {"x-a": "1"}}, {"headers": {"X-A": "1"}}, {"headers": {"X-A": "2"}}),
], ids=["path", "pathPattern", "method", "host", "headers"])
def test_a_match(snag, python_server, match, hit, miss):
    snag.replace(model({"status": 555, "body": "hit"}, match=match))
    assert python_server.request(**hit).status == 555
    assert python_server.request(**miss).status != 555
