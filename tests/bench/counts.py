"""Instructions and system calls, which vary far less than times."""

import os
import re
import signal
from collections import Counter

from bench.figures import row, table
from bench.rig import EDITING, INSPECTING, MANY_UNMATCHED, UNMATCHED, Rig, request
from support.build import program
from support.processes import family, run
from support.site import HELLO

CALLS = 1000


def instructions(path, library=""):
    """Those executed in objects whose name ends so, from callgrind's output."""
    total, counts, follows_call = 0, False, False
    for line in path.read_text().splitlines():
        if line.startswith("ob="):
            counts = line.endswith(library)
        elif line[:1].isdigit() and counts and not follows_call:
            total += int(line.split()[1])
        follows_call = line.startswith("calls=")
    return total


def callgrind(path):
    return ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={path}",
            "--compress-strings=no", "--compress-pos=no"]


def instructions_by_call(rules, library=""):
    with Rig(rules) as rig:
        path = rig.servers.folder / "out"
        names = run(*callgrind(path), "--toggle-collect=measure", "--dump-after=measure",
                    program("idle_calls"), CALLS, env=rig.env, check=True).stdout.split()
        return {name: instructions(path.with_suffix(f".{part}"), library) / CALLS
                for part, name in enumerate(names, 1)}


def system_calls_of_loops(rules):
    """Those of the loops alone, since attaching and opening a connection cost a few."""
    with Rig(rules) as rig:
        settings = [f"--env={name}={value}" for name, value in rig.env.items()]
        trace = run("strace", *settings, program("idle_calls"), CALLS, check=True).stderr
    loops = "".join(trace.split("getppid()")[1::2])
    return Counter(re.findall(r"^\w+(?=\()", loops, re.MULTILINE))


def serve(rules, count, tool, keep_alive):
    """What `tool` makes of an nginx that serves that many requests, one after the other."""
    with Rig(rules) as rig:
        path = rig.servers.folder / "out"
        server = rig.nginx(prefix=tool[0](path))
        lasting = rig.dial(server.address)
        for _ in range(count):
            sock = lasting if keep_alive else rig.dial(server.address)
            sock.send(request("/hello"))
            while not sock.recv(4096).endswith(HELLO):
                continue
            if not keep_alive:
                sock.close()
        os.kill(family(server.process.pid)[-1], signal.SIGTERM)
        server.process.wait(60)
        return tool[1](path)


CALLGRIND = (callgrind, instructions)
STRACE = (lambda path: ["strace", "-o", path], lambda path: len(path.read_text().splitlines()))


def measure(size):
    direct = instructions_by_call(None)
    table("Instructions that snag adds to a call", "Where", *direct)
    row("in the shim", *map(round, instructions_by_call(MANY_UNMATCHED, "libsnag.so").values()))
    shimmed = instructions_by_call(MANY_UNMATCHED)
    row("with libc's", *(round(shimmed[call] - direct[call]) for call in direct))
    extra = system_calls_of_loops(UNMATCHED) - system_calls_of_loops(None)
    print(f"\nSystem calls that it adds to {CALLS} of each: {dict(extra) or 'none'}")

    count = size.scaled(1000)
    table("The cost of one nginx request", "Set-up", "Instructions", "System calls",
          "Instructions, on a new connection", "System calls, on a new connection")
    for name, rules in {"direct": None, "no match": UNMATCHED, "1,000 rules": MANY_UNMATCHED,
                        "inspected": INSPECTING, "set_header": EDITING}.items():
        row(name, *(f"{(serve(rules, 2 * count, *how) - serve(rules, count, *how)) / count:,.0f}"
                    for keep_alive in (True, False)
                    for how in ((CALLGRIND, keep_alive), (STRACE, keep_alive))))
