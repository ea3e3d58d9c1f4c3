"""Who gets in over TCP, and the limits on what is sent."""

import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
from snag import Daemon

from api.wire import TOKEN, Api, assert_refused
from support.build import SNAG
from support.ports import dial
from support.processes import cpu_seconds, run_snag
from support.waiting import TCP_LISTEN, wait_until

RULE = {"delay": "1s"}
READS = ["/v1/rules", "/v1/state", "/v1/stats", "/v1/history", "/v1/connections", "/v1/keys",
         "/v1/events?follow=no", "/v1/chaos", "/v1/capabilities", "/metrics"]
BODY_MAX_BYTES = 32 << 20


def test_every_route_needs_the_token(remote):
    for target in READS:
        assert remote("GET", target).status == 200
        response = remote("GET", target, headers={"Authorization": None})
        assert_refused(response, 401, "Bearer")
        assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_nothing_but_the_token_will_do(remote, served):
    for value in ["Bearer", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN,
                  f"Bearer {TOKEN.upper()}", f"Basic {TOKEN}"]:
        assert_refused(remote("PUT", "/v1/rules/a", RULE, {"Authorization": value}), 401)
    assert_refused(remote("PUT", f"/v1/rules/a?token={TOKEN}", RULE, {"Authorization": None}), 401)
    assert served.rules() == []
    assert remote("PUT", "/v1/rules/a", RULE, {"Authorization": f"bearer {TOKEN}"}).status == 201


def test_the_default_token_is_random_and_printed():
    tokens = set()
    for _ in range(2):
        with Daemon(dashboard="127.0.0.1:0") as daemon:
            port, token = wait_until(
                lambda: re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\w{32})\b", daemon.log())
            ).groups()
            assert Api(int(port), {"Authorization": f"Bearer {token}"}).get("/v1/state")["enabled"]
            tokens.add(token)
    assert len(tokens) == 2


def test_by_default_the_port_is_on_loopback_and_moves_if_it_is_taken(start, tmp_path):
    def start_daemon(name):
        process = start(SNAG, "daemon", "--socket", name, cwd=tmp_path, stderr=subprocess.PIPE)
        urls = (re.search(rb"http://127\.0\.0\.1:(\d+)/", line) for line in process.stderr)
        return int(next(filter(None, urls))[1])

    ports = {start_daemon("first"), start_daemon("second")}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = {row[1] for row in rows if row[3] == TCP_LISTEN}
    assert len(ports) == 2
    assert {f"0100007F:{port:04X}" for port in ports} <= listening


@pytest.mark.parametrize("option, value", [
    ("--token", ""), ("--token", "two words"), ("--token", "x" * 257),
    ("--dashboard", "7624"), ("--dashboard", "127.0.0.1:70000"), ("--dashboard", ":0")])
