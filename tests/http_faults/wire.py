"""Reads recorded HTTP/1.x streams with h11, which shares no code with snag's parser."""

from typing import NamedTuple

import h11


class Message(NamedTuple):
    start: object  # a response's status, or a request's (method, target)
    headers: dict  # by lower-case name
    body: bytes
    trailers: dict


def _fields(event):
    return {name.decode(): value.decode("latin-1") for name, value in event.headers}


def _next_message(connection):
    head, body = None, b""
    while not isinstance(event := connection.next_event(), h11.EndOfMessage):
        assert event not in (h11.NEED_DATA, h11.PAUSED), f"the message broke off after {head}"
        if isinstance(event, h11.Data):
            body += event.data
        else:
            head = event
    headers = _fields(head)
    assert not {"content-length", "transfer-encoding"} <= headers.keys()
    start = (head.status_code if isinstance(head, h11.Response) else
             (head.method.decode(), head.target.decode()))
    return Message(start, headers, bytes(body), _fields(event)), connection.trailing_data[0]


def read_responses(data, methods):
    """The final responses to requests with those methods, which must be all of a closed stream."""
    responses = []
    for method in methods:
        connection = h11.Connection(h11.CLIENT)
        connection.send(h11.Request(method=method, target="/", headers=[("Host", "h")]))
        connection.receive_data(data)
        connection.receive_data(b"")
        response, data = _next_message(connection)
        responses.append(response)
    assert data == b""
    return responses


def read_requests(data):
    requests = []
    while data:
        connection = h11.Connection(h11.SERVER)
        connection.receive_data(data)
        request, data = _next_message(connection)
        requests.append(request)
    return requests


def request_bytes(path, method="GET", headers=(), body=b"", close=False):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", *headers]
    lines += [f"Content-Length: {len(body)}"] * bool(body) + ["Connection: close"] * close
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body
