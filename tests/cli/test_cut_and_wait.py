"""`snag cut` by match keys, `snag wait`, and the warnings of `snag add`."""

import json
import subprocess
import time

import pytest

from snag import ApiError
from support.build import SNAG
from support.engines import engine  # noqa: F401
from support.peer import RESET
from support.processes import run_snag
from support.waiting import assert_took, wait_for_listener, wait_until


def ping(connect, server):
    peer = connect(server.address)
    peer.send(b"PING\r\n")
    peer.wait_for_text(b"PONG")
    return peer


def test_match_keys_cut_a_pool_and_nothing_else(snag, cli, servers, connect):
    doomed, spared = servers.redis(), servers.redis()
    pool, other = [ping(connect, doomed) for _ in range(3)], ping(connect, spared)
    assert "no open connection matches" in cli("cut", "side=client", doomed.match).stderr
    assert cli("cut", "peer=localhost", "process=redis*", doomed.match).stdout == (
        "cut 3 connections\n")
    for peer in pool:
        peer.wait_for_end()
        assert peer.end == RESET
    assert other.stays_quiet(0.05)
    wait_until(lambda: len(snag.connections()) == 1)
    left = snag.connections()[0]["id"]
    assert snag.cut(port=spared.port) == [left]


@pytest.mark.shim_only
@pytest.mark.parametrize("words, complaint", [
    (["path=/a"], "does not select a connection"), (["per=message"], "does not select"),
    (["delay=1s"], "does not select"), (["prot=1"], "did you mean 'port'"),
    (["port=0"], "at least 1"), (["port=1", "7"], "either ids"), (["7", "port=1"], "not a conn"),
    (["port=1", "port=2"], "each once")])
def test_what_selects_no_connection_is_refused(cli, words, complaint):
    assert complaint in cli("cut", *words, status=2).stderr


@pytest.mark.shim_only
@pytest.mark.parametrize("body", [{}, [], {"words": " "}, {"words": "cut=reset"}])
def test_the_route_never_cuts_everything_by_accident(snag, body):
    with pytest.raises(ApiError) as refusal:
        snag.request("POST", "/v1/cut", body)
    assert refusal.value.status == 400


def test_wait_returns_once_the_rule_has_fired(snag, cli, redis, connect, start):
    snag.add("command=PING delay=1ms", id="a rule")
    waiter = start(SNAG, "wait", "a rule", "--times", 2, "--json", "--socket", snag.socket,
                   stdout=subprocess.PIPE)
    ping(connect, redis)
    cli("wait", "a rule")
    time.sleep(0.1)
    assert waiter.poll() is None
    ping(connect, redis)
    assert json.load(waiter.stdout) == {"rule": "a rule", "fired": True, "applied": 2}
    assert waiter.wait() == 0


@pytest.mark.shim_only
def test_wait_gives_up(snag, cli, start):
    rule = snag.add("delay=1s", id="idle")
    began = time.monotonic()
    assert "has fired 0 of 1 times" in cli("wait", "idle", "--timeout", "200ms", status=1).stderr
    assert_took(time.monotonic() - began, 0.2)
    with pytest.raises(TimeoutError):
        rule.wait(timeout_s=0)
    assert "no rule 'other'" in cli("wait", "other", status=1).stderr
    cli("wait", "idle", "--times", 0, status=2)

    gone, last = (start(SNAG, "wait", "idle", "--socket", snag.socket) for _ in range(2))
    time.sleep(0.1)
    gone.kill()
    rule.remove()
    assert last.wait(20) == 1


@pytest.mark.shim_only
def test_a_daemon_ends_while_someone_waits(snag, start):
    snag.add("delay=1s", id="idle")
    waiter = start(SNAG, "wait", "idle", "--socket", snag.socket)
    time.sleep(0.1)
    snag.process.terminate()
    assert (waiter.wait(20), snag.process.wait(20)) == (1, 0)


@pytest.mark.shim_only
def test_a_rule_for_clients_on_a_proxy_is_a_warning(start, port, tmp_path):
    """Case 47."""
    path = str(tmp_path / "socket")
    start(SNAG, "proxy", "--listen", f"127.0.0.1:{port}", "--to", "127.0.0.1:1", "--socket", path,
          "--dashboard", "off")
    wait_for_listener(path)
    assert "warning: rule x: the proxy's" in run_snag("add", "x", "side=client", "delay=1s",
                                                      "--socket", path).stderr
    assert not run_snag("add", "x", "side=server", "delay=1s", "--socket", path).stderr
    assert "cut=hang" in run_snag("add", "x", "timeout=1s", "--socket", path, status=2).stderr
