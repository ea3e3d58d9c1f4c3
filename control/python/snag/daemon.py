"""A daemon for as long as a Python object is open: a private one, or one that is lent."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .client import POLL_S, Client, Json, find_binary
from .errors import SnagError

STOP_GRACE_S = 5

Self = TypeVar("Self", bound="Session")


def _stop(process: subprocess.Popen[Any], is_daemon: bool = False) -> None:
    # At a second request, a daemon kills the services that have not ended.
    for end in (process.terminate, *[process.terminate] * is_daemon, process.kill):
        end()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_GRACE_S)
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


class Session(Client):
    """The use of a running daemon for a while, as by one test. Use it as a context manager.

    Closing it ends the programs started with `popen`. It then puts back the rules and the state
    that it found, resets the clocks and the stats, and resumes or starts the services that ran.
    """

    def __init__(self, socket: str | os.PathLike[str] | None = None, **options: Any) -> None:
        super().__init__(socket, **options)
        self._cleanup = contextlib.ExitStack()
        self._last_sequence = 0
        self._begin()

    def _begin(self) -> None:
        self._last_sequence = max((event.get("sequence", 0) for event in self.events()), default=0)
        running = {node["name"] for node in self.nodes()
                   if node["kind"] == "service" and node["state"] == "running"}
        rules = self.request("GET", "/v1/rules")
        self._cleanup.callback(self._restore, rules, self.state(), running)
        self.request("DELETE", "/v1/stats")

    def _restore(self, rules: Json, state: Json, running: set[str]) -> None:
        self.request("PUT", "/v1/rules", rules)
        self.set_state(enabled=state["enabled"], spike=False)
        if state["clock"]:
            self.clock.reset()
        for node in self.nodes():
            if node["name"] in running and node["state"] != "running":
                self.service(node["name"], "resume" if node["state"] == "paused" else "start")

    def events(self) -> list[Json]:
        """The latest 200 events since it began, oldest first."""
        return [event for event in super().events()
                if event.get("sequence", self._last_sequence + 1) > self._last_sequence]

    def popen(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        name: str | None = None,
        relay: bool = False,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """As Client.popen. The program is ended when this closes."""
        process = super().popen(command, env=env, name=name, relay=relay, **options)
        self._cleanup.callback(_stop, process)
        return process

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Daemon(Session):
    """Starts `snag daemon` on a socket of its own, and is its client. Use it as a context manager.

    `arguments` go to that command. `dashboard` is HOST:PORT, where port 0 takes a free one.
    It returns once each --service is ready. Closing it ends the programs started with `popen`, and
    then the daemon.
    """

    def __init__(
        self,
        *arguments: str | os.PathLike[str],
        seed: int | str | None = None,
        dashboard: str = "off",
        binary: str | os.PathLike[str] | None = None,
        timeout_s: float = 30,
    ) -> None:
        binary = find_binary(binary)
        with contextlib.ExitStack() as cleanup:
            # Not pytest's tmp_path, which can outgrow the 107 bytes of a socket's address.
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="snag-")))
            super().__init__(folder / "snag.sock", binary=binary, timeout_s=timeout_s)
            command = [binary, "daemon", "--socket", self.socket]
            if not any(os.fspath(word).split("=")[0] == "--dashboard" for word in arguments):
                command += ["--dashboard", dashboard]
            if seed is not None:
                command += ["--seed", str(seed)]
            self._log_path = folder / "daemon.log"
            self._last_log = ""
            with self._log_path.open("wb") as log:
                self.process = subprocess.Popen(
                    [*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            cleanup.callback(self.log)
            cleanup.callback(_stop, self.process, is_daemon=True)
            self._wait_until_ready()
            self._cleanup = cleanup.pop_all()

    def _begin(self) -> None:
        """A daemon of its own has nothing to be put back."""

    def _wait_until_ready(self) -> None:
        deadline_s = time.monotonic() + self._timeout_s
        while True:
            try:
                if self.state().get("ready", True):
                    return
                deadline_s = time.monotonic() + self._timeout_s
            except SnagError:
                if self.process.poll() is not None or time.monotonic() > deadline_s:
                    raise SnagError(f"snag daemon did not start: {self.log().strip()}") from None
            time.sleep(POLL_S)

    def log(self) -> str:
        """What the daemon has printed so far. It can still be read after closing."""
        if self._log_path.exists():
            self._last_log = self._log_path.read_text(errors="replace")
        return self._last_log
