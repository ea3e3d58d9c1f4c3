"""A thread of the shim's can be stalled at any point, and no delay may be shorter for it."""

import ctypes
import os
import socket
import subprocess
import time

from hazards.calls import libc
from hazards.hosting import Background, error_of, in_host, pair, receive, stopwatch
from support.engines import engine  # noqa: F401
from support.waiting import assert_took

PR_SET_PTRACER = 0x59616D61


@in_host
def test_byte_that_comes_while_the_shim_looks_has_its_whole_delay(snag):
    snag.add("side=server stream=up delay=2s")
    near, far = pair()
    libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
    tracer = subprocess.Popen(["strace", "-f", "-o/dev/null", "-eioctl", f"-p{os.getpid()}",
                               "-einject=ioctl:delay_enter=500ms:when=1"],
                              stderr=subprocess.PIPE, env={"PATH": os.defpath})
    assert b"attached" in tracer.stderr.readline()

    def send_second():
        time.sleep(0.3)
        elapsed = stopwatch()
        far.send(b"2")
        return elapsed

    far.send(b"1")
    second = Background(send_second)
    assert error_of(near.recv, 1, socket.MSG_DONTWAIT) == "EAGAIN"
    assert receive(near, 2) == b"12"
    assert_took(second.result()(), 2)
    tracer.terminate()
    tracer.wait()
