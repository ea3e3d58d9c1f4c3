"""Runs a test's body inside a process under snag, where it can make any call on either end."""

import errno
import functools
import importlib
import inspect
import os
import pickle
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

from snag import Client
from support import engines
from support.build import PYTHON, ROOT
from support.ports import listen
from support.processes import run
from support.waiting import assert_took, wait_until

DELAY_S = 0.15
DOWN = "side=server delay=150ms"
UP = "side=server stream=up delay=150ms"
NOBODY = 65534


def environment(socket_path, engine="shim"):
    return {**engines.variables(engine, socket_path),
            "PYTHONPATH": f"{ROOT}/tests:{ROOT}/control/python"}


def in_host(test):
    """The test takes `snag` first. Its other arguments are pickled."""
    path = Path(test.__code__.co_filename)

    @functools.wraps(test)
    def launch(snag, engine, **arguments):
        if "engine" in own.parameters:
            arguments["engine"] = engine
        result = run(PYTHON, "-m", "hazards.hosting", f"{path.parent.name}.{path.stem}",
                     test.__name__, text=False, input=pickle.dumps(arguments),
                     env=environment(snag.socket, engine))
        assert (result.returncode, result.stdout) == (0, b"passed\n"), result.stderr.decode()

    own = inspect.signature(test)
    engine = inspect.Parameter("engine", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    launch.__signature__ = own.replace(parameters={**own.parameters, "engine": engine}.values())
    return launch


def pair():
    """A blocking TCP connection: the accepted end, on which `side=server` acts, and the other."""
    with listen() as listener:
        far = socket.create_connection(listener.getsockname())
        near = listener.accept()[0]
    for end in (near, far):
        end.settimeout(None)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return near, far


def receive(sock, size):
    """Up to `size` bytes: fewer only if the stream ends."""
    data = bytearray()
    while len(data) < size and (piece := sock.recv(min(size - len(data), 1 << 18))):
        data += piece
    return bytes(data)


def error_of(call, *arguments):
    """The name of the errno that the call fails with, or None."""
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def stopwatch():
    began = time.monotonic()
    return lambda: time.monotonic() - began


def reasons(snag):
    return " ".join(event.get("reason") or "" for event in snag.events())


def round_trip_s(peer):
    size = peer.size
    sent_at = peer.send(b"x")
    return peer.wait_for_size(size + 1) - sent_at


def thread_count(pid="self"):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def has_rule_thread_anyway():
    """Yama keeps a daemon from a process that it has not started."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return os.getuid() != 0 and scope.exists() and scope.read_text() != "0\n"


IDLE_THREADS = 1 + has_rule_thread_anyway()


def fork(child):
    """Runs `child` in a new process, and returns a call that checks how it ended."""
    if not (pid := os.fork()):
        try:
            child()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def reap(status=0):
        assert os.waitpid(pid, 0)[1] == status
    reap.pid = pid
    return reap


def wait_for_state(pid, name):
    wait_until(lambda: f"({name})" in Path(f"/proc/{pid}/status").read_text(), name)


def assert_ends_late(far, data, elapsed):
    assert receive(far, len(data)) == data
    assert_took(elapsed(), DELAY_S)
    assert far.recv(1) == b""


def assert_skipped(snag, rule, reason):
    wait_until(lambda: rule.stats()["skipped"], "a skipped fault")
    assert reason in reasons(snag)


class Background(threading.Thread):
    """Makes a call in another thread."""

    def __init__(self, call, *arguments):
        super().__init__(daemon=True)
        self._call = functools.partial(call, *arguments)
        self.start()

    def run(self):
        self._outcome = self._call()

    def asleep(self):
        """Returns once the thread has slept for a while without a break: it is in its call."""
        status = Path(f"/proc/self/task/{self.native_id}/status")
        before = None
        while (now := status.read_text()) != before or "(sleeping)" not in now:
            before = now
            time.sleep(0.03)
        return self

    def result(self):
        self.join(20)
        assert not self.is_alive(), "the call is still blocked"
        return self._outcome


def main(module, name):
    try:
        getattr(importlib.import_module(module), name).__wrapped__(
            Client(), **pickle.load(sys.stdin.buffer))
    except Exception as error:
        failure = traceback.TracebackException.from_exception(error, capture_locals=True)
        sys.exit("".join(line[:300] + "\n" for line in "".join(failure.format()).splitlines()))
    print("passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
