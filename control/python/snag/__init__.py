"""Steer snag from Python: `Client` talks to a running daemon, and `Daemon` starts its own."""

from .client import Client, Rule
from .daemon import Daemon
from .errors import ApiError, SnagError
from .events import EventStream

__all__ = ["ApiError", "Client", "Daemon", "EventStream", "Rule", "SnagError"]
