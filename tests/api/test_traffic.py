"""What the API says of real hosts: stats, connections, events and metrics."""

import signal
import time

from prometheus_client.parser import text_string_to_metric_families

from api.wire import messages
from support import site
from support.build import PYTHON
from support.peer import RESET
from support.processes import run
from support.waiting import assert_took, wait_until

REQUEST = b"GET /hello HTTP/1.1\r\nHost: localhost\r\n\r\n"


def open_served(connect, server):
    """A connection that has been answered once, and is kept alive."""
    peer = connect(server.address)
    peer.send(REQUEST)
    peer.wait_for_text(site.HELLO)
    return peer


def metrics(api):
    families = list(text_string_to_metric_families(api.get("/metrics")))
    assert all(family.name.startswith("snag_") and family.documentation and
               family.type in ("counter", "gauge") for family in families)
    return {(sample.name, *sample.labels.values()): sample.value
            for family in families for sample in family.samples}


def test_stats_count_what_the_peer_saw(snag, python_server, connect):
    snag.add("delay=1ms", id="slow")
    peer = open_served(connect, python_server)
    wait_until(lambda: snag.stats()["bytes"] == {"up": len(REQUEST), "down": peer.size}, "bytes")
    stats = snag.stats()
    assert stats["connections"] == {"total": 1, "open": 1, "untracked": 0}
    assert (stats["faults"], stats["faults_by_kind"]) == (1, {"delay": 1})
    assert [process["pid"] for process in stats["processes"]] == [python_server.process.pid]
    assert stats["rules"]["slow"] == {"matched": 1, "applied": 1, "active": 1, "skipped": 0,
                                      "step": 1, "steps": 1, "state": "on"}


def test_history_adds_up_and_outlasts_a_reset(api, snag, python_server):
    for _ in range(3):
        python_server.request()
    snag.reset_stats()
    assert snag.stats()["connections"]["total"] == 0
    wait_until(lambda: sum(sample["connections"] for sample in api.get("/v1/history")["samples"])
               == 3, "the history")
    assert abs(api.get("/v1/history")["samples"][-1]["time"] - time.time()) < 10


def test_connections_are_listed_and_one_is_cut(api, snag, python_server, connect):
    doomed, spared = (open_served(connect, python_server) for _ in range(2))
    listed = snag.connections()
    assert [row["peer"] for row in listed] == [
        f"127.0.0.1:{peer.sock.getsockname()[1]}" for peer in (doomed, spared)]
    assert listed[0].items() >= {"pid": python_server.process.pid, "side": "server", "unix": None,
                                 "port": python_server.port, "rules": []}.items()
    assert snag.connections(faulted=True) == []

    assert api("DELETE", f"/v1/connections/{listed[0]['id']}").status == 204
    assert doomed.wait_for_end() == RESET
    assert spared.stays_quiet(0.1)
    event = wait_until(snag.events, "the event")[0]
    assert (event["type"], event["connection"]) == ("cut", listed[0]["id"])


def test_connections_are_searched(api, snag, python_server, redis, connect):
    snag.add(f"{redis.match} delay=1ms", id="rule-10")
    open_served(connect, python_server)
    connect(redis.address)
    wait_until(lambda: snag.connections(faulted=True), "the second connection")
    web, cache = snag.connections()
    both = [web["id"], cache["id"]]
    for search, expected in {
        "REDIS": both[1:], "rule-10": both[1:], "rule-1": [], "rule-1*": both[1:],
        "r*s*r": both[1:],
        f"#{web['id']}": both[:1], web["peer"]: both[:1], str(redis.port): both[1:],
        cache["local"][:-1]: [], cache["local"][1:]: [],
        " shim  server tcp ": both, "shim relay": [], "*": both, "[": [],
    }.items():
        assert [row["id"] for row in snag.connections(search=search)] == expected, search
    page = api.get(f"/v1/connections?ids=999,{cache['id']}")
    assert (page["total"], page["connections"][0]["id"]) == (1, cache["id"])


