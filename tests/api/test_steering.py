"""Changes through the API that must reach each engine: the seed, the order, and cuts."""

import signal

import pytest

from api.wire import assert_refused
from support.engines import engine  # noqa: F401
from support.peer import RESET
from support.waiting import wait_until
from systems.conftest import puppet  # noqa: F401


def statuses(server, count):
    return [server.request("/hello").status for _ in range(count)]


def test_setting_the_seed_restarts_the_draws_but_not_the_stats(snag, python_server):
    rule = snag.add("skip=1 times=6 probability=50% repeat=cycle status=500,503 then status=429")
    runs = []
    for seed in (42, 42, 43):
        snag.set_state(seed=seed)
        runs.append(statuses(python_server, 25))
    assert runs[0] == runs[1] != runs[2]
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (75, 18)

    snag.set_state(seed=42)
    first = statuses(python_server, 9)
    snag.set_state(enabled=True, spike=False)
    assert first + statuses(python_server, 16) == runs[0]


def test_setting_the_seed_draws_no_open_connection_again(snag, redis, connect):
    rule = snag.add("cut=hang")
    peer = connect(redis.address)
    peer.send(b"PING\r\n")
    rule.wait()
    snag.set_state(seed=42)
    assert peer.stays_quiet(0.1)
    assert (rule.stats()["matched"], rule.stats()["active"]) == (1, 1)


def test_a_moved_rule_acts_from_its_new_place_and_keeps_its_step(snag, python_server):
    outage = snag.add("status=500 then status=502 then status=503", id="outage")
    assert statuses(python_server, 1) == [500]
    snag.request("POST", "/v1/rules", {"words": "path=/hello final=yes pass"}, before="outage")
    assert statuses(python_server, 1) == [200]
    outage.move(before="rule-1")
    assert statuses(python_server, 1) == [502]


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_cut_connection_is_no_longer_open(api, snag, puppet, connect, is_stopped):  # noqa: F811
    """Its process never closes the socket."""
    server = puppet(None)
    peer = connect(("127.0.0.1", server("listen")))
    server("accept")
    [listed] = wait_until(snag.connections)
    if is_stopped:
        server.process.send_signal(signal.SIGSTOP)
    assert api("DELETE", f"/v1/connections/{listed['id']}").status == 204
    assert (snag.connections(), snag.stats()["connections"]["open"]) == ([], 0)
    assert_refused(api("DELETE", f"/v1/connections/{listed['id']}"), 404, "no open connection")
    server.process.send_signal(signal.SIGCONT)
    assert peer.wait_for_end() == RESET
    assert [event["type"] for event in wait_until(snag.events)] == ["cut"]


def test_a_connection_that_a_rule_has_reset_is_no_longer_open(snag, puppet, connect):  # noqa: F811
    server = puppet(None)
    peer = connect(("127.0.0.1", server("listen")))
    server("accept")
    snag.add("cut=reset")
    server("say", 0, "hello")
    assert peer.wait_for_end() == RESET
    wait_until(lambda: not snag.connections(), "the connection to go")
