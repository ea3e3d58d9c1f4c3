"""A bad server stays bad, what passes unopened is reported, and the CA stays in memory."""

import json
import signal
import ssl
from pathlib import Path

import pytest

from support.build import NODE, PYTHON
from support.processes import memory_bytes, run
from support.waiting import wait_until
from tls.harness import ThreadedServer, curl, start_site
from tls.test_handshakes import API, OTHER, ask, hold


@pytest.mark.parametrize("name, problem", [("expired", "expired"), ("misnamed", "mismatch"),
                                           ("stranger", "issuer"), ("self_signed", "self-signed")])
def test_a_bad_server_fails_the_program_as_without_snag(snag, pki, name, problem):
    server = start_site(snag.servers, getattr(pki, name))
    snag.add("status=200 body=fine")
    direct, result = run(*curl(pki, server.base)), snag.run(*curl(pki, server.base))
    assert (result.returncode, result.stderr) == (60, direct.stderr)
    [reason] = snag.reasons()
    assert problem in reason and "--tls-ca" in reason and "--tls-hosts" in reason
    assert snag.output("curl", "-sk", server.base) == "hello from a host\n"


def test_each_trust_in_one_process_stays_its_own(snag, pki, site):
    stranger = start_site(snag.servers, pki.stranger)
    both = snag.servers.new_folder() / "both.pem"
    both.write_bytes(pki.other_ca.cert.read_bytes() + pki.ca.cert.read_bytes())
    snag.add("status=503")
    assert snag.python("""
import http.client, json, ssl, sys
contexts = [ssl.create_default_context(cafile=file or None) for file in sys.argv[3:]]
def status(port, context):
    connection = http.client.HTTPSConnection("localhost", port, context=context)
    try:
        connection.request("GET", "/")
    except ssl.SSLCertVerificationError:
        return None
    return connection.getresponse().status
print(json.dumps([[status(port, context) for context in contexts] for port in sys.argv[1:3]]))
""", site.port, stranger.port, pki.ca.cert, pki.other_ca.cert, both, "") == [
        [503, None, 503, None], [None, 503, 503, None]]


def test_a_variable_of_one_runtime_is_no_trust_for_another(snag, pki, site):
    env = {"NODE_EXTRA_CA_CERTS": str(pki.ca.cert)}
    assert snag.run("curl", site.base, env=env).returncode == 60


def test_client_certificates_pass_through(snag, pki):
    server = start_site(snag.servers, pki.server, pki.other_ca.cert)
    rule = snag.add("status=503")
    for _ in range(2):
        assert snag.output(*curl(pki, "--cert", pki.stranger.cert, "--key", pki.stranger.key,
                                 server.base)) == "hello from a host\n"
    assert all("client certificate" in reason for reason in snag.reasons("skipped"))
    assert rule.stats()["skipped"] == 2


@pytest.mark.parametrize("option, remedy", [(["--tls-except", "x.test, OTHER.*"], "--tls-except"),
                                            (["--tls-hosts", API], "--tls-hosts")])
def test_names_that_are_left_closed(open_tls, pki, site, option, remedy):
    snag = open_tls(*option)
    snag.add("status=503 body=opened")
    assert ask(snag, pki, site.port, API, OTHER) == ["opened", "host"]
    [reason] = snag.reasons()
    assert remedy in reason


def test_a_named_server_is_opened_unverified_and_still_fails_a_client_that_verifies(open_tls, pki):
    snag = open_tls("--tls-hosts", "localhost")
    server = start_site(snag.servers, pki.self_signed)
    snag.add("status=503")
    assert "503" in snag.output("curl", "-sk", server.base)
    assert snag.run(*curl(pki, server.base)).returncode == 60
    snag.await_reason("the client verifies this server", "notice")
    assert "hello" in snag.output("curl", "-sk", server.base)


def test_a_pinned_key_is_reported(open_tls, pki, site, tmp_path):
    snag = open_tls()
    run("openssl", "pkey", "-in", pki.server.key, "-pubout", "-out", tmp_path / "pin", check=True)
    command = curl(pki, "--pinnedpubkey", tmp_path / "pin", site.base)
    assert snag.run(*command).returncode == 90
    snag.await_reason("--tls-except", "notice")
    assert "hello" in open_tls("--tls-except", "localhost").output(*command)


def test_a_ca_in_a_string_is_reported_and_snag_ca_mends_it(snag, cli, pki, site):
    script = """require("https").get(process.argv[1], {family: 4, ca: process.env.CA},
                                     reply => console.log(reply.resume().statusCode))"""
    snag.add("status=503")
    env = {"SSL_CERT_FILE": str(pki.ca.cert), "CA": pki.ca.cert.read_text()}
    assert snag.run(NODE, "-e", script, site.base, env=env).returncode
    snag.await_reason("snag ca", "notice")
    env["CA"] += cli("ca").stdout
    assert snag.output(NODE, "-e", script, site.base, env=env) == "503\n"


