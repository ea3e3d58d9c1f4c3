"""Each way in which HTTP/1.x delimits messages, over real connections."""

import time

import pytest

from http_faults.wire import read_responses, request_bytes
from support.build import PYTHON
from support.peer import EOF
from support.processes import run
from support.site import FILES, HELLO
from support.waiting import wait_until

EDIT = "replace=/hello/greetings/"
EDITED = HELLO.replace(b"hello", b"greetings")


def converse(client, data, methods):
    client.send(data)
    assert client.wait_for_end() == EOF
    return read_responses(client.data, methods)


def test_pipelined_requests_with_and_without_bodies(snag, web_server, connect):
    snag.add(f"{EDIT} set_header=X-Seen:1")
    requests = [request_bytes("/hello", "HEAD"), request_bytes("/status/204"),
                request_bytes("/echo", "POST", body=b"hello"), request_bytes("/status/304"),
                request_bytes("/hello", close=True)]
    responses = converse(connect(web_server.address), b"".join(requests),
                         ["HEAD", "GET", "POST", "GET", "GET"])
    assert [(response.start, response.body) for response in responses] == [
        (200, b""), (204, b""), (200, b"greetings"), (304, b""), (200, EDITED)]
    assert all(response.headers["x-seen"] == "1" for response in responses)


def test_an_answer_keeps_its_place_in_a_pipeline(snag, web_server, connect):
    snag.add("path=/json status=503")
    requests = request_bytes("/files/1MB") + request_bytes("/json") + request_bytes("/hello")
    first, second = converse(connect(web_server.address), requests, ["GET", "GET"])
    assert (first.body, second.start, second.headers["connection"]) == (FILES["1MB"], 503, "close")


def test_a_request_that_comes_a_byte_at_a_time(snag, web_server, connect):
    snag.add(f"path=/echo stream=up {EDIT}")
    client = connect(web_server.address)
    request = request_bytes("/echo", "POST", ["Transfer-Encoding: chunked"], close=True)
    for byte in request + b"2\r\nhe\r\n3\r\nllo\r\n0\r\nX-Sum: 1\r\n\r\n":
        client.send(bytes([byte]))
        time.sleep(0.001)
    client.wait_for_end()
    assert read_responses(client.data, ["POST"])[0].body == b"greetings"


def test_http_1_0(snag, web_server, connect):
    snag.add(EDIT)
    response, = converse(connect(web_server.address), b"GET /hello HTTP/1.0\r\n\r\n", ["GET"])
    assert response.body == EDITED and "transfer-encoding" not in response.headers


def test_a_body_that_ends_with_the_connection(snag, nginx, connect):
    snag.add("replace=/fox/vixen/")
    response, = converse(connect(nginx.address), b"GET /chunked HTTP/1.0\r\n\r\n", ["GET"])
    assert response.body == b"the quick brown vixen jumps over the lazy dog\n"
    assert not {"content-length", "transfer-encoding"} & response.headers.keys()


def test_an_http_1_0_server_is_rechunked(snag, servers, connect):
    address = servers.new_address()
    servers.launch("http.server", address, [PYTHON, "-m", "http.server", "-b", address[0],
                                            "-d", servers.root, address[1]])
    snag.add("rechunk=5")
    response, = converse(connect(address), request_bytes("/hello"), ["GET"])
    assert (response.body, response.headers["connection"]) == (HELLO, "close")


