"""Servers that end TLS themselves, and a proxy in front of one."""

import socket

import pytest

from support.build import SNAG
from support.go import build_go
from support.processes import run
from support.waiting import assert_took, wait_for_listener, wait_until
from tls.harness import HOSTS, curl, start_site


@pytest.fixture
def snag(open_tls, pki):
    return open_tls(*pki.server.options)


def start_nginx(snag, pki, extra=""):
    return snag.servers.nginx(backend=False, workers=2, prefix=snag.prefix,
                              listen_options="ssl http2", extra=f"""
        ssl_certificate {pki.server.cert}; ssl_certificate_key {pki.server.key}; {extra}
        location = /peer {{ return 200 $remote_port; }}""")


def start_node(snag, pki):
    return start_site(snag.servers, pki.server, prefix=snag.prefix)


def start_go(snag, pki):
    address = snag.servers.new_address()
    binary = build_go(HOSTS / "web.go", snag.servers.new_folder() / "web")
    return snag.servers.launch("go", address, [binary, f"127.0.0.1:{address[1]}", pki.server.cert,
                                               pki.server.key], prefix=snag.prefix)


def fetch(pki, port, path, *options):
    return run(*curl(pki, *options, f"https://localhost:{port}{path}")).stdout


@pytest.mark.parametrize("start_server", [start_nginx, start_node, start_go])
def test_a_client_that_knows_nothing_of_snag_meets_its_rules(snag, pki, start_server):
    server = start_server(snag, pki)
    snag.add("path=/down status=503 body=down")
    snag.add("path=/hello replace=/host/guest/")
    for version in ("1.1", "2"):
        options = [f"--http{version}", "-w", " %{http_version}"]
        assert fetch(pki, server.port, "/down", *options) == f"down {version}"
        assert fetch(pki, server.port, "/hello", *options) == f"hello from a guest\n {version}"
    with pki.ca.client_context().wrap_socket(socket.create_connection(server.address),
                                             server_hostname="localhost") as sock:
        assert sock.getpeercert(binary_form=True) == pki.server.der
    assert {fault["side"] for fault in snag.faults()} == {"server"} and not snag.reasons()


def test_the_server_sees_the_clients_real_address(snag, pki):
    server = start_node(snag, pki)
    seen, real = fetch(pki, server.port, "/peer", "-w", " %{local_port}").split()
    assert seen == real


def test_connection_rules_of_the_server_act_once(snag, pki):
    server = start_nginx(snag, pki)
    for words in ("connect_delay=300ms", "stream=up delay=300ms", "delay=300ms"):
        # The last rule has held back the last client's close, and a rule matches what is open.
        wait_until(lambda: not snag.connections(), "the last connection to go")
        with snag.rule(words) as rule:
            said = fetch(pki, server.port, "/", "--http1.1", "-w", "%{time_total}")
            body, seconds = said.split("\n")
            assert (body, rule.stats()["matched"], rule.stats()["applied"]) == (
                "hello from a host", 1, 1)
            assert_took(float(seconds), 0.3)


def test_a_server_that_wants_client_certificates_gets_them(snag, pki):
    server = start_nginx(snag, pki,
                         f"ssl_verify_client on; ssl_client_certificate {pki.other_ca.cert};")
    snag.add("status=503")
    for _ in range(2):
        assert fetch(pki, server.port, "/", "--cert", pki.stranger.cert, "--key",
                     pki.stranger.key) == "hello from a host\n"
    snag.await_reason("client certificate", "skipped")


def test_without_its_certificate_the_skip_names_the_options(open_tls, pki):
    snag = open_tls()
    server = start_nginx(snag, pki)
    snag.add("status=503")
    assert fetch(pki, server.port, "/") == "hello from a host\n"
    [reason] = snag.reasons()
    assert "--tls-cert and --tls-key" in reason


def test_another_certificate_is_never_covered_by_the_given_one(snag, pki):
    server = start_site(snag.servers, pki.expired, prefix=snag.prefix)
    snag.add("status=200")
    for _ in range(2):
        assert "expired" in run(*curl(pki, server.base)).stderr
    snag.await_reason("another certificate", "skipped")


@pytest.mark.parametrize("engine", ["relay"])
@pytest.mark.parametrize("has_certificate", [True, False])
def test_snag_proxy(open_tls, pki, site, start, port, tmp_path, has_certificate):
    snag = open_tls(*pki.server.options if has_certificate else ["--tls-ca", pki.ca.cert])
    wait_for_listener(port, start(SNAG, "proxy", "--attach", "--socket", snag.socket, "--listen",
                                  f"127.0.0.1:{port}", "--to", f"127.0.0.1:{site.port}"))
    snag.add("path=/down status=503 body=down")
    (tmp_path / "ca").write_text(pki.ca.cert.read_text() if has_certificate else snag.ca())
    for path, body in [("/down", "down"), ("/", "hello from a host\n")]:
        assert fetch(pki, port, path, "--cacert", tmp_path / "ca") == body
