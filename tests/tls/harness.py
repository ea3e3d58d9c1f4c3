"""A daemon that starts programs under one engine, and the servers that these tests share."""

import contextlib
import json
import os
import socket
import threading
from pathlib import Path
from unittest import mock

from snag import Daemon
from support import processes
from support.build import NODE, PYTHON, SNAG
from support.ports import listen
from support.waiting import wait_until

HOSTS = Path(__file__).parent / "hosts"


class Opened(Daemon):
    def __init__(self, engine, servers, *options):
        # What a daemon leaves for programs that outlive it goes with the servers' folder.
        with mock.patch.dict(os.environ, TMPDIR=str(servers.folder)):
            super().__init__(*options, binary=SNAG)
        self.engine, self.servers = engine, servers
        self.prefix = [SNAG, "run", "--attach", "--socket", self.socket, "-q",
                       *["--relay"] * (engine == "relay"), "--"]

    def run(self, *command, **options):
        return processes.run(*self.prefix, *command, **options)

    def output(self, *command, **options):
        result = self.run(*command, **options)
        assert result.returncode == 0, f"{result.stdout}{result.stderr}{self.events()}"
        return result.stdout

    def start(self, *command, **options):
        process = processes.start(*self.prefix, *command, **options)
        self._cleanup.callback(processes.stop, process)
        return process

    def python(self, script, *arguments, **options):
        """What a script prints as JSON."""
        return json.loads(self.output(PYTHON, "-c", script, *arguments, **options))

    def reasons(self, kind=None):
        return [event["reason"] for event in self.events()
                if "reason" in event and kind in (None, event["type"])]

    def await_reason(self, text, kind=None):
        wait_until(lambda: any(text in reason for reason in self.reasons(kind)),
                   f"a report with {text!r}")

    def relay_pids(self):
        def is_ours(path):
            with contextlib.suppress(OSError):
                words = (path / "cmdline").read_bytes()
                return words.startswith((b"snag\0_desk", b"snag\0_keeper")) and os.fsencode(
                    self.socket) in words + (path / "environ").read_bytes()
        return [int(path.name) for path in Path("/proc").glob("[0-9]*") if is_ours(path)]

    def faults(self):
        return [event for event in self.events() if event["type"] == "fault"]


def start_site(servers, identity=None, *more, **options):
    """hosts/site.js. With no identity it speaks HTTP/2 in the clear."""
    address = servers.new_address()
    files = [identity.cert, identity.key] if identity else []
    server = servers.launch("site", address, [NODE, HOSTS / "site.js", address[1], *files, *more],
                            **options)
    server.base = f"{'https' if identity else 'http'}://localhost:{address[1]}"
    return server


def curl(pki, *arguments):
    return ["curl", "-sS", "-4", "--max-time", 30, "--cacert", pki.ca.cert, *arguments]


class ThreadedServer:
    """Calls `serve(sock)` for each client, in this process. `accepted` counts them."""

    def __init__(self, serve):
        self._listener = listen()
        self._listener.settimeout(None)
        self.port = self._listener.getsockname()[1]
        self.accepted = 0
        threading.Thread(target=self._accept, args=[serve], daemon=True).start()

    def _accept(self, serve):
        def attend(sock):
            with sock, contextlib.suppress(OSError):
                serve(sock)

        with contextlib.suppress(OSError):
            while True:
                sock = self._listener.accept()[0]
                self.accepted += 1
                threading.Thread(target=attend, args=[sock], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def read_head(sock):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := sock.recv(1)):
        head += byte
    return head


def tunnel(sock):
    """A CONNECT proxy's work. Whatever the name, it dials this machine."""
    if not (head := read_head(sock)):
        return
    port = int(head.split()[1].rpartition(b":")[2])

    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    with socket.create_connection(("127.0.0.1", port)) as far:
        sock.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        back = threading.Thread(target=copy, args=[far, sock], daemon=True)
        back.start()
        copy(sock, far)
        back.join()
