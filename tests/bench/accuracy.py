"""How close delays and rates come to what was asked."""

from statistics import median

from bench.figures import ms, percentile, row, table
from bench.rig import Rig
from support.build import program
from support.processes import run

DELAYS_MS = {1: 2000, 10: 500, 100: 200}  # and how many of each
RATES = {"10kB/s": 1e4, "100kB/s": 1e5, "1MB/s": 1e6, "10MB/s": 1e7, "100MB/s": 1e8, "500MB/s": 5e8}


def timing(rule, *arguments):
    with Rig([{"side": "server", "times": 1, **rule}]) as rig:
        report = run(program("timing"), *arguments, env=rig.env, check=True, timeout=120).stdout
    return [[float(word) for word in line.split()] for line in report.splitlines()]


def transfer_s(size, rule, stream, size_bytes):
    runs = min(size.rounds, 5)
    return median(timing({"stream": stream, **rule}, stream, size_bytes)[0][0] for _ in range(runs))


def measure(size):
    table("Lateness of a delay, beside a plain sleep before the write", "Delay", "Least",
          "Median", "p99", "Sleep's median", "Sleep's p99")
    for delay_ms, count in DELAYS_MS.items():
        ruled, slept = zip(*timing({"delay": f"{delay_ms}ms"}, "delay", delay_ms / 1000,
                                   size.scaled(count)))
        row(f"{delay_ms} ms", *map(ms, [min(ruled), median(ruled), percentile(ruled, 0.99),
                                        median(slept), percentile(slept, 0.99)]))

    span_s = size.scaled(2000) / 1000
    table(f"Error of a rate over {span_s:g} s", "Stream", *RATES)
    for stream in ("down", "up"):
        times_s = [transfer_s(size, {"bandwidth": name}, stream, round(rate * span_s))
                   for name, rate in RATES.items()]
        row(stream, *(f"{span_s / time_s - 1:+.3%}" for time_s in times_s))

    table("Time for a transfer under delay=100ms", "Size", "Down", "Up")
    for size_bytes in size.with_tenth(64 << 20):
        row(f"{size_bytes / 2 ** 20:.1f} MiB",
            *(f"{transfer_s(size, {'delay': '100ms'}, stream, size_bytes):.3f} s"
              for stream in ("down", "up")))
