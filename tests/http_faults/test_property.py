"""Random valid message streams, split at random and edited, parse to the expected messages."""

import json
import random
import subprocess
from dataclasses import dataclass, field, replace

import pytest

from http_faults.wire import read_requests, read_responses
from support.build import program

CONNECTIONS_PER_SEED = 100
FRAMING_HEADERS = {"content-length", "transfer-encoding", "connection", "accept-encoding",
                   "content-type"}
MANGLES = {
    "flip_byte": lambda body: bytes(
        byte ^ 0xff * (i == len(body) // 2) for i, byte in enumerate(body)),
    "invalid_encoding": lambda body: b"\xff\xfe" + body,
    "malformed": lambda body: b"\xff\xfe\0" + body[:16],
    "half": lambda body: body[:len(body) // 2],
}


@dataclass
class Model:
    """A message as its receiver should understand it. A body of None cannot be there."""
    start: object
    headers: dict
    body: bytes | None
    trailers: dict = field(default_factory=dict)


def letters(rng, low, high):
    """From a small alphabet, so that matches overlap and straddle splits."""
    return "".join(rng.choices("abc", k=rng.randint(low, high)))


def split(rng, data):
    mean_size = rng.choice([1, 3, 20, 1000])
    while data:
        size = rng.randint(1, 2 * mean_size - 1)
        yield data[:size]
        data = data[size:]


def random_message(rng, start, has_body):
    headers = {f"x-{letters(rng, 1, 1)}": letters(rng, 1, 9) for _ in range(rng.randint(0, 3))}
    body = letters(rng, 0, rng.choice([3, 40, 300])).encode() if has_body else None
    return Model(start, headers, body)


def serialize(rng, line, message, framings):
    lines = [line, *(f"{rng.choice([name, name.upper()])}:{rng.choice(['', ' '])}{value}"
                     for name, value in message.headers.items())]
    body = message.body or b""
    framing = rng.choice(framings) if message.body is not None else None
    if framing == "length":
        lines.insert(rng.randint(1, len(lines)), f"Content-Length: {len(body)}")
    elif framing == "chunked":
        lines.insert(rng.randint(1, len(lines)), "Transfer-Encoding: chunked")
        message.trailers = rng.choice([{}, {"x-sum": "1"}])
        body = b"".join(b"%x%s\r\n%s\r\n" % (len(chunk), rng.choice([b"", b";a=b"]), chunk)
                        for chunk in split(rng, body))
        body += b"0\r\n" + b"X-Sum: 1\r\n" * len(message.trailers) + b"\r\n"
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def on_body(change, keeps_trailers=True):
    def edit(message):
        if message.body is None:
            return message
        return replace(message, body=change(message.body),
                       trailers=message.trailers if keeps_trailers else None)
    return edit


def random_edit(rng):
    """The words of an edit, and what it does to a Model."""
    old, new, size = letters(rng, 1, 4), letters(rng, 0, 5), rng.randint(0, 50)
    name, mangle = f"x-{letters(rng, 1, 1)}", rng.choice(list(MANGLES))

    def new_body(message):
        gains_body = message.body is not None or isinstance(message.start, tuple)
        return replace(message, body=new.encode(), trailers=None) if gains_body else message

    return rng.choice([
        (f"replace=/{old}/{new}/", on_body(lambda body: body.replace(old.encode(), new.encode()))),
        (f"truncate={size}", on_body(lambda body: body[:size], False)),
        (f"mangle={mangle}", on_body(MANGLES[mangle], mangle not in ("half", "malformed"))),
        (f"rechunk={size + 1}", lambda message: message),
        (f"body={new}", new_body),
        (f"set_header={name}:{old}",
         lambda message: replace(message, headers={**message.headers, name: old})),
        (f"remove_header={name}", lambda message: replace(
            message, headers={key: text for key, text in message.headers.items() if key != name})),
    ])


class Scenario:
    """Rules and exchanges for one connection, with what each receiver should get."""

    def __init__(self, rng):
        self.rng = rng
        self.side = rng.choice(["client", "server"])
        self.edits = [(rng.choice(["/a", "/*"]), rng.choice(["up", "down", "down", "both"]),
                       *random_edit(rng)) for _ in range(rng.randint(0, 4))]
        self.rules = ["path=/answered status=503 body=abcabc", "contains=cabbac path=/b delay=1s"]
        self.rules += [f"path={path} stream={stream} {words}"
                       for path, stream, words, _ in self.edits]
        self.sent = b""
        self.replies = []  # each with the size of `sent` that the server needs first
        self.methods, self.requests, self.responses = [], [], []
        count = rng.randint(1, 5)
        for index in range(count):
            if not self.add_exchange(is_last=index == count - 1):
                break

    def edited(self, message, path, direction):
        for glob, stream, words, edit in self.edits:
            if glob in (path, "/*") and stream in (direction, "both"):
                message = edit(message)
        return message

    def add_exchange(self, is_last):
        """Returns whether the connection goes on."""
        rng = self.rng
        method, path = rng.choice(["GET", "HEAD", "POST"]), rng.choice(["/a", "/b", "/answered"])
        request = random_message(rng, (method, path), method == "POST")
        request.headers["host"] = "h"
        self.sent += serialize(rng, f"{method} {path} HTTP/1.1", request, ["length", "chunked"])
        self.methods.append(method)
        if path == "/answered":
            answer = Model(503, {}, None if method == "HEAD" else b"abcabc")
            self.responses.append(self.edited(answer, path, "down"))
            return self.side == "client"

        status = rng.choice([200, 200, 404, 204, 304])
        response = random_message(rng, status, method != "HEAD" and status in (200, 404))
        interim = rng.choice([b"", b"", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"])
        reply = serialize(rng, f"HTTP/1.1 {status} Fine", response,
                          ["length", "chunked"] + ["close"] * is_last)
        self.replies.append((len(self.sent), interim + reply))
        self.requests.append(self.edited(request, path, "up"))
        self.responses.append(self.edited(response, path, "down"))
        return True

    def orders(self):
        """Both streams in pieces, interleaved, with no response ahead of its request."""
        yield {"rules": "\n".join(self.rules), "side": self.side, "skips": self.rng.random() < 0.5}
        fed, replies, due = 0, list(self.replies), b""
        for piece in split(self.rng, self.sent):
            yield {"up": piece.hex()}
            fed += len(piece)
            while replies and replies[0][0] <= fed:
                due += replies.pop(0)[1]
            size = len(due) if fed == len(self.sent) else self.rng.randint(0, len(due))
            yield from ({"down": part.hex()} for part in split(self.rng, due[:size]))
            due = due[size:]
        yield {"up": ""}
        yield {"down": ""}


def check(messages, models):
    assert len(messages) == len(models)
    for message, model in zip(messages, models):
        headers = {name: value for name, value in message.headers.items()
                   if name not in FRAMING_HEADERS}
        assert (message.start, headers, message.body) == (model.start, model.headers,
                                                          model.body or b"")
        assert model.trailers in (None, message.trailers)


@pytest.mark.parametrize("seed", range(8))
def test_edited_streams_parse_to_the_expected_messages(seed):
    rng = random.Random(seed)
    scenarios = [Scenario(rng) for _ in range(CONNECTIONS_PER_SEED)]
    scripts = [list(scenario.orders()) for scenario in scenarios]
    lines = "\n".join(json.dumps(order) for script in scripts for order in script)
    driver = subprocess.run([program("http_driver")], input=lines, text=True, check=True,
                            stdout=subprocess.PIPE)
    results = map(json.loads, driver.stdout.splitlines())

    for scenario, script in zip(scenarios, scripts):
        emitted = [next(results) for _ in script]
        up, down = (bytes.fromhex("".join(result[name] for result in emitted))
                    for name in ("up", "down"))
        try:
            check(read_requests(up), scenario.requests)
            check(read_responses(down, scenario.methods), scenario.responses)
            assert emitted[-1]["ended"]
        except Exception as error:
            error.add_note(f"{script[0]}\n{scenario.sent}\n{scenario.replies}\n{up}\n{down}")
            raise
