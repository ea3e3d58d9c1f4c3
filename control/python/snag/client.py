"""The control API as methods. Answers are the API's JSON, as dicts and lists."""

from __future__ import annotations

import contextlib
import http.client
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from . import transport
from .errors import ApiError, SnagError
from .events import EventStream

Json = dict[str, Any]
MAX_EVENT_BACKLOG = 200
MAX_CONNECTION_PAGE = 10_000
MAX_WAIT_S = 60


def find_binary(binary: str | os.PathLike[str] | None = None) -> str:
    """The snag program: `binary`, else $SNAG_BINARY, else `snag` on the PATH."""
    name = os.fspath(binary or os.environ.get("SNAG_BINARY") or "snag")
    found = shutil.which(name)
    if found is None:
        raise SnagError(f"cannot find the program {name}: put snag on the PATH, or set SNAG_BINARY")
    return os.path.abspath(found)


def _rule_route(rule_id: str) -> str:
    return "/v1/rules/" + quote(rule_id, safe="")


@dataclass(frozen=True)
class Rule:
    """A rule that was added. `keys` is its canonical form at that time."""

    client: Client
    id: str
    keys: Json

    def stats(self) -> Json:
        """Its `matched`, `applied`, `active` and `skipped` counters, and its `step`."""
        counters: Json = self.client.stats()["rules"][self.id]
        return counters

    def adjust(self, **changes: bool | float | str) -> None:
        """Changes `enabled` or `probability`, and restarts nothing."""
        self.client.request("PATCH", _rule_route(self.id), changes)

    def wait(self, *, times: int = 1, timeout_s: float = 30) -> None:
        """Returns once it has fired that often, or raises TimeoutError."""
        self.client.wait(self.id, times=times, timeout_s=timeout_s)

    def remove(self) -> None:
        self.client.remove(self.id)


