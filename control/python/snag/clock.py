"""The wall clocks of a daemon that runs with --clock."""

from __future__ import annotations

import datetime
import warnings
from typing import TYPE_CHECKING, Any, Union

from . import transport
from .errors import SnagWarning

if TYPE_CHECKING:
    from .client import Client

Duration = Union[str, float, datetime.timedelta]


def spell_duration(duration: Duration) -> str:
    """A number is in seconds."""
    if isinstance(duration, datetime.timedelta):
        duration = duration.total_seconds()
    return duration if isinstance(duration, str) else f"{duration:.6f}s"


class Clock:
    """Each change is of all clocks, or of one `node`'s. It is in force when its method returns."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def show(self) -> list[dict[str, Any]]:
        """The common clock, and then each that a node has for itself."""
        return list(self._client.request("GET", "/v1/clock")["clocks"])

    def freeze(self, *, node: str | None = None) -> None:
        self._change("freeze", None, node)

    def resume(self, *, node: str | None = None) -> None:
        self._change("resume", None, node)

    def advance(self, by: Duration, *, node: str | None = None) -> None:
        self._change("advance", spell_duration(by), node)

    def skew(self, offset: Duration, *, node: str | None = None) -> None:
        self._change("skew", spell_duration(offset), node)

    def set(self, time: str | datetime.datetime, *, node: str | None = None) -> None:
        """As elsewhere in Python, a datetime with no zone is in local time."""
        self._change("set", time if isinstance(time, str) else time.astimezone().isoformat(), node)

    def reset(self, *, node: str | None = None) -> None:
        self._change("reset", None, node)

    def _change(self, action: str, value: str | None, node: str | None) -> None:
        body = {"action": action, "value": value, "node": node}
        with transport.send(self._client.address, "POST", "/v1/clock", body) as response:
            for warning in response.headers.get_all("Snag-Warning", []):
                warnings.warn(warning, SnagWarning, stacklevel=3)
