"""The far end of a connection, which records what arrived and when."""

import contextlib
import select
import socket
import struct
import threading
import time
from typing import NamedTuple

from support.ports import dial

EOF = "eof"
RESET = "reset"


class Arrival(NamedTuple):
    at: float  # time.monotonic()
    data: bytes


class Peer:
    """Reads a socket in a thread until it ends.

    `arrivals` has one entry per read, `data` their bytes, `end` is None, EOF or RESET, and
    `ended_at` its time. With `reading=False`, nothing is read until `start_reading`.
    """

    def __init__(self, sock, reading=True):
        self.sock = sock
        self.arrivals = []
        self.size = 0
        self.end = None
        self.ended_at = None
        self._changed = threading.Condition()
        self._closing = socket.socketpair()
        self._reader = threading.Thread(target=self._read, daemon=True)
        if reading:
            self.start_reading()

    @classmethod
    def dial(cls, where, reading=True):
        return cls(dial(where), reading)

    @classmethod
    def accept(cls, listener, reading=True):
        sock = listener.accept()[0]
        sock.settimeout(20)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(sock, reading)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def data(self):
        return b"".join(arrival.data for arrival in self.arrivals)

    def start_reading(self):
        self._reader.start()

    def send(self, data):
        """Sends all of `data`, and returns the time just before."""
        at = time.monotonic()
        self.sock.sendall(data)
        return at

    def shutdown(self):
        """Sends a FIN, and returns the time just before."""
        at = time.monotonic()
        self.sock.shutdown(socket.SHUT_WR)
        return at

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self._closing[0].close()
        if self._reader.is_alive():
            self._reader.join()
        self._closing[1].close()
        self.sock.close()

    def time_of(self, size):
        """When the first `size` bytes were all there."""
        for arrival in self.arrivals:
            size -= len(arrival.data)
            if size <= 0:
                return arrival.at
        raise AssertionError(f"{size} more bytes have yet to arrive")

    def wait_for_size(self, size, timeout_s=20):
        """Waits for `size` bytes in all, and returns when they were there."""
        self._wait(lambda: self.size >= size, f"{size} bytes", timeout_s)
        return self.time_of(size)

    def wait_for_text(self, text, timeout_s=20):
        """Waits until `text` has arrived, and returns when it was there."""
        self._wait(lambda: text in self.data, repr(text), timeout_s)
        return self.time_of(self.data.index(text) + len(text))

    def wait_for_end(self, timeout_s=20):
        """Returns EOF or RESET."""
        self._wait(lambda: self.end, "the end", timeout_s)
        return self.end

    def stays_quiet(self, duration_s):
        """Whether neither a byte nor the end arrives for that long."""
        size = self.size
        with self._changed:
            return not self._changed.wait_for(lambda: self.size > size or self.end, duration_s)

    def _wait(self, condition, what, timeout_s):
        with self._changed:
            self._changed.wait_for(lambda: condition() or self.end, timeout_s)
            assert condition(), (f"waited for {what}; got {self.size} bytes ending "
                                 f"{self.data[-80:]!r}, then {self.end or 'nothing'}")

    def _read(self):
        poller = select.poll()
        poller.register(self.sock, select.POLLIN)
        poller.register(self._closing[1], select.POLLIN)
        while not self.end and self._closing[1].fileno() not in dict(poller.poll()):
            data, end = b"", RESET
            with contextlib.suppress(ConnectionResetError):
                data, end = self.sock.recv(1 << 18), EOF
            at = time.monotonic()
            with self._changed:
                if data:
                    self.arrivals.append(Arrival(at, data))
                    self.size += len(data)
                else:
                    self.ended_at, self.end = at, end
                self._changed.notify_all()
