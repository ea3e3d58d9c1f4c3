"""Interruptions, the time budget, the progress line, and what is left running."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from hunt.helper import PATIENT, Bundle, hunt, script
from support.build import SNAG
from support.waiting import wait_until

# Leaves a process in a session of its own, with a child, and writes down both ids and its own.
LEAVES_PROCESSES = """
import subprocess, time
orphan = subprocess.Popen(['sh', '-c', 'trap "" TERM; sleep 999 & echo $$ $!; wait'],
                          stdout=subprocess.PIPE, start_new_session=True, text=True)
with open(sys.argv[1], 'a') as file: print(os.getpid(), orphan.stdout.readline(), file=file)
"""
FINDS_THEN_STALLS = LEAVES_PROCESSES + """
if fails('/a'): sys.exit(1)
if fails('/b'): open(sys.argv[1] + '.stalled', 'w'); time.sleep(999)
"""


def survivors(record):
    pids = record.read_text().split()
    assert pids
    return [pid for pid in pids if Path("/proc", pid).exists()]


def start_stalling_hunt(start, out, record, temporary):
    process = start(SNAG, "hunt", "--out", out, "--faults", "status", "--case-time", "10m", "--",
                    *script(FINDS_THEN_STALLS, record), env={**PATIENT, "TMPDIR": str(temporary)},
                    stderr=subprocess.PIPE, text=True)
    wait_until(Path(f"{record}.stalled").exists, "the second case", timeout_s=60)
    return process


def test_no_process_outlives_its_case(out, tmp_path):
    command = script(LEAVES_PROCESSES + "fails('/a')", tmp_path / "pids")
    hunt(out, command, "--faults", "status", "--cases", 4, "--workers", 2, status=0)
    assert survivors(tmp_path / "pids") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_was_found(out, tmp_path, tmp_path_factory, start, number):
    temporary = tmp_path_factory.mktemp("t")
    process = start_stalling_hunt(start, out, tmp_path / "pids", temporary)
    os.killpg(process.pid, number)
    assert "incomplete" in process.communicate(timeout=20)[1]
    assert process.returncode == 1
    bundle = Bundle(out)
    assert (bundle.summary["complete"], bundle.summary["stopped_by"]) == (False, "interrupt")
    assert (bundle.only["status"], bundle.only["shrunk"]) == ("confirmed", True)
    assert survivors(tmp_path / "pids") == []
    assert list(temporary.iterdir()) == []


def test_a_killed_hunt_leaves_nothing(out, tmp_path, tmp_path_factory, start):
    temporary = tmp_path_factory.mktemp("t")
    process = start_stalling_hunt(start, out, tmp_path / "pids", temporary)
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not survivors(tmp_path / "pids") and not list(temporary.iterdir()),
               "the worker to clean up")
    assert not out.exists()


def test_a_failure_is_kept_when_the_hunt_stops_before_its_rerun(out, tmp_path, start):
    command = script("import time\nif fails('/a'):\n"
                     "    if os.path.exists(sys.argv[1]): os.mkdir(sys.argv[2]); time.sleep(999)\n"
                     "    os.mkdir(sys.argv[1]); sys.exit(1)", tmp_path / "one", tmp_path / "two")
    process = start(SNAG, "hunt", "--out", out, "--", *command, env=PATIENT)
    wait_until((tmp_path / "two").exists, "the rerun")
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 1
    assert Bundle(out).only["status"] == "unconfirmed"


def test_the_time_budget_ends_a_case_without_calling_it_a_hang(out):
    command = script("import time; fails('/a') and time.sleep(999)")
    bundle = hunt(out, command, "--time", "4s", status=0)
    summary = bundle.summary
    assert (summary["complete"], summary["stopped_by"], summary["findings"]) == (False, "time", 0)
    assert 4 <= summary["duration_s"] < 8
    assert "incomplete: time" in bundle.text("junit.xml")


def test_progress_is_shown_only_on_a_terminal(out, start, cleanup):
    options = ("--faults", "status", "--cases", 3)
    command = script("import time; time.sleep(0.2); fails('/a')")
    assert "\r" not in hunt(out, command, *options, status=0).result.stderr
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    process = start(SNAG, "hunt", "--out", out, *options, "--", *command, stderr=terminal,
                    env={**PATIENT, "TERM": "xterm"})
    shown = b""
    while b"the results are in" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait(20) == 0
    assert b"cases 1/3  findings 0" in shown
    assert b"\r\x1b[Ksnag: 0 findings in 3 cases" in shown
