"""Every HTTP key and effect, and `contains`, on a client's HTTP/1.1 and HTTP/2."""

import json
from dataclasses import dataclass

import pytest

from support.servers import Servers
from support.site import HELLO
from support.waiting import assert_took
from tls.harness import curl, start_site

WAYS = {"https": ("--http1.1", "1.1"), "h2": ("--http2", "2"),
        "h2c": ("--http2-prior-knowledge", "2")}


@dataclass
class Reply:
    exit_code: int
    status: int
    headers: dict
    body: bytes
    seconds: float


@pytest.fixture(scope="session")
def clear_site():
    servers = Servers()
    yield start_site(servers)
    servers.close()


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def get(snag, pki, site, clear_site, way):
    def request(path, *options):
        base = (clear_site if way == "h2c" else site).base
        result = snag.run(*curl(pki, WAYS[way][0], *options, base + path, "-s", "--no-show-error",
                                "-w", "%{stderr}[%{http_code}0, %{time_total}, %{header_json}, "
                                "\"%{http_version}\"]"), text=False)
        status, seconds, headers, version = json.loads(result.stderr.replace(b"[0000", b"[0"))
        assert not status or version == WAYS[way][1]
        return Reply(result.returncode, status // 10,
                     {name: values[0] for name, values in headers.items()}, result.stdout, seconds)
    return request


def test_each_match_key(snag, get):
    keys = {
        "method=PUT": ["/", "-X", "PUT"],
        "host=api.example.test": ["/", "-H", "Host: api.example.test"],
        "path=/v1/*": ["/v1/charges?page=2"],
        "exclude_path=/": ["/other"],
        "path_regex=^/users/[0-9]+$": ["/users/7"],
        "header='X-Tenant: 7'": ["/", "-H", "X-Tenant: 7"],
        "contains=secret": ["/", "-d", "a secret word"],
        "if_status=404": ["/status/404"],
    }
    for words, request in keys.items():
        with snag.rule(f"{words} set_status=418"):
            assert (get(*request).status, get("/").status) == (418, 200), words
    assert not snag.reasons()


def test_answers(snag, get):
    with snag.rule("status=503 body=later set_header='Retry-After: 5'"):
        reply = get("/answered", "-d", "x" * 100_000)
        assert (reply.status, reply.body, reply.headers["retry-after"]) == (503, b"later", "5")
        assert get("/answered", "-I").status == 503
    assert b"answered" not in get("/seen").body
    with snag.rule("rate_limit=1/1m"):
        assert [get("/").status for _ in range(2)] == [200, 429]
    assert not snag.reasons()


def test_edits_of_heads(snag, get):
    with snag.rule("set_status=500 set_header='X-New: 1' remove_header=X-Served-By"):
        reply = get("/")
        assert (reply.status, reply.body, reply.headers["x-new"]) == (500, HELLO, "1")
        assert "x-served-by" not in reply.headers
    with snag.rule("header_havoc=X-Served-By"):
        assert get("/").headers.get("x-served-by") != "site"
    with snag.rule("stream=up set_header='X-New: 2' remove_header=User-Agent"):
        seen = json.loads(get("/headers").body)
        assert seen["x-new"] == "2" and "user-agent" not in seen and "content-length" not in seen
    assert not snag.reasons()


def test_edits_of_bodies(snag, get):
    for words, path, body in [
        ("body=other", "/", b"other"),
        ("replace=/host/guest/", "/", b"hello from a guest\n"),
        ("truncate=5B", "/", b"hello"),
        ("truncate=5B", "/bytes/3000000", bytes(range(5))),
        ("mangle=half", "/", HELLO[:9]),
        ("rechunk=2B", "/", HELLO),
        ("mutate_json=100% mutate_kinds=null", "/json", b'{"id": null, "name": null}'),
    ]:
        with snag.rule(words):
            reply = get(path)
            assert (reply.exit_code, reply.body) == (0, body), words
            assert reply.headers.get("content-length", str(len(body))) == str(len(body))
    with snag.rule("stream=up replace=/a/bbb/"):
        assert get("/echo", "-d", "banana").body == b"bbbbnbbbnbbb"
    assert not snag.reasons()


def test_timing(snag, get):
    for words, seconds in [("delay=300ms", 0.3), ("stream=up delay=300ms", 0.3),
                           ("drip=6B/150ms", 0.3), ("bandwidth=60B/s", 0.3)]:
        with snag.rule(f"path=/ {words}"):
            reply = get("/")
            assert reply.body == HELLO
            assert_took(reply.seconds, seconds)


def test_cuts(snag, get, way):
    # curl drops the data of a read that also has an RST_STREAM, so test_http2.py counts them.
    least = 70001 if way == "https" else 1
    for cut in ("reset", "close"):
        with snag.rule(f"path=/bytes/* cut={cut} cut_after=70001B"):
            reply = get("/bytes/3000000")
            assert reply.exit_code and least <= len(reply.body) <= 70001, cut
    with snag.rule("path=/ cut=hang"):
        assert get("/", "--max-time", "0.5").exit_code == 28
    with snag.rule("path=/lost cut=reset"):
        assert get("/lost").status == 0
    with snag.rule("path=/unsent cut=reset stream=up"):
        assert get("/unsent").status == 0
    seen = json.loads(get("/seen").body)
    assert "/lost" in seen and "/unsent" not in seen
    with snag.rule("path=/ corrupt=100%"):
        assert get("/").body == bytes(byte ^ 255 for byte in HELLO)


def test_contains_alone(snag, get):
    snag.add("contains=/Pay cut=reset")
    snag.add("contains=COMMIT delay=300ms")
    assert [get(path).status for path in ("/Pay", "/Look", "/Pay")] == [0, 200, 0]
    assert_took(get("/", "-d", "please COMMIT").seconds, 0.3)
    assert not snag.reasons()


def test_a_connection_rule_is_drawn_once_and_acts_inside(snag, get):
    slow = snag.add("delay=300ms")
    reply = get("/")
    assert reply.body == HELLO
    assert_took(reply.seconds, 0.3)
    assert (slow.stats()["matched"], snag.stats()["connections"]["total"]) == (1, 1)


def test_large_bodies_pass_whole(snag, get, tmp_path):
    snag.add("path=/other status=500")
    body = bytes(range(251)) * 40_000
    (tmp_path / "body").write_bytes(body)
    assert get("/echo", "--data-binary", f"@{tmp_path / 'body'}").body == body
    snag.add("set_header='X-Mark: 1'")
    assert get("/echo", "--data-binary", f"@{tmp_path / 'body'}").body == body
