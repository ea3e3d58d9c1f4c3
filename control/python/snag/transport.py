"""HTTP over the daemon's Unix socket. Each request has its own connection, so threads are safe."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from typing import Any

from .errors import ApiError, SnagError


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout_s: float) -> None:
        super().__init__("snag")
        self._path = path
        self._timeout_s = timeout_s

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        # With a timeout already set, a full backlog would fail the connect instead of delaying it.
        self.sock.connect(self._path)
        self.sock.settimeout(self._timeout_s)


def send(
    socket_path: str, method: str, target: str, body: Any, timeout_s: float
) -> http.client.HTTPResponse:
    """Returns a successful response, unread. Closing it closes the connection."""
    connection = _UnixConnection(socket_path, timeout_s)
    payload = None if body is None else json.dumps(body).encode()
    try:
        # The daemon refuses an oversized body without reading it, but its answer is there.
        with contextlib.suppress(BrokenPipeError):
            connection.request(method, target, payload, {"Connection": "close"})
        response = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        raise SnagError(f"no answer from a snag daemon at {socket_path}: {error}") from error
    if response.status < 400:
        return response
    with response:
        answer = read(response)
    if not isinstance(answer, dict):
        answer = {"error": f"{response.status} {response.reason}"}
    raise ApiError(response.status, answer)


def read(response: http.client.HTTPResponse) -> Any:
    """The body: parsed if it is JSON, and otherwise text."""
    if response.headers.get_content_type() == "application/json" and response.status != 204:
        return json.load(response)
    return response.read().decode()
