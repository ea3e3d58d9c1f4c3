"""`sni`, the faults of `tls`, and what is said where TLS stays closed."""

import socket
import ssl
import time

import pytest

from support.build import PYTHON
from support.recipes import recipe
from support.waiting import assert_took, wait_until
from tls.harness import ThreadedServer, curl, read_head, start_site
from tls.streams import Client

ASK = """
import json, socket, ssl, sys, time
context = ssl.create_default_context(cafile=sys.argv[2])
context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
def ask(name):
    began = time.monotonic()
    try:
        with socket.create_connection(("127.0.0.1", sys.argv[1]), 1.5) as plain:
            sock = context.wrap_socket(plain, server_hostname=name, suppress_ragged_eofs=False)
            sock.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            outcome = b"".join(iter(lambda: sock.recv(999), b"")).decode().split()[-1]
    except ssl.SSLCertVerificationError as error:
        outcome = error.verify_message
    except OSError as error:
        outcome = getattr(error, "reason", type(error).__name__)
    return outcome, time.monotonic() - began
print(json.dumps(list(map(ask, sys.argv[3:]))))"""
API, OTHER = "api.example.test", "other.example.test"


def ask(snag, pki, port, *names):
    return [outcome for outcome, _ in snag.python(ASK, port, pki.ca.cert, *names)]


@pytest.fixture(params=[False, True], ids=["closed", "opened"])
def either(request, open_tls):
    return open_tls(tls=request.param)


def test_the_recipe_for_a_bad_certificate(snag, pki, site):
    snag.add(" ".join(recipe("add stale-certificate", sni=API)[2:]))
    assert ask(snag, pki, site.port, API, OTHER) == ["certificate has expired", "host"]


def test_sni_selects_connections(either, pki, site):
    rule = either.add("sni=API.*.test cut=reset")
    outcomes = ask(either, pki, site.port, API, OTHER, "127.0.0.1")
    assert outcomes[0] != "host" and outcomes[1:] == ["host", "host"]
    [fault] = either.faults()
    assert (fault["sni"], rule.stats()["matched"]) == (API, 1)
    assert not either.reasons()


def test_sni_delays_what_the_client_sends(either, pki, site):
    either.add(f"sni={API} stream=up delay=200ms")
    [(outcome, seconds)] = either.python(ASK, site.port, pki.ca.cert, API)
    assert outcome == "host"
    assert_took(seconds, 0.2)


def test_sni_at_a_server_whose_hello_comes_in_pieces(open_tls, pki):
    snag = open_tls(tls=False)
    server = snag.servers.nginx(backend=False, prefix=snag.prefix, listen_options="ssl", extra=(
        f"ssl_certificate {pki.server.cert}; ssl_certificate_key {pki.server.key};"))
    snag.add(f"sni={API} cut=reset")
    for name in (API, OTHER):
        out = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            pki.ca.client_context().wrap_bio(ssl.MemoryBIO(), out, False, name).do_handshake()
        hello = out.read()
        with socket.create_connection(server.address) as sock:
            for at in range(0, len(hello), 40):
                sock.sendall(hello[at:at + 40])
                time.sleep(0.002)
            if name == API:
                pytest.raises(ConnectionResetError, sock.recv, 1)
            else:
                assert sock.recv(1) == b"\x16"


HOLD = """
import http.client, socket, ssl, sys
sock = ssl.create_default_context(cafile=sys.argv[2]).wrap_socket(
    socket.create_connection(("127.0.0.1", sys.argv[1])), server_hostname="api.example.test")
print("open", flush=True)
for line in sys.stdin:
    sock.sendall(b"GET / HTTP/1.1\\r\\nHost: api.example.test\\r\\n\\r\\n")
    reply = http.client.HTTPResponse(sock)
    reply.begin(), reply.read()
    print(reply.status, flush=True)"""


def hold(snag, pki, port):
    """Opens a connection, and gives a function that makes a request on it."""
    process = snag.start(PYTHON, "-c", HOLD, port, pki.ca.cert, stdin=-1, stdout=-1, text=True)
    assert process.stdout.readline() == "open\n"

    def request():
        print(file=process.stdin, flush=True)
        return process.stdout.readline().strip()
    return request


def test_rules_reach_a_connection_that_is_open(snag, pki, site):
    request = hold(snag, pki, site.port)
    assert request() == "200"
    with snag.rule(f"sni={API} status=503"), snag.rule("tls=expired"):
        assert request() == "503"
    assert request() == "200"
    [connection] = snag.connections()
    assert (connection["sni"], connection["protocol"], connection["decrypted"]) == (
        API, "http/1.1", True)
    assert connection["peer"] == f"127.0.0.1:{site.port}"
    assert len(snag.stats()["processes"]) == 1 and not snag.reasons()
    snag.cut(connection["id"])
    assert request() == ""


def test_a_late_sni_rule_acts_or_says_why_not(open_tls, pki, site):
    snag = open_tls(tls=False)
    request = hold(snag, pki, site.port)
    snag.add(f"sni={API} cut=reset")
    if snag.engine == "relay":
        assert request() == ""
    else:
        assert request() == "200"
        snag.await_reason("ClientHello passed unread", "skipped")


