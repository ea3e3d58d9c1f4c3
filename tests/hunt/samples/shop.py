"""A tiny shop and its HTTP client, for the sample programs. It imports little, to start quickly.

Run as a program, it is a server for `--server`: `shop.py [fragile]`.
"""

import os
import socket
import sys
import threading
import time

TIMEOUT_S = float(os.environ.get("SHOP_TIMEOUT_S", "1"))
CATALOGUE = b"apples, pears, plums, quinces"


class Unavailable(Exception):
    """A call failed, in a way that the caller can tell."""


class TimedOut(Unavailable):
    pass


class Shop:
    """Serves on a new port in each run."""

    def __init__(self, port=0):
        self.listener = socket.create_server(("127.0.0.1", port))
        self.port = self.listener.getsockname()[1]
        self.charges = []
        self.fragile = False

    def start(self):
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def serve(self):
        while True:
            connection, _ = self.listener.accept()
            threading.Thread(target=self.answer, args=(connection,), daemon=True).start()

    def answer(self, connection):
        with connection:
            try:
                request = connection.recv(4096)
                if request.endswith(b"\r\n\r\n"):
                    self.record(request.split()[1].decode())
                    connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
                                       b"Content-Length: %d\r\n\r\n%s"
                                       % (len(CATALOGUE), CATALOGUE))
                    connection.recv(1)
            except OSError:
                if self.fragile:
                    time.sleep(0.02)  # by now, a client that was cut off has left
                    os.abort()

    def record(self, target):
        path, _, key = target.partition("?key=")
        if path != "/charge" or (key and key in self.charges):
            return
        self.charges.append(key)
        if "SNAG_CASE_DIR" in os.environ:
            with open(os.environ["SNAG_CASE_DIR"] + "/ledger", "a") as ledger:
                ledger.write("charged\n")


def read_chunks(rest):
    body = b""
    while size := int(rest.partition(b"\r\n")[0], 16):
        rest = rest.partition(b"\r\n")[2]
        body, rest = body + rest[:size], rest[size + 2:]
    return body


def content_length(head):
    return int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0])


def is_whole(reply):
    head, end_of_head, body = reply.partition(b"\r\n\r\n")
    if b"chunked" in head.lower():
        return reply.endswith(b"\r\n0\r\n\r\n")
    return end_of_head and len(body) >= content_length(head)


def read_body(reply, check_length):
    head, _, body = reply.partition(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200 "):
        raise Unavailable(head[:12])
    if b"chunked" in head.lower():
        return read_chunks(body)
    if check_length and len(body) != content_length(head):
        raise Unavailable("short body")
    return body


def call(port, method, target, read_timeout_s=TIMEOUT_S, check_length=True):
    try:
        with socket.socket() as connection:
            connection.settimeout(TIMEOUT_S)
            connection.connect(("127.0.0.1", port))
            connection.settimeout(read_timeout_s)
            connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
            reply = b""
            while not is_whole(reply) and (piece := connection.recv(4096)):
                reply += piece
        return read_body(reply, check_length)
    except TimeoutError as error:
        raise TimedOut() from error
    except (OSError, ValueError) as error:
        raise Unavailable() from error


def find_port():
    """The port of the `--server`, or else of a shop in this process."""
    return int(os.environ.get("SNAG_SERVER_PORT") or Shop().start().port)


if __name__ == "__main__":
    shop = Shop()
    shop.fragile = "fragile" in sys.argv
    shop.serve()
