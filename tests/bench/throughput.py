"""Request rates, as ratios to the same server without snag."""

import contextlib
import random
import re
import signal
import subprocess
import time
from collections import defaultdict
from typing import NamedTuple

from bench.figures import ratio, row, table
from bench.rig import EDITING, INSPECTING, MANY_UNMATCHED, ON_LOAD_CORE, UNMATCHED, Rig
from support.processes import run, start

# Servers are started anew this often, so that no lucky memory layout lasts.
ROUNDS_PER_LIFE = 10


class Setup(NamedTuple):
    rules: list | None = None
    engine: str = "shim"
    front: object = None  # the method of Rig that puts a proxy before a plain server
    threaded: bool = False  # nginx has an idle thread of its own
    crowd: int = 0  # idle connections beside the load


def setups(crowd):
    return {
        "direct again": Setup(), "haproxy": Setup(front=Rig.haproxy), "no match": Setup(UNMATCHED),
        "1,000 rules": Setup(MANY_UNMATCHED), "crowd": Setup(UNMATCHED, crowd=crowd),
        "inspected": Setup(INSPECTING), "set_header": Setup(EDITING),
        "a thread, no snag": Setup(threaded=True),
    }


def wrk(path, *options):
    def load(server, span_s=0.05):
        # wrk takes only whole seconds. Once it says that it is running, an interrupt ends it at
        # its next 100 ms tick.
        with start(*ON_LOAD_CORE, "stdbuf", "-oL", "wrk", "-t1", *options, server.url(path),
                   stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            time.sleep(span_s)
            process.send_signal(signal.SIGINT)
            report = process.stdout.read()
        assert "Non-2xx" not in report and "Socket errors" not in report, report
        return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])
    return load


def redis_benchmark(server, span_s=0.05):
    report = run(*ON_LOAD_CORE, "redis-benchmark", "-p", server.port, "-t", "get", "-n",
                 round(160_000 * span_s), "--csv", check=True).stdout
    # Its own rate is by a 250 ms clock. The mean latency of its 50 clients is finer.
    return 50 / (float(report.splitlines()[-1].split(",")[2].strip('"')) / 1000)


BYTES_ONLY = ["direct again", "haproxy", "no match", "1,000 rules"]
WORKLOADS = {
    "nginx, small requests": (Rig.nginx, wrk("/hello", "-c50"),
                              [*BYTES_ONLY, "a thread, no snag", "crowd", "inspected",
                               "set_header"]),
    "nginx, 1 MB by sendfile": (Rig.nginx, wrk("/files/1MB", "-c4"),
                                [*BYTES_ONLY, "inspected", "set_header"]),
    "nginx, a connection per request": (Rig.nginx, wrk("/hello", "-c50", "-HConnection: close"),
                                        BYTES_ONLY),
    "Redis, GET": (Rig.redis, redis_benchmark, [*BYTES_ONLY, "crowd"]),
}


def start_setup(stack, serve, setup):
    rig = stack.enter_context(Rig(setup.rules, setup.engine))
    if setup.front:
        return setup.front(rig, serve(stack.enter_context(Rig(None))))
    server = rig.nginx(threaded=True) if setup.threaded else serve(rig)
    rig.hold_idle(server, setup.crowd)
    return server


def compare(serve, load, chosen, rounds):
    """Each set-up's rate as a share of the direct one's with the same crowd, in every round."""
    directs = {setup.crowd: Setup(crowd=setup.crowd) for setup in chosen.values()}
    ratios = defaultdict(list)
    order = random.Random(0)
    for first in range(0, rounds, ROUNDS_PER_LIFE):
        with contextlib.ExitStack() as stack:
            servers = [(name, start_setup(stack, serve, setup))
                       for name, setup in {**directs, **chosen}.items()]
            for _ in range(min(ROUNDS_PER_LIFE, rounds - first)):
                order.shuffle(servers)
                rates = {name: load(server) for name, server in servers}
                for name, setup in chosen.items():
                    ratios[name].append(rates[name] / rates[setup.crowd])
    return ratios


def measure(size):
    known = setups(size.scaled(10_000))
    table(f"Rate as a share of direct: median of {size.rounds} rounds (95% interval)",
          "Work", "Set-up", "Share")
    for work, (serve, load, names) in WORKLOADS.items():
        chosen = {name: known[name] for name in names}
        for name, ratios in compare(serve, load, chosen, size.rounds).items():
            row(work, name, ratio(ratios))
