"""Every HTTP effect inside nginx, Node and Python, read by a client that is not preloaded."""

import json
import time

import requests

from http_faults.wire import request_bytes
from support.site import CHUNKS, FILES, HELLO, JSON, TEXT
from support.waiting import wait_until

CHUNKED = b"".join(CHUNKS)


def test_status_answers_one_route(snag, web_server):
    rule = snag.add("path=/json status=503")
    answer = web_server.request("/json?page=2")
    assert (answer.status, json.loads(answer.body)["status"]) == (503, 503)
    assert answer.headers["Content-Type"] == "application/json"
    assert answer.headers["Connection"] == "close"
    assert "X-Served-By" not in answer.headers
    assert web_server.request("/hello").body == HELLO
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (1, 1)
    assert snag.stats()["requests"] == 2


def test_steps_and_status_lists(snag, web_server):
    snag.add("status=500,502 count=30 then status=429 body=wait set_header=Retry-After:1 then pass")
    assert {web_server.request().status for _ in range(30)} == {500, 502}
    answer = web_server.request()
    assert (answer.status, answer.body, answer.headers["Retry-After"]) == (429, b"wait", "1")
    assert web_server.request().body == HELLO


def test_body_file_of_a_megabyte(cli, web_server):
    cli("add", "file", "status=200", f"body_file={web_server.root}/files/1MB")
    assert web_server.request().body == FILES["1MB"]


def test_set_status_with_if_status(snag, web_server, session):
    snag.add("if_status=404 set_status=500")
    snag.add("path=/json set_status=204")
    request = session(web_server)
    response = request("/absent")
    assert (response.status, response.headers["X-Served-By"]) == (500, web_server.name)
    assert (request("/json").status, request("/json").body) == (204, b"")
    assert request("/hello").status == 200


def test_case_10_a_shorter_and_a_longer_body(snag, web_server, session):
    assert len(HELLO) == 18
    snag.add(f"path=/hello body=short then body={'long' * 100} then pass")
    request = session(web_server)
    for body in (b"short", b"long" * 100, HELLO):
        response = request("/hello")
        assert (response.body, response.headers["Content-Length"]) == (body, str(len(body)))


def test_case_11_replace_across_chunks(snag, web_server, session):
    snag.add("replace=/brown/reddish-brown/ 'replace=|jumps over|leaps across|'")
    request = session(web_server)
    response = request("/chunked")
    assert response.body == b"the quick reddish-brown fox leaps across the lazy dog\n"
    assert response.headers["Transfer-Encoding"] == "chunked"
    assert "Content-Length" not in response.headers
    assert request("/hello").body == HELLO


def test_case_12_an_edit_for_a_client_that_accepts_gzip(snag, web_server):
    assert requests.get(web_server.url("/gzip")).headers["Content-Encoding"] == "gzip"
    snag.add("replace=/fox/vixen/")
    assert requests.get(web_server.url("/gzip")).content == TEXT.replace(b"fox", b"vixen")


def test_headers_are_set_and_removed(snag, web_server):
    snag.add("'set_header=Content-Type: image/png' set_header=X-New:1 remove_header=x-served-by")
    response = web_server.request("/files/1MB")
    assert response.headers.get_all("Content-Type") == ["image/png"]
    assert (response.headers["X-New"], response.headers["X-Served-By"]) == ("1", None)
    assert response.body == FILES["1MB"]


def test_a_header_with_a_line_break_is_refused(cli):
    for word in (r"set_header=A: b\r\nC: d", r"set_header=A\nB: c", r"remove_header=A\rB"):
        assert word.split("=")[0] in cli("add", "bad", word, status=2).stderr


def test_header_havoc(snag, web_server, session):
    request = session(web_server)
    with snag.rule("header_havoc=X-Served-By"):
        values = {request("/hello").headers["X-Served-By"] for _ in range(50)}
    assert values == {None, web_server.name[::-1], "snag-wrong-value"}
    rule = snag.add("header_havoc=any")
    assert {request("/chunked").body for _ in range(30)} == {CHUNKED}
    assert rule.stats()["applied"] == 30


