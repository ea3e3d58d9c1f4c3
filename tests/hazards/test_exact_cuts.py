"""A cut falls on its byte, and holds for every process, however the socket is read and shared."""

import contextlib
import select
import socket
import time

import pytest

from hazards.hosting import (DELAY_S, UP, Background, error_of, fork, in_host, pair, receive,
                             wait_for_state)
from support.engines import engine  # noqa: F401
from support.site import noise

DATA = noise(1060)


@in_host
def test_close_by_a_writer_ends_the_input_of_a_reader(snag):
    snag.add("side=server cut=close cut_after=10B")
    near, far = pair()

    def reader():
        near.send(b"ready")
        assert Background(near.recv, 9).result() == b""

    reap = fork(reader)
    assert far.recv(9) == b"ready"
    wait_for_state(reap.pid, "sleeping")
    near.send(DATA)
    assert receive(far, 99) == DATA[:5]
    far.send(b"late")
    reap()


@in_host
def test_half_close_by_one_writer_swallows_the_bytes_of_another(snag):
    snag.add("side=server cut=half_close cut_after=10B")
    near, far = pair()

    def second_writer():
        assert near.recv(9) == b"go"
        assert near.send(DATA) == len(DATA)

    reap = fork(second_writer)
    near.send(DATA)
    assert receive(far, 99) == DATA[:10]
    far.send(b"go")
    reap()


@pytest.mark.parametrize("cut, ending", [("close", None), ("half_close", None),
                                         ("reset", "ECONNRESET")])
@in_host
def test_parent_that_has_seen_the_input_leaves_its_cut_to_the_child(snag, cut, ending):
    snag.add(f"{UP} cut={cut} cut_after=900B")
    near, far = pair()
    far.send(DATA)
    select.select([near], [], [], 0)

    def late_reader():
        time.sleep(3 * DELAY_S)
        assert receive(near, 900) == DATA[:900]
        assert (error_of(near.recv, 1), near.recv(1)) == (ending, b"")

    fork(late_reader)()


@in_host
def test_cut_within_input_taken_in_bulk_keeps_the_bytes_before_it(snag):
    data = noise(30_000_000)
    for size in range(20_000_000, 20_100_000, 12_500):
        snag.clear()
        snag.add(f"side=server stream=up delay=50ms bandwidth=100MB/s cut=close cut_after={size}B")
        near, far = pair()
        Background(error_of, far.sendall, data)
        got = bytearray()
        piece = None
        while piece != b"":
            with contextlib.suppress(BlockingIOError):
                got += (piece := near.recv(1 << 20, socket.MSG_DONTWAIT))
        assert len(got) == size, len(got)
        assert data.startswith(got)
        near.close()
