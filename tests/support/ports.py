"""Ports and addresses for servers that must be told where to listen."""

import random
import socket

# Below the ephemeral range, so that the kernel never hands one to a client meanwhile.
PORTS = range(12000, 32000)

_claims = []


def free_port():
    """A port that is free on both loopback addresses, and that no other test process will get.

    The claim is an abstract Unix socket named after the port, held until `release_ports`.
    """
    for port in random.SystemRandom().sample(PORTS, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0snag-tests-port-{port}")
            for host in ("127.0.0.1", "::1"):
                with socket.socket(family_of((host, port))) as probe:
                    probe.bind((host, port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise RuntimeError("no port is free on both 127.0.0.1 and ::1")


def claimed_ports():
    return len(_claims)


def release_ports(keep):
    """Gives back all but the first `keep` ports claimed."""
    while len(_claims) > keep:
        _claims.pop().close()


def as_address(where):
    """A socket address from a port on 127.0.0.1, a (host, port) pair, or a Unix socket's path."""
    if isinstance(where, int):
        return ("127.0.0.1", where)
    return where[:2] if isinstance(where, tuple) else str(where)


def family_of(address):
    if isinstance(address, str):
        return socket.AF_UNIX
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def dial(where, timeout_s=20):
    """A connected socket, without Nagle's delay."""
    address = as_address(where)
    sock = socket.socket(family_of(address))
    sock.settimeout(timeout_s)
    try:
        sock.connect(address)
    except OSError:
        sock.close()
        raise
    if sock.family != socket.AF_UNIX:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def listen(where=0, backlog=None):
    """A listening socket; by default on a port of 127.0.0.1 that the kernel picks."""
    address = as_address(where)
    sock = socket.create_server(address, family=family_of(address), backlog=backlog)
    sock.settimeout(20)
    return sock
