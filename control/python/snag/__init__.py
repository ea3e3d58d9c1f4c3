"""Steer snag from Python: `Client` talks to a running daemon, and `Daemon` starts its own."""

from .client import Client, Partition, Rule
from .clock import Clock
from .daemon import Daemon, Session
from .errors import ApiError, NeverFired, SnagError, SnagWarning
from .events import EventStream

__all__ = ["ApiError", "Client", "Clock", "Daemon", "EventStream", "NeverFired", "Partition",
           "Rule", "Session", "SnagError", "SnagWarning"]
