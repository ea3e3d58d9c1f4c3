"""Makes a small program from a seed: a list of steps for actors and for the peers of their sockets.

It keeps a model of what the kernel would hold, and makes only steps whose result no timing changes.
"""

import bisect
import random
import signal
from dataclasses import dataclass, field

from differential.streams import STREAMS

ROOT = 0  # the actor that only starts and reaps the others
SIZES = [1, 2, 7, 100, 1000, 5000, 20_000, 70_000, 300_000]
# So much has arrived as soon as it is sent, whatever the buffers.
SURE_BYTES = 16_000

WRITES = ["write", "writev", "send", "sendmsg", "sendfile", "poll"]
READS = ["read", "readv", "waitall", "poll", "select", "edge", "oneshot"]
FORKS = ["fork", "fork", "_Fork", "clone", "spawn", "vfork"]
ENDINGS = [("exit", 0), ("exit", 3), ("_exit", 4), ("quick_exit", 5), ("exit_group", 6),
           ("kill", signal.SIGTERM), ("kill", signal.SIGRTMIN + 1), ("resethand", signal.SIGINT)]


@dataclass(eq=False)
class Connection:
    number: int
    side: str
    family: str
    input: str  # names in STREAMS
    output: str
    sent: int = 0  # by the peer
    read: int = 0
    written: int = 0
    seen: int = 0  # by the peer, for certain
    is_shut: bool = False
    peer_end: str | None = None


@dataclass(eq=False)
class Descriptor:
    name: int
    connection: Connection
    closes_on_exec: bool = False
    is_registered: bool = False


@dataclass(eq=False)
class Actor:
    name: int
    parent: int
    descriptors: list = field(default_factory=list)


def count_messages(stream, size):
    return bisect.bisect_right(STREAMS[stream].message_ends, size)


def message_end(stream, size):
    """The first place from `size` on at which a message ends."""
    ends = STREAMS[stream].message_ends
    return ends[bisect.bisect_left(ends, size)] if ends and size else size


def lossless_rule(dice):
    stream = f"stream={dice.choice(['down', 'up', 'both', 'both'])}"
    effect = dice.choice([
        f"delay={dice.choice([300, 1000, 3000, 8000])}us", "delay=2ms", "jitter=3ms",
        "bandwidth=20MB/s", "drip=9000B/1ms", "delay=1ms drip=70kB/2ms", "close_delay=3ms"])
    return dice.choice([
        *[f"{stream} {effect}"] * 6, f"after=1kB {stream} {effect}",
        f"every=6ms duration=3ms {stream} {effect}", f"contains=never {stream} {effect}",
        f"contains=POST {stream} {effect}", f"path=/order {stream} {effect}",
        f"path=/never {stream} {effect}", "path=/never status=503",
        # A close is a FIN under a hang of the input, which never arrived.
        "side=server every=8ms duration=4ms cut=hang"])


def lossless_rules(dice):
    rules = [lossless_rule(dice) for _ in range(dice.choice([1, 1, 2]))]
    return rules + [f"unix=* {rule}" for rule in rules]


