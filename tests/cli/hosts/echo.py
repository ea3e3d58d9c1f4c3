"""Echoes on a port of 127.0.0.1, or on a Unix socket's path."""

import contextlib
import socket
import sys
import threading


def echo(connection):
    with connection, contextlib.suppress(OSError):
        while data := connection.recv(65536):
            connection.sendall(data)


where = sys.argv[1]
listener = (socket.create_server(("127.0.0.1", int(where))) if where.isdigit()
            else socket.create_server(where, family=socket.AF_UNIX))
while True:
    threading.Thread(target=echo, args=(listener.accept()[0],), daemon=True).start()
