"""Whichever processes read, write or shut down a connection, its bytes come once and in order."""

import hashlib
import os
import select
import signal
import socket
import subprocess
import time

import pytest

from hazards.hosting import (DELAY_S, DOWN, UP, Background, assert_ends_late, assert_skipped,
                             error_of, fork, in_host, pair, reasons, receive, stopwatch)
from support.build import PYTHON
from support.ports import listen
from support.site import noise
from support.waiting import assert_took, wait_until

REQUEST = b"POST /order HTTP/1.1\r\nHost: shop\r\nContent-Length: 100000\r\n\r\n"
HASH_INPUT = ("import hashlib, os; "
              "print(hashlib.md5(b''.join(iter(lambda: os.read(0, 9999), b''))).hexdigest())")


def digest(data):
    return hashlib.md5(data).hexdigest()


def unix_pair():
    name = f"\0snag-tests-{os.getpid()}"
    with listen(name) as listener:
        far = socket.socket(socket.AF_UNIX)
        far.connect(name)
        near = listener.accept()[0]
    near.settimeout(None)
    return near, far


def send_and_end(sock, data):
    sock.sendall(data)
    sock.shutdown(socket.SHUT_WR)


def rest_by_fork(near):
    reader, writer = os.pipe()
    fork(lambda: os.write(writer, digest(receive(near, 1 << 30)).encode()))()
    return os.read(reader, 32).decode()


def rest_by_program(*command, **options):
    return lambda near: subprocess.run(command, stdin=near, stdout=subprocess.PIPE, check=True,
                                       text=True, **options).stdout[:32]


def rest_by_message(near):
    ours, theirs = socket.socketpair()
    script = ("import os, socket; channel = socket.socket(fileno=os.dup(0)); "
              f"os.dup2(socket.recv_fds(channel, 1, 1)[1][0], 0); {HASH_INPUT}")
    socket.send_fds(ours, [b"."], [near.fileno()])
    near.close()
    return rest_by_program(PYTHON, "-Sc", script)(theirs)


PRELOADED_READERS = {"fork": rest_by_fork, "exec": rest_by_program(PYTHON, "-Sc", HASH_INPUT),
                     "message": rest_by_message}
READERS = {**PRELOADED_READERS, "stdio": rest_by_program("md5sum"),
           "unpreloaded": rest_by_program("md5sum", env={})}


@pytest.mark.parametrize("rule", ["contains=nomatch delay=1s", "path=/never delay=1s",
                                  "delay=50ms"])
@pytest.mark.parametrize("reader", READERS)
@in_host
def test_case_25_child_reads_a_request_that_ended_before_the_fork(snag, rule, reader):
    snag.add(f"side=server stream=up {rule}")
    near, far = pair()
    send_and_end(far, REQUEST + b"the start")
    time.sleep(0.1)
    assert READERS[reader](near) == digest(REQUEST + b"the start")


@pytest.mark.parametrize("size", [100_000, 20_000_000])
@pytest.mark.parametrize("rule", ["delay=20ms", "path=/order delay=20ms"])
@pytest.mark.parametrize("reader", READERS)
@in_host
def test_case_29_child_reads_the_rest(snag, size, rule, reader):
    snag.add(f"side=server stream=up {rule}")
    near, far = pair()
    data = REQUEST.replace(b"100000", b"%d" % size) + noise(size)
    Background(send_and_end, far, data)
    assert receive(near, 30_000) == data[:30_000]
    time.sleep(0.1)
    assert READERS[reader](near) == digest(data[30_000:])


@pytest.mark.parametrize("make_pair, match", [(pair, ""), (unix_pair, "unix=@snag-tests-*")])
@pytest.mark.parametrize("reader", PRELOADED_READERS)
@in_host
def test_input_taken_in_bulk_is_put_back_for_a_child(snag, make_pair, match, reader):
    rule = snag.add(f"{match} side=server stream=up delay=100ms")
    near, far = make_pair()
    data = noise(40_000_000 if make_pair is pair else 3_000_000)
    Background(send_and_end, far, data)
    first = len(data) // 3
    assert digest(receive(near, first)) == digest(data[:first])
    time.sleep(0.1)
    assert PRELOADED_READERS[reader](near) == digest(data[first:])
    assert rule.stats()["skipped"] == 0


