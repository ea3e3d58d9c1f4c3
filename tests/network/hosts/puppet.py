"""Evaluates each line of its input, and prints the value with the seconds that it took."""

import ctypes
import errno
import socket
import sys
import time

FAILURES = {socket.EAI_NONAME: "NONAME", socket.EAI_AGAIN: "AGAIN", socket.EAI_NODATA: "NODATA"}


def resolve(name, family=0):
    return sorted({entry[4][0] for entry in socket.getaddrinfo(name, 80, family)})


def old_resolve(name):
    """Whether gethostbyname itself finds it, and else h_errno."""
    libc = ctypes.CDLL(None)
    libc.gethostbyname.restype = ctypes.c_void_p
    libc.__h_errno_location.restype = ctypes.POINTER(ctypes.c_int)
    return bool(libc.gethostbyname(name.encode())) or libc.__h_errno_location()[0]


def dial(host, port, **options):
    global sock
    sock = socket.create_connection((host, port))
    for name, value in options.items():
        level = socket.SOL_SOCKET if name.startswith("SO_") else socket.IPPROTO_TCP
        sock.setsockopt(level, getattr(socket, name), value)
    return sock.getpeername()[0]


def dial_each(hosts, port):
    for host in hosts[:-1]:
        try:
            return dial(host, port)
        except OSError:
            continue
    return dial(hosts[-1], port)


for line in sys.stdin:
    began = time.monotonic()
    try:
        value = eval(line)
    except socket.gaierror as error:
        value = FAILURES[error.errno]
    except OSError as error:
        value = errno.errorcode[error.errno]
    print(repr((value, time.monotonic() - began)), flush=True)
