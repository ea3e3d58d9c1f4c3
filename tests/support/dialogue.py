"""A request in a server's own protocol, and the bytes that its answer must hold."""

from typing import NamedTuple

from support.site import FILES


class Dialogue(NamedTuple):
    request: bytes
    payload: bytes


def http_get(path, headers=""):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode()


def redis_command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def download(server, name="1kB"):
    """Asks for one of FILES."""
    if server.name == "redis":
        return echo(server, FILES[name])
    return Dialogue(http_get(f"/files/{name}"), FILES[name])


def echo(server, payload):
    """Sends the payload, to get it back."""
    if server.name == "redis":
        return Dialogue(redis_command(b"ECHO", payload), payload)
    head = f"POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(payload)}\r\n\r\n"
    return Dialogue(head.encode() + payload, payload)


def converse(peer, dialogue):
    """On a new connection, returns how long the whole payload took to come."""
    sent_at = peer.send(dialogue.request)
    return peer.wait_for_text(dialogue.payload) - sent_at
