"""Every libc call that reads, writes or waits, behind one signature for each kind."""

import ctypes as c
import os
import select
import tempfile

libc = c.CDLL(None, use_errno=True)
unhooked = c.CDLL("libc.so.6", use_errno=True)
size_t = c.c_size_t


class Part(c.Structure):
    _fields_ = [("base", c.c_void_p), ("size", size_t)]


class Message(c.Structure):
    _fields_ = [("name", c.c_void_p), ("name_size", c.c_uint), ("parts", c.POINTER(Part)),
                ("count", size_t), ("control", c.c_void_p), ("control_size", size_t),
                ("flags", c.c_int)]


class Batched(c.Structure):
    _fields_ = [("message", Message), ("size", c.c_uint)]


class PollEntry(c.Structure):
    _fields_ = [("fd", c.c_int), ("events", c.c_short), ("revents", c.c_short)]


def checked(result):
    if result < 0:
        raise OSError(c.get_errno(), os.strerror(c.get_errno()))
    return result


def halves(buffer):
    half = len(buffer) // 2
    return (Part * 2)((c.addressof(buffer), half), (c.addressof(buffer) + half, len(buffer) - half))


def plain(name, *rest):
    return lambda fd, buffer: getattr(libc, name)(fd, buffer, size_t(len(buffer)), *rest)


def fortified(name, *rest):
    return lambda fd, buffer: plain(name, size_t(len(buffer)), *rest)(fd, buffer)


def vectored(name, *rest):
    return lambda fd, buffer: getattr(libc, name)(fd, halves(buffer), 2, *rest)


def with_message(name):
    return lambda fd, buffer: getattr(libc, name)(
        fd, c.byref(Message(parts=halves(buffer), count=2)), 0)


def with_batch(name, *rest, flags=0):
    def call(fd, buffer):
        batch = Batched(Message(parts=halves(buffer), count=2))
        return -1 if getattr(libc, name)(fd, c.byref(batch), 1, flags, *rest) < 0 else batch.size
    return call


def from_file(name):
    def call(fd, buffer):
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(b"--" + buffer.raw)
            offset = c.c_int64(2)
            sent = getattr(libc, name)(fd, file.fileno(), c.byref(offset), size_t(len(buffer)))
            assert offset.value == 2 + max(sent, 0)
            return sent
    return call


def from_pipe(fd, buffer):
    reader, writer = os.pipe()
    os.write(writer, buffer.raw)
    return libc.splice(reader, None, fd, None, size_t(len(buffer)), 0)


def into_pipe(fd, buffer):
    reader, writer = os.pipe()
    got = libc.splice(fd, None, writer, None, size_t(len(buffer)), 0)
    return os.readv(reader, [buffer]) if got > 0 else got


AT_POSITION = (c.c_int64(-1), 0)

WRITES = {
    "write": plain("write"), "send": plain("send", 0), "sendto": plain("sendto", 0, None, 0),
    "writev": vectored("writev"), "pwritev2": vectored("pwritev2", *AT_POSITION),
    "pwritev64v2": vectored("pwritev64v2", *AT_POSITION), "sendmsg": with_message("sendmsg"),
    "sendmmsg": with_batch("sendmmsg"), "sendfile": from_file("sendfile"),
    "sendfile64": from_file("sendfile64"), "splice": from_pipe,
    "dprintf": lambda fd, buffer: libc.dprintf(fd, b"%.*s", len(buffer), buffer),
    "__dprintf_chk": lambda fd, buffer: libc["__dprintf_chk"](fd, 1, b"%.*s", len(buffer), buffer),
}

READS = {
    "read": plain("read"), "recv": plain("recv", 0), "recvfrom": plain("recvfrom", 0, None, None),
    "readv": vectored("readv"), "preadv2": vectored("preadv2", *AT_POSITION),
    "preadv64v2": vectored("preadv64v2", *AT_POSITION), "recvmsg": with_message("recvmsg"),
    "recvmmsg": with_batch("recvmmsg", None), "splice": into_pipe,
    "__read_chk": fortified("__read_chk"), "__recv_chk": fortified("__recv_chk", 0),
    "__recvfrom_chk": fortified("__recvfrom_chk", 0, None, None),
}


def write_with(name, sock, data):
    return checked(WRITES[name](sock.fileno(), c.create_string_buffer(data, len(data))))


def read_with(name, sock, size):
    buffer = c.create_string_buffer(size)
    got = checked(READS[name](sock.fileno(), buffer))
    return buffer.raw[:got]


def timespec(ms, unit_per_ms=1_000_000):
    return (c.c_long * 2)(ms // 1000, ms % 1000 * unit_per_ms)


def by_poll(name, rest):
    def wait(fd, events, ms):
        entry = PollEntry(fd, events)
        return checked(libc[name](c.byref(entry), c.c_ulong(1), *rest(ms))) and entry.revents
    return wait


def by_select(name, rest):
    def wait(fd, events, ms):
        bits = (c.c_ubyte * 128)()
        bits[fd // 8] = 1 << fd % 8
        sets = (bits, None) if events == select.POLLIN else (None, bits)
        ready = checked(libc[name](fd + 1, *sets, None, *rest(ms)))
        assert ready == any(bits)
        return ready and events
    return wait


def by_epoll(name, rest):
    def wait(fd, events, ms):
        with select.epoll() as epoll:
            epoll.register(fd, events)
            event = (c.c_uint32 * 4)()
            return checked(libc[name](epoll.fileno(), event, 1, *rest(ms))) and event[0]
    return wait


ENTRY_BYTES = size_t(c.sizeof(PollEntry))

WAITS = {
    "poll": by_poll("poll", lambda ms: [ms]),
    "ppoll": by_poll("ppoll", lambda ms: [timespec(ms), None]),
    "__poll_chk": by_poll("__poll_chk", lambda ms: [ms, ENTRY_BYTES]),
    "__ppoll_chk": by_poll("__ppoll_chk", lambda ms: [timespec(ms), None, ENTRY_BYTES]),
    "select": by_select("select", lambda ms: [timespec(ms, 1000)]),
    "pselect": by_select("pselect", lambda ms: [timespec(ms), None]),
    "epoll_wait": by_epoll("epoll_wait", lambda ms: [ms]),
    "epoll_pwait": by_epoll("epoll_pwait", lambda ms: [ms, None]),
    "epoll_pwait2": by_epoll("epoll_pwait2", lambda ms: [timespec(ms), None]),
}


def wait_with(name, sock, events, timeout_s):
    """The events that came, as poll's bits, or 0."""
    return WAITS[name](sock.fileno(), events, round(timeout_s * 1000))
