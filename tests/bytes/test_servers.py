"""Each byte effect on the connections that real servers accept."""

import pytest

from support.dialogue import converse, download, echo
from support.link import wait_until_applied
from support.peer import EOF, RESET
from support.servers import FAMILIES
from support.site import noise
from support.waiting import assert_took

pytestmark = pytest.mark.parametrize("name", ["nginx", "redis", "node", "python"])
both_streams = pytest.mark.parametrize("stream", ["down", "up"])


@pytest.fixture
def server(servers, name):
    return servers.start(name)


def bulk(server, stream):
    """100 kB along the stream; down, through sendfile where the server uses it."""
    return download(server, "100kB") if stream == "down" else echo(server, noise(100_000))


@both_streams
@pytest.mark.parametrize("family", FAMILIES)
def test_delay_and_jitter(snag, servers, connect, name, family, stream):
    server = servers.start(name, family=family)
    rule = snag.add(f"{server.match} delay=100ms jitter=20ms stream={stream}")
    assert_took(converse(connect(server.address), bulk(server, stream)), 0.1)
    assert rule.stats()["applied"] == 1


@both_streams
def test_bandwidth(snag, server, connect, stream):
    snag.add(f"bandwidth=500kB/s stream={stream}")
    assert_took(converse(connect(server.address), bulk(server, stream)), 0.2)


@both_streams
def test_drip(snag, server, connect, stream):
    snag.add(f"drip=10kB/20ms stream={stream}")
    assert_took(converse(connect(server.address), bulk(server, stream)), 0.2)


@both_streams
def test_corrupt_after_a_size(snag, server, connect, stream):
    snag.set_state(seed="corrupt")
    dialogue = bulk(server, stream)
    reference = connect(server.address)
    converse(reference, dialogue)
    offset = reference.data.index(dialogue.payload)

    snag.add(f"corrupt=0.1% after=1kB stream={stream}")
    client = connect(server.address)
    client.send(dialogue.request)
    client.wait_for_size(offset + len(dialogue.payload))
    flipped = [index for index, (sent, got) in
               enumerate(zip(dialogue.payload, client.data[offset:])) if sent != got]
    assert 60 < len(flipped) < 140
    assert flipped[0] > 700


@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF), ("half_close", EOF)])
def test_cut_down(snag, server, connect, cut, end):
    snag.add(f"times=1 cut={cut} cut_after=30kB")
    dialogue = bulk(server, "down")
    client = connect(server.address)
    sent_at = client.send(dialogue.request)
    assert client.wait_for_end() == end
    assert_took(client.ended_at - sent_at, 0)
    assert client.size == 30_000
    assert dialogue.payload.startswith(client.data[client.data.index(dialogue.payload[:16]):])
    converse(connect(server.address), dialogue)


@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF), ("half_close", EOF)])
def test_cut_up(snag, server, connect, cut, end):
    snag.add(f"times=1 cut={cut} cut_after=500B stream=up")
    dialogue = echo(server, noise(2000))
    client = connect(server.address)
    sent_at = client.send(dialogue.request)
    assert client.wait_for_end() == end
    assert_took(client.ended_at - sent_at, 0)
    assert dialogue.payload[490:510] not in client.data
    converse(connect(server.address), dialogue)


@both_streams
def test_hang(snag, server, connect, stream):
    rule = snag.add(f"cut=hang stream={stream}")
    dialogue = download(server)
    client = connect(server.address)
    client.send(dialogue.request)
    wait_until_applied(rule)
    assert client.stays_quiet(0.15) and client.size == 0
    rule.remove()
    client.wait_for_text(dialogue.payload)


@both_streams
def test_close_delay(snag, server, connect, stream):
    snag.add(f"close_delay=150ms stream={stream}")
    client = connect(server.address)
    converse(client, download(server))
    shut_at = client.shutdown()
    assert client.wait_for_end() == EOF
    assert_took(client.ended_at - shut_at, 0.15)
