"""Runs a generated program, plays the peer of each of its connections, and records all they saw."""

import contextlib
import errno
import fcntl
import hashlib
import itertools
import os
import select
import signal
import socket
import struct
import time

from differential.generator import ROOT
from differential.streams import BLOB
from support import processes
from support.build import program
from support.ports import listen

PATIENCE_S = 15
HOSTS = {"ipv4": (socket.AF_INET, "127.0.0.1"), "ipv6": (socket.AF_INET6, "::1")}

_names = (f"snag-{os.getpid()}-{number}" for number in itertools.count())


class Stuck(Exception):
    pass


class Peer:
    """Reads all the time, and sends as far as the socket takes it."""

    def __init__(self, sock):
        self.sock = sock
        sock.setblocking(False)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.unsent = memoryview(b"")
        self.shuts_down = False
        self.size = 0
        self.hash = hashlib.md5()
        self.end = None

    def serve(self):
        with contextlib.suppress(BlockingIOError):
            if self.unsent:
                self.unsent = self.unsent[self.sock.send(self.unsent):]
        if self.shuts_down and not self.unsent:
            self.shuts_down = False
            self.sock.shutdown(socket.SHUT_WR)
        try:
            while not self.end:
                data = self.sock.recv(1 << 18)
                self.size += len(data)
                self.hash.update(data)
                self.end = None if data else "FIN"
        except BlockingIOError:
            pass
        except OSError as error:
            self.end = errno.errorcode[error.errno]

    def is_flushed(self, spare_bytes):
        if self.unsent or self.sock.family == socket.AF_UNIX:
            return not self.unsent
        unsent = fcntl.ioctl(self.sock, 0x894B, bytes(4))  # SIOCOUTQNSD
        return struct.unpack("i", unsent)[0] <= spare_bytes


