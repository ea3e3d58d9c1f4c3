"""The exceptions of this package."""

from __future__ import annotations

from typing import Any


class SnagError(Exception):
    """snag could not be found, started or reached."""


class ApiError(SnagError):
    """The daemon refused a request, and changed nothing.

    For a bad rule, `rule`, `key` and `step` (from 1) give the place, where it is known.
    """

    def __init__(self, status: int, answer: dict[str, Any]) -> None:
        super().__init__(status, answer)
        self.status = status
        self.message: str = answer["error"]
        self.rule: str | None = answer.get("rule")
        self.key: str | None = answer.get("key")
        self.step: int | None = answer.get("step")

    def __str__(self) -> str:
        return self.message


class NeverFired(AssertionError):
    """A rule that had to fire has ended without, so the test did not meet its fault."""


class SnagWarning(UserWarning):
    """The daemon has done what was asked, with a doubt."""
