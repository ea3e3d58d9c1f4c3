"""haproxy as it is by default: an unprivileged process that has forbidden itself new threads."""

from compat.subjects import haproxy
from support.dialogue import converse, download
from support.waiting import wait_until


def test_a_delay_that_needs_a_thread_is_reported_as_skipped(snag, servers, connect):
    server = haproxy("mode http", allows_threads=False)(servers, prefix=())
    rule = snag.add(f"{server.match} delay=1h")
    converse(connect(server.address), download(server, "100kB"))
    assert rule.stats()["skipped"] == 1
    wait_until(lambda: any("threads" in event.get("reason", "") for event in snag.events()),
               "an event that gives the reason")
