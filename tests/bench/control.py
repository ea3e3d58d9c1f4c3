"""The time that a rule change takes, and that a short process loses."""

import json
import os
import time
from statistics import median

from bench.figures import ms, percentile, row, table
from bench.rig import MANY_UNMATCHED, UNMATCHED, Rig, request
from support.ports import dial


def change_times(rules, count, changes):
    """From the PUT until a request on an open connection has been answered by the new rule."""
    with Rig(rules) as rig, dial(rig.snag.socket) as api:
        server = rig.nginx()
        rig.hold_idle(server, count)
        sock = rig.dial(server.address)
        times = []
        for number in range(changes):
            body = json.dumps({"set_header": f"X-Change: <{number}>"})
            began_s = time.monotonic()
            api.send(f"PUT /v1/rules/change HTTP/1.1\r\nHost: snag\r\nContent-Length: {len(body)}"
                     f"\r\n\r\n{body}".encode())
            assert api.recv(4096).startswith(b"HTTP/1.1 20")
            sock.send(request("/json"))
            answer = sock.recv(4096)
            times.append(time.monotonic() - began_s)
            assert b"<%d>" % number in answer, answer
            while not answer.endswith(b"}\n"):
                answer = sock.recv(4096)
            time.sleep(0.02)
        return times


def start_s(env):
    began_s = time.monotonic()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
    return time.monotonic() - began_s


def measure(size):
    table("From a PUT to the first response under the new rule", "Other rules",
          "Open connections", "Median", "p99")
    crowds = [(UNMATCHED, count) for count in size.with_tenth(10_000)]
    for rules, count in [(UNMATCHED, 0), (MANY_UNMATCHED[:100], 0), (MANY_UNMATCHED, 0), *crowds]:
        times = change_times(rules, count, size.scaled(200))
        row(f"{len(rules):,}", f"{count + 1:,}", ms(median(times)), ms(percentile(times, 0.99)))

    table("A run of /bin/true", "Rules", "Direct", "Added by snag")
    for rules in (UNMATCHED, MANY_UNMATCHED):
        with Rig(rules) as rig:
            pairs = [(start_s({}), start_s(rig.env)) for _ in range(size.scaled(1000))]
        row(f"{len(rules):,}", ms(median(direct for direct, _ in pairs)),
            ms(median(shimmed - direct for direct, shimmed in pairs)))
