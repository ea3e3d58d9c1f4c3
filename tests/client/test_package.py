"""The package as a user gets it: installed by pip, with pytest finding the fixture by itself."""

import re

from support import processes
from support.build import ROOT
from support.ports import free_port

ISOLATION_TESTS = """
import os
import pytest

@pytest.mark.parametrize("number", range(6))
def test_alone(snag, number):
    assert snag.rules() == []
    rule = snag.add(port=number + 1, delay="1s")
    assert snag.rules() == [rule.keys]
    with open("daemons", "a") as record:
        print(os.environ["PYTEST_XDIST_WORKER"], snag.socket, file=record)
"""


def run_pytest(python, folder, tests, *options):
    (folder / "test_user.py").write_text(tests)
    return processes.run(python, "-m", "pytest", *options, cwd=folder)


def test_it_is_typed_needs_nothing_else_and_has_snags_version(python):
    shown = processes.run(python, "-c", (
        "import importlib.metadata as metadata, importlib.resources as resources, snag, sys;"
        "print(metadata.version('snag'), metadata.requires('snag'), 'pytest' in sys.modules,"
        "      resources.files(snag).joinpath('py.typed').is_file())"), cwd="/").stdout
    version = processes.run_snag("--version").stdout.split()[1]
    assert shown.split() == [version, "None", "False", "True"]


def test_parallel_workers_share_no_daemon(python, tmp_path):
    result = run_pytest(python, tmp_path, ISOLATION_TESTS, "-n", "2")
    assert "6 passed" in result.stdout, result.stdout
    workers, sockets = zip(*map(str.split, (tmp_path / "daemons").read_text().splitlines()))
    assert (len(set(workers)), len(set(sockets))) == (2, 6)


def test_a_failure_gives_the_option_that_repeats_its_seed(python, tmp_path):
    failing = "def test_fails(snag):\n    print('it is', snag.state()['seed'])\n    assert False\n"
    first = run_pytest(python, tmp_path, failing).stdout
    option, seed = re.search(r"--snag-seed=(\S+)", first).group(0, 1)
    assert f"it is {seed}\n" in first
    assert f"it is {seed}\n" in run_pytest(python, tmp_path, failing, option).stdout


def test_the_manuals_example_passes(python, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    result = run_pytest(python, tmp_path, example.replace("8000", str(free_port())))
    assert "1 passed" in result.stdout, result.stdout
