"""The relay engine: its rates beside haproxy's, and what a connection costs in time and memory."""

import functools
import resource
import statistics

from bench.crowds import mib_per_thousand
from bench.figures import ms, ratio, row, table
from bench.rig import ON_LOAD_CORE, UNMATCHED, Rig, resident_bytes
from bench.throughput import WORKLOADS, Setup, compare
from support.build import program
from support.processes import run

SETUPS = {"haproxy": Setup(front=Rig.haproxy), "relay": Setup(UNMATCHED, "relay"),
          "snag proxy": Setup(UNMATCHED, front=Rig.proxy)}
SPARE_DESCRIPTORS = 40
SPAN_S = 0.5  # long enough for the load's own connections not to count


def rates(rounds, span_s):
    table(f"Rate with no rule matching: median of {rounds} rounds (95% interval)",
          "Work", "Set-up", "Share of direct", "Share of haproxy")
    for work, (serve, load, _) in WORKLOADS.items():
        shares = compare(serve, functools.partial(load, span_s=span_s), SETUPS, rounds)
        for name, own in shares.items():
            row(work, name, ratio(own), ratio([a / b for a, b in zip(own, shares["haproxy"])]))


def connection_s(server, count, env=None):
    return float(run(*ON_LOAD_CORE, program("dials"), server.port, count, env=env,
                     check=True).stdout) / 1e9


def connection_costs(rounds, count):
    table("One client's median time to dial, make a request and close",
          "Under the relay", "Time", "More than direct")
    with Rig(None) as plain, Rig(UNMATCHED, "relay") as relayed:
        plain_server = plain.nginx()
        ways = {"neither": (plain_server, count), "the server": (relayed.nginx(), count),
                "the client": (plain_server, count, relayed.env)}
        times = [{name: connection_s(*way) for name, way in ways.items()} for _ in range(rounds)]
    for name in ways:
        row(name, ms(statistics.median(each[name] for each in times)),
            ms(statistics.median(each[name] - each["neither"] for each in times)))


def growth(rules, count):
    with Rig(rules, "relay") as rig:
        server = rig.nginx()
        rig.hold_idle(server, 1)
        before = resident_bytes(server)
        rig.hold_idle(server, count)
        assert rules is None or rig.snag.stats()["connections"]["open"] == count + 1
        return resident_bytes(server) - before


def measure(size):
    rates(min(size.rounds, 40), size.scale * SPAN_S)
    connection_costs(min(size.rounds, 20), size.scaled(500))
    table("Memory that the relay adds for idle connections", "Connections", "Per 1,000")
    # The relay has two descriptors for each.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - SPARE_DESCRIPTORS
    count = min(size.scaled(10_000), most)
    row(f"{count:,}", mib_per_thousand(growth(UNMATCHED, count) - growth(None, count), count))
