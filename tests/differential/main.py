"""Runs generated programs without snag, with no rule, and under lossless rules, and compares."""

import argparse
import functools
import itertools
import multiprocessing
import os
import sys

from snag import Daemon

from differential.conductor import perform
from differential.generator import generate
from support import engines
from support.build import SNAG

BATCH = 50


def describe(expected, found):
    """The steps up to the first that differs, or None."""
    for count, (one, other) in enumerate(itertools.zip_longest(expected, found)):
        if one != other or one[1] == "stuck":
            story = "".join(f"  {step} -> {result}\n" for step, result in expected[:count])
            return f"{story}  without snag: {one}\n  with snag:    {other}"
    return None


def blur_races(steps, record):
    """Input may still be on its way through the relay when its socket is closed. As on a network,
    the peer then gets a FIN before the reset."""
    senders = {("peer", step[1]) for step in steps if step[0] == "peer_send"}
    return [(step, result[:2] if step[0] == "peer" and step in senders and result != "stuck"
             else result) for step, result in record]


def find_difference(snag, seed, engine):
    steps = generate(seed)
    env = engines.variables(engine, snag.socket)
    blur = functools.partial(blur_races, steps) if engine == "relay" else list
    expected = blur(perform(steps, {}))
    snag.clear()
    snag.reset_stats()
    for faults in (False, True):
        if difference := describe(expected, blur(perform(steps, env, snag, faults))):
            return f"seed {seed}, {'under rules' if faults else 'with no rule'}:\n{difference}"
    if lost_bytes := snag.stats()["lost_bytes"]:
        return f"seed {seed}: {lost_bytes} bytes are reported as lost"
    return None


def run_batch(engine, seeds):
    with Daemon(binary=str(SNAG)) as snag:
        return [difference for seed in seeds
                if (difference := find_difference(snag, seed, engine))]


def main():
    parser = argparse.ArgumentParser(prog="scripts/differ", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000, help="how many seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--engine", choices=["shim", "relay"], default="shim")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    failures = 0
    with multiprocessing.get_context("spawn").Pool(2 * os.cpu_count()) as pool:
        batches = [seeds[at:at + BATCH] for at in range(0, len(seeds), BATCH)]
        results = pool.imap_unordered(functools.partial(run_batch, options.engine), batches)
        for difference in itertools.chain.from_iterable(results):
            failures += 1
            print(difference, flush=True)
    print(f"{failures} of {len(seeds)} programs differ")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
