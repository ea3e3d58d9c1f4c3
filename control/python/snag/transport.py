"""HTTP to a daemon. Each request has its own connection, so threads are safe."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .errors import ApiError, SnagError

DEFAULT_PORT = 7624


@dataclass(frozen=True)
class Address:
    """A Unix socket's path, or with a token HOST:PORT."""

    place: str
    timeout_s: float | None
    token: str | None = field(default=None, repr=False)


def address_of_url(url: str, token: str | None, timeout_s: float) -> Address:
    """The URL that a daemon prints has its token."""
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme != "http" or not parts.hostname or len(url.replace(",", " ").split()) > 1:
        raise SnagError(f"{url.partition('?')[0]} is not one daemon's URL, as http://HOST:PORT is")
    token = parse_qs(parts.query).get("token", [token or ""])[0].strip()
    if not token:
        raise SnagError(f"{url} needs the daemon's token: pass it, or set SNAG_TOKEN")
    return Address(parts.netloc + ("" if parts.port else f":{DEFAULT_PORT}"), timeout_s, token)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout_s: float | None) -> None:
        super().__init__("snag")
        self._path = path
        self._timeout_s = timeout_s

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        # With a timeout already set, a full backlog would fail the connect instead of delaying it.
        self.sock.connect(self._path)
        self.sock.settimeout(self._timeout_s)


def send(address: Address, method: str, target: str, body: Any) -> http.client.HTTPResponse:
    """Returns a successful response, unread. Closing it closes the connection."""
    headers = {"Connection": "close"}
    connection: http.client.HTTPConnection = _UnixConnection(address.place, address.timeout_s)
    if address.token:
        headers["Authorization"] = f"Bearer {address.token}"
        connection = http.client.HTTPConnection(address.place, timeout=address.timeout_s)
    payload = None if body is None else json.dumps(body).encode()
    try:
        # The daemon refuses an oversized body without reading it, but its answer is there.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.request(method, target, payload, headers)
        response = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        raise SnagError(f"no answer from a snag daemon at {address.place}: {error}") from error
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
