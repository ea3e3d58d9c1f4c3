"""poll, select and epoll tell of bytes when they are due, and not before."""

import fcntl
import select
import socket
import time
from select import EPOLLET, EPOLLIN, EPOLLONESHOT, EPOLLOUT, EPOLLRDHUP, POLLIN

import pytest

from hazards.calls import WAITS, wait_with
from hazards.hosting import DELAY_S, UP, Background, error_of, in_host, pair, stopwatch
from support.waiting import assert_took

HANG = "side=server stream=up cut=hang"
every_wait = pytest.mark.parametrize("call", WAITS)


def watch(sock, events):
    epoll = select.epoll()
    epoll.register(sock, events)
    return epoll


@every_wait
@in_host
def test_held_bytes_are_masked_without_spinning(snag, call):
    near, far = pair()
    with snag.rule(HANG):
        far.send(b"x")
        elapsed, cpu_s = stopwatch(), time.process_time()
        assert not wait_with(call, near, POLLIN, 0)
        assert not wait_with(call, near, POLLIN, 0.3)
        assert_took(elapsed(), 0.3)
        assert time.process_time() - cpu_s < 0.1
        assert wait_with(call, near, select.POLLOUT, 0) == select.POLLOUT
    assert near.recv(1) == b"x"

    snag.add(UP)
    elapsed = stopwatch()
    far.send(b"y")
    assert wait_with(call, near, POLLIN, 5) == POLLIN
    assert_took(elapsed(), DELAY_S)
    assert near.recv(1, socket.MSG_DONTWAIT) == b"y"


@pytest.mark.parametrize("call, least_fd", [*((call, 0) for call in WAITS),
                                            ("select", 63), ("select", 64), ("select", 200)])
@in_host
def test_wait_that_began_before_the_rule_is_held(snag, call, least_fd):
    first, far = pair()
    near = socket.socket(fileno=fcntl.fcntl(first, fcntl.F_DUPFD, least_fd))
    first.close()
    waiter = Background(lambda: (wait_with(call, near, POLLIN, 9), time.monotonic())).asleep()
    snag.add(UP)
    sent_at = time.monotonic()
    far.send(b"x")
    events, at = waiter.result()
    assert events == POLLIN
    assert_took(at - sent_at, DELAY_S)


@every_wait
@in_host
def test_cut_wakes_a_wait(snag, call):
    near, far = pair()
    waiter = Background(wait_with, call, near, POLLIN, 15).asleep()
    snag.add("side=server cut=reset cut_after=0s")
    assert waiter.result() & POLLIN
    assert error_of(near.recv, 1) == error_of(far.recv, 1) == "ECONNRESET"


@pytest.mark.parametrize("mode, again", [(0, True), (EPOLLET, False), (EPOLLONESHOT, False)])
@in_host
def test_epoll_repeats_only_when_level_triggered(snag, mode, again):
    near, far = pair()
    ready = [(near.fileno(), EPOLLIN)]
    epoll = watch(near, EPOLLIN | mode)
    snag.add(UP)
    far.send(b"ab")
    assert epoll.poll(5) == ready
    assert epoll.poll(0.05) == (ready if again else [])
    epoll.modify(near, EPOLLIN | mode)
    assert epoll.poll(0) == ready
    assert near.recv(9) == b"ab"
    assert epoll.poll(0.05) == []


@pytest.mark.parametrize("spent_under_rule", [False, True])
@in_host
def test_rule_changes_do_not_rearm_a_spent_oneshot(snag, spent_under_rule):
    near, far = pair()
    epoll = watch(near, EPOLLIN | EPOLLONESHOT)
    if spent_under_rule:
        snag.add(UP)
    far.send(b"x")
    assert epoll.poll(5)
    snag.add(UP)
    far.send(b"y")
    assert epoll.poll(2 * DELAY_S) == []
    snag.clear()
    assert epoll.poll(0.1) == []
    epoll.modify(near, EPOLLIN | EPOLLONESHOT)
    assert epoll.poll(5) == [(near.fileno(), EPOLLIN)]


