"""The API with 10,000 connections and 100,000 faults a second."""

import statistics
import time

from api.wire import messages


def account_for(stream, total):
    """Reads until every event has come or been counted as dropped. Returns those that came."""
    faults, dropped = [], 0
    for event in messages(stream):
        if event["type"] == "dropped":
            dropped += event["count"]
        else:
            faults.append(event)
        if len(faults) + dropped >= total:
            break
    assert len(faults) + dropped == total
    return faults


def test_connections_come_in_pages(api, flood):
    flood(10_000, 0, 0)

    def ids(query):
        page = api.get(f"/v1/connections?{query}")
        assert page["total"] == 10_000
        return [row["id"] for row in page["connections"]]

    assert ids("") == list(range(1, 101))
    assert ids("order=newest&offset=1&limit=2") == [9999, 9998]
    assert ids("offset=9999&faulted=yes") == [10_000]
    assert ids("offset=2147483647") == []
    assert len(ids("limit=10000")) == 10_000


def test_a_flood_is_sampled_and_counted_while_the_api_stays_quick(api, snag, flood):
    host = flood(10_000, 100_000, 2)
    with api.open("GET", "/v1/events") as stream:
        started_at = time.monotonic()
        host.stdin.write("go\n")
        waits_s = []
        for target in ["/v1/stats", "/v1/connections", "/metrics"] * 10:
            asked_at = time.monotonic()
            api.get(target)
            waits_s.append(time.monotonic() - asked_at)
        faults = account_for(stream, 200_000)
    assert 1000 <= len(faults) <= 1001 + 500 * (time.monotonic() - started_at)
    assert [fault["match"] for fault in faults] == sorted({fault["match"] for fault in faults})
    assert statistics.median(waits_s) < 0.25
    stats = snag.stats()
    assert (stats["faults"], stats["rules"]["flood"]["active"]) == (200_000, 10_000)


def test_a_stalled_subscriber_holds_nobody_up_and_learns_what_it_missed(api, snag, flood):
    # Long ids make ticks large, which fills the stalled subscriber's allowance.
    snag.replace([{"id": f"{number:0200}", "delay": "1s"} for number in range(1000)])
    host = flood(0, 1000, 1)
    with api.open("GET", "/v1/events?ticks=yes") as stalled:
        with api.open("GET", "/v1/events?ticks=yes") as pacer:
            ticks = messages(pacer)
            for _ in range(8):
                snag.reset_stats()
                next(ticks)
        with api.open("GET", "/v1/events") as reader:
            host.stdin.write("go\n")
            assert len(account_for(reader, 1000)) == 1000
        missed = next(event for event in messages(stalled) if event["type"] != "tick")
        assert missed == {"type": "dropped", "count": 1000}