class Client:
    """Talks to the daemon at `socket`, else at $SNAG_SOCKET. Threads may share one client.

    When a method that changes rules returns, the change is in force in every attached process.
    """

    def __init__(
        self,
        socket: str | os.PathLike[str] | None = None,
        *,
        binary: str | os.PathLike[str] | None = None,
        timeout_s: float = 30,
    ) -> None:
        self.socket = os.fspath(socket) if socket else os.environ.get("SNAG_SOCKET", "")
        if not self.socket:
            raise SnagError("no daemon is named: pass its socket, or set SNAG_SOCKET")
        self._binary = binary
        self._timeout_s = timeout_s

    @property
    def binary(self) -> str:
        return find_binary(self._binary)

    def request(self, method: str, route: str, body: Any = None, **query: object) -> Any:
        """Calls any route. Returns its JSON or text, or raises ApiError."""
        with self._send(method, route, body, query) as response:
            return transport.read(response)

    def _send(
        self, method: str, route: str, body: Any, query: Mapping[str, object]
    ) -> http.client.HTTPResponse:
        target = f"{route}?{urlencode(query)}" if query else route
        return transport.send(self.socket, method, target, body, self._timeout_s)

    def _object(self, method: str, route: str, body: Any = None, **query: object) -> Json:
        answer: Json = self.request(method, route, body, **query)
        return answer

    # Rules

    def add(
        self, words: str | Sequence[str] | None = None, *, id: str | None = None, **keys: Any
    ) -> Rule:
        """Adds a rule, given as keys or as words. One with the same `id` is replaced."""
        if words is not None and keys:
            raise TypeError("give a rule as words or as keys, not both")
        if words is not None:
            keys = {"words": words if isinstance(words, str) else list(words)}
        if id is None:
            added = self._object("POST", "/v1/rules", keys)
        else:
            added = self._object("PUT", _rule_route(id), keys)
        return Rule(self, added["id"], added)

    @contextlib.contextmanager
    def rule(
        self, words: str | Sequence[str] | None = None, *, id: str | None = None, **keys: Any
    ) -> Iterator[Rule]:
        """Like `add`, for the length of a `with` block."""
        rule = self.add(words, id=id, **keys)
        try:
            yield rule
        finally:
            try:
                rule.remove()
            except ApiError as error:
                if error.status != 404:
                    raise

    def remove(self, rule_id: str) -> None:
        self.request("DELETE", _rule_route(rule_id))

    def clear(self) -> None:
        self.request("DELETE", "/v1/rules")

    def rules(self) -> list[Json]:
        return list(self._object("GET", "/v1/rules")["rules"])

    def replace(self, rules: Sequence[Json] | Json) -> None:
        """Replaces all rules at once, with a list of rules or a whole document."""
        self.request("PUT", "/v1/rules", rules)

    # State

    def state(self) -> Json:
        return self._object("GET", "/v1/state")

    def set_state(self, **changes: bool | int | str) -> Json:
        """Changes `enabled`, `spike` or `seed`, and returns the whole state."""
        return self._object("PATCH", "/v1/state", changes)

    # Observing

    def stats(self) -> Json:
        return self._object("GET", "/v1/stats")

    def reset_stats(self) -> None:
        self.request("DELETE", "/v1/stats")

    def connections(self, *, faulted: bool = False) -> list[Json]:
        """The open connections, oldest first; with `faulted`, those under a rule."""
        query = {"faulted": "yes"} if faulted else {}
        found: list[Json] = []
        while True:
            page = self._object(
                "GET", "/v1/connections", limit=MAX_CONNECTION_PAGE, offset=len(found), **query
            )["connections"]
            found += page
            if len(page) < MAX_CONNECTION_PAGE:
                return found

    def cut(self, connection_id: int | None = None, **keys: Any) -> list[int]:
        """Resets one connection, or all that match keys select. Returns their ids."""
        if (connection_id is None) == (not keys):
            raise TypeError("give a connection's id, or match keys")
        if connection_id is None:
            return list(self._object("POST", "/v1/cut", keys)["connections"])
        self.request("DELETE", f"/v1/connections/{connection_id:d}")
        return [connection_id]

    def wait(self, rule_id: str, *, times: int = 1, timeout_s: float = 30) -> None:
        """Returns once the rule has fired that often, or raises TimeoutError."""
        deadline = time.monotonic() + timeout_s
        while True:
            left_s = max(0, min(deadline - time.monotonic(), self._timeout_s / 2, MAX_WAIT_S))
            answer = self._object("GET", "/v1/wait/" + quote(rule_id, safe=""), times=times,
                                  timeout=f"{math.ceil(left_s * 1000)}ms")
            if answer["fired"]:
                return
            if time.monotonic() >= deadline:
                raise TimeoutError(f"rule {rule_id} has fired {answer['applied']} of {times} times")

    def events(self) -> list[Json]:
        """The latest 200 events, oldest first."""
        with self._subscribe(None, backlog=MAX_EVENT_BACKLOG, follow="no") as stream:
            return list(stream)

    def follow(self, *, backlog: int = 0, timeout_s: float | None = None) -> EventStream:
        """Subscribes to events from now on, starting with `backlog` recent ones."""
        return self._subscribe(timeout_s, backlog=backlog, ticks="yes")

    def _subscribe(self, timeout_s: float | None, **query: object) -> EventStream:
        return EventStream(self._send("GET", "/v1/events", None, query), timeout_s)

    # Preloading

    def ca(self) -> str:
        """The CA certificate of a daemon that runs with --tls, in PEM."""
        return str(self._object("GET", "/v1/ca")["certificate"])

    def environment(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """`base` (default: os.environ), with what puts a program under this daemon."""
        base = os.environ if base is None else base
        command = [self.binary, "env", "--json", "--socket", self.socket]
        result = subprocess.run(command, env=base, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SnagError(f"snag env failed: {result.stderr.strip()}")
        return {**base, **json.loads(result.stdout)}

    def popen(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """subprocess.Popen, with the program preloaded."""
        return subprocess.Popen(command, env=self.environment(env), **options)
