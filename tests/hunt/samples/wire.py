"""The least of HTTP/1.1, for the sample servers of --openapi and --browse. It starts quickly."""

import json
import os
import socket
import sys
import threading
from urllib.parse import parse_qs, urlsplit

BUGS = set(sys.argv[1:])


class Request:
    def __init__(self, method, target, headers, body):
        self.method, self.target, self.headers, self.body = method, target, headers, body
        self.path = urlsplit(target).path
        self.query = parse_qs(urlsplit(target).query, keep_blank_values=True)


def read_body(stream, headers):
    if headers.get("transfer-encoding") != "chunked":
        size = int(headers.get("content-length", 0))
        body = stream.read1(size) if "one-read" in BUGS else stream.read(size)
        if len(body) < size and "one-read" not in BUGS:
            raise EOFError
        return body
    body = b""
    while size := int(stream.readline(), 16):
        body += stream.read(size + 2)[:size]
    stream.readline()
    return body


def converse(connection, answer):
    with connection, connection.makefile("rb") as stream:
        while True:
            try:
                method, target, _ = stream.readline().decode().split(" ")
                fields = [line.decode().partition(":") for line in iter(stream.readline, b"\r\n")
                          if line or sys.exit()]
                headers = {name.lower(): value.strip() for name, _, value in fields}
                request = Request(method, target, headers, read_body(stream, headers))
            except (OSError, ValueError, EOFError):
                return
            try:
                status, content, *more = answer(request)
            except Exception as error:
                status, content, more = 500, {"error": repr(error)}, ()
            is_text = isinstance(content, str)
            body = b"" if status == 204 else (content if is_text else json.dumps(content)).encode()
            kind = "text/html; charset=utf-8" if is_text else "application/json"
            head = [f"HTTP/1.1 {status} Sample", f"Content-Length: {len(body)}", *more,
                    f"Content-Type: {kind}"]
            try:
                connection.sendall("\r\n".join(head).encode() + b"\r\n\r\n" + body)
            except OSError:
                return


def accept(listener, answer):
    """`answer` takes a request, and gives a status, a page or a JSON value, and header lines."""
    while True:
        threading.Thread(target=converse, args=(listener.accept()[0], answer), daemon=True).start()


def serve(answer):
    accept(socket.create_server(("127.0.0.1", int(os.environ.get("PORT", 0)))), answer)