@pytest.mark.parametrize("words", [EDIT, f"stream=up {EDIT}", f"contains=hello {EDIT}"])
def test_expect_100_continue(snag, web_server, connect, words):
    snag.add(words)
    client = connect(web_server.address)
    client.send(request_bytes("/echo", "POST", ["Expect: 100-continue", "Content-Length: 5"],
                              close=True))
    client.wait_for_text(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert converse(client, b"hello", ["POST"])[0].body == b"greetings"
    assert client.data.count(b"100 Continue") == 1


def test_an_answer_does_not_invite_the_body(snag, web_server, connect):
    snag.add("status=413")
    client = connect(web_server.address)
    request = request_bytes("/echo", "POST", ["Expect: 100-continue", "Content-Length: 5"])
    assert converse(client, request, ["POST"])[0].start == 413
    assert b"100 Continue" not in client.data


def test_a_large_request_body_behind_an_answer(snag, web_server):
    snag.add("method=POST status=503")
    assert web_server.request("/echo", "POST", FILES["1MB"] * 10).status == 503


def test_a_rule_added_to_a_kept_connection(snag, web_server, session):
    request = session(web_server)
    assert request("/hello").body == HELLO
    with snag.rule(EDIT):
        assert request("/hello").body == EDITED
    assert request("/hello").body == HELLO
    snag.add("status=503")
    assert request("/hello").status == 503


def test_a_rule_added_in_the_middle_of_a_request(snag, web_server, connect):
    client = connect(web_server.address)
    client.send(request_bytes("/echo", "POST", ["Expect: 100-continue", "Content-Length: 5"]))
    client.wait_for_text(b"100 Continue")
    snag.add(EDIT)
    client.send(b"hello")
    client.wait_for_text(b"hello")
    responses = converse(client, request_bytes("/hello", close=True), ["POST", "GET"])
    assert [response.body for response in responses] == [b"hello", EDITED]


@pytest.mark.shim_only("the relay carries only TCP")
def test_a_unix_socket(snag, servers):
    server = servers.node("unix")
    snag.add(f"{server.match} {EDIT}")
    assert server.request().body == EDITED


def test_http_2_passes_and_is_reported(snag, servers, skip_reasons):
    nginx = servers.nginx(listen_options="http2", backend=False)
    rule = snag.add("status=503")
    assert run("curl", "-sS", "--http2-prior-knowledge", nginx.url()).stdout.encode() == HELLO
    reason, = skip_reasons()
    assert "HTTP/2" in reason and rule.stats()["skipped"] == 1


def test_tls_passes_and_is_reported(snag, servers, skip_reasons):
    key, certificate = servers.folder / "key.pem", servers.folder / "certificate.pem"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
        "-keyout", key, "-out", certificate, check=True)
    nginx = servers.nginx(listen_options="ssl", backend=False,
                          extra=f"ssl_certificate {certificate}; ssl_certificate_key {key};")
    snag.add("status=503")
    url = f"https://localhost:{nginx.port}/"
    assert run("curl", "-sS4", "--cacert", certificate, url, url).stdout.encode() == HELLO * 2
    reason, = skip_reasons()
    assert "TLS" in reason


@pytest.mark.parametrize("command", [b"GET key\r\n", b"*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n"])
def test_redis_passes_and_is_reported(snag, redis, connect, command):
    rule = snag.add("status=503")
    client = connect(redis.address)
    client.send(command)
    client.wait_for_text(b"$-1\r\n")
    wait_until(lambda: any("does not carry HTTP" in event.get("reason", "")
                           for event in snag.events()), "the notice")
    assert rule.stats()["skipped"] == 0


@pytest.mark.parametrize("server, head", [
    ("nginx", b"GET /hello HTTP/1.1\nHost: h\n\n"),
    ("node", b"GET /hello HTTP/1.1\nHost: h\n\n"),
    ("node", b"GET /hello HTTP/1.1\r\nHost: h\r\n\r\n"),
    ("nginx", "GET /héllo HTTP/1.1\r\nHost: h\r\n\r\n".encode()),
    ("node", "GET /héllo HTTP/1.1\r\nHost: h\r\n\r\n".encode()),
    ("nginx", b"QUERY /hello HTTP/1.1\r\nHost: h\r\n\r\n"),
    ("nginx", b"BAN /hello HTTP/1.1\r\nHost: h\r\n\r\n"),
])
def test_case_57_rules_match_whatever_parser_the_host_has(snag, servers, connect, server, head):
    snag.add("path=/hello,/héllo status=418")
    response, = converse(connect(servers.start(server).address), head, ["GET"])
    assert response.start == 418
