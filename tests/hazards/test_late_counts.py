"""The copy that a process has borrowed can be out of step: another reader removes bytes from the
kernel before it counts them, and a raw system call never counts them."""

import ctypes
import os
import select
import signal
import socket
import time

from hazards.calls import unhooked, with_batch
from hazards.hosting import UP, error_of, fork, in_host, pair, receive, wait_for_state
from support.site import noise
from support.waiting import wait_until

DATA = noise(1060)


def pause(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for_state(pid, "stopped")


def reader_of_first_60(near):
    """Waits for one more, so it counts them only when it goes on after a pause.
    Returns its pid, and a function that ends the pause."""
    reader, writer = os.pipe()

    def child():
        os.write(writer, b".")
        buffer = ctypes.create_string_buffer(61)
        assert with_batch("recvmmsg", None, flags=socket.MSG_WAITALL)(near.fileno(), buffer) == 60
        assert buffer.raw[:60] == DATA[:60]

    def finish():
        os.kill(reap.pid, signal.SIGCONT)
        reap()

    reap = fork(child)
    os.read(reader, 1)
    time.sleep(0.2)
    wait_for_state(reap.pid, "sleeping")
    return reap.pid, finish


def is_readable(sock, timeout_s=20):
    return bool(select.select([sock], [], [], timeout_s)[0])


@in_host
def test_count_that_comes_after_the_copy_does_not_end_the_stream_early(snag):
    near, far = pair()
    pid, finish = reader_of_first_60(near)
    far.send(DATA[:60])
    wait_until(lambda: not is_readable(near, 0))
    pause(pid)
    snag.add(UP)
    far.send(DATA[60:])
    far.shutdown(socket.SHUT_WR)
    assert is_readable(near)
    finish()
    assert receive(near, 9999) == DATA[60:]


@in_host
def test_read_that_is_noticed_before_its_count_moves_a_cut_once(snag):
    near, far = pair()
    pid, finish = reader_of_first_60(near)
    pause(pid)
    snag.add("side=server stream=up delay=500ms cut=close cut_after=900B")
    far.send(DATA[:60])
    assert is_readable(near)
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: not is_readable(near, 0))
    pause(pid)
    far.send(DATA[60:])
    assert error_of(near.recv, 1, socket.MSG_DONTWAIT) == "EAGAIN"
    finish()
    assert receive(near, 9999) == DATA[60:900]


@in_host
def test_bytes_of_a_raw_read_do_not_come_again_before_a_cut(snag):
    near, far = pair()
    snag.add(f"{UP} cut=close cut_after=900B")
    far.send(DATA[:100])
    assert is_readable(near)
    assert unhooked.read(near.fileno(), ctypes.create_string_buffer(60), 60) == 60
    far.send(DATA[100:])
    far.recv(1)
    assert receive(near, 840) == DATA[60:900]