@pytest.mark.parametrize("reader", PRELOADED_READERS)
@in_host
def test_edited_input_is_put_back_for_a_child(snag, reader):
    snag.add("side=server stream=up path=/order set_header='X-Snag: yes'")
    near, far = pair()
    send_and_end(far, REQUEST + noise(1000))
    assert near.recv(4) == b"POST"
    expected = REQUEST[4:].replace(b"\r\n\r\n", b"\r\nX-Snag: yes\r\n\r\n") + noise(1000)
    assert PRELOADED_READERS[reader](near) == digest(expected)


@in_host
def test_input_that_cannot_be_put_back_is_reported(snag):
    rule = snag.add("side=server stream=up path=/order mutate_json=100%")
    near, far = pair()
    far.send(REQUEST.replace(b"Host", b"Content-Type: application/json\r\nHost") + b"[1, ")
    assert error_of(near.recv, 99, socket.MSG_DONTWAIT) == "EAGAIN"
    far.close()
    rest_by_program(PYTHON, "-Sc", HASH_INPUT)(near)
    assert_skipped(snag, rule, "another process has taken input")


@in_host
def test_processes_read_in_turn(snag):
    near, far = pair()
    snag.add(UP)
    elapsed = stopwatch()
    far.send(b"abcdefgh")
    assert near.recv(2) == b"ab"
    assert_took(elapsed(), DELAY_S)

    def child():
        assert near.recv(3) == b"cde"

    fork(child)()
    assert near.recv(9, socket.MSG_PEEK) == near.recv(9) == b"fgh"
    assert not select.select([near], [], [], 0)[0]


@pytest.mark.parametrize("wait", ["select.select([0], [], [])",
                                  "p = select.poll(); p.register(0, 1); p.poll()"])
@in_host
def test_inherited_socket_is_known_from_its_first_wait(snag, wait):
    near, far = pair()
    child = subprocess.Popen([PYTHON, "-Sc", f"import select; {wait}"], stdin=near)
    near.close()
    snag.add("side=server stream=up delay=500ms")
    wait_until(lambda: child.pid in [each["pid"] for each in snag.connections()])
    elapsed = stopwatch()
    far.send(b"x")
    assert child.wait() == 0
    assert_took(elapsed(), 0.5)


@pytest.mark.parametrize("rule", ["delay=150ms", "drip=3B/30ms", "bandwidth=100B/s"])
@in_host
def test_processes_write_in_turn(snag, rule):
    near, far = pair()
    snag.add(f"side=server {rule}")
    near.send(b"parent, ")
    reader, writer = os.pipe()
    reap = fork(lambda: (near.send(b"child, "), os.write(writer, b".")))
    os.read(reader, 1)
    near.send(b"parent")
    subprocess.run(["/bin/sh", "-c", "printf ', shell'"], stdout=near, check=True)
    near.close()
    assert receive(far, 99) == b"parent, child, parent, shell"
    reap()


@in_host
def test_later_writers_delay_overlaps_the_earlier_ones(snag):
    near, far = pair()
    snag.add("side=server delay=1200ms")
    elapsed = stopwatch()
    near.send(b"a")
    reap = fork(lambda: near.send(b"b"))
    assert receive(far, 2) == b"ab"
    assert_took(elapsed(), 1.2)
    reap()


@pytest.mark.parametrize("command", [["/bin/echo", "-n", "child"],
                                     ["/usr/bin/env", "-i", "/bin/echo", "-n", "child"]])
@pytest.mark.parametrize("env", [None, {}])
@in_host
def test_child_that_writes_past_the_hooks_comes_after_its_parent(snag, command, env):
    near, far = pair()
    snag.add("side=server drip=2B/50ms")
    near.send(b"parent, ")
    subprocess.run(command, stdout=near, check=True, env=env)
    assert receive(far, 13) == b"parent, child"


@in_host
def test_writer_that_no_rule_matches_waits_its_turn(snag):
    near, far = pair()
    snag.add(f"process=python* {DOWN}")
    reader, writer = os.pipe()
    child = subprocess.Popen(["/bin/cat"], stdin=reader, stdout=near)
    os.write(writer, b"1")
    assert far.recv(1) == b"1"
    near.send(b"2")
    os.write(writer, b"3")
    os.close(writer)
    assert receive(far, 2) == b"23"
    assert child.wait() == 0