def test_a_unix_connection_shows_its_path_and_its_rule(snag, servers, connect):
    server = servers.python(family="unix")
    snag.add(f"{server.match} delay=1ms", id="slow")
    open_served(connect, server)
    [row] = snag.connections(faulted=True)
    assert row.items() >= {"unix": server.address, "peer": None, "rules": ["slow"]}.items()


def test_a_killed_host_leaves_the_gauges_but_not_the_counters(snag, python_server, connect):
    snag.add("delay=1ms", id="slow")
    for _ in range(3):
        open_served(connect, python_server)
    assert snag.stats()["rules"]["slow"]["active"] == 3
    python_server.process.kill()
    stats = wait_until(lambda: not (now := snag.stats())["processes"] and now, "the host's end")
    assert (stats["connections"]["open"], stats["connections"]["total"]) == (0, 3)
    assert (stats["rules"]["slow"]["active"], stats["rules"]["slow"]["applied"]) == (0, 3)
    assert snag.connections() == []


def test_held_bytes_arrive_when_the_daemon_is_killed(snag, python_server, connect):
    snag.add("cut=hang", id="hang")
    peer = connect(python_server.address)
    peer.send(REQUEST)
    wait_until(lambda: snag.stats()["faults"], "the hang")
    assert peer.stays_quiet(1.5)  # longer than a heartbeat stays fresh
    snag.process.send_signal(signal.SIGKILL)
    killed_at = time.monotonic()
    assert_took(peer.wait_for_text(site.HELLO) - killed_at, 0, slack_s=3)


def test_an_event_describes_the_fault_and_holds_no_secret(api, snag, python_server):
    snag.add("path=/pay status=503 body=hunter2", id="outage")
    secrets = {name: "hunter2" for name in
               ("Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie", "X-Api-Key")}
    with api.open("GET", "/v1/events") as stream:
        assert stream.headers["Content-Type"] == "text/event-stream"
        python_server.request("/pay?item=7&access_token=hunter2", "POST", b"hunter2", secrets)
        event = next(messages(stream))
    assert event.items() >= {
        "type": "fault", "rule": "outage", "step": 1, "match": 1, "method": "POST",
        "path": "/pay?item=7&access_token=REDACTED", "port": python_server.port}.items()
    assert abs(event["time"] - time.time()) < 10
    assert "hunter2" not in str(event) + snag.log()
    assert snag.events() == [event]


def test_an_event_gives_the_status_and_says_what_it_has_cut_short(snag, python_server):
    snag.set_state(seed=1)
    snag.add("status=500,502,503 count=8 then set_status=418 then grpc_status=OK then delay=1ms")
    seen = [python_server.request().status for _ in range(9)]
    python_server.request("/shop.Till/Pay", "POST", b"", {"Content-Type": "application/grpc"})
    for path in ("/" + "a" * 158, "/" + "a" * 159, "/" + "a" * 147 + "?token=1"):
        python_server.request(path)
    python_server.request(headers={"Host": "h" * 64})
    events = wait_until(lambda: len(found := snag.events()) == 14 and found, "the events")
    assert [event["status"] for event in events[:9]] == seen and len(set(seen)) > 2
    assert (events[9]["grpc"], events[9]["grpc_status"]) == (True, "OK")
    assert not any({"grpc", "grpc_status", "status"} & set(event) for event in events[10:])
    assert [event.get("truncated") for event in events[10:]] == [None, ["path"], ["path"], ["host"]]


def test_many_faults_do_not_push_a_rare_event_out_of_the_backlog(api, snag, python_server, connect):
    doomed = open_served(connect, python_server)
    snag.cut(snag.connections()[0]["id"])
    doomed.wait_for_end()
    wait_until(snag.events, "the cut")
    snag.add("status=503")
    for _ in range(205):
        python_server.request()

    def backlog(query):
        with api.open("GET", f"/v1/events?follow=no&{query}") as stream:
            return [event.get("match", event["type"]) for event in messages(stream)]

    assert backlog("backlog=200") == list(range(6, 206))
    assert backlog("backlog=2&per_type=yes") == ["cut", 204, 205]


