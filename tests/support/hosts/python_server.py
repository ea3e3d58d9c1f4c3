"""Serves the site of support/site.py with a thread per connection: ROOT (HOST PORT | PATH)."""

import gzip
import http.server
import json
import socket
import socketserver
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])
ADDRESS = (sys.argv[2], int(sys.argv[3])) if len(sys.argv) > 3 else sys.argv[2]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = isinstance(ADDRESS, tuple)

    def log_message(self, *_):
        pass

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().split(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def send_head(self, status, headers):
        """Returns whether a body follows."""
        self.send_response(status)
        for name, value in {"X-Served-By": "python", "Content-Type": "text/plain",
                            **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        return self.command != "HEAD"

    def answer(self, body, status=200, headers=None):
        if self.send_head(status, {"Content-Length": len(body), **(headers or {})}):
            self.wfile.write(body)

    def serve(self):
        body = self.read_body()
        path = self.path.partition("?")[0]
        file = ROOT / (path[1:] or "hello")
        if path == "/echo":
            self.answer(body)
        elif path == "/headers":
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.answer(json.dumps(headers).encode(), 200, {"Content-Type": "application/json"})
        elif path.startswith("/status/"):
            self.answer(b"", int(file.name))
        elif path == "/json":
            self.answer(file.read_bytes(), 200, {"Content-Type": "application/json"})
        elif path == "/gzip" and "gzip" in self.headers.get("Accept-Encoding", ""):
            self.answer(gzip.compress(file.read_bytes()), 200, {"Content-Encoding": "gzip"})
        elif path == "/chunked":
            if self.send_head(200, {"Transfer-Encoding": "chunked"}):
                for chunk in (ROOT / "chunks").read_bytes().split(b"|") + [b""]:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        elif not file.is_file():
            self.answer(b"not found\n", 404)
        elif self.send_head(200, {"Content-Length": file.stat().st_size}):
            with file.open("rb") as content:
                self.connection.sendfile(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        if isinstance(ADDRESS, str):
            self.address_family = socket.AF_UNIX
        elif ":" in ADDRESS[0]:
            self.address_family = socket.AF_INET6
        super().__init__(ADDRESS, Handler)


Server().serve_forever()
