"""Statistics, and the tables that the benchmarks print."""

import math
import statistics


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def median_interval(values):
    """A 95% confidence interval of the median, from order statistics alone.

    With fewer than six values there is none, and this is their whole range.
    """
    ordered, count = sorted(values), len(values)
    outside = 0
    while sum(math.comb(count, i) for i in range(outside + 2)) / 2 ** count <= 0.025:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


def ratio(values):
    return "{:.3f} ({:.3f}-{:.3f})".format(statistics.median(values), *median_interval(values))


def ms(seconds):
    return f"{seconds * 1000:.3f} ms"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")
