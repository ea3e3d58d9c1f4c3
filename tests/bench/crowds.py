"""Thousands of connections in one nginx process: idle, and dripping."""

import os
import selectors
import socket
import time

from bench.figures import ms, percentile, row, table
from bench.rig import CORES, UNMATCHED, Rig, request, resident_bytes
from support.processes import cpu_seconds
from support.site import HELLO

PIECE_BYTES, INTERVAL_S = 10, 0.1
BODY_BYTES = 3000  # lasts 30 s
SAMPLED = 100


def mib_per_thousand(size_bytes, count):
    return f"{size_bytes / 2 ** 20 / count * 1000:.2f} MiB"


def idle_growth(rules, count):
    with Rig(rules) as rig:
        server = rig.nginx()
        rig.hold_idle(server, 1)
        before = resident_bytes(server)
        rig.hold_idle(server, count)
        return resident_bytes(server) - before


def begin_drip(rig, server):
    """Returns the socket, and when its first piece came."""
    sock = rig.dial(server.address)
    sock.send(request("/drip"))
    sock.recv(1, socket.MSG_PEEK)
    return sock, time.monotonic()


def watch(rig, server, span_s):
    """The lateness of each piece on some more connections, and the times of healthy requests."""
    healthy = rig.dial(rig.spare_address)
    lateness, times = [], []
    with selectors.DefaultSelector() as selector:
        end_s = time.monotonic() + span_s
        while time.monotonic() < end_s:
            if len(selector.get_map()) < SAMPLED:
                sock, began_s = begin_drip(rig, server)
                selector.register(sock, selectors.EVENT_READ, [began_s])
            for key, _ in selector.select(0.002):
                for _ in range(len(key.fileobj.recv(4096)) // PIECE_BYTES):
                    lateness.append(time.monotonic() - key.data[0])
                    key.data[0] += INTERVAL_S
            asked_s = time.monotonic()
            healthy.send(request("/hello"))
            while not healthy.recv(4096).endswith(HELLO):
                continue
            times.append(time.monotonic() - asked_s)
    return lateness, times


def is_behind(sock, began_s):
    """Whether a piece that was due more than an interval ago is missing."""
    due = int((time.monotonic() - began_s) / INTERVAL_S)
    return len(sock.recv(1 << 16)) < min(due * PIECE_BYTES, BODY_BYTES)


def drip(count, span_s):
    nginx_growth = idle_growth(None, count)
    with Rig([]) as rig:
        server = rig.nginx()
        (server.root / "drip").write_bytes(bytes(BODY_BYTES))
        rig.hold_idle(server, 1)
        before = resident_bytes(server)
        rig.snag.add(port=server.port, drip=f"{PIECE_BYTES}B/{INTERVAL_S}s")
        own_cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, CORES[-1:])
        rig.callback(os.sched_setaffinity, 0, own_cores)

        crowd = [rig.dial(server.address) for _ in range(count)]
        asked_s = []
        for sock in crowd:
            sock.send(request("/drip"))
            sock.recv(1, socket.MSG_PEEK)
            asked_s.append(time.monotonic())
        queued = count * BODY_BYTES
        growth = resident_bytes(server) - before - queued - nginx_growth

        cpu_s = cpu_seconds(server.process.pid)
        lateness, times = watch(rig, server, span_s)
        busy = (cpu_seconds(server.process.pid) - cpu_s) / span_s
        behind = sum(map(is_behind, crowd, asked_s))
    row(f"{count:,}", behind, ms(percentile(lateness, 0.99)), ms(percentile(times, 0.99)),
        f"{busy:.0%}", mib_per_thousand(growth, count))


def measure(size):
    table("Memory that snag adds for idle connections", "Connections", "Per 1,000")
    for count in size.with_tenth(10_000):
        row(f"{count:,}",
            mib_per_thousand(idle_growth(UNMATCHED, count) - idle_growth(None, count), count))

    table("Connections that each drip 10 B every 100 ms", "Connections", "Behind schedule",
          "Lateness, p99", "Healthy request, p99", "Core in use",
          "Memory per 1,000, beyond queued bytes")
    for count in sorted([*size.with_tenth(10_000), size.scaled(5000)]):
        drip(count, size.scaled(5000) / 1000)
