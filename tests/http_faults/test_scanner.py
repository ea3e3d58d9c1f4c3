"""snag's framing scanner takes whatever h11 takes, and ends each message at the same byte."""

import os
import random

import h11
import pytest

from support.build import program
from support.processes import run

CASES_PER_SEED = 5000
FIELDS = [b"Content-Length: 3\r\n\r\nabc", b"A: b\r\n c\r\nContent-Length: 0\r\n\r\n",
          b"Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
          b"2;x\r\nab\r\n1\r\nc\r\n0\r\nA: b\r\n\r\n"]
STARTS = {"up": [b"GET /a?b HTTP/1.1\r\nHost: h\r\n", b"PROPFIND * HTTP/1.0\r\n"],
          "down": [b"HTTP/1.1 200 OK\r\n", b"HTTP/1.0 404\r\n", b"HTTP/1.1 304 \r\n"]}
PIECES = [b"", b"\r", b"\n", b"\r\n", b" ", b"\t", b":", b",", b";", b"0", b"3", b"a", b"Z",
          b"\xff", b", 3", b"Content-Length: 3\r\n"]


def damaged(rng, direction):
    data = rng.choice(STARTS[direction]) + rng.choice(FIELDS)
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(data))
        data = data[:at] + rng.choice(PIECES) + data[at + rng.randint(0, 2):]
    return data


def is_beyond_snag(head):
    """What snag leaves alone on purpose."""
    if isinstance(head, h11.Request):
        names = {name for name, _ in head.headers}
        if not (head.method.isalpha() and head.method.isupper()):
            return True
        if {b"content-length", b"transfer-encoding"} <= names:
            return True
    return not head.http_version.startswith(b"1.")


def framed_by_h11(direction, data):
    """The first message as the driver would describe it, or None if there is none to compare."""
    connection = h11.Connection(h11.SERVER if direction == "up" else h11.CLIENT)
    if direction == "down":
        connection.send(h11.Request(method="GET", target="/", headers=[("Host", "h")]))
    connection.receive_data(data)
    body = b""
    try:
        while not isinstance(event := connection.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA or isinstance(event, h11.InformationalResponse):
                return None
            if isinstance(event, h11.Data):
                body += event.data
            elif is_beyond_snag(event):
                return None
    except h11.RemoteProtocolError:
        return None
    return f"{len(data) - len(connection.trailing_data[0])}+{len(body)} "


def has_loose_chunks(data):
    """Older versions of h11 take any two bytes for the line end after a chunk."""
    return b"chunked" in data and not data.count(b"\nab\r\n1\r\nc\r\n0")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SNAG_PROPERTY_SEEDS", 2))))
@pytest.mark.parametrize("direction", ["up", "down"])
def test_damaged_messages_end_where_h11_ends_them(direction, seed):
    rng = random.Random(seed)
    streams = [damaged(rng, direction) for _ in range(CASES_PER_SEED)]
    order = b"".join(b"%s %d\n%s" % (direction.encode(), len(data), data) for data in streams)
    answers = run(program("framing_driver"), input=order, text=False, check=True).stdout
    compared = [(data, found, expected)
                for data, found in zip(streams, answers.decode().splitlines(), strict=True)
                if (expected := framed_by_h11(direction, data))]
    assert len(compared) > CASES_PER_SEED / 4
    assert [case for case in compared
            if not case[1].startswith(case[2]) and not has_loose_chunks(case[0])] == []
