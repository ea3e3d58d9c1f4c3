"""Preloaded clients, against a server that is not."""

import time
from pathlib import Path

import pytest

from http_faults.wire import read_requests
from support.build import NODE, PYTHON
from support.peer import Peer
from support.ports import listen
from support.processes import run

HOSTS = Path(__file__).parent / "hosts"
CLIENTS = {
    "curl": ["curl", "-sS", "--fail-early", "-w", r" %{http_code}\n", "--data-binary"],
    "requests": [PYTHON, HOSTS / "requests_client.py"],
    "fetch": [NODE, HOSTS / "fetch_client.js"],
}


@pytest.fixture(params=CLIENTS)
def client(request):
    return CLIENTS[request.param]


@pytest.fixture
def post(client, preload, plain_servers):
    """`post(body, count)` has the client echo a body that often, and returns the process."""
    url = plain_servers.python().url("/echo")
    return lambda body, count=1: run(*client, body, *[url] * count, env=preload)


def test_an_answer_wakes_the_client_and_the_server_sees_nothing(snag, client, preload, cleanup):
    listener = cleanup.enter_context(listen())
    snag.add("status=503 body=down")
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    assert run(*client, "order", url, url, env=preload).stdout == "down 503\n" * 2
    server = cleanup.enter_context(Peer.accept(listener))
    server.wait_for_end()
    assert server.data == b""


def test_a_request_is_edited_on_its_way_out(snag, client, preload, start, cleanup):
    listener = cleanup.enter_context(listen())
    snag.add("stream=up replace=/order/reorder/ set_header=X-Added:1")
    process = start(*client, "order", f"http://127.0.0.1:{listener.getsockname()[1]}/", env=preload)
    server = cleanup.enter_context(Peer.accept(listener))
    server.wait_for_text(b"reorder")
    server.send(b"HTTP/1.1 204 No Content\r\n\r\n")
    assert process.wait(20) == 0
    request, = read_requests(server.data)
    assert (request.body, request.headers["x-added"]) == (b"reorder", "1")


def test_answers_and_edits_take_turns(snag, post):
    steps = {
        "pass": "[1,2] 200",
        "status=503 body=down": "down 503",
        "replace=/1/1000/": "[1000,2] 200",
        "mutate_json=1 rechunk=2": "[-999,-999] 200",
        "status=429 body=wait delay=50ms drip=1B/5ms": "wait 429",
        "set_status=500 truncate=2": "[1 500",
        "body=new": "new 200",
    }
    snag.add(" then ".join(steps))
    assert post("[1,2]", len(steps)).stdout.splitlines() == list(steps.values())
    assert snag.stats()["requests"] == len(steps)


def test_a_large_body_behind_an_answer(snag, post):
    snag.add("status=503 body=down then pass")
    body = "x" * 100_000
    assert post(body, 2).stdout == f"down 503\n{body} 200\n"


def test_a_delayed_answer(snag, post):
    snag.add("status=504 body=late delay=1s")
    began = time.monotonic()
    assert post("order").stdout == "late 504\n"
    assert time.monotonic() - began >= 1


def test_a_lost_response_fails_the_client(snag, post):
    snag.add("path=/echo cut=reset")
    result = post("order")
    assert result.returncode and "reset" in result.stderr.lower()
