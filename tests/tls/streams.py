"""An HTTP/2 client that records what it is sent, and when."""

import collections
import select
import socket
import time

import h2.config
import h2.connection
import h2.events


class Stream:
    def __init__(self):
        self.began = time.monotonic()
        self.head = self.trailers = self.reset = self.seconds = None
        self.interim, self.frames = [], []

    @property
    def body(self):
        return b"".join(self.frames)

    @property
    def status(self):
        return self.head and int(self.head[":status"])


class Client:
    def __init__(self, port, context=None):
        self.sock = socket.create_connection(("127.0.0.1", port), 20)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context:
            self.sock = context.wrap_socket(self.sock, server_hostname="localhost",
                                            suppress_ragged_eofs=False)
        self.scheme = "https" if context else "http"
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.streams = collections.defaultdict(Stream)
        self.unread = set()  # streams whose window is not given back
        self.goaway, self.pongs, self.has_ended = None, [], False
        self.flush()

    def flush(self):
        if data := self.h2.data_to_send():
            self.sock.sendall(data)

    def ask(self, path, method="GET", headers=(), ends=True):
        stream = self.streams[self.h2.get_next_available_stream_id()]
        stream.id = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream.id, [(":method", method), (":scheme", self.scheme),
                                         (":authority", "localhost"), (":path", path), *headers],
                             ends)
        self.flush()
        return stream

    def get(self, path, **options):
        return self.finish(self.ask(path, **options))

    def finish(self, stream):
        self.until(lambda: stream.seconds)
        return stream

    def until(self, condition, timeout_s=20):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert not self.has_ended and time.monotonic() < deadline
            self.receive()

    def pause(self, seconds):
        deadline = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > deadline)

    def receive(self):
        if self.scheme == "http" or not self.sock.pending():
            if not select.select([self.sock], [], [], 0.02)[0]:
                return
        data = self.sock.recv(1 << 20)
        self.has_ended = not data
        # One frame at a time, since the library takes any GOAWAY for the end.
        self.h2.incoming_buffer.add_data(data)
        self.h2.incoming_buffer.max_frame_size = self.h2.max_inbound_frame_size
        for frame in self.h2.incoming_buffer:
            if frame.type == 7:
                self.goaway = frame
                continue
            for event in self.h2._receive_frame(frame):
                self._note(event)
        self.flush()

    def _note(self, event):
        if isinstance(event, h2.events.PingAckReceived):
            self.pongs.append(event.ping_data)
        if not getattr(event, "stream_id", 0):
            return
        stream = self.streams[event.stream_id]
        if isinstance(event, h2.events.ResponseReceived):
            stream.head = dict(event.headers)
        elif isinstance(event, h2.events.InformationalResponseReceived):
            stream.interim.append(dict(event.headers))
        elif isinstance(event, h2.events.TrailersReceived):
            stream.trailers = dict(event.headers)
        elif isinstance(event, h2.events.DataReceived) and event.data:
            stream.frames.append(event.data)
            if event.stream_id not in self.unread:
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
            stream.reset = getattr(event, "error_code", None)
            stream.seconds = stream.seconds or time.monotonic() - stream.began
