"""Cases 52 to 54: whatever is sent, the daemon's memory stays bounded, and is given back."""

import contextlib
import json
import select
from pathlib import Path

import pytest

from api.wire import TOKEN, assert_refused
from support.build import PYTHON, SNAG
from support.ports import dial
from support.processes import memory_bytes, run, run_snag
from support.waiting import wait_until

MB = 1_000_000
BODY = b" " * (32 * MB)
SIGNED = f"Authorization: Bearer {TOKEN}\r\n"


def head(*fields, route="PUT /v1/rules"):
    return f"{route} HTTP/1.1\r\nHost: localhost\r\n{''.join(fields)}\r\n".encode()


def push(sock, data):
    with contextlib.suppress(ConnectionError):
        sock.sendall(data)


def has_news(sock):
    return bool(select.select([sock], [], [], 0)[0])


@pytest.fixture
def grown(served):
    """How far the daemon's memory is, or with no argument has been, above where it began."""
    if "libasan" in Path(f"/proc/{served.process.pid}/maps").read_text():
        return lambda *field: 0  # ASan keeps what is freed, so only the plain build is weighed.
    start_bytes = memory_bytes(served.process.pid, "VmRSS")
    return lambda *field: memory_bytes(served.process.pid, *field) - start_bytes


@pytest.fixture
def visit(served, port, cleanup):
    return lambda: cleanup.enter_context(dial(port))


@pytest.mark.parametrize("field", [
    f"Content-Length: {len(BODY)}\r\n", "transfer-encoding: chunked\r\n",
    f"Expect: 100-continue\r\nContent-Length: {len(BODY)}\r\nAuthorization: Bearer wrong\r\n"])
def test_case_52_a_body_with_no_token_is_refused_after_its_head(visit, grown, field):
    for _ in range(30):
        sock = visit()
        for piece in (head(field)[:30], head(field)[30:]):
            sock.sendall(piece)
        assert sock.recv(999).startswith(b"HTTP/1.1 401 ")
        push(sock, memoryview(BODY)[1:])
    assert grown() < 10 * MB


def test_a_token_does_not_serve_the_next_request(visit, grown):
    sock = visit()
    sock.sendall(head(SIGNED, route="DELETE /v1/rules") + head(f"Content-Length: {len(BODY)}\r\n"))
    answers = b"".join(iter(lambda: sock.recv(999), b""))
    assert answers.startswith(b"HTTP/1.1 204 ") and b"HTTP/1.1 401 " in answers


def test_strangers_make_room_for_each_other_and_for_the_owner(visit, remote, grown):
    strangers = []
    for _ in range(600):
        strangers.append(visit())
        strangers[-1].sendall(head("X: " + "x" * 30_000)[:-2])
    assert remote.get("/v1/state")["enabled"]
    assert has_news(strangers[0]) and not has_news(strangers[-1])
    assert grown() < 60 * MB


def test_the_owners_unfinished_bodies_share_a_budget(visit, remote, grown):
    senders = [visit() for _ in range(8)]
    for sock in senders:
        sock.sendall(head(SIGNED, f"Content-Length: {len(BODY)}\r\n"))
        push(sock, memoryview(BODY)[1:])
    wait_until(lambda: sum(map(has_news, senders)) >= 5, "the refusals")
    assert next(filter(has_news, senders)).recv(999).startswith(b"HTTP/1.1 429 ")
    assert remote.get("/v1/state")["enabled"]
    assert grown() < 200 * MB
    for sock in senders:
        sock.close()
    wait_until(lambda: grown("VmRSS") < 10 * MB, "the memory to go back")


@pytest.mark.parametrize("item", [b"{},", b"0,"])
def test_case_53_heavy_json_is_refused_before_it_is_parsed(remote, grown, tmp_path, item):
    heavy = b"[{},%s0]" % (item * (30 * MB // len(item)))
    assert_refused(remote("PUT", "/v1/rules", heavy), 400, "limit of 128MiB")
    assert grown() < 200 * MB
    wait_until(lambda: grown("VmRSS") < 10 * MB, "the memory to go back")

    (tmp_path / "heavy.json").write_bytes(heavy)
    result = run(PYTHON, "-Sc", "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], "
                 "sys.argv[1:]); print(os.wait4(pid, 0)[2].ru_maxrss * 1024)",
                 SNAG, "check", tmp_path / "heavy.json")
    assert "limit of 128MiB" in result.stderr and int(result.stdout) < 200 * MB


def test_the_heaviest_json_that_is_parsed_stays_within_the_bound(remote, grown):
    assert_refused(remote("PUT", "/v1/rules", b"[%s0]" % (b"{}," * 290_000)), 400, "rule")
    assert grown() < 200 * MB
    wait_until(lambda: grown("VmRSS") < 10 * MB, "the memory to go back")


def places_of(metadata):
    """It as that of a document, a rule, a step and a section."""
    return [f'{{"metadata": {metadata}, "rules": []}}',
            f'{{"rules": [{{"id": "a", "delay": "1s", "metadata": {metadata}}}]}}',
            f'{{"rules": [{{"id": "a", "steps": [{{"delay": "1s",'
            f' "step_metadata": {metadata}}}]}}]}}',
            f"[a]\ndelay = 1s\nmetadata = {metadata}\n"]


@pytest.mark.parametrize("levels", [40, 64, 65, 1_000_000])
def test_case_54_metadata_has_one_limit_of_depth(snag, tmp_path, levels):
    metadata = '{"a":' * levels + "1" + "}" * levels
    for text in places_of(metadata)[:4 if levels < 100 else 3]:
        (tmp_path / "rules").write_text(text)
        for command in (["check"], ["load", "--socket", snag.socket]):
            result = run_snag(*command, tmp_path / "rules", status=0 if levels <= 64 else 2)
            assert levels <= 64 or "64 levels" in result.stderr
        if levels <= 64:
            shown = run_snag("rules", "--json", "--socket", snag.socket).stdout
            assert metadata in "".join(shown.split())


@pytest.mark.parametrize("number", ["1790000000.1234567", "1.7976931348623157e308", "0.1", "5e-324",
                                    "9223372036854775807", "-1.0"])
def test_case_54_a_number_comes_back_the_same(snag, api, tmp_path, number):
    for text in places_of(f'{{"n": {number}}}'):
        (tmp_path / "rules").write_text(text)
        run_snag("load", "--socket", snag.socket, tmp_path / "rules")
        shown = run_snag("rules", "--json", "--socket", snag.socket).stdout
        assert json.dumps({"n": json.loads(number)}) in json.dumps(json.loads(shown))
        assert json.loads(shown) == api.get("/v1/rules")
        run_snag("rules", "--socket", snag.socket)


def test_case_60_head_is_answered_as_get_is(remote, visit):
    sock = visit()
    sock.sendall(head(SIGNED, "Connection: close\r\n", route="HEAD /metrics"))
    answer = b"".join(iter(lambda: sock.recv(999), b"")).decode()
    assert answer.startswith("HTTP/1.1 200 ") and answer.endswith("\r\n\r\n")
    assert remote("GET", "/metrics").headers["Content-Type"] in answer
