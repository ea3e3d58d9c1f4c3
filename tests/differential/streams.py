"""The bytes that generated programs send: one blob, of which each stream is a part."""

import itertools
import random
from typing import NamedTuple

from support.site import noise

SIZES = [0, 3, 100, 5000, 90_000]
PADDINGS = [b"x"] * 5 + [b"x" * 130_000]  # A head may be more than the kernel's buffer holds.


class Stream(NamedTuple):
    start: int  # in BLOB
    size: int
    message_ends: list  # from its start; empty if it has no messages


def _messages(head):
    dice = random.Random(head)
    return [head + b"X-Pad: %s\r\nContent-Length: %d\r\n\r\n" % (dice.choice(PADDINGS), size)
            + noise(size) for size in dice.choices(SIZES, k=60)]


# No byte of the noise could begin a request, which an HTTP rule would hold for a second.
_PARTS = {
    "noise": [bytes(byte | 0x80 for byte in noise(1_500_000))],
    "requests": _messages(b"POST /order HTTP/1.1\r\nHost: shop\r\n"),
    "responses": _messages(b"HTTP/1.1 200 OK\r\n"),
}

BLOB = b""
STREAMS = {}
for _name, _parts in _PARTS.items():
    _ends = list(itertools.accumulate(map(len, _parts)))
    STREAMS[_name] = Stream(len(BLOB), _ends[-1], _ends if len(_ends) > 1 else [])
    BLOB += b"".join(_parts)