class Generator:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.steps = []
        self.names = iter(range(1, 1000))
        self.actors = []
        self.connections = []

    def emit(self, *step):
        self.steps.append(step)

    def program(self):
        moves = {self.open: 2, self.peer_send: 9, self.write: 12, self.read: 12, self.peek: 2,
                 self.wait: 3, self.register: 2, self.epoll: 3, self.duplicate: 3, self.close: 3,
                 self.shut_down: 1, self.peer_finish: 1, self.sync: 2, self.fork: 5,
                 self.execute: 1, self.daemonize: 0.5, self.hand_over: 2, self.end: 1.5,
                 self.tick: 0.5, self.change_rules: 1, self.pause: 2}
        self.emit("rules", lossless_rules(self.dice))
        self.fork(Actor(ROOT, ROOT), None)
        for move in self.dice.choices(list(moves), moves.values(), k=self.dice.randint(5, 45)):
            if not self.actors:
                break
            actor = self.dice.choice(self.actors)
            if actor.descriptors:
                move(actor, self.dice.choice(actor.descriptors))
            else:
                self.open(actor, None)
        while self.actors:
            self.end(self.dice.choice(self.actors), None)
        return self.steps

    def open(self, actor, _):
        if len(self.connections) == 3:
            return
        side = self.dice.choice(["server", "server", "client"])
        streams = ("requests", "responses") if side == "server" else ("responses", "requests")
        connection = Connection(len(self.connections), side,
                                self.dice.choice(["ipv4", "ipv4", "ipv6", "unix"]),
                                *self.dice.choice([streams, *[("noise", "noise")] * 2]))
        self.connections.append(connection)
        actor.descriptors.append(Descriptor(next(self.names), connection))
        self.emit("open", actor.name, actor.descriptors[-1].name, side, connection.family)

    def limit(self, stream, requests_through):
        """How far a stream may go: a response follows its request."""
        if stream != "responses":
            return STREAMS[stream].size
        return ([0] + STREAMS[stream].message_ends)[count_messages("requests", requests_through)]

    def peer_send(self, _, descriptor):
        connection = descriptor.connection
        limit = self.limit(connection.input, connection.seen)
        end = message_end(connection.input, min(connection.sent + self.dice.choice(SIZES), limit))
        if not connection.peer_end and end > connection.sent:
            self.emit("peer_send", connection.number,
                      STREAMS[connection.input].start + connection.sent, end - connection.sent)
            connection.sent = end

    def write(self, actor, descriptor, size=None):
        connection = descriptor.connection
        size = size or min(self.dice.choice(SIZES),
                           self.limit(connection.output, connection.read) - connection.written)
        if size <= 0 or connection.peer_end in ("close", "reset"):
            return
        # The others would raise SIGPIPE.
        how = self.dice.choice(["send", "sendmsg"] if connection.is_shut else WRITES)
        self.emit("call", actor.name, "write", how, descriptor.name,
                  STREAMS[connection.output].start + connection.written, size)
        connection.written += 0 if connection.is_shut else size

    def read(self, actor, descriptor, size=None):
        connection = descriptor.connection
        unread = connection.sent - connection.read
        size = size or min(self.dice.choice(SIZES), unread + bool(connection.peer_end))
        if size:
            self.emit("call", actor.name, "read", self.dice.choice(READS), descriptor.name, size)
            connection.read += min(size, unread)

    def peek(self, actor, descriptor):
        connection = descriptor.connection
        # The kernel's Unix sockets do not wait for all of a peek.
        size = min(self.dice.choice(SIZES), connection.sent - connection.read, SURE_BYTES,
                   1 if connection.family == "unix" else SURE_BYTES)
        if size:
            self.emit("call", actor.name, "read", "peek", descriptor.name, size)

    @staticmethod
    def is_readable(connection):
        return connection.sent > connection.read or bool(connection.peer_end)

    def wait(self, actor, descriptor):
        self.emit("call", actor.name, "wait", self.dice.choice(["poll", "select"]),
                  descriptor.name, int(self.is_readable(descriptor.connection)))

    def register(self, actor, descriptor):
        self.emit("call", actor.name, "register", "del" if descriptor.is_registered else "add",
                  descriptor.name, descriptor.connection.number)
        descriptor.is_registered ^= True

    def epoll(self, actor, descriptor):
        if not descriptor.is_registered:
            self.register(actor, descriptor)
        ready = {each.connection.number for each in actor.descriptors
                 if each.is_registered and self.is_readable(each.connection)}
        self.emit("epoll", actor.name, sum(1 << number for number in ready))

    def duplicate(self, actor, descriptor):
        how = self.dice.choice(["dup", "fcntl", "dup2"])
        target = self.dice.choice(actor.descriptors)
        copy = Descriptor(next(self.names), descriptor.connection, how == "fcntl")
        if how != "dup2":
            self.emit("dup", actor.name, how, descriptor.name, copy.name, None)
        elif target is not descriptor:
            self.release(actor, [target],
                         ("dup", actor.name, how, descriptor.name, copy.name, target.name))
        else:
            return
        actor.descriptors.append(copy)

    def sync(self, actor, descriptor):
        """Waits until the peer has all that was written. An HTTP rule may hold part of a head."""
        connection = descriptor.connection
        rest = message_end(connection.output, connection.written) - connection.written
        if rest and not connection.is_shut:
            self.write(actor, descriptor, rest)
        if connection.written > connection.seen:
            self.emit("peer_wait", connection.number, connection.written)
        connection.seen = connection.written

    def release(self, actor, descriptors, *steps):
        """Emits steps by which the actor loses those descriptors."""
        kept = {each.connection for other in self.actors for each in other.descriptors
                if other is not actor or each not in descriptors}
        last = {each.connection: each for each in descriptors if each.connection not in kept}
        for descriptor in descriptors:
            if descriptor.is_registered:
                self.register(actor, descriptor)
        # A close with unread input is a reset, which drops whatever is still on its way.
        for connection, descriptor in last.items():
            if connection.sent - connection.read > SURE_BYTES:
                self.read(actor, descriptor, connection.sent - connection.read - 5)
            if connection.sent > connection.read:
                self.emit("peer_flush", connection.number, connection.sent - connection.read - 1)
                if connection.written - connection.seen > SURE_BYTES or connection.is_shut:
                    self.sync(actor, descriptor)
                if connection.is_shut and connection.family == "unix":
                    self.emit("peer_wait", connection.number, connection.written + 1)
        self.steps += steps
        actor.descriptors = [each for each in actor.descriptors if each not in descriptors]

    def close(self, actor, descriptor):
        self.release(actor, [descriptor],
                     ("call", actor.name, "close",
                      self.dice.choice(["close", "close", "syscall", "close_range"]),
                      descriptor.name))

    def shut_down(self, actor, descriptor):
        if not descriptor.connection.is_shut and descriptor.connection.peer_end in (None, "shut"):
            self.emit("call", actor.name, "shutdown", "-", descriptor.name)
            descriptor.connection.is_shut = True

    def peer_finish(self, actor, descriptor):
        connection = descriptor.connection
        how = self.dice.choice(["shut", "shut", "close", "reset"])
        if connection.peer_end or (how == "reset" and connection.is_shut):
            return
        if how != "shut":
            self.sync(actor, descriptor)
            if connection.sent - connection.read > SURE_BYTES:
                self.read(actor, descriptor, connection.sent - connection.read - 5)
        self.emit("peer_finish", connection.number, how)
        connection.peer_end = how

    def fork(self, actor, _):
        if len(self.actors) == 4:
            return
        how = self.dice.choice(FORKS)
        child = Actor(next(self.names), actor.name, [
            Descriptor(each.name, each.connection, each.closes_on_exec)
            for each in actor.descriptors
            if not (each.closes_on_exec and how in ("spawn", "vfork"))])
        self.actors.append(child)
        self.emit("fork", actor.name, how, child.name)

    def execute(self, actor, _):
        self.release(actor, [each for each in actor.descriptors if each.closes_on_exec],
                     ("exec", actor.name))
        for descriptor in actor.descriptors:
            descriptor.is_registered = False

    def orphan_children(self, actor):
        for other in self.actors:
            if other.parent == actor.name:
                other.parent = ROOT

    def daemonize(self, actor, _):
        self.emit("daemon", actor.name, actor.parent)
        self.orphan_children(actor)
        actor.parent = ROOT

    def hand_over(self, actor, descriptor):
        receiver = self.dice.choice(self.actors)
        copy = Descriptor(next(self.names), descriptor.connection)
        self.emit("pass", actor.name, descriptor.name, receiver.name, copy.name)
        receiver.descriptors.append(copy)

    def end(self, actor, _):
        self.release(actor, actor.descriptors,
                     ("end", actor.name, actor.parent, *self.dice.choice(ENDINGS)))
        self.actors.remove(actor)
        self.orphan_children(actor)

    def tick(self, actor, _):
        self.emit("tick", actor.name)

    def change_rules(self, *_):
        self.emit("rules", self.dice.choice([[], lossless_rules(self.dice)]))

    def pause(self, *_):
        self.emit("pause", self.dice.choice([0.001, 0.004, 0.01]))


def generate(seed):
    return Generator(seed).program()
