"""Request rates, as ratios to the same server without snag."""

import random
import re
from collections import defaultdict
from typing import NamedTuple

from bench.figures import ratio, row, table
from bench.rig import EDITING, INSPECTING, MANY_UNMATCHED, ON_LOAD_CORE, UNMATCHED, Rig
from support.processes import run


class Setup(NamedTuple):
    rules: list | None = None
    relayed: bool = False
    crowd: int = 0  # idle connections beside the load


def setups(crowd):
    return {
        "direct again": Setup(), "haproxy": Setup(relayed=True), "no match": Setup(UNMATCHED),
        "1,000 rules": Setup(MANY_UNMATCHED), "crowd": Setup(UNMATCHED, crowd=crowd),
        "inspected": Setup(INSPECTING), "set_header": Setup(EDITING),
    }


def wrk(path, *options):
    def load(server):
        report = run(*ON_LOAD_CORE, "wrk", "-t1", "-d1s", *options, server.url(path),
                     check=True).stdout
        assert "Non-2xx" not in report and "Socket errors" not in report, report
        return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])
    return load


def redis_benchmark(server):
    report = run(*ON_LOAD_CORE, "redis-benchmark", "-p", server.port, "-t", "get", "-n", 100_000,
                 "--csv", check=True).stdout
    # Its own rate is by a 250 ms clock. The mean latency of its 50 clients is finer.
    return 50 / (float(report.splitlines()[-1].split(",")[2].strip('"')) / 1000)


BYTES_ONLY = ["direct again", "haproxy", "no match", "1,000 rules"]
WORKLOADS = {
    "nginx, small requests": (Rig.nginx, wrk("/hello", "-c50"),
                              [*BYTES_ONLY, "crowd", "inspected", "set_header"]),
    "nginx, 1 MB by sendfile": (Rig.nginx, wrk("/files/1MB", "-c4"),
                                [*BYTES_ONLY, "inspected", "set_header"]),
    "nginx, a connection per request": (Rig.nginx, wrk("/hello", "-c50", "-HConnection: close"),
                                        BYTES_ONLY),
    "Redis, GET": (Rig.redis, redis_benchmark, [*BYTES_ONLY, "crowd"]),
}


def rate(start, load, setup):
    """Each round has new processes, so that no lucky memory layout lasts."""
    with Rig(setup.rules) as rig:
        server = start(rig)
        rig.hold_idle(server, setup.crowd)
        return load(rig.haproxy(server) if setup.relayed else server)


def measure(size):
    known = setups(size.scaled(10_000))
    table(f"Rate as a share of direct: median of {size.rounds} rounds (95% interval)",
          "Work", "Set-up", "Share")
    order = random.Random(0)
    for work, (start, load, names) in WORKLOADS.items():
        ratios = defaultdict(list)
        for _ in range(size.rounds):
            directs = {crowd: Setup(crowd=crowd) for crowd in {known[name].crowd for name in names}}
            runs = [*directs.items(), *((name, known[name]) for name in names)]
            order.shuffle(runs)
            rates = {name: rate(start, load, setup) for name, setup in runs}
            for name in names:
                ratios[name].append(rates[name] / rates[known[name].crowd])
        for name in names:
            row(work, name, ratio(ratios[name]))
