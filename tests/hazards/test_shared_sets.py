"""A fork shares an epoll set. The process that does not wait on it must leave it as it is."""

import os
import select
import signal
import socket
import time

from hazards.hosting import DELAY_S, DOWN, UP, Background, fork, in_host, pair, stopwatch
from support.waiting import assert_took


def registered_pair():
    near, far = pair()
    epoll = select.epoll()
    epoll.register(near, select.EPOLLIN)
    assert epoll.poll(0) == []
    return near, far, epoll


def keep_rule_thread():
    """A host with threads has a rule thread, which takes up new rules while the host is asleep."""
    Background(time.sleep, 60)


def assert_wakes_late(far, poll):
    elapsed = stopwatch()
    far.send(b"x")
    assert len(poll()) == 1
    assert_took(elapsed(), DELAY_S)


@in_host
def test_child_that_is_killed_with_bytes_held_leaves_its_parents_registration(snag):
    near, far, epoll = registered_pair()
    snag.add(DOWN)

    def child():
        near.send(b"bye")
        near.shutdown(socket.SHUT_WR)
        os.kill(os.getpid(), signal.SIGKILL)

    fork(child)(signal.SIGKILL)
    far.send(b"x")
    assert epoll.poll(5) == [(near.fileno(), select.EPOLLIN)]


@in_host
def test_child_brings_back_no_registration_that_its_parent_has_removed(snag):
    snag.add(UP)
    near, far, epoll = registered_pair()
    go, tell = socket.socketpair()

    def child():
        go.recv(1)
        assert near.recv(1) == b"x"

    reap = fork(child)
    epoll.unregister(near)
    snag.clear()
    far.send(b"xy")
    tell.send(b"!")
    reap()
    assert epoll.poll(0) == []


@in_host
def test_child_that_waits_on_the_set_has_a_later_rule(snag):
    keep_rule_thread()
    near, far, epoll = registered_pair()

    def child():
        snag.add(UP)
        time.sleep(DELAY_S)
        assert_wakes_late(far, lambda: epoll.poll(5))

    fork(child)()


@in_host
def test_parent_that_ends_under_a_rule_leaves_its_childs_registration(snag):
    go, tell = socket.socketpair()

    def parent():
        keep_rule_thread()
        near, far, epoll = registered_pair()

        def child():
            go.recv(1)
            far.send(b"x")
            go.send(b"%d" % len(epoll.poll(5)))

        fork(child)
        snag.add(UP)
        time.sleep(DELAY_S)

    fork(parent)()
    snag.clear()
    tell.send(b"!")
    assert tell.recv(1) == b"1"


@in_host
def test_wait_that_began_before_the_fork_is_not_woken_early(snag):
    near, far, epoll = registered_pair()
    waiter = Background(epoll.poll, 5).asleep()
    fork(os.getpid)()
    snag.add(UP)
    time.sleep(DELAY_S)
    assert_wakes_late(far, waiter.result)


@in_host
def test_parent_changes_a_registration_before_its_next_wait(snag):
    near, far, epoll = registered_pair()
    fork(os.getpid)()
    rule = snag.add(UP)
    epoll.modify(near, select.EPOLLOUT)
    rule.remove()
    assert epoll.poll(5) == [(near.fileno(), select.EPOLLOUT)]
