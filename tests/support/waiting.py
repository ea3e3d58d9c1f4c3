"""Waiting for things to happen, and judging when they did."""

import time
from pathlib import Path

from support.ports import as_address

# How late anything may be on a busy machine. Lower bounds get no such allowance.
SLACK_S = 1.0

TCP_LISTEN = "0A"
UNIX_LISTEN = "00010000"


def wait_until(condition, what="the condition", timeout_s=20):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(0.005)
    return value


def _table(name):
    return [line.split() for line in Path("/proc/net", name).read_text().splitlines()[1:]]


def is_listening(where):
    """Asks /proc, as a trial connection would show in snag's counters and use up matches."""
    address = as_address(where)
    if isinstance(address, str):
        return any(row[3] == UNIX_LISTEN and row[7:] == [address] for row in _table("unix"))
    suffix = f":{address[1]:04X}"
    return any(row[3] == TCP_LISTEN and row[1].endswith(suffix)
               for row in _table("tcp") + _table("tcp6"))


def wait_for_listener(where, process=None, timeout_s=30):
    """Waits for a listener at a port, address or path. Fails at once if `process` has failed."""
    def listening():
        assert process is None or not process.poll(), f"{process.args} exited {process.returncode}"
        return is_listening(where)

    wait_until(listening, f"a listener at {where}", timeout_s)


def assert_took(elapsed_s, expected_s, slack_s=SLACK_S):
    """Never early, and not much late."""
    __tracebackhide__ = True
    assert expected_s <= elapsed_s < expected_s + slack_s, (
        f"took {elapsed_s:.4f} s, expected {expected_s:.4f} s to {expected_s + slack_s:.4f} s")
