"""A stand-in for hosts that are too busy to run in a test: tests/drivers/event_flood.c."""

import subprocess

from support import build


def ready_flood(snag, start, connections, events_per_s, seconds):
    """Lists the connections under the rule `flood`. A line on the process's input starts it."""
    snag.add("side=server delay=1ms", id="flood")
    process = start(build.program("event_flood"), snag.socket, connections, events_per_s, seconds,
                    text=True, bufsize=1, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process