def test_a_model_can_have_the_host_header_redacted(snag, python_server):
    snag.replace({"schema": "wp-codebox/transport-fault-model/v1", "redactHeaders": ["Host"],
                  "rules": [{"id": "slow", "match": {"path": "/"}, "sequence": [{"delayMs": 1}]}]})
    python_server.request(headers={"Host": "tenant.test"})
    assert wait_until(snag.events, "the event")[0]["host"] == "REDACTED"


def test_ticks_follow_changes_and_the_clock(api, snag):
    with api.open("GET", "/v1/events?ticks=yes") as stream:
        ticks = messages(stream)
        first = next(ticks)
        assert (first["stats"]["rules"], first["sample"]) == ({}, None)
        snag.add("delay=1s", id="slow")
        changed = next(tick for tick in ticks if tick["sample"] is None)
        assert list(changed["stats"]["rules"]) == ["slow"]
        assert changed["state"]["rules_version"] > first["state"]["rules_version"]
        assert next(ticks)["sample"] in api.get("/v1/history")["samples"]


def test_the_last_tick_has_all_that_happened(api, snag, python_server):
    with api.open("GET", "/v1/events?ticks=yes") as stream:
        snag.add("status=503")
        python_server.request()
        snag.process.terminate()
        ticks = [event for event in messages(stream) if event["type"] == "tick"]
    assert [tick["state"]["stopping"] for tick in ticks] == [False] * (len(ticks) - 1) + [True]
    assert ticks[-1]["stats"]["faults"] == 1
    assert sum(tick["sample"]["faults"] for tick in ticks if tick["sample"]) == 1


def test_a_rule_that_acts_at_both_ends_says_so_once(snag, python_server, preload):
    def fetch_thrice():
        run(PYTHON, "-c", "import sys, urllib.request\n"
            "for _ in range(3): urllib.request.urlopen(sys.argv[1]).read()",
            python_server.url(), env=preload, check=True)
        return [event for event in snag.events() if event["type"] == "notice"]

    snag.add("side=server delay=1ms", id="one-end")
    assert fetch_thrice() == []
    snag.add("delay=1ms", id="both-ends")
    [notice] = fetch_thrice()
    assert notice["rule"] == "both-ends" and "side=server" in notice["reason"]


def test_metrics_parse_and_ignore_a_reset(api, snag, python_server, connect):
    name = 'slow "db" {a\\b} é'
    snag.add("delay=1ms", id=name)
    open_served(connect, python_server)
    snag.reset_stats()
    assert metrics(api).items() >= {
        ("snag_connections_total",): 1, ("snag_connections_open",): 1, ("snag_enabled",): 1,
        ("snag_bytes_total", "up"): len(REQUEST), ("snag_faults_total",): 1,
        ("snag_effects_total", "delay"): 1, ("snag_effects_total", "cut"): 0,
        ("snag_rule_applied_total", name): 1, ("snag_rule_active", name): 1}.items()


def test_a_process_name_stays_text(api, snag, start, preload, tmp_path):
    program = tmp_path / 'a"}\\ 1\n\x1b\udcff'
    program.symlink_to(PYTHON)
    for _ in range(2):
        start(program, "-c", "import time; time.sleep(60)", env=preload)
    shown = 'a"}\\ 1\\x0a\\x1b\\xff'
    wait_until(lambda: [row["name"] for row in snag.stats()["processes"]] == [shown] * 2, "both")
    assert metrics(api)["snag_processes", shown] == 2


def test_a_change_is_in_force_when_it_returns(snag, python_server):
    for _ in range(30):
        with snag.rule(status=503):
            assert python_server.request().status == 503
        assert python_server.request().status == 200
