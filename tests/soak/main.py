"""Loads preloaded nginx and Redis, and relayed Go, while the rules change 50 times a second.

Fails on a crash, a wrong byte, or growth in the descriptors or memory of any process.
"""

import argparse
import collections
import contextlib
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from snag import Daemon, SnagError

from soak.churn import churn
from soak.load import SoakFailure, run_load
from soak.usage import deaths, growth, survey
from support import engines
from support.build import SNAG
from support.dialogue import Dialogue, converse, redis_command
from support.peer import Peer
from support.servers import Servers
from support.waiting import wait_until

ROUNDS = 5
SETTLE_S = 2  # The shim gives its free memory back after a second without work.


class Soak:
    def __init__(self, snag, servers, seed):
        self.snag, self.draw = snag, random.Random(seed)
        self.redis = servers.redis()
        self.hosts = [servers.nginx(workers=2, backend=False), self.redis,
                      servers.go(busy=True, env=engines.variables("relay", snag.socket))]
        self.processes = {"daemon": snag.process, **{h.name: h.process for h in self.hosts}}
        wait_until(lambda: len(survey(self.processes)) == 8, "nginx's two workers")
        self.at_start = survey(self.processes)
        self.totals = collections.Counter()

    def load(self, duration_s):
        with ProcessPoolExecutor(len(self.hosts)) as pool:
            loads = [pool.submit(run_load, host.name, host.address, duration_s, self.draw.random())
                     for host in self.hosts]
            started = time.monotonic()
            changes = churn(self.snag, self.draw, lambda: all(load.done() for load in loads))
            self.totals.update(changes=changes, seconds=time.monotonic() - started)
        for load in loads:
            self.totals += load.result()

    def rest(self):
        self.snag.clear()
        # Redis's allocator would otherwise keep what it has freed for ten seconds.
        with Peer.dial(self.redis.address) as client:
            converse(client, Dialogue(redis_command(b"MEMORY", b"PURGE"), b"+OK"))
        wait_until(lambda: self.snag.stats()["connections"]["open"] == 0, "connections to close")
        time.sleep(SETTLE_S)

    def run_round(self, duration_s):
        """Returns the usage at rest after that much load. A death is the failure to report."""
        try:
            self.load(duration_s)
            self.rest()
        finally:
            usage = survey(self.processes)
            fail_on(deaths(self.at_start, usage))
        return usage

    def run(self, duration_s):
        """The first round warms up: the last is compared with it."""
        surveys = []
        print("round  process            descriptors  mappings  memory (KiB)")
        for number in range(1, ROUNDS + 1):
            surveys.append(self.run_round(duration_s / ROUNDS))
            for name, usage in surveys[-1].items():
                print("{:5}  {:17}  {:11}  {:8}  {:12}".format(number, name, *usage), flush=True)
        self.totals["faults"] = self.snag.stats()["faults"]
        print("{seconds:.0f} s, {changes} rule changes, {faults} faults, {connections} "
              "connections, {cuts} cuts, {answers} answers, {bytes} bytes".format_map(self.totals))
        fail_on(growth(surveys[0], surveys[-1]))
        fail_on([f"there were no {what}" for what in ("answers", "faults")
                 if not self.totals[what]])


def fail_on(problems):
    if problems:
        raise SoakFailure("; ".join(problems))


def duration(text):
    seconds = float(text)
    if not 0 < seconds < float("inf"):
        raise ValueError(text)
    return seconds


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=duration, default=300,
                        help="how long the load lasts (default 300)")
    parser.add_argument("--seed", default="1", help="for the rules and requests (default 1)")
    options = parser.parse_args()
    with (Daemon(binary=SNAG, seed=options.seed) as snag,
          contextlib.closing(Servers(snag.environment())) as servers):
        try:
            Soak(snag, servers, options.seed).run(options.seconds)
        except (SoakFailure, SnagError, AssertionError) as error:
            sys.exit(f"soak: FAILED: {error}")
    print("soak: passed")


if __name__ == "__main__":
    main()
