"""Runs generated programs without snag, with no rule, and under lossless rules, and compares."""

import argparse
import itertools
import multiprocessing
import os
import sys

from snag import Daemon

from differential.conductor import perform
from differential.generator import generate
from support.build import LIBSNAG, SNAG

BATCH = 50


def describe(expected, found):
    """The steps up to the first that differs, or None."""
    for count, (one, other) in enumerate(itertools.zip_longest(expected, found)):
        if one != other or one[1] == "stuck":
            story = "".join(f"  {step} -> {result}\n" for step, result in expected[:count])
            return f"{story}  without snag: {one}\n  with snag:    {other}"
    return None


def find_difference(snag, seed):
    steps = generate(seed)
    env = {"LD_PRELOAD": str(LIBSNAG), "SNAG_SOCKET": snag.socket}
    expected = perform(steps, {})
    snag.clear()
    snag.reset_stats()
    for faults in (False, True):
        if difference := describe(expected, perform(steps, env, snag, faults)):
            return f"seed {seed}, {'under rules' if faults else 'with no rule'}:\n{difference}"
    if lost_bytes := snag.stats()["lost_bytes"]:
        return f"seed {seed}: {lost_bytes} bytes are reported as lost"
    return None


def run_batch(seeds):
    with Daemon(binary=str(SNAG)) as snag:
        return [difference for seed in seeds if (difference := find_difference(snag, seed))]


def main():
    parser = argparse.ArgumentParser(prog="scripts/differ", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000, help="how many seeds")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    failures = 0
    with multiprocessing.get_context("spawn").Pool(2 * os.cpu_count()) as pool:
        batches = [seeds[at:at + BATCH] for at in range(0, len(seeds), BATCH)]
        for difference in itertools.chain.from_iterable(pool.imap_unordered(run_batch, batches)):
            failures += 1
            print(difference, flush=True)
    print(f"{failures} of {len(seeds)} programs differ")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
