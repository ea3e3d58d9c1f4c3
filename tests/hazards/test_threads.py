"""Signals, threads and early calls, in the small C hosts of tests/programs."""

import itertools
import random
import subprocess
import time

import pytest

from hazards.hosting import DELAY_S, DOWN, UP
from support.build import BUILD, TSAN_BUILD, program
from support.processes import run
from support.waiting import assert_took

LOSSLESS = ["delay=1ms", "jitter=2ms", "bandwidth=20MB/s", "drip=20kB/1ms", "cut=hang",
            "close_delay=2ms", "contains=never delay=1ms", "path=/never delay=1ms"]


@pytest.mark.parametrize("scenario, rule", [
    ("restart", "side=server stream=up delay=1s"),
    ("jump_out", "side=server stream=up delay=1s"),
    ("handler_writes", None), ("handler_writes", DOWN), ("handler_writes", "path=/never delay=1s"),
    ("cancel", None), ("cancel", UP), ("cancel", "side=server stream=both delay=150ms"),
    ("wait_for_signal", DOWN),
])
def test_interruption(snag, preload, scenario, rule):
    if rule:
        snag.add(rule)
    result = run(program("interruptions"), scenario, env=preload)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("rule", ["port=1 delay=1s", DOWN])
def test_process_ends_with_its_own_last_thread(snag, preload, rule):
    snag.add(rule)
    result = run(program("interruptions"), "end_main", env=preload, timeout=20)
    assert (result.returncode, result.stdout) == (0, "outlived\n")


def test_hooks_work_before_the_constructor_and_inside_malloc(snag, preload):
    snag.add("stream=both delay=75ms")  # at each end, whichever way they are taken to face
    snag.add("path_regex=^/never$ delay=1s")
    result = run(program("early_calls"), env=preload, check=True)
    assert_took(float(result.stdout), DELAY_S)


def run_under_changing_rules(snag, start, scenario, seed, build=BUILD, library=BUILD):
    host = start(build / "tests" / "threads", scenario, stderr=subprocess.PIPE, text=True,
                 env={"LD_PRELOAD": str(library / "libsnag.so"), "SNAG_SOCKET": snag.socket,
                      "TSAN_OPTIONS": "halt_on_error=1"})
    choices = random.Random(seed)
    for turn in itertools.takewhile(lambda _: host.poll() is None, itertools.count()):
        snag.clear()
        for words in choices.sample(LOSSLESS, turn % 3):
            snag.add(f"{words} side={choices.choice(['server', 'client', 'any'])} "
                     f"stream={choices.choice(['up', 'down', 'both'])}")
        time.sleep(choices.uniform(0, 0.02))
    assert host.returncode == 0, host.stderr.read()
    assert snag.stats()["faults"] > 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scenario", ["streams", "closes", "forks"])
def test_threads_share_sockets(snag, start, scenario, seed):
    run_under_changing_rules(snag, start, scenario, seed)


# ThreadSanitizer does not let the child of a threaded process start threads, so none forks here.
@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scenario", ["streams", "closes"])
def test_threads_share_sockets_without_a_race(snag, start, scenario, seed):
    run_under_changing_rules(snag, start, scenario, seed, build=TSAN_BUILD, library=TSAN_BUILD)


@pytest.mark.threaded
@pytest.mark.parametrize("scenario", ["streams", "closes"])
def test_ordinary_library_raises_no_alarm_in_a_host_under_threadsanitizer(snag, start, scenario):
    run_under_changing_rules(snag, start, scenario, 0, build=TSAN_BUILD)