@in_host
def test_case_30_childs_shutdown_follows_its_parents_bytes(snag):
    near, far = pair()
    snag.add(DOWN)
    elapsed = stopwatch()
    near.send(b"bytes")
    reap = fork(lambda: near.shutdown(socket.SHUT_WR))
    assert_ends_late(far, b"bytes", elapsed)
    reap()
    assert error_of(near.send, b"x") == "EPIPE"


@in_host
def test_shutdown_whose_fin_is_held_stops_a_writer_that_no_rule_matches(snag):
    snag.add("process=python* side=server cut=hang")
    near, far = pair()
    near.shutdown(socket.SHUT_WR)
    writer = subprocess.run(["/bin/sh", "-c", "printf late"], stdout=near)
    assert writer.returncode == -signal.SIGPIPE
    assert error_of(far.recv, 9, socket.MSG_DONTWAIT) == "EAGAIN"
    snag.clear()
    assert far.recv(9) == b""


@in_host
def test_writer_behind_a_killed_one_goes_on(snag):
    near, far = pair()
    reader, writer = os.pipe()
    snag.add("process=python* side=server cut=hang")
    reap = fork(lambda: (near.send(b"lost"), os.write(writer, b"."), time.sleep(60)))
    os.read(reader, 1)
    os.kill(reap.pid, 9)
    reap(9)
    subprocess.run(["/bin/sh", "-c", "printf next"], stdout=near, check=True)
    assert far.recv(9) == b"next"


@in_host
def test_rule_is_drawn_once_and_counts_the_bytes_of_all(snag):
    rule = snag.add("side=server times=1 cut=reset cut_after=12B")
    near, far = pair()
    near.send(b"parent, ")
    subprocess.Popen(["/bin/sh", "-c", "printf 'its child'"], stdout=near)
    near.close()
    assert receive(far, 12) == b"parent, its "
    assert error_of(far.recv, 1) == "ECONNRESET"
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (1, 1)
    assert snag.stats()["connections"]["total"] == 2


@in_host
def test_head_that_an_edit_holds_goes_before_a_childs_bytes(snag):
    rule = snag.add("side=server path=/order set_header='X-Snag: yes'")
    near, far = pair()
    far.send(b"GET /order HTTP/1.0\r\n\r\n")
    near.recv(99)
    near.send(b"HTTP/1.0 200 OK\r\n")
    subprocess.run(["/bin/sh", "-c", r"printf 'Server: child\r\n\r\n'"], stdout=near, check=True)
    near.close()
    assert receive(far, 99) == b"HTTP/1.0 200 OK\r\nServer: child\r\n\r\n"
    assert_skipped(snag, rule, "another process")


@in_host
def test_fault_of_an_exchange_that_a_program_takes_over_is_reported(snag):
    rule = snag.add("side=server path=/order delay=1s")
    near, far = pair()
    far.send(b"GET /order HTTP/1.0\r\n\r\n")
    near.recv(99)
    child = subprocess.Popen(["/bin/sh", "-c", r"printf 'HTTP/1.0 200 OK\r\n\r\n'"], stdout=near)
    near.close()
    assert receive(far, 99) == b"HTTP/1.0 200 OK\r\n\r\n"
    assert child.wait() == 0
    wait_until(lambda: rule.stats()["skipped"])
    assert "mid-exchange" in reasons(snag)


def low_water(sock):
    return sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT)


@in_host
def test_growing_the_buffer_keeps_a_low_water_mark_that_another_process_set(snag):
    snag.add(UP)
    near, far = pair()
    fork(lambda: near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 7))()
    far.send(noise(50_000))
    assert receive(near, 50_000) == noise(50_000)
    assert low_water(near) == 7


@in_host
def test_mark_that_one_process_raises_for_an_instant_is_not_the_hosts_for_another(snag):
    snag.add(UP)
    near, far = pair()
    far.send(noise(50_000))
    wait = [PYTHON, "-Sc", "import select; assert select.select([0], [], [], 10)[0]"]
    slow = subprocess.Popen(["strace", "-f", "-o/dev/null", "-esetsockopt",
                             "-einject=setsockopt:delay_exit=1s", *wait], stdin=near)
    wait_until(lambda: low_water(near) > 1)
    subprocess.run(wait, stdin=near, check=True)
    assert (slow.wait(), low_water(near)) == (0, 1)
