"""Clients that check every byte of every answer.

Rules cut only the clients that dial from EXPOSED, whose answers may therefore stop short. A client
that dials from SHELTERED must get each answer whole.
"""

import collections
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import h11

from support.dialogue import redis_command
from support.site import FILES, noise

SHELTERED = "127.0.0.1"
EXPOSED = "127.0.0.2"
CLIENTS_PER_SOURCE = 8
STALL_S = 30
INVENTED_STATUS = 503
INVENTED_BODY = b"invented"
ECHO_SOURCE = noise(400_000)


class SoakFailure(Exception):
    pass


def receive(sock):
    data = sock.recv(1 << 16)
    if not data:
        raise ConnectionAbortedError("the answer stopped short")
    return data


def check(data, expected, offset):
    """Checks that `data` is what `expected` has at that offset, and returns the next offset."""
    due = expected[offset:offset + len(data)]
    if data != due:
        same = next((i for i, (got, want) in enumerate(zip(data, due)) if got != want), len(due))
        raise SoakFailure(f"wrong byte at offset {offset + same} of {len(expected)}: "
                          f"{data[same:same + 60]!r}")
    return offset + len(data)


def redis_exchanges(sock, draw):
    """Yields the size of each echo. A pipeline holds up to three."""
    while True:
        payloads = [ECHO_SOURCE[draw.randrange(1000):][:draw.choice([1, 100, 5000, 300_000])]
                    for _ in range(draw.randint(1, 3))]
        sock.sendall(b"".join(redis_command(b"ECHO", payload) for payload in payloads))
        expected = b"".join(b"$%d\r\n%s\r\n" % (len(payload), payload) for payload in payloads)
        offset = 0
        while offset < len(expected):
            offset = check(receive(sock), expected, offset)
        yield from map(len, payloads)


def next_event(parser, sock):
    try:
        while (event := parser.next_event()) is h11.NEED_DATA:
            parser.receive_data(receive(sock))
    except h11.RemoteProtocolError as error:
        raise SoakFailure(f"wrong byte in the framing: {error}") from None
    return event


def http_exchanges(sock, draw):
    """Yields the size of each download, until the server announces a close."""
    parser = h11.Connection(h11.CLIENT)
    while True:
        name, = draw.choices(list(FILES), weights=[20, 5, 1])
        request = h11.Request(method="GET", target=f"/files/{name}", headers={"Host": "x"}.items())
        sock.sendall(parser.send(request) + parser.send(h11.EndOfMessage()))
        status = next_event(parser, sock).status_code
        if status not in (200, INVENTED_STATUS):
            raise SoakFailure(f"wrong byte: status {status}")
        expected, offset = FILES[name] if status == 200 else INVENTED_BODY, 0
        while isinstance(event := next_event(parser, sock), h11.Data):
            offset = check(event.data, expected, offset)
        if offset != len(expected):
            raise SoakFailure(f"a body of {len(expected)} bytes was framed as {offset}")
        yield offset
        if parser.their_state is not h11.DONE:
            return
        parser.start_next_cycle()


EXCHANGES = {"nginx": http_exchanges, "go": http_exchanges, "redis": redis_exchanges}


def run_client(name, address, source, deadline, draw):
    totals = collections.Counter()
    while time.monotonic() < deadline:
        totals["connections"] += 1
        try:
            with socket.create_connection(address, STALL_S, (source, 0)) as sock:
                for size in EXCHANGES[name](sock, draw):
                    totals.update(answers=1, bytes=size)
                    if draw.random() < 0.1 or time.monotonic() > deadline:
                        break
        except (OSError, SoakFailure) as error:
            if source != EXPOSED or not isinstance(error, ConnectionError):
                raise SoakFailure(f"{name}, client at {source}: {error}") from None
            totals["cuts"] += 1
    return totals


def run_load(name, address, duration_s, seed):
    """Returns the counts of connections, answers, their bytes, and cuts."""
    deadline = time.monotonic() + duration_s
    sources = [SHELTERED, EXPOSED] * CLIENTS_PER_SOURCE
    with ThreadPoolExecutor(len(sources)) as pool:
        clients = [pool.submit(run_client, name, address, source, deadline,
                               random.Random(f"{seed} {name} {index}"))
                   for index, source in enumerate(sources)]
    return sum((client.result() for client in clients), collections.Counter())
