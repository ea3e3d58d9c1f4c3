"""The Python client, against a real daemon and real programs."""

import os
import pickle
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from snag import ApiError, Client, Daemon, SnagError
from support.build import PYTHON, SNAG
from support.peer import RESET
from support.waiting import assert_took, wait_for_listener, wait_until


def test_a_rule_lasts_as_long_as_its_block(snag, node):
    with snag.rule(path="/hello", status=503) as rule:
        assert [node.request(path).status for path in ("/hello", "/json")] == [503, 200]
        assert rule.stats()["applied"] == 1
    assert node.request("/hello").status == 200


def test_a_rule_goes_when_its_block_raises_and_may_go_early(snag):
    with pytest.raises(ZeroDivisionError), snag.rule(delay="1s"):
        1 / 0
    assert snag.rules() == []
    with snag.rule(delay="1s"):
        snag.clear()


def test_keys_and_words_give_the_same_rule(snag):
    spellings = [
        snag.add(id="a b?#%", process="a b", header=["A", "B"], steps=[{"status": 500}]),
        snag.add("process='a b' header=A header=B status=500", id="a b?#%"),
        snag.add(("process=a b", "header=A", "header=B", "status=500"), id="a b?#%"),
    ]
    assert [[rule.keys] for rule in spellings] == [snag.rules()] * 3
    spellings[0].remove()
    assert snag.rules() == []
    with pytest.raises(TypeError):
        snag.add("delay=1s", port=80)


def test_a_refusal_names_its_place(snag):
    with pytest.raises(ApiError, match="latancy") as caught:
        snag.add("delay=1s then latancy=1s", id="slow")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.rule, error.key, error.step) == (400, "slow", "latancy", 2)
    with pytest.raises(ApiError) as caught:
        snag.remove("slow")
    assert caught.value.status == 404


def test_an_oversized_request_gets_the_daemons_refusal(snag):
    with pytest.raises(ApiError) as caught:
        snag.add(body="x" * (65 << 20))
    assert caught.value.status == 413


def test_moving_a_rule(snag, node):
    snag.add(id="outage", status=503)
    exempt = snag.add("path=/hello final=yes pass")
    exempt.move(before="outage")
    assert node.request("/hello").status == 200
    exempt.move(before=None)
    assert node.request("/hello").status == 503


def test_adjusting_replacing_and_the_state(snag, node):
    rule = snag.add(status=503)
    rule.adjust(enabled=False)
    assert node.request().status == 200
    snag.replace([{"id": "teapot", "status": 418}])
    assert node.request().status == 418
    assert snag.set_state(enabled=False, seed=42)["seed"] == snag.state()["seed"] == "42"
    assert node.request().status == 200
    assert snag.stats()["faults"] == 1
    snag.reset_stats()
    assert snag.stats()["faults"] == 0
    assert "[teapot]" in snag.request("GET", "/v1/rules", format="ini")


def test_listing_and_cutting_connections(snag, redis, connect):
    peer = connect(redis.address)
    [connection] = wait_until(snag.connections)
    assert connection["peer"] == f"127.0.0.1:{peer.sock.getsockname()[1]}"
    assert snag.connections(faulted=True) == []
    snag.cut(connection["id"])
    assert peer.wait_for_end() == RESET


def test_events_are_followed_from_the_subscription(snag, node):
    snag.add(status=503)
    node.request("/before")
    wait_until(snag.events)
    with snag.follow(timeout_s=20) as stream:
        node.request("/after")
        assert next(stream)["path"] == "/after"
        assert [event["path"] for event in snag.events()] == ["/before", "/after"]
        snag.close()
        assert list(stream) == []


def test_a_quiet_stream_times_out_and_stays_usable(snag, node):
    snag.add(status=503)
    with snag.follow(timeout_s=1) as stream:
        started = time.monotonic()
        with pytest.raises(TimeoutError):
            next(stream)
        assert_took(time.monotonic() - started, 1, slack_s=3)
        node.request("/late")
        wait_until(snag.events)
        assert next(stream)["path"] == "/late"


def test_threads_share_a_client(snag):
    with ThreadPoolExecutor(8) as pool:
        added = set(pool.map(lambda _: snag.add(delay="1s").id, range(64)))
    assert len(added) == 64
    assert added == {rule["id"] for rule in snag.rules()}


def test_popen_preloads_and_closing_leaves_nothing(port, tmp_path):
    with Daemon(seed=5) as daemon:
        server = daemon.popen([PYTHON, "-m", "http.server", "-b", "127.0.0.1", str(port)],
                              cwd=tmp_path)
        wait_for_listener(port, server)
        with daemon.rule(status=503), pytest.raises(urllib.error.HTTPError, match="503"):
            urllib.request.urlopen(f"http://127.0.0.1:{port}/")
        assert daemon.state()["seed"] == "5"
    assert server.returncode is not None and daemon.process.returncode == 0
    assert not os.path.exists(os.path.dirname(daemon.socket))
    assert "seed" in daemon.log()


def test_the_environment_keeps_what_it_is_given(snag):
    base = {"KEPT": "yes", "LD_PRELOAD": "libm.so.6"}
    shown = snag.popen(["/usr/bin/env"], env=base, stdout=subprocess.PIPE, text=True).stdout.read()
    variables = dict(line.split("=", 1) for line in shown.splitlines())
    assert (variables["KEPT"], variables["SNAG_SOCKET"]) == ("yes", snag.socket)
    assert "libm.so.6" in variables["LD_PRELOAD"] and "libsnag.so" in variables["LD_PRELOAD"]


def test_a_client_finds_its_daemon_or_says_why_not(snag, monkeypatch, tmp_path):
    with pytest.raises(SnagError, match="SNAG_SOCKET"):
        Client()
    with pytest.raises(SnagError, match="no answer .*absent.sock"):
        Client(tmp_path / "absent.sock").stats()
    monkeypatch.setenv("SNAG_SOCKET", snag.socket)
    assert Client().state()["pid"] == snag.process.pid


def test_a_daemon_finds_its_binary_or_says_why_not(monkeypatch, tmp_path):
    monkeypatch.delenv("SNAG_BINARY")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SnagError, match="SNAG_BINARY"):
        Daemon()
    monkeypatch.setenv("PATH", str(SNAG.parent))
    with Daemon() as daemon:
        assert daemon.rules() == []


def test_a_daemon_that_cannot_start_gives_its_message(tmp_path):
    rules = tmp_path / "rules.ini"
    rules.write_text("[slow]\nlatancy = 1s\n")
    with pytest.raises(SnagError, match="rules.ini:2.*latancy"):
        Daemon("-c", rules)