def test_the_ca_is_new_and_only_tls_libraries_see_it(open_tls, pki, site):
    machines = Path(ssl.get_default_verify_paths().cafile)
    before = machines.read_text()
    snag = open_tls()
    assert snag.ca() != open_tls().ca() and "PRIVATE" not in snag.ca()
    snag.output(*curl(pki, site.base))
    for path in (machines, pki.ca.cert):
        assert snag.output("cat", path) == path.read_text()
    assert snag.output("openssl", "crl2pkcs7", "-nocrl", "-certfile", pki.ca.cert) == run(
        "openssl", "crl2pkcs7", "-nocrl", "-certfile", pki.ca.cert).stdout
    assert machines.read_text() == before
    folder = Path(snag.environment()["SSL_CERT_FILE"]).parent
    for path in [*folder.iterdir(), *Path(snag.socket).parent.glob("*.log")]:
        assert "PRIVATE" not in path.read_text()


def test_a_servers_own_chain_is_not_touched(snag, pki):
    """Its certificate signs itself, so the file could be either."""
    assert snag.python("""
import socket, ssl, sys, threading
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[1:])
near, far = socket.socketpair()
threading.Thread(target=context.wrap_socket, args=[far, True]).start()
client = ssl._create_unverified_context().wrap_socket(near)
print(len(client._sslobj.get_unverified_chain()))""", pki.self_signed.cert,
                       pki.self_signed.key) == 1


def test_secrets_stay_out_of_events(snag, pki, site):
    snag.add("status=503")
    for version in ("--http1.1", "--http2"):
        snag.output(*curl(pki, version, "-H", "Authorization: Bearer hush", "-d", "hush",
                          f"{site.base}/pay?token=hush&page=2"))
    assert len(snag.faults()) == 2
    assert "hush" not in json.dumps(snag.events()) + snag.log()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_when_the_daemon_dies_faults_stop_and_tls_goes_on(snag, pki, site, number):
    request = hold(snag, pki, site.port)
    asker = snag.start("sh", "-c", 'while read line; do curl -s "$0"; done', site.base, stdin=-1,
                       stdout=-1, text=True, env={"SSL_CERT_FILE": str(pki.ca.cert)})
    snag.add("status=503")

    def ask_anew():
        print(file=asker.stdin, flush=True)
        return asker.stdout.readline()

    assert request() == "503" and "503" in ask_anew()
    snag.process.send_signal(number)
    snag.process.wait()
    assert request() == "200" and ask_anew() == "hello from a host\n"


def test_a_server_that_drops_the_handshake_is_seen_to(snag, pki):
    with ThreadedServer(lambda sock: (sock.recv(9999), sock.sendall(b"HTTP/1.0 400 No\r\n\r\n"),
                                      sock.recv(1))) as server:
        assert ask(snag, pki, server.port, API) == ["WRONG_VERSION_NUMBER"]


def test_tls_after_another_dialogue_passes_and_is_reported(snag, pki):
    def serve(plain):
        plain.sendall(b"220 ready\n")
        plain.sendall(plain.recv(99))
        with pki.server.server_context().wrap_socket(plain, server_side=True) as sock:
            sock.sendall(sock.recv(99))

    snag.add("contains=secret cut=reset")
    with ThreadedServer(serve) as server:
        assert snag.output(PYTHON, "-c", """
import socket, ssl, sys
sock = socket.create_connection(("127.0.0.1", sys.argv[1]))
sock.recv(99), sock.sendall(b"STARTTLS\\n"), sock.recv(99)
sock = ssl.create_default_context(cafile=sys.argv[2]).wrap_socket(sock, server_hostname="localhost")
sock.sendall(b"secret")
print(sock.recv(99).decode())""", server.port, pki.ca.cert) == "secret\n"
    [reason] = snag.reasons()
    assert "began otherwise" in reason


def test_a_large_download_takes_constant_memory_and_the_relay_ends(snag, pki, site):
    snag.add("path=* set_header='X-A: 1'")
    request = hold(snag, pki, site.port)
    for version in ("--http1.1", "--http2"):
        process = snag.start("sh", "-c", '"$@"; read line', "sh", *curl(
            pki, version, "-o", "/dev/null", "-w", "%{size_download}\n",
            f"{site.base}/bytes/{2 ** 28}"), stdin=-1, stdout=-1)
        assert int(process.stdout.readline()) == 2 ** 28
        for pid in snag.relay_pids():
            assert memory_bytes(pid) < 32_000 * 1024
    assert request() == "200" and snag.relay_pids()
    snag.close()
    wait_until(lambda: not snag.relay_pids(), "the relays to end")
