"""The daemon's server-sent events, as an iterator."""

from __future__ import annotations

import http.client
import json
import time
from typing import Any


class EventStream:
    """Yields each event as a dict, until the daemon ends. Use it as a context manager.

    It is subscribed from its creation, so it misses nothing that happens before the first `next`.
    `next` raises TimeoutError after `timeout_s` without an event; None waits for ever.
    """

    def __init__(self, response: http.client.HTTPResponse, timeout_s: float | None) -> None:
        self._response = response
        self._timeout_s = timeout_s

    def __iter__(self) -> EventStream:
        return self

    def __next__(self) -> dict[str, Any]:
        started_s = time.monotonic()
        for line in self._response:
            if line.startswith(b"data:"):
                event: dict[str, Any] = json.loads(line[len(b"data:"):])
                if event["type"] != "tick":
                    return event
            # The daemon ticks every second, which bounds each wait for a line.
            if self._timeout_s is not None and time.monotonic() - started_s >= self._timeout_s:
                raise TimeoutError(f"no event from snag within {self._timeout_s} s")
        raise StopIteration

    def close(self) -> None:
        self._response.close()

    def __enter__(self) -> EventStream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
