"""One connection with a Peer at each end, of which one is in a preloaded process.

The monotonic clock is the same in every process, so times from both ends compare.
"""

import functools
import pickle
import subprocess

from support.build import PYTHON, ROOT
from support.peer import EOF, RESET, Peer
from support.ports import listen
from support.servers import HOSTS
from support.waiting import wait_until


class RemotePeer:
    """Has the attributes and methods of the Peer in a puppet process. One caller at a time."""

    def __init__(self, process):
        self.process = process

    def tell(self, *command):
        pickle.dump(command, self.process.stdin)
        self.process.stdin.flush()

    def ask(self, *command):
        self.tell(*command)
        result = pickle.load(self.process.stdout)
        if isinstance(result, Exception):
            raise result
        return result

    def __getattr__(self, name):
        if callable(getattr(Peer, name, None)):
            return functools.partial(self.ask, "call", name)
        return self.ask("get", name)


class Link:
    """`side` is the preloaded end: "server" or "client". `stream` is the one under test.

    After `open`, the two ends go by three pairs of names: `host` and `far`, `client` and `server`,
    and `sender` and `receiver` of that stream.
    """

    def __init__(self, snag, start, env, cleanup, address, side, stream):
        self.snag, self.address, self.side, self.stream = snag, address, side, stream
        self.is_unix = isinstance(address, str)
        self.host_sends = (side == "server") == (stream == "down")
        self._cleanup = cleanup
        self.host = RemotePeer(start(PYTHON, "-S", HOSTS / "puppet.py", stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE,
                                     env={**env, "PYTHONPATH": str(ROOT / "tests")}))
        if side == "server":
            self.host.ask("listen", address)
        else:
            self._listener = cleanup.enter_context(listen(address))

    def add(self, words, stream=None):
        """Adds a rule of one step, on the stream under test."""
        match = f"unix={self.address}" if self.is_unix else ""
        return self.snag.add(f"{match} stream={stream or self.stream} {words}")

    def open(self, *rules, receiver_reads=True):
        """Adds those rules, and then connects. Returns the rules."""
        added = [self.add(words) for words in rules]
        host_reads = receiver_reads or self.host_sends
        far_reads = receiver_reads or not self.host_sends
        if self.side == "server":
            self.client = self.far = Peer.dial(self.address, far_reads)
            self.server = self.host
            self.host.ask("accept", host_reads)
        else:
            self.host.ask("dial", self.address, host_reads)
            self.client = self.host
            self.server = self.far = Peer.accept(self._listener, far_reads)
        self._cleanup.enter_context(self.far)
        self.sender, self.receiver = ((self.host, self.far) if self.host_sends else
                                      (self.far, self.host))
        return added

    def assert_reset(self):
        """Both ends learn of a reset. A Unix socket has no RST to tell the far one with."""
        assert self.far.wait_for_end() in ((RESET, EOF) if self.is_unix else (RESET,))
        assert self.host.wait_for_end() == RESET


def wait_until_applied(rule, count=1):
    wait_until(lambda: rule.stats()["applied"] >= count, f"rule {rule.id} to apply")
