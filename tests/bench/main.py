"""Prints the tables of docs/performance.md. Run it through scripts/bench, on a quiet machine."""

import argparse
import resource
from typing import NamedTuple

from bench import accuracy, control, counts, crowds, relay, throughput, tls

PARTS = {"throughput": throughput, "counts": counts, "accuracy": accuracy, "crowds": crowds,
         "control": control, "relay": relay, "tls": tls}


class Size(NamedTuple):
    rounds: int
    scale: float

    def scaled(self, count):
        return max(1, round(count * self.scale))

    def with_tenth(self, count):
        return [self.scaled(count / 10), self.scaled(count)]


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--rounds", type=int, default=120, help="of each throughput figure")
    parser.add_argument("--scale", type=float, default=1, help="of counts, sizes and times")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    if options.rounds < 1 or not 0 < options.scale <= 1:
        parser.error("--rounds must be at least 1, and --scale above 0 and at most 1")

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for part in options.parts or PARTS:
        PARTS[part].measure(Size(options.rounds, options.scale))


if __name__ == "__main__":
    main()