class Performance:
    """One run. `env` puts the actors under `snag`, whose rules are set only if `faults`."""

    def __init__(self, stack, env, snag, faults):
        self.stack, self.snag, self.faults = stack, snag, faults
        self.record = []
        self.peers = []
        self.channels, self.pids, self.fds = {}, {}, {}
        name = next(_names)
        self.door = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        self.door.bind(f"\0{name}")
        self.door.listen()
        data = os.memfd_create("data")
        os.write(data, BLOB)
        ends = socket.socketpair(type=socket.SOCK_DGRAM)
        passage = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 200) for end in ends]
        stack.callback(self.clear_up, processes.start(
            program("actor"), name, data, passage[0], env=env, pass_fds=[data, *passage]))
        for fd in (data, *passage, *(end.detach() for end in ends)):
            os.close(fd)
        self.welcome(ROOT)
        self.ask(ROOT, "adopt", "-")

    def clear_up(self, root):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for pid in processes.family(root.pid):
                os.kill(pid, signal.SIGKILL)
        processes.stop(root)

    def serve_until(self, condition, channel=None):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            peers = [peer for peer in self.peers if peer.sock.fileno() >= 0]
            for peer in peers:
                peer.serve()
            if condition():
                return
            if time.monotonic() > deadline:
                raise Stuck
            select.select([peer.sock for peer in peers if not peer.end] + [channel] * bool(channel),
                          [peer.sock for peer in peers if peer.unsent], [], 0.002)

    def await_input(self, sock):
        self.serve_until(lambda: select.select([sock], [], [], 0)[0], sock)

    def hear(self, actor):
        self.await_input(self.channels[actor])
        return self.channels[actor].recv(200).decode()

    def tell(self, actor, *words):
        self.channels[actor].send(" ".join(str(word) for word in words).encode())

    def ask(self, actor, *words):
        self.tell(actor, *words)
        return self.hear(actor)

    def welcome(self, actor):
        self.await_input(self.door)
        self.channels[actor] = self.stack.enter_context(self.door.accept()[0])
        self.pids[actor] = self.hear(actor)

    def perform(self, steps):
        for step in steps:
            self.record.append((step, "stuck"))
            self.record[-1] = (step, getattr(self, f"do_{step[0]}")(*step[1:]))
        for number, peer in enumerate(self.peers):
            self.record.append((("peer", number), "stuck"))
            self.serve_until(lambda: peer.end)
            self.record[-1] = (("peer", number), (peer.size, peer.hash.hexdigest(), peer.end))

    def do_rules(self, rules):
        if self.faults:
            self.snag.clear()
            for words in rules:
                self.snag.add(words)

    def do_pause(self, duration_s):
        deadline = time.monotonic() + duration_s * self.faults
        self.serve_until(lambda: time.monotonic() >= deadline)

    def do_open(self, actor, name, side, family):
        family, host = HOSTS.get(family, (socket.AF_UNIX, next(_names)))
        if side == "server":
            port = int(self.ask(actor, "accept", host, family.value, 0))
            sock = socket.socket(family)
            sock.connect(f"\0{host}" if family == socket.AF_UNIX else (host, port))
            self.fds[actor, name] = self.hear(actor)
        else:
            with listen(f"\0{host}" if family == socket.AF_UNIX else (host, 0)) as listener:
                port = 0 if family == socket.AF_UNIX else listener.getsockname()[1]
                self.fds[actor, name] = self.ask(actor, "dial", host, family.value, port)
                sock = listener.accept()[0]
        self.peers.append(Peer(self.stack.enter_context(sock)))

    def do_call(self, actor, command, how, name, *numbers):
        return self.ask(actor, command, how, self.fds[actor, name], *numbers)

    def do_epoll(self, actor, expected):
        return self.ask(actor, "epoll", "-", expected)

    def do_tick(self, actor):
        return self.ask(actor, "tick", "-", 700)

    def do_dup(self, actor, how, name, copy, target):
        self.fds[actor, copy] = self.do_call(actor, "dup", how, name,
                                             self.fds.get((actor, target), 0))

    def do_pass(self, actor, name, receiver, copy):
        self.do_call(actor, "pass", "send", name)
        self.fds[receiver, copy] = self.ask(receiver, "pass", "receive")

    def do_fork(self, actor, how, child):
        self.tell(actor, "fork", how)
        self.welcome(child)
        self.fds.update({(child, name): fd for (owner, name), fd in self.fds.items()
                         if owner == actor})

    def do_exec(self, actor):
        self.tell(actor, "exec", "-")
        self.welcome(actor)

    def do_daemon(self, actor, parent):
        pid = self.pids[actor]
        self.do_fork(actor, "daemon", actor)
        return self.ask(parent, "reap", "-", pid)

    def do_end(self, actor, parent, how, number):
        self.tell(actor, "end", how, int(number))
        return self.ask(parent, "reap", "-", self.pids[actor])

    def do_peer_send(self, number, start, size):
        peer = self.peers[number]
        peer.unsent = memoryview(bytes(peer.unsent) + BLOB[start:start + size])
        peer.serve()

    def do_peer_flush(self, number, spare_bytes=0):
        """A few unread bytes can pin a large packet and keep the window shut, so some may stay."""
        peer = self.peers[number]
        self.serve_until(lambda: peer.sock.fileno() < 0 or peer.is_flushed(spare_bytes))

    def do_peer_wait(self, number, size):
        peer = self.peers[number]
        self.serve_until(lambda: peer.size >= size or peer.end)
        return peer.size

    def do_peer_finish(self, number, how):
        peer = self.peers[number]
        if how == "shut":
            peer.shuts_down = True
            peer.serve()
            return
        self.do_peer_flush(number)
        if how == "reset":
            peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.sock.close()
        peer.end = "closed"


def perform(steps, env, snag=None, faults=False):
    """Each step with what came of it, and then what each peer received."""
    with contextlib.ExitStack() as stack:
        performance = Performance(stack, env, snag, faults)
        with contextlib.suppress(Stuck, ConnectionError):
            performance.perform(steps)
        return performance.record
