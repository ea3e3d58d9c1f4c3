"""A private daemon, which lives as long as its Python object is open."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .client import Client, find_binary
from .errors import SnagError

START_POLL_S = 0.005
STOP_GRACE_S = 5


def _stop(process: subprocess.Popen[Any]) -> None:
    process.terminate()
    try:
        process.wait(STOP_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


class Daemon(Client):
    """Starts `snag daemon` on a socket of its own, and is its client. Use it as a context manager.

    `arguments` go to that command. `dashboard` is HOST:PORT, where port 0 takes a free one.
    Closing it ends the programs started with `popen`, and then the daemon.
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
            command = [binary, "daemon", "--socket", self.socket, "--dashboard", dashboard]
            if seed is not None:
                command += ["--seed", str(seed)]
            self._log_path = folder / "daemon.log"
            self._last_log = ""
            with self._log_path.open("wb") as log:
                self.process = subprocess.Popen(
                    [*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            cleanup.callback(self.log)
            cleanup.callback(_stop, self.process)
            self._wait_until_ready()
            self._cleanup = cleanup.pop_all()

    def _wait_until_ready(self) -> None:
        deadline_s = time.monotonic() + self._timeout_s
        while True:
            try:
                self.state()
                return
            except SnagError:
                if self.process.poll() is not None or time.monotonic() > deadline_s:
                    raise SnagError(f"snag daemon did not start: {self.log().strip()}") from None
            time.sleep(START_POLL_S)

    def log(self) -> str:
        """What the daemon has printed so far. It can still be read after closing."""
        if self._log_path.exists():
            self._last_log = self._log_path.read_text(errors="replace")
        return self._last_log

    def popen(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """subprocess.Popen, with the program preloaded. It is ended when the daemon closes."""
        process = super().popen(command, env=env, **options)
        self._cleanup.callback(_stop, process)
        return process

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Daemon:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
