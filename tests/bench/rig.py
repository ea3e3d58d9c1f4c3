"""Servers and daemons for one measurement, with server and load on cores of their own."""

import contextlib
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from snag import Daemon
from support import engines
from support.build import SNAG
from support.ports import claimed_ports, release_ports
from support.processes import family, run, start, stop
from support.servers import Servers, find_program

CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ["taskset", "-c", CORES[0]]
ON_LOAD_CORE = ["taskset", "-c", CORES[-1]]

UNMATCHED = [{"port": 1, "delay": "1s"}]
MANY_UNMATCHED = [{"port": port, "delay": "1s"} for port in range(1, 1001)]
INSPECTING = [{"path": "/never", "status": 503}]
EDITING = [{"set_header": "X-Fault: yes"}]

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
{thread}
events {{ worker_connections 11000; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    sendfile on;
    keepalive_requests 1000000000;
    server {{ listen 127.0.0.1:{port} backlog=4096; listen 127.0.0.2:{port2}; root {root}; }}
}}
"""

HAPROXY = """
global
    nbthread 1
    maxconn 500
listen relay
    mode tcp
    timeout connect 1m
    timeout client 1m
    timeout server 1m
    bind 127.0.0.1:{port}
    server only 127.0.0.1:{target}
"""


class Rig(contextlib.ExitStack):
    """With `rules`, what it starts is under that engine. With None, there is no snag at all."""

    def __init__(self, rules, engine="shim"):
        super().__init__()
        self.env = {}
        self.callback(release_ports, keep=claimed_ports())
        if rules is not None:
            self.snag = self.enter_context(Daemon(binary=SNAG))
            self.snag.replace(rules)
            self.env = engines.variables(engine, self.snag.socket)
        self.servers = self.enter_context(contextlib.closing(Servers(self.env)))

    def nginx(self, prefix=ON_SERVER_CORE, threaded=False):
        """One process. It also listens at `self.spare_address`, for rules to leave alone."""
        address, folder = self.servers.new_address(), self.servers.new_folder()
        self.spare_address = ("127.0.0.2", self.servers.new_address()[1])
        (folder / "conf").write_text(NGINX.format(
            port=address[1], port2=self.spare_address[1], root=self.servers.root,
            thread="thread_pool idle threads=1;" if threaded else ""))
        command = [find_program("nginx"), "-e", "stderr", "-p", folder, "-c", folder / "conf"]
        return self.pinned(self.servers.launch("nginx", address, command, prefix=prefix))

    def redis(self):
        address = self.servers.new_address()
        command = ["redis-server", "--bind", address[0], "--port", address[1], "--save", "",
                   "--maxclients", 11000, "--dir", self.servers.new_folder(), "--logfile", "log"]
        return self.pinned(self.servers.launch("redis", address, command, prefix=ON_SERVER_CORE))

    @staticmethod
    def pinned(server):
        """A relay shares the server's core, as haproxy does."""
        for pid in family(server.process.pid)[:-1]:
            run("taskset", "-pc", CORES[0], pid, check=True)
        return server

    def proxy(self, server):
        address = self.servers.new_address()
        command = [SNAG, "proxy", "--attach", "-q", "--listen", "%s:%d" % address,
                   "--to", "%s:%d" % server.address]
        return self.servers.launch("proxy", address, command, prefix=ON_SERVER_CORE,
                                   stderr=subprocess.DEVNULL)

    def haproxy(self, server):
        address, path = self.servers.new_address(), self.servers.new_folder() / "conf"
        path.write_text(HAPROXY.format(port=address[1], target=server.port))
        return self.servers.launch("haproxy", address, [find_program("haproxy"), "-f", path],
                                   prefix=ON_SERVER_CORE)

    def dial(self, address):
        return self.enter_context(dial(address))

    def hold_idle(self, server, count):
        """Opens that many connections, each served once, and leaves them to another process."""
        with contextlib.ExitStack() as stack:
            crowd = [stack.enter_context(dial(server.address)) for _ in range(count)]
            for sock in crowd:
                sock.send(request("/hello") if server.name == "nginx" else b"PING\r\n")
                assert sock.recv(1)
            self.callback(stop, start("sleep", "1d", pass_fds=[sock.fileno() for sock in crowd]))


def dial(address):
    """A connection that leaves no TIME_WAIT behind."""
    sock = socket.create_connection(address)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return sock


def request(path):
    return f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode()


def resident_bytes(server):
    """Private and shared memory that the process has touched, without mapped files."""
    status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in family(server.process.pid))
    return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))
