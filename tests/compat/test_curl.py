"""curl, preloaded, in plain HTTP; and nginx, preloaded, with curl speaking TLS to it."""

import time

import pytest

from compat.subjects import nginx_with_tls
from support.build import SNAG
from support.processes import run
from support.site import FILES, HELLO
from support.waiting import assert_took, wait_until

PARTIAL_FILE = 18
HANDSHAKE_FAILED = 35
RECEIVE_FAILED = 56


@pytest.fixture
def under_snag(snag):
    return [SNAG, "run", "--attach", "--quiet", "--socket", snag.socket, "--"]


def timed(*command):
    started_at = time.monotonic()
    result = run(*command, text=False)
    result.elapsed_s = time.monotonic() - started_at
    return result


@pytest.fixture
def curl(plain_servers, under_snag):
    server = plain_servers.nginx(backend=False)
    return lambda path, *options: timed(*under_snag, "curl", "-sS", *options, server.url(path))


@pytest.fixture
def tls(plain_servers, under_snag):
    server = nginx_with_tls(plain_servers, under_snag)
    return lambda path, *options: timed("curl", "-sS", "--cacert", server.root / "certificate.pem",
                                        *options, server.url(path).replace("http", "https"))


@pytest.fixture(params=["curl", "tls"])
def get(request):
    return request.getfixturevalue(request.param)


def test_no_rule(snag, get):
    assert get("/files/1MB").stdout == FILES["1MB"]
    assert snag.stats()["connections"]["total"] == 1
    assert snag.stats()["faults"] == 0


@pytest.mark.parametrize("stream", ["down", "up"])
def test_delay(snag, get, stream):
    snag.add(f"delay=150ms stream={stream}")
    result = get("/files/1MB")
    assert result.stdout == FILES["1MB"]
    assert_took(result.elapsed_s, 0.15, slack_s=2)


def test_drip(snag, get):
    snag.add("drip=100B/20ms")
    result = get("/files/1kB")
    assert result.stdout == FILES["1kB"]
    assert_took(result.elapsed_s, 0.2, slack_s=2)


def test_reset(snag, get):
    snag.add("cut=reset")
    result = get("/hello")
    assert result.returncode in (HANDSHAKE_FAILED, RECEIVE_FAILED)
    assert b"reset by peer" in result.stderr


def test_cut_after(snag, curl):
    snag.add("cut=close cut_after=30kB")
    result = curl("/files/100kB", "--include")
    assert (result.returncode, len(result.stdout)) == (PARTIAL_FILE, 30_000)


def test_cut_after_counts_encrypted_bytes(snag, tls):
    snag.add("cut=reset cut_after=30kB")
    result = tls("/files/100kB")
    assert result.returncode == RECEIVE_FAILED
    assert 0 < len(result.stdout) < 30_000
    assert FILES["100kB"].startswith(result.stdout)


def test_http_edits(snag, curl):
    snag.add("path=/hello replace=/host/stranger/")
    snag.add("path=/json status=503 body=later")
    assert curl("/hello").stdout == HELLO.replace(b"host", b"stranger")
    assert curl("/json", "--write-out", " %{http_code}").stdout == b"later 503"


def test_an_http_rule_says_that_it_cannot_see_into_tls(snag, tls):
    snag.add("status=503")
    assert tls("/hello").stdout == HELLO
    wait_until(lambda: any("TLS" in event.get("reason", "") for event in snag.events()),
               "an event that names TLS")