def test_a_bad_token_or_address_is_refused(option, value, tmp_path):
    options = {"--dashboard": "127.0.0.1:0", "--socket": "sock", option: value}
    result = run_snag("daemon", *sum(options.items(), ()), status=2, cwd=tmp_path)
    assert option[2:] in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_another_origin_can_neither_read_nor_change(remote, served, port):
    for headers in [{"Origin": "http://other.test"}, {"Origin": "null"},
                    {"Origin": f"http://127.0.0.1:{port + 1}"},
                    {"Origin": f"http://127.0.0.1:{port}.other.test"},
                    {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]:
        for method, body in [("GET", None), ("POST", RULE), ("OPTIONS", None)]:
            response = remote(method, "/v1/rules", body, headers)
            assert_refused(response, 403, "origin")
            assert not [name for name in response.headers if name.startswith("Access-Control")]
    assert served.rules() == []
    own = {"Origin": f"http://127.0.0.1:{port}", "Sec-Fetch-Site": "same-origin"}
    assert remote("POST", "/v1/rules", RULE, own).status == 201


def test_only_local_host_names_are_served(remote):
    for target in ("/", "/v1/stats"):
        for host in ["other.test", "localhost.other.test:80", "127.0.0.1.other.test", "xlocalhost"]:
            assert_refused(remote("GET", target, headers={"Host": host}), 403, "localhost")
        for host in ["localhost:9", "LOCALHOST", "snag.localhost:80", "[::1]:7624", "127.0.0.2"]:
            assert remote("GET", target, headers={"Host": host}).status == 200


def test_ipv6(port):
    with Daemon("--token", "a&b", dashboard=f"[::1]:{port}") as daemon:
        assert Api(("::1", port), {"Authorization": "Bearer a&b"}).get("/v1/state")["enabled"]
        wait_until(lambda: f"http://[::1]:{port}/?token=a%26b" in daemon.log(), "the address")


def test_the_page_needs_no_token_and_is_locked_down(remote):
    response = remote("GET", "/?token=whatever", headers={"Authorization": None})
    assert response.status == 200
    assert response.headers.get_content_type() == "text/html"
    assert TOKEN not in response.text
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert response.headers["Referrer-Policy"] == "no-referrer"


def test_no_route_reads_a_file(remote, served, tmp_path):
    file = tmp_path / "private.txt"
    file.write_text("contents")
    for rule in [{"status": 200, "body_file": str(file)},
                 {"steps": [{"status": 200, "body_file": str(file)}]},
                 {"words": f"status=200 body_file={file}"},
                 {"words": ["status=200", f"body_file={file}"]}]:
        assert_refused(remote("POST", "/v1/rules", rule), 400, "body_file")
        assert_refused(remote("PUT", "/v1/rules", [rule]), 400, "body_file")
    for target in (str(file), f"/../../..{file}"):
        assert_refused(remote("GET", target), 404)
    assert served.rules() == []


def test_hosts_cannot_attach_over_tcp(remote):
    assert_refused(remote("GET", "/v1/attach"), 404)


def test_a_body_at_the_limit_is_read(api):
    assert api("PUT", "/v1/rules", b"[]".ljust(BODY_MAX_BYTES)).status == 200


@pytest.mark.parametrize("rest", [
    f"Content-Length: {BODY_MAX_BYTES + 1}\r\n\r\n",
    f"Content-Length: {BODY_MAX_BYTES + 1}\r\nExpect: 100-continue\r\n\r\n",
    f"Transfer-Encoding: chunked\r\n\r\n{BODY_MAX_BYTES + 1:x}\r\n"])
def test_a_longer_body_is_refused_before_it_is_sent(api, rest):
    assert api.send_raw(f"PUT /v1/rules HTTP/1.1\r\nHost: snag\r\n{rest}".encode()) == 413


def test_a_long_head_and_broken_http_are_refused(api):
    assert api.send_raw(b"GET /v1/state HTTP/1.1\r\nX: " + b"x" * 31_000 + b"\r\n\r\n") == 200
    assert api.send_raw(b"GET /v1/state HTTP/1.1\r\nX: " + b"x" * 33_000 + b"\r\n\r\n") == 400
    assert api.send_raw(b"\x16\x03\x01 hello\r\n\r\n") == 400


def test_the_number_of_rules_is_limited(api):
    assert_refused(api("PUT", "/v1/rules", [RULE] * 4097), 400, "4096")
    assert api("PUT", "/v1/rules", [RULE] * 4096).status == 200
    assert_refused(api("POST", "/v1/rules", RULE), 400, "4096")
    assert api("PUT", "/v1/rules/rule-4096", {"cut": "reset"}).status == 200
    assert len(api.get("/v1/stats")["rules"]) == 4096


def test_subscribers_are_limited_and_one_that_leaves_makes_room(api, cleanup):
    streams = [cleanup.enter_context(api.open("GET", "/v1/events")) for _ in range(64)]
    assert {stream.status for stream in streams} == {200}
    assert_refused(api("GET", "/v1/events"), 429, "64")
    assert api("GET", "/v1/events?follow=no").status == 200
    streams[0].close()
    wait_until(lambda: cleanup.enter_context(api.open("GET", "/v1/events")).status == 200, "room")


def test_half_a_request_holds_nobody_up(api, snag):
    with dial(snag.socket) as stalled:
        stalled.sendall(b"PUT /v1/rules HTTP/1.1\r\nContent-Length: 100\r\n\r\n[")
        assert api("POST", "/v1/rules", RULE).status == 201


def test_out_of_descriptors_the_daemon_waits_and_recovers(api, snag):
    pid = snag.process.pid
    limit = len(list(Path(f"/proc/{pid}/fd").iterdir())) + 5
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
    idlers = [dial(snag.socket) for _ in range(20)]
    before_s = cpu_seconds(pid)
    time.sleep(0.5)
    assert cpu_seconds(pid) - before_s < 0.1
    for idler in idlers:
        idler.close()
    assert api.get("/v1/state")["pid"] == pid
