"""The control API as methods. Answers are the API's JSON, as dicts and lists."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import quote, urlencode

from . import firing, transport
from .clock import Clock, Duration, spell_duration
from .errors import ApiError, SnagError
from .events import EventStream

Json = dict[str, Any]
Action = Literal["pause", "resume", "stop", "kill", "start", "restart", "disconnect", "reconnect"]
MAX_EVENT_BACKLOG = 200
MAX_CONNECTION_PAGE = 10_000
MAX_WAIT_S = 60
POLL_S = 0.005


def find_binary(binary: str | os.PathLike[str] | None = None) -> str:
    """The snag program: `binary`, else $SNAG_BINARY, else `snag` on the PATH."""
    name = os.fspath(binary or os.environ.get("SNAG_BINARY") or "snag")
    found = shutil.which(name)
    if found is None:
        raise SnagError(f"cannot find the program {name}: put snag on the PATH, or set SNAG_BINARY")
    return os.path.abspath(found)


def _rule_route(rule_id: str) -> str:
    return "/v1/rules/" + quote(rule_id, safe="")


@dataclasses.dataclass(frozen=True)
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

    def move(self, *, before: str | None) -> None:
        self.client.move(self.id, before=before)

    def wait(self, *, times: int = 1, timeout_s: float = 30) -> None:
        """Returns once it has fired that often, or raises TimeoutError."""
        self.client.wait(self.id, times=times, timeout_s=timeout_s)

    def remove(self) -> None:
        self.client.remove(self.id)


@dataclasses.dataclass(frozen=True)
class Partition:
    """A partition that is in force. As a context manager, it is healed at the end of the block."""

    client: Client
    rule_ids: list[str]

    def heal(self) -> None:
        for rule_id in self.rule_ids:
            self.client._discard(rule_id)

    def __enter__(self) -> Partition:
        return self

    def __exit__(self, *exception: object) -> None:
        self.heal()


class Client:
    """Talks to the daemon at `socket` or `url`, else at $SNAG_URL or $SNAG_SOCKET.

    Threads may share one client.

    When a method that changes rules returns, the change is in force in every attached process.
    """

    def __init__(
        self,
        socket: str | os.PathLike[str] | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        binary: str | os.PathLike[str] | None = None,
        timeout_s: float = 30,
    ) -> None:
        if socket and url:
            raise TypeError("give a socket or a URL, not both")
        url = None if socket else url or os.environ.get("SNAG_URL")
        inherited = "" if url else os.environ.get("SNAG_SOCKET", "")
        self.socket = os.fspath(socket) if socket else inherited
        if not self.socket and not url:
            raise SnagError("no daemon is named: pass its socket, or set SNAG_SOCKET")
        self.address = (
            transport.address_of_url(url, token or os.environ.get("SNAG_TOKEN"), timeout_s)
            if url else transport.Address(self.socket, timeout_s))
        self.clock = Clock(self)
        self._watch = firing.Watch(self.stats)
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
        return transport.send(self.address, method, target, body)

    def _object(self, method: str, route: str, body: Any = None, **query: object) -> Json:
        answer: Json = self.request(method, route, body, **query)
        return answer

    # Rules

    def add(
        self,
        words: str | Sequence[str] | None = None,
        *,
        id: str | None = None,
        must_fire: bool | None = None,
        **keys: Any,
    ) -> Rule:
        """Adds a rule, given as keys or as words. One with the same `id` is replaced.

        With `must_fire`, removing it before it has fired raises NeverFired.
        """
        if words is not None and keys:
            raise TypeError("give a rule as words or as keys, not both")
        if words is not None:
            keys = {"words": words if isinstance(words, str) else list(words)}
        with self._ending([] if id is None else [id]):
            if id is None:
                added = self._object("POST", "/v1/rules", keys)
            else:
                added = self._object("PUT", _rule_route(id), keys)
        self._watch.add(added, must_fire)
        return Rule(self, added["id"], added)

    @contextlib.contextmanager
    def rule(
        self,
        words: str | Sequence[str] | None = None,
        *,
        id: str | None = None,
        must_fire: bool | None = None,
        **keys: Any,
    ) -> Iterator[Rule]:
        """Like `add`, for the length of a `with` block."""
        rule = self.add(words, id=id, must_fire=must_fire, **keys)
        try:
            yield rule
        except BaseException:
            self._watch.forget(rule.id)  # the block's own failure says more
            raise
        finally:
            self._discard(rule.id)

    @contextlib.contextmanager
    def _ending(self, rule_ids: Sequence[str] | None = None) -> Iterator[None]:
        """For a block that removes those rules, or all."""
        failure = self._watch.end(rule_ids)
        yield
        if failure:
            raise failure

    def _discard(self, rule_id: str) -> None:
        with self._ending([rule_id]):
            try:
                self.request("DELETE", _rule_route(rule_id))
            except ApiError as error:
                if error.status != 404:
                    raise

    def check_fired(self) -> None:
        """Judges the rules that have been added as if they ended now."""
        if failure := self._watch.end():
            raise failure

    def remove(self, rule_id: str) -> None:
        with self._ending([rule_id]):
            self.request("DELETE", _rule_route(rule_id))

    def move(self, rule_id: str, *, before: str | None) -> None:
        """Puts a rule in front of another, or with None last, and restarts nothing."""
        self.request("PATCH", _rule_route(rule_id), {"before": before})

    def clear(self) -> None:
        with self._ending():
            self.request("DELETE", "/v1/rules")

    def rules(self) -> list[Json]:
        return list(self._object("GET", "/v1/rules")["rules"])

    def replace(self, rules: Sequence[Json] | Json) -> None:
        """Replaces all rules at once, with a list of rules or a whole document."""
        with self._ending():
            self.request("PUT", "/v1/rules", rules)

    # State

    def state(self) -> Json:
        return self._object("GET", "/v1/state")

    def set_state(self, **changes: bool | int | str) -> Json:
        """Changes `enabled`, `spike` or `seed`, and returns the whole state.

        Setting the seed restarts each rule's draws.
        """
        return self._object("PATCH", "/v1/state", changes)

    # Nodes

    def nodes(self) -> list[Json]:
        return list(self._object("GET", "/v1/nodes")["nodes"])

    def service(self, name: str, action: Action) -> Json:
        """Returns the node once that is done, however long it takes: after `start`, it is ready."""
        patient = dataclasses.replace(self.address, timeout_s=None)
        route = "/v1/services/" + quote(name, safe="")
        with transport.send(patient, "POST", route, {"action": action}) as response:
            node: Json = transport.read(response)
            return node

    def partition(
        self,
        one: str | Sequence[str],
        other: str | Sequence[str],
        *,
        one_way: bool = False,
        duration: Duration | None = None,
    ) -> Partition:
        """Cuts the network between two groups of nodes, each a name or a list of names."""
        body: Json = {"one_way": one_way, "groups": [
            group if isinstance(group, str) else ",".join(group) for group in (one, other)]}
        if duration is not None:
            body["for"] = spell_duration(duration)
        return Partition(self, self._object("POST", "/v1/partitions", body)["rules"])

    def heal(self) -> None:
        self.request("DELETE", "/v1/partitions")

    # Observing

    def stats(self) -> Json:
        return self._object("GET", "/v1/stats")

    def reset_stats(self) -> None:
        self._watch.look()
        self.request("DELETE", "/v1/stats")

    def connections(self, *, faulted: bool = False, search: str = "") -> list[Json]:
        """The open connections, oldest first; with `faulted`, those under a rule.

        `search` keeps those that have all its words, as in the dashboard.
        """
        query = {"faulted": "yes"} if faulted else {}
        if search:
            query["search"] = search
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

    def _command(self, verb: str, name: str | None) -> list[str]:
        if not self.socket:
            raise SnagError("a program attaches through the daemon's socket, and not its URL")
        return [self.binary, verb, "--socket", self.socket, *(["--name", name] if name else [])]

    def environment(
        self, base: Mapping[str, str] | None = None, *, name: str | None = None
    ) -> dict[str, str]:
        """`base` (default: os.environ), with what puts a program under this daemon."""
        base = os.environ if base is None else base
        command = [*self._command("env", name), "--json"]
        result = subprocess.run(command, env=base, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SnagError(f"snag env failed: {result.stderr.strip()}")
        return {**base, **json.loads(result.stdout)}

    def popen(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        name: str | None = None,
        relay: bool = False,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """subprocess.Popen, with the program preloaded.

        With a `name` or the `relay`, the process is a `snag run` that stands in for the program.
        """
        if not name and not relay:
            return subprocess.Popen(command, env=self.environment(env), **options)
        words = [command] if isinstance(command, str) else [os.fspath(word) for word in command]
        shell = ["/bin/sh", "-c"] if options.pop("shell", False) else []
        process = subprocess.Popen([*self._command("run", name), "--attach", "--quiet",
                                    *["--relay"] * relay, "--", *shell, *words], env=env, **options)
        while name and process.poll() is None and not any(
                node["name"] == name and node["kind"] != "name" for node in self.nodes()):
            time.sleep(POLL_S)
        return process
