"""HTTPS under --tls, beside a haproxy that decrypts and encrypts again."""

import contextlib
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from pathlib import Path

from bench.figures import ms, ratio, row, table
from bench.rig import CORES, INSPECTING, ON_LOAD_CORE, ON_SERVER_CORE
from bench.throughput import ROUNDS_PER_LIFE
from support.build import PYTHON
from support.pki import Pki
from support.processes import run, start, stop
from support.servers import Servers, find_program
from support.waiting import wait_until
from tls.harness import Opened, curl, start_site

SPAN_S = 0.5
WARM_REQUESTS = 3000
HAPROXY = """
global
    nbthread 1
    maxconn 500
listen relay
    mode http
    timeout connect 1m
    timeout client 1m
    timeout server 1m
    bind 127.0.0.1:{port} ssl crt {both}
    http-request deny if {{ path /never }}
    server only 127.0.0.1:{target} ssl verify required ca-file {ca}
"""
HANDSHAKES = """
import socket, ssl, statistics, sys, time
context = ssl.create_default_context(cafile=sys.argv[2])
def handshake():
    began = time.monotonic()
    with context.wrap_socket(socket.create_connection(("127.0.0.1", sys.argv[1])),
                             server_hostname="localhost"):
        seconds = time.monotonic() - began
    time.sleep(0.002)
    return seconds
print(statistics.median(handshake() for _ in range(int(sys.argv[3]))))"""


class Bench(contextlib.ExitStack):
    """nginx and the relays have one core, and the client has the other."""

    def __init__(self, pki):
        super().__init__()
        self.pki = pki
        self.servers = self.enter_context(contextlib.closing(Servers()))

    def nginx(self, prefix=()):
        counter_port = self.servers.new_address()[1]
        server = self.servers.nginx(
            backend=False, prefix=[*ON_SERVER_CORE, *prefix], listen_options="ssl", extra=f"""
            listen 127.0.0.1:{counter_port}; location = /count {{ stub_status; }}
            keepalive_requests 1000000000; ssl_protocols TLSv1.2 TLSv1.3;
            ssl_certificate {self.pki.server.cert}; ssl_certificate_key {self.pki.server.key};""")
        server.counter = f"http://127.0.0.1:{counter_port}/count"
        return server

    def haproxy(self, server):
        address, folder = self.servers.new_address(), self.servers.new_folder()
        (folder / "both").write_text(self.pki.server.cert.read_text() +
                                     self.pki.server.key.read_text())
        (folder / "conf").write_text(HAPROXY.format(port=address[1], target=server.port,
                                                    both=folder / "both", ca=self.pki.ca.cert))
        front = self.servers.launch("haproxy", address, [find_program("haproxy"), "-f",
                                                         folder / "conf"], prefix=ON_SERVER_CORE)
        front.counter = server.counter
        return front

    def snag(self, engine, *options):
        everywhere = os.sched_getaffinity(0)
        os.sched_setaffinity(0, CORES[:1])
        snag = self.enter_context(Opened(engine, self.servers, "--tls", *options))
        os.sched_setaffinity(0, everywhere)
        snag.replace(INSPECTING)
        return snag


def count_of(server):
    with urllib.request.urlopen(server.counter) as reply:
        return int(reply.read().split()[9]), time.monotonic()


def rate_of(server, prefix, span_s):
    """By nginx's own count, once the handshakes are over."""
    begun = count_of(server)[0]
    load = start(*ON_LOAD_CORE, *prefix, "wrk", "-t1", "-c50", "-d1m",
                 f"https://127.0.0.1:{server.port}/hello", stdout=subprocess.DEVNULL)
    wait_until(lambda: count_of(server)[0] > begun + WARM_REQUESTS, "the load to begin")
    first, began_s = count_of(server)
    time.sleep(span_s)
    last, ended_s = count_of(server)
    stop(load)
    return (last - first) / (ended_s - began_s)


def rates(pki, rounds, span_s):
    shares, order = defaultdict(list), random.Random(0)
    for first in range(0, rounds, ROUNDS_PER_LIFE):
        with Bench(pki) as bench:
            plain = bench.nginx()
            client_side = bench.snag("shim", "--tls-ca", pki.ca.cert)
            ways = {"direct": (plain, []), "haproxy": (bench.haproxy(plain), []),
                    "the client, under the shim": (plain, client_side.prefix)}
            for engine in ("shim", "relay"):
                ways[f"the server, under the {engine}"] = (
                    bench.nginx(bench.snag(engine, *pki.server.options).prefix), [])
            for _ in range(min(ROUNDS_PER_LIFE, rounds - first)):
                rate = {name: rate_of(*ways[name], span_s)
                        for name in order.sample(list(ways), len(ways))}
                for name in list(ways)[1:]:
                    shares[name].append(rate[name] / rate["direct"])
            assert client_side.stats()["requests"] and not client_side.reasons("skipped")
    table(f"Kept-alive HTTPS with a rule that inspects: median of {rounds} rounds (95% interval)",
          "Set-up", "Share of direct", "Share of haproxy")
    for name, own in shares.items():
        row(name, ratio(own), ratio([a / b for a, b in zip(own, shares["haproxy"])]))


def handshakes(pki, rounds, count):
    table("One client's median time to dial and shake hands", "Client", "Time", "More than direct")
    with Bench(pki) as bench:
        command = [*ON_LOAD_CORE, PYTHON, "-c", HANDSHAKES, bench.nginx().port, pki.ca.cert, count]
        ways = {"direct": [], **{
            f"under the {engine}": [*ON_SERVER_CORE, *bench.snag(engine).prefix]
            for engine in ("shim", "relay")}}
        times = [{name: float(run(*prefix, *command, check=True).stdout)
                  for name, prefix in ways.items()} for _ in range(rounds)]
    for name in ways:
        row(name, ms(statistics.median(each[name] for each in times)),
            ms(statistics.median(each[name] - each["direct"] for each in times)))


def memory(pki, size_bytes):
    table("The relay's peak resident memory after one download", "Protocol", "Bytes", "Peak")
    for version in ("--http1.1", "--http2"):
        for size in (size_bytes // 100, size_bytes):
            with Bench(pki) as bench:
                snag, site = bench.snag("shim"), start_site(bench.servers, pki.server)
                snag.output(*curl(pki, version, "--max-time", 300, "-o", "/dev/null",
                                  f"{site.base}/bytes/{size}"), timeout=300)
                status = Path(f"/proc/{snag.relay_pids()[0]}/status").read_text()
                peak_kib = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
                row(version[2:], f"{size:,}", f"{peak_kib / 1024:.1f} MiB")


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        pki = Pki(Path(folder))
        rates(pki, min(size.rounds, 40), size.scale * SPAN_S)
        handshakes(pki, min(size.rounds, 20), size.scaled(100))
        memory(pki, size.scaled(10 ** 9))