@pytest.mark.parametrize("fault, outcome", [
    ("expired", "certificate has expired"),
    ("wrong_host", f"Hostname mismatch, certificate is not valid for '{API}'."),
    ("untrusted", "unable to get local issuer certificate"),
    ("alert", "SSLV3_ALERT_HANDSHAKE_FAILURE"),
    ("stall", "TimeoutError"),
    ("no_close_notify", "UNEXPECTED_EOF_WHILE_READING"),
])
def test_faults_of_tls(snag, pki, site, fault, outcome):
    rule = snag.add(f"tls={fault} times=1")
    snag.run("curl", f"http://127.0.0.1:{site.port}/")  # this is no TLS, and spends nothing
    assert ask(snag, pki, site.port, API, API) == [outcome, "host"]
    assert rule.stats()["applied"] == 1 and not snag.reasons()


def test_a_stalled_handshake_goes_on_when_its_rule_ends(snag, pki, site):
    rule = snag.add("tls=stall")
    process = snag.start(*curl(pki, site.base), stdout=-1)
    wait_until(snag.faults)
    assert process.poll() is None
    rule.remove()
    assert process.communicate()[0] == b"hello from a host\n"


def test_a_client_that_does_not_verify_takes_a_bad_certificate(snag, site):
    snag.add("tls=expired")
    snag.add("status=503")
    assert "503" in snag.output("curl", "-sk", site.base)


@pytest.mark.parametrize("notifies", [True, False])
def test_a_close_is_passed_on_as_it_came(snag, pki, notifies):
    def serve(plain):
        sock = pki.server.server_context().wrap_socket(plain, server_side=True)
        read_head(sock)
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\nwhole")
        (sock.unwrap() if notifies else sock).close()

    with ThreadedServer(serve) as server:
        assert ask(snag, pki, server.port, API) == [
            "whole" if notifies else "UNEXPECTED_EOF_WHILE_READING"]
    assert server.accepted == 1


@pytest.mark.parametrize("words", ["status=503", "contains=GET cut=reset", "tls=expired",
                                   f"sni={API} path=/ delay=1s"])
def test_without_the_option_nothing_is_opened_and_the_skip_names_it(open_tls, pki, site, words):
    """Case 44."""
    snag = open_tls(tls=False)
    snag.add(words)
    snag.add("host=unrelated.test status=500")
    assert ask(snag, pki, site.port, API) == ["host"]
    assert snag.reasons() == ["the connection carries TLS, which snag opens only with --tls"]


def test_without_the_option_http2_is_reported_too(open_tls):
    snag = open_tls(tls=False)
    server = snag.servers.nginx(backend=False, listen_options="http2")
    snag.add("contains=/hello cut=reset")
    assert "hello" in snag.output("curl", "-s", "--http2-prior-knowledge", server.url("/hello"))
    assert snag.reasons() == ["the connection carries HTTP/2, which snag opens only with --tls"]


def test_so_is_http2_that_was_open_before_the_rule(open_tls):
    snag = open_tls(tls=False)
    client = Client(start_site(snag.servers, prefix=snag.prefix).port)
    assert client.get("/").status == 200
    snag.add("contains=/ cut=reset")
    client.pause(0.05)
    assert client.get("/Pay").status == 200
    assert snag.reasons() == ["the connection carries HTTP/2, which snag opens only with --tls"]


def test_goaway_is_reported_on_http1(snag, pki, site):
    snag.add("cut=goaway")
    assert ask(snag, pki, site.port, API) == ["host"]
    assert snag.reasons() == ["cut=goaway needs HTTP/2, and the request is HTTP/1.x"]


@pytest.mark.parametrize("offered, versions", [
    (["h2", "http/1.1"], "TLSv1.3"), (["http/1.1"], "TLSv1.2"), (["other"], "TLSv1.3"),
    ([], "TLSv1.3")])
def test_both_ends_keep_what_they_would_have_chosen(snag, pki, offered, versions):
    chosen = []
    context = pki.server.server_context()
    context.set_alpn_protocols(["http/1.1", "h2"])
    context.maximum_version = ssl.TLSVersion[versions.replace(".", "_")]

    def serve(plain):
        with context.wrap_socket(plain, server_side=True) as sock:
            chosen.append([sock.selected_alpn_protocol(), sock.version()])
            sock.sendall(sock.recv(1))

    with ThreadedServer(serve) as server:
        *own, issuer = snag.python("""
import json, socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[2])
context.set_alpn_protocols(sys.argv[3:])
sock = context.wrap_socket(socket.create_connection(("127.0.0.1", sys.argv[1])),
                           server_hostname="localhost")
sock.sendall(b"x")
sock.recv(1)
print(json.dumps([sock.selected_alpn_protocol(), sock.version(), str(sock.getpeercert())]))
""", server.port, pki.ca.cert, *offered)
    assert [own] == chosen == [["http/1.1" if "http/1.1" in offered else None, versions]]
    assert "snag CA" in issuer
