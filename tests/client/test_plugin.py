"""A user's pytest: faults in the test's own process, and rules that never fire."""

import os
import re
from pathlib import Path

import pytest

from client.test_package import run_pytest
from support.build import PYTHON
from systems.helper import block_under

IN_PROCESS = """
import os, socket, time
import pytest

@pytest.mark.parametrize("number", range(6))
def test_begins_clean_and_leaves_a_mess(snag, number):
    assert snag.rules() == [] and snag.state()["enabled"] and snag.stats()["faults"] == 0
    assert time.time() < 4e9
    assert [node["state"] for node in snag.nodes()] == ["running"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        snag.add(side="client", port=server.getsockname()[1], connect="refuse")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(server.getsockname())
    snag.clock.set("2100-01-01T00:00Z")
    assert time.time() > 4e9
    snag.service("idle", ["pause", "kill"][number % 2])
    snag.set_state(enabled=False)
    with open("daemons", "a") as record:
        print(os.getpid(), snag.socket, file=record)

def test_fails():
    assert False
"""
UNFIRED = """
import pytest

def test_block(snag):
    with snag.rule(port=1, delay="1s", id="in-block"):
        pass

def test_left(snag):
    snag.add(port=1, delay="1s", id="left")

def test_exempt(snag):
    snag.add(port=1, delay="1s", id="exempt", must_fire=False)

def test_demanded(snag):
    with snag.rule(port=1, delay="1s", id="demanded", must_fire=True):
        pass

def test_own_failure(snag):
    with snag.rule(port=1, delay="1s", id="hidden", must_fire=True):
        raise KeyError("its own")
"""


def failed(result):
    return sorted(re.findall(r"^FAILED test_user.py::test_(\w+)", result.stdout, re.M))


@pytest.mark.parametrize("workers", [0, 2])
def test_each_test_process_is_under_a_daemon_that_each_test_finds_clean(python, tmp_path, workers):
    (tmp_path / "pytest.ini").write_text(
        f"[pytest]\nsnag_args = --clock --service 'idle={PYTHON} -Sc \"import signal; "
        "signal.pause()\"' --ready idle=true\n")
    result = run_pytest(python, tmp_path, IN_PROCESS, "--snag-preload", "--snag-strict", "-n",
                        workers)
    assert (result.returncode, failed(result)) == (1, ["fails"]), result.stdout + result.stderr
    pairs = set(map(tuple, map(str.split, (tmp_path / "daemons").read_text().splitlines())))
    assert len(pairs) == len({socket for _, socket in pairs}) == max(workers, 1)
    assert not any(os.path.exists(socket) or Path("/proc", pid).exists() for pid, socket in pairs)


def test_the_manuals_example_of_the_own_process(python, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nsnag_preload = true\nsnag_args = --clock\n")
    example = block_under("python.md", "Faults in the test's own process", "python")
    result = run_pytest(python, tmp_path, example)
    assert "2 passed" in result.stdout and "never fired" not in result.stdout, result.stdout


@pytest.mark.parametrize("workers", [0, 1])
def test_rules_that_never_fired_are_listed_with_the_reason(python, tmp_path, workers):
    result = run_pytest(python, tmp_path, UNFIRED, "-n", workers)
    assert failed(result) == ["demanded", "own_failure"]
    assert "KeyError: 'its own'" in result.stdout and "hidden never fired" not in result.stdout
    assert re.findall(r"^test_user.py::test_(\w+): rule (\S+) never fired: .*--snag-preload$",
                      result.stdout, re.M) == [("block", "in-block"), ("left", "left")]


def test_strict_fails_them(python, tmp_path):
    assert failed(run_pytest(python, tmp_path, UNFIRED, "--snag-strict")) == [
        "block", "demanded", "left", "own_failure"]
