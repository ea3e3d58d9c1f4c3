"""Evaluates each line of its input, and prints the value."""

import os  # noqa: F401
import socket
import sys
import time  # noqa: F401

listeners, sockets = [], []


def listen(port=0, host="127.0.0.1"):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listeners.append(socket.create_server((host, port), family=family, backlog=1000))
    return listeners[-1].getsockname()[1]


def dial(port, host="127.0.0.1", timeout_s=10):
    sockets.append(socket.create_connection((host, port), timeout_s))
    return len(sockets) - 1


def accept():
    sockets.append(listeners[-1].accept()[0])
    return len(sockets) - 1


def say(number, text):
    sockets[number].sendall(text.encode())


def hear(number, timeout_s=10):
    sockets[number].settimeout(timeout_s)
    return sockets[number].recv(999).decode()


for line in sys.stdin:
    try:
        value = eval(line)
    except OSError as error:
        value = type(error).__name__
    print(repr(value), flush=True)
