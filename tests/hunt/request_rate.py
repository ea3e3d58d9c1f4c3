"""Measures how many requests a second `hunt --openapi --faults none` sends to a fast server.

Usage, from `tests/`: python3 -m hunt.request_rate [DESCRIPTION]

The server is nginx, which answers each request with a 204. Hunts alternate with wrk, which also has
one connection and waits for each answer.
"""

import contextlib
import json
import re
import statistics
import sys
import tempfile

from hunt.helper import SAMPLES
from support.processes import run, run_snag
from support.servers import Servers

ROUNDS = 7


def hunted_rate(description, url):
    with tempfile.TemporaryDirectory() as out:
        summary = json.loads(run_snag(
            "hunt", "--openapi", description, "--base-url", url, "--faults", "none", "--seed", 1,
            "--cases", 11, "--out", out, "--json").stdout)
    return summary["workload"]["requests"] / summary["duration_s"]


def plain_rate(url):
    return float(re.search(r"Requests/sec: *(\S+)", run("wrk", "-t1", "-c1", "-d1", url).stdout)[1])


def main():
    description = sys.argv[1] if len(sys.argv) > 1 else SAMPLES / "library.yaml"
    with contextlib.closing(Servers()) as servers:
        url = servers.nginx(backend=False, extra="location /any { return 204; }").url("/any")
        rounds = [(hunted_rate(description, url), plain_rate(url)) for _ in range(ROUNDS)]
    rates = sorted(hunted for hunted, _ in rounds)
    print(f"{statistics.median(rates):.0f} requests a second (median of {ROUNDS} rounds, "
          f"{rates[0]:.0f} to {rates[-1]:.0f}), "
          f"{statistics.median(hunted / plain for hunted, plain in rounds):.2f} of wrk's")


if __name__ == "__main__":
    main()
