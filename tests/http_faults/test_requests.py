"""HTTP as people meet it: queries, encoded paths, uploads, compression, and other origins."""

import gzip
import zlib

import pytest

from http_faults.wire import read_responses, request_bytes
from support.processes import run
from support.site import HELLO, TEXT


@pytest.fixture
def hits(snag, node, connect):
    """`hits(words, *requests)` says which of those requests a rule with that match answers."""
    def check(words, *requests):
        snag.replace([{"words": f"{words} status=599"}])
        peers = [connect(node.address) for _ in requests]
        for peer, request in zip(peers, requests):
            peer.send(request if isinstance(request, bytes) else request_bytes(request, close=True))
            peer.wait_for_text(b"\r\n")
        return [peer.data.startswith(b"HTTP/1.1 599") for peer in peers]
    return check


def test_query(hits):
    assert hits("query=page=2", "/?page=2", "/?a&p%61ge=%32", "/?page=1&page=2") == [True] * 3
    assert hits("query=page=2", "/?page=22", "/?xpage=2", "/page=2", "/?a=page=2") == [False] * 4
    assert hits("query=debug", "/?debug", "/?debug=0", "/?debugger") == [True, True, False]
    assert hits("query='q=a b*' query=n=", "/?n=&q=a+bc", "/?q=a%20b&n", "/?q=a%2Bb&n=",
                "/?q=a+b") == [True, True, False, False]


def test_header_glob(hits):
    requests = [request_bytes("/", headers=[f"authorization: {value}"])
                for value in ("Bearer abc", "Basic abc", "Bearer *")]
    assert hits("header_glob='Authorization: Bearer *'", *requests) == [True, False, True]
    assert hits("header='Authorization: Bearer *'", *requests) == [False, False, True]


def test_paths_match_however_they_are_encoded(hits):
    """Case 42."""
    ways = "/café", "/caf%c3%a9", "/caf%C3%A9", "/%63af%C3%a9"
    for words in "path=/café", "path=/caf%C3%A9", "path=/*é":
        assert hits(words, *ways) == [True] * 4, words
    assert hits("path_regex=^/café$", *ways) == [True] * 4
    assert hits("exclude_path=/café", *ways) == [False] * 4
    assert hits("path=/a/b", "/a%2Fb", "/a%252Fb") == [False, False]
    assert hits("path=/a%2Fb", "/a%2fb", "/a/b", "/a%252Fb") == [True, False, False]
    assert hits("path=/*%c*", "/caf%c3%a9", "/cafe") == [True, False]
    assert hits("path=/a%2A", "/a*", "/ab") == [True, False]


@pytest.mark.parametrize("method", ["QUERY", "BAN"])
def test_rare_methods_match_even_in_pieces(snag, node, connect, method):
    """Case 46."""
    snag.add(f"method={method} status=503")
    peer = connect(node.address)
    for byte in request_bytes("/", method):
        peer.send(bytes([byte]))
    peer.wait_for_text(b"HTTP/1.1 503")


@pytest.mark.parametrize("key", ["status", "set_status"])
def test_statuses_are_as_rfc_9110_says(snag, node, connect, key):
    """Case 46."""
    snag.add(f"{key}=205 then {key}=401 then {key}=401 set_header='WWW-Authenticate: Basic'")
    responses = []
    for _ in range(3):
        peer = connect(node.address)
        peer.send(request_bytes("/hello", close=True))
        peer.wait_for_end()
        responses += read_responses(peer.data, ["GET"])
    empty, challenge, own = responses
    assert (empty.start, empty.body, empty.headers["content-length"]) == (205, b"", "0")
    assert challenge.headers["www-authenticate"] == 'Bearer realm="snag"'
    assert own.headers["www-authenticate"] == "Basic"


@pytest.mark.parametrize("is_early", [True, False])
def test_an_early_answer_comes_during_the_upload(snag, node, connect, is_early):
    snag.add(f"status=413 early={is_early}")
    peer = connect(node.address)
    peer.send(request_bytes("/echo", "POST", ["Content-Length: 2000"]) + bytes(1000))
    assert peer.stays_quiet(0.2) if not is_early else peer.wait_for_end()
    if not is_early:
        peer.send(bytes(1000))
        peer.wait_for_end()
    response, = read_responses(peer.data, ["POST"])
    assert (response.start, response.headers["connection"]) == (413, "close")


def test_curl_stops_its_upload(snag, plain_servers, preload, tmp_path):
    (tmp_path / "big").write_bytes(bytes(20_000_000))
    snag.add("status=413 early=yes")
    result = run("curl", "-so/dev/null", "-w%{http_code} %{size_upload}", "-HExpect:", "-T",
                 tmp_path / "big", "--limit-rate", "5M", plain_servers.node().url("/echo"),
                 env=preload)
    status, uploaded = map(int, result.stdout.split())
    assert status == 413 and uploaded < 20_000_000


def test_encoded_truncates_the_gzip_stream(snag, web_server):
    accepts = {"Accept-Encoding": "gzip"}
    whole = web_server.request("/gzip", headers=accepts).body
    snag.add("truncate=40B encoded=yes")
    response = web_server.request("/gzip", headers=accepts)
    assert response.getheader("Content-Encoding") == "gzip" and len(response.body) == 40
    assert response.body[10:] == whole[10:40]  # gzip's own header has the time
    assert TEXT.startswith(zlib.decompressobj(31).decompress(response.body))
    with pytest.raises(EOFError):
        gzip.decompress(response.body)
    assert web_server.request("/hello").body == HELLO[:40]


def test_an_answer_spares_a_preflight_unless_it_names_options(hits):
    """Case 43."""
    asks = ["Origin: http://a.test", "Access-Control-Request-Method: PUT"]
    requests = request_bytes("/api", "OPTIONS", asks), request_bytes("/api", "OPTIONS")
    assert hits("path=/api", *requests) == [False, True]
    assert hits("method=OPTIONS", *requests) == [True, True]