@in_host
def test_each_drip_is_an_edge(snag):
    near, far = pair()
    epoll = watch(near, EPOLLIN | EPOLLET)
    snag.add("side=server stream=up drip=2B/30ms")
    far.send(b"abcdefgh")
    data = b""
    while len(data) < 8:
        assert epoll.poll(5)
        data += near.recv(100, socket.MSG_DONTWAIT)  # a short read is taken for "drained"
    assert data == b"abcdefgh"


@in_host
def test_fin_waits_behind_held_bytes(snag):
    near, far = pair()
    epoll = watch(near, EPOLLIN | EPOLLRDHUP)
    with snag.rule(HANG):
        far.send(b"x")
        far.shutdown(socket.SHUT_WR)
        near.shutdown(socket.SHUT_WR)  # the kernel now has a HUP, which no mask hides
        cpu_s = time.process_time()
        assert epoll.poll(0.3) == []
        assert time.process_time() - cpu_s < 0.1
    assert epoll.poll(5)[0][1] & EPOLLIN
    assert [near.recv(9), near.recv(9)] == [b"x", b""]


@in_host
def test_one_socket_in_several_sets(snag):
    near, far = pair()
    sets = [watch(near, EPOLLIN), watch(near, EPOLLIN | EPOLLET)]
    writable = watch(near, EPOLLOUT)
    snag.add(UP)
    waiters = [Background(lambda each=each: (each.poll(9), time.monotonic())) for each in sets]
    sent_at = time.monotonic()
    far.send(b"x")
    assert writable.poll(0) == [(near.fileno(), EPOLLOUT)]
    for events, at in map(Background.result, waiters):
        assert events == [(near.fileno(), EPOLLIN)]
        assert_took(at - sent_at, DELAY_S)


@pytest.mark.parametrize("outer", ["epoll_wait", "poll", "select"])
@in_host
def test_nested_set_is_ready_when_its_socket_is(snag, outer):
    near, far = pair()
    inner = watch(near, EPOLLIN)
    snag.add(UP)
    elapsed = stopwatch()
    far.send(b"x")
    assert wait_with(outer, inner, POLLIN, 5) == POLLIN
    assert_took(elapsed(), DELAY_S)
    assert inner.poll(0) == [(near.fileno(), EPOLLIN)]
    near.recv(1)
    assert not wait_with(outer, inner, POLLIN, 0.05)


@in_host
def test_epoll_ctl_keeps_its_errors_under_a_fault(snag):
    near, far = pair()
    snag.add(HANG)
    far.send(b"x")
    epoll = watch(near, EPOLLIN)
    assert error_of(epoll.register, near) == "EEXIST"
    epoll.unregister(near)
    assert error_of(epoll.unregister, near) == error_of(epoll.modify, near, EPOLLIN) == "ENOENT"
    snag.clear()
    assert epoll.poll(0.05) == []


@in_host
def test_closed_socket_leaves_its_sets_while_its_bytes_are_queued(snag):
    near, far = pair()
    epoll = watch(near, EPOLLIN | EPOLLOUT)
    snag.add("side=server delay=300ms")
    near.send(b"x")
    near.close()
    assert epoll.poll(0.1) == []
    assert [far.recv(9), far.recv(9)] == [b"x", b""]


@in_host
def test_small_event_buffer_starves_no_socket(snag):
    pairs = [pair() for _ in range(8)]
    epoll = select.epoll()
    snag.add("side=server stream=up delay=1ms")
    for near, far in pairs:
        epoll.register(near, EPOLLIN)
        far.send(b"x")
        assert near.recv(1, socket.MSG_PEEK)
    assert {epoll.poll(5, 1)[0][0] for _ in range(16)} == {near.fileno() for near, _ in pairs}