def test_mutate_json(snag, web_server, session):
    request = session(web_server)
    with snag.rule("mutate_json=100%"):
        assert request("/json").body == (
            b'{"id": -999, "active": false, "tags": [null, null], "price": -999}\n')
    with snag.rule("mutate_json=100% mutate_kinds=extra"):
        assert json.loads(request("/json").body).items() > json.loads(JSON).items()
    with snag.rule("mutate_json=100% mutate_kinds=null,type,edge"):
        mutated = json.loads(request("/json").body)
        assert all(mutated[name] != value for name, value in json.loads(JSON).items())


def test_mangle_and_truncate(snag, web_server, session):
    request = session(web_server)
    for path, body in (("/files/1MB", FILES["1MB"]), ("/chunked", CHUNKED)):
        middle = len(body) // 2
        for words, expected in {
            "mangle=flip_byte": body[:middle] + bytes([body[middle] ^ 0xff]) + body[middle + 1:],
            "mangle=invalid_encoding": b"\xff\xfe" + body,
            "mangle=malformed": b"\xff\xfe\0" + body[:16],
            "mangle=half": body[:middle],
            "truncate=20": body[:20],
        }.items():
            with snag.rule(words):
                assert request(path).body == expected, words


def test_rechunk(snag, web_server, connect):
    snag.add("rechunk=7")
    client = connect(web_server.address)
    client.send(request_bytes("/hello", close=True))
    client.wait_for_end()
    head, body = client.data.split(b"\r\n\r\n", 1)
    assert b"Transfer-Encoding: chunked" in head and b"Content-Length" not in head
    assert body == b"7\r\nhello f\r\n7\r\nrom a h\r\n4\r\nost\n\r\n0\r\n\r\n"


def test_rate_limit(snag, web_server):
    with snag.rule("rate_limit=3/60s"):
        responses = [web_server.request() for _ in range(5)]
    assert [response.status for response in responses] == [200, 200, 200, 429, 429]
    assert 30 < int(responses[-1].headers["Retry-After"]) <= 60

    snag.add("rate_limit=1/300ms")
    began = time.monotonic()
    assert web_server.request().status == 200
    wait_until(lambda: web_server.request().status == 200, "the next window")
    assert time.monotonic() - began >= 0.3


def test_workers_share_a_rate_limit(snag, servers):
    nginx = servers.nginx(workers=3, listen_options="reuseport", backend=False)
    snag.add("rate_limit=10/60s")
    assert [nginx.request().status for _ in range(30)] == [200] * 10 + [429] * 20


def test_requests_are_edited(snag, web_server, session):
    request = session(web_server)
    with snag.rule("stream=up set_header=X-Added:1 remove_header=Cookie"):
        seen = json.loads(request("/headers", headers={"Cookie": "a=b"}).body)
    assert seen["x-added"] == "1" and "cookie" not in seen
    for words, expected in {"replace=/1/1000/": b"[1000,2]", "mutate_json=1": b"[-999,-999]",
                            "body=new": b"new", "truncate=2": b"[1", "rechunk=2": b"[1,2]",
                            "mangle=invalid_encoding": b"\xff\xfe[1,2]"}.items():
        with snag.rule(f"stream=up {words}"):
            assert request("/echo", "POST", b"[1,2]").body == expected
            assert request("/echo", "POST", iter([b"[1", b",2]"])).body == expected


def test_match_keys_together(snag, web_server):
    snag.add("method=post host=*.example path_regex=^/e exclude_path=/else header=X-Test "
             "contains=needle status=418")
    headers = {"Host": "shop.example:80", "X-Test": "1"}
    haystack = FILES["100kB"]
    assert web_server.request("/echo", "POST", haystack + b"needle", headers).status == 418
    assert web_server.request("/echo", "POST", haystack, headers).body == haystack
    assert web_server.request("/echo", "PUT", b"needle", headers).body == b"needle"
    assert web_server.request("/echo", "POST", b"needle", {"X-Test": "1"}).body == b"needle"
