"""The keys that choose connections: side, port, peer, unix and process."""

import socket

import pytest

from bytes.probing import outcome, probe
from support.dialogue import download
from support.peer import Peer


def is_cut(link, words):
    """Whether a rule with those match keys cuts the link's first byte down."""
    rule = link.snag.add(f"{words} cut=close")
    link.open()
    link.server.send(b"x")
    link.server.shutdown()
    link.client.wait_for_end()
    cut = link.client.data == b""
    assert rule.stats()["matched"] == rule.stats()["applied"] == cut
    return cut


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("wanted", ["server", "client", "any"])
def test_side(make_link, side, wanted):
    assert is_cut(make_link(side), f"side={wanted}") == (wanted in (side, "any"))


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("ports, expected", [
    ("{port}", True),
    ("80,{port}", True),
    ("{port}-{above}", True),
    ("{below}-{port}", True),
    ("{below},{above}", False),
    ("{above}-65535", False),  # holds the client's own port, which is not the service's
])
def test_port(make_link, side, ports, expected):
    link = make_link(side)
    port = link.address[1]
    assert is_cut(link, "port=" + ports.format(port=port, below=port - 1, above=port + 1)) == (
        expected)


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("family, peer, expected", [
    ("ipv4", "127.0.0.1", True),
    ("ipv4", "127.0.0.0/8", True),
    ("ipv4", "127.0.0.2,127.0.0.1", True),
    ("ipv4", "localhost", True),
    ("ipv4", "127.0.0.2/31", False),
    ("ipv4", "::1", False),
    ("ipv6", "::1", True),
    ("ipv6", "::/127", True),
    ("ipv6", "::2", False),
    ("ipv6", "127.0.0.1", False),
])
def test_peer(make_link, side, family, peer, expected):
    assert is_cut(make_link(side, family=family), f"peer={peer}") == expected


def test_a_mapped_address_counts_as_ipv4(make_link):
    link = make_link("client")
    link.address = ("::ffff:127.0.0.1", link.address[1])
    assert is_cut(link, "peer=127.0.0.0/8")


def test_peer_is_the_other_end(snag, nginx):
    snag.add("peer=127.0.0.2 cut=reset")
    with Peer(socket.create_connection(nginx.address, source_address=("127.0.0.2", 0))) as peer:
        assert outcome(peer, download(nginx)) == "R"
    assert probe(nginx) == "."


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("family, words, expected", [
    ("unix", "unix=*/server.sock", True),
    ("unix", "unix=/nowhere,*.sock", True),
    ("unix", "unix=*/other.sock", False),
    ("unix", "", False),
    ("ipv4", "unix=*", False),
])
def test_unix(make_link, side, family, words, expected):
    assert is_cut(make_link(side, family=family), words) == expected


@pytest.mark.parametrize("pattern, expected", [
    ("nginx", "R."), ("redis*", ".R"), ("ngin?,redis-server", "RR"), ("ngin", ".."),
])
def test_process(snag, nginx, redis, pattern, expected):
    snag.add(f"process={pattern} cut=reset")
    assert probe(nginx) + probe(redis) == expected


@pytest.mark.parametrize("odd_one", ["side=client", "port=1", "peer=127.0.0.2", "process=other"])
def test_every_key_must_hold(make_link, odd_one):
    link = make_link()
    keys = {"side": "server", "port": link.address[1], "peer": "127.0.0.1", "process": "python*"}
    keys.update([odd_one.split("=")])
    assert not is_cut(link, " ".join(f"{key}={value}" for key, value in keys.items()))
