"""The benchmarks' statistics, and what they count rather than time."""

import pytest

from bench.counts import system_calls_of_loops
from bench.figures import median_interval, percentile
from bench.rig import MANY_UNMATCHED
from support.build import PYTHON, ROOT
from support.processes import run


@pytest.mark.parametrize("count, ranks", [(1, (1, 1)), (6, (1, 6)), (9, (2, 8)), (21, (6, 16))])
def test_interval_has_the_ranks_of_the_sign_test(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


def test_percentile():
    assert [percentile(range(1, 201), share) for share in (0.5, 0.99, 1)] == [100, 198, 200]


def test_idle_shim_adds_no_system_call():
    direct = system_calls_of_loops(None)
    assert direct["epoll_wait"] + direct["epoll_pwait"] == 1000
    assert system_calls_of_loops(MANY_UNMATCHED) == direct


@pytest.mark.parametrize("part, rows", [("accuracy", 7), ("crowds", 5), ("control", 7),
                                        ("relay", 16), ("tls", 11)])
def test_part_fills_its_tables(part, rows):
    result = run(PYTHON, "-m", "bench.main", part, "--rounds=1", "--scale=0.02", timeout=110,
                 env={"PYTHONPATH": f"{ROOT}/tests:{ROOT}/control/python"})
    assert result.returncode == 0, result.stderr
    lines = [line for line in result.stdout.splitlines() if line.startswith("|")]
    assert len(lines) - 2 * sum(line.startswith("|---") for line in lines) == rows
