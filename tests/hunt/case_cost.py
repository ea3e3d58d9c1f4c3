#!/usr/bin/python3
"""Measures what a case of `snag hunt` costs beyond its command's own time.

Usage: tests/hunt/case_cost.py [SNAG]

The command makes one request to a server in this process, and always exits with 0. Rounds of plain
runs alternate with hunts whose faults take no time.
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROUNDS = 9
CASES = 200


def serve(listener):
    while True:
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            try:
                while request.readline().strip():
                    pass
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")
            except OSError:
                pass


def plain_ms(command):
    started = time.monotonic()
    for _ in range(CASES):
        subprocess.run(command, check=True)
    return (time.monotonic() - started) * 1000 / CASES


def hunted_ms(snag, command):
    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        result = subprocess.run([snag, "hunt", "--seed", "1", "--cases", str(CASES), "--faults",
                                 "reset,close,status,set_status", "--out", out, "--json", "--",
                                 *command], check=True, capture_output=True)
        summary = json.loads(result.stdout)
        assert summary["cases"] == CASES, "too few cases to spread the hunt's own start over"
        return (time.monotonic() - started) * 1000 / summary["runs"]


def main():
    snag = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "build" / "snag"
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(listener,), daemon=True).start()
    port = listener.getsockname()[1]
    command = ["sh", "-c", f"wget -qO/dev/null -t1 127.0.0.1:{port}/a; exit 0"]
    rounds = [(plain_ms(command), hunted_ms(snag, command)) for _ in range(ROUNDS)]
    costs = sorted(hunted - plain for plain, hunted in rounds)
    print(f"the command alone: {statistics.median(plain for plain, _ in rounds):.1f} ms")
    print(f"a case beyond that: {statistics.median(costs):.1f} ms "
          f"(median of {ROUNDS} rounds, {costs[0]:.1f} to {costs[-1]:.1f})")


if __name__ == "__main__":
    main()
