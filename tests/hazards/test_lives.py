"""Faults follow a socket through fork, exec, dup and SCM_RIGHTS, and outlast its owner's exit."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from hazards.calls import libc
from hazards.hosting import (DELAY_S, DOWN, NOBODY, UP, Background, assert_ends_late, error_of,
                             fork, in_host, pair, reasons, receive, stopwatch)
from support.build import PYTHON
from support.ports import listen
from support.waiting import wait_until


@pytest.mark.parametrize("rule", [DOWN, UP])
@in_host
def test_fork_per_connection(snag, rule):
    added = snag.add(rule)
    for _ in range(3):
        near, far = pair()
        elapsed = stopwatch()
        far.send(b"hello")
        reap = fork(lambda: near.send(near.recv(9).upper()))
        near.close()
        assert_ends_late(far, b"HELLO", elapsed)
        reap()
    assert (added.stats()["matched"], added.stats()["applied"]) == (3, 3)


@in_host
def test_child_does_not_repeat_its_parents_queue(snag):
    near, far = pair()
    snag.add(DOWN)
    elapsed = stopwatch()
    near.send(b"once")
    fork(lambda: time.sleep(2 * DELAY_S))()
    near.close()
    assert_ends_late(far, b"once", elapsed)


@in_host
def test_childs_close_is_no_fin(snag):
    near, far = pair()
    snag.add(DOWN)
    fork(lambda: (near.send(b"child "), near.close()))()
    near.send(b"parent")
    near.close()
    assert receive(far, 99) == b"child parent"


@in_host
def test_child_does_not_keep_a_lingering_socket_open(snag):
    near, far = pair()
    snag.add(DOWN)
    reader, writer = os.pipe()
    near.send(b"x")
    near.close()
    reap = fork(lambda: os.read(reader, 1))
    far.settimeout(5)
    assert receive(far, 9) == b"x"
    os.write(writer, b".")
    reap()


@pytest.mark.parametrize("ending", ["exit", "_exit", "_Exit", "exec"])
@in_host
def test_queued_bytes_outlast_the_process(snag, ending):
    def child():
        near.send(b"last words")
        os.execl("/bin/true", "true") if ending == "exec" else libc[ending](0)

    near, far = pair()
    snag.add(DOWN)
    elapsed = stopwatch()
    reap = fork(child)
    near.close()
    assert_ends_late(far, b"last words", elapsed)
    reap()


@in_host
def test_failed_exec_changes_nothing(snag):
    near, far = pair()
    snag.add(DOWN)
    assert error_of(os.execl, "/nonexistent", "x") == "ENOENT"
    assert len(snag.connections()) == 2
    elapsed = stopwatch()
    near.send(b"x")
    near.close()
    assert_ends_late(far, b"x", elapsed)


def by_vfork(fd, command):
    return subprocess.Popen(command, stdin=fd, stdout=fd).pid


def by_posix_spawn(fd, command):
    return os.posix_spawn(command[0], command, os.environ,
                          file_actions=[(os.POSIX_SPAWN_DUP2, fd, each) for each in (0, 1)])


@pytest.mark.parametrize("spawn", [by_vfork, by_posix_spawn])
@pytest.mark.parametrize("rule", [DOWN, UP])
@in_host
def test_handler_program_inherits_the_connection(snag, spawn, rule):
    near, far = pair()
    snag.add(rule)
    pid = spawn(near.fileno(), ["/bin/cat"])
    near.close()
    elapsed = stopwatch()
    far.send(b"echo")
    far.shutdown(socket.SHUT_WR)
    assert_ends_late(far, b"echo", elapsed)
    assert os.waitpid(pid, 0)[1] == 0


@pytest.mark.parametrize("command", [["/bin/echo", "stdio"], ["/bin/bash", "-c", "echo stdio"]])
@in_host
def test_handler_that_uses_stdout_is_reported(snag, command):
    near, far = pair()
    rule = snag.add(DOWN)
    subprocess.run(command, stdout=near, check=True)
    assert far.recv(9) == b"stdio\n"
    wait_until(lambda: rule.stats()["skipped"] == 1)
    assert "stdio" in reasons(snag)


@in_host
def test_vfork_childs_closes_leave_the_parent_alone(snag):
    near, far = pair()
    snag.add(DOWN)
    near.send(b"a")
    subprocess.run(["/bin/true"], check=True, close_fds=True)
    assert far.recv(1) == b"a"
    elapsed = stopwatch()
    near.send(b"b")
    near.close()
    assert_ends_late(far, b"b", elapsed)


@in_host
def test_socket_activation(snag):
    listener = listen()
    listener.setblocking(True)
    snag.add(f"port={listener.getsockname()[1]} {DOWN}")
    code = "import socket; socket.socket(fileno=0).accept()[0].send(b'up')"
    server = subprocess.Popen([PYTHON, "-Sc", code], stdin=listener)
    wait_until(lambda: len(snag.stats()["processes"]) == 2)
    elapsed = stopwatch()
    assert_ends_late(socket.create_connection(listener.getsockname()), b"up", elapsed)
    assert server.wait() == 0


@in_host
def test_program_started_without_the_preload_is_reported(snag):
    subprocess.run(["/bin/true"], check=True, env={})
    wait_until(lambda: "without LD_PRELOAD" in reasons(snag))


@in_host
def test_environment_and_privileges_may_go(snag):
    def child():
        libc.clearenv()
        if os.getuid() == 0:
            os.chroot("/var/empty" if Path("/var/empty").exists() else "/usr/share")
            os.setuid(NOBODY)
        near = listener.accept()[0]
        near.send(near.recv(9))

    listener = listen()
    reap = fork(child)
    far = socket.create_connection(listener.getsockname())
    wait_until(lambda: len(snag.connections()) == 2)
    snag.add(DOWN)
    elapsed = stopwatch()
    far.send(b"x")
    assert_ends_late(far, b"x", elapsed)
    reap()


DUPLICATORS = {
    "dup": lambda fd: libc.dup(fd), "dup2": lambda fd: libc.dup2(fd, 200),
    "dup3": lambda fd: libc.dup3(fd, 200, os.O_CLOEXEC), "fcntl": lambda fd: libc.fcntl(fd, 0, 9),
    "fcntl64": lambda fd: libc.fcntl64(fd, 1030, 9),
}


@pytest.mark.parametrize("how", DUPLICATORS)
@in_host
def test_duplicates_share_one_queue(snag, how):
    near, far = pair()
    rule = snag.add(DOWN)
    elapsed = stopwatch()
    near.send(b"1")
    copy = DUPLICATORS[how](near.fileno())
    os.write(copy, b"2")
    near.send(b"3")
    near.close()
    os.write(copy, b"4")
    os.close(copy)
    assert_ends_late(far, b"1234", elapsed)
    assert rule.stats()["matched"] == 1


@pytest.mark.parametrize("rule", [DOWN, UP])
@in_host
def test_socket_passed_to_another_process(snag, rule):
    def worker():
        received = socket.socket(fileno=socket.recv_fds(theirs, 1, 1)[1][0])
        received.send(received.recv(9))

    ours, theirs = socket.socketpair()
    reap = fork(worker)
    snag.add(rule)
    near, far = pair()
    elapsed = stopwatch()
    far.send(b"passed")
    socket.send_fds(ours, [b"."], [near.fileno()])
    near.close()
    assert_ends_late(far, b"passed", elapsed)
    reap()


@pytest.mark.parametrize("stream", ["down", "up"])
@in_host
def test_descriptors_survive_a_faulted_unix_socket(snag, stream):
    name = f"\0snag-tests-{os.getpid()}"
    listener = listen(name)
    rule = snag.add(f"side=server unix=@{name[1:]} stream={stream} delay=50ms")
    far = socket.socket(socket.AF_UNIX)
    far.connect(name)
    near = listener.accept()[0]
    sender, receiver = (near, far) if stream == "down" else (far, near)
    reader, writer = os.pipe()
    socket.send_fds(sender, [b"fd"], [writer])
    data, fds, *_ = socket.recv_fds(receiver, 9, 1)
    os.write(fds[0], b"through")
    assert (data, os.read(reader, 9)) == (b"fd", b"through")
    wait_until(lambda: rule.stats()["skipped"] == 1)


@in_host
def test_one_thread_writes_and_closes_while_another_reads(snag):
    near, far = pair()
    snag.add("side=server stream=both delay=150ms")
    reader = Background(error_of, near.recv, 9).asleep()
    elapsed = stopwatch()
    near.send(b"bye")
    near.close()
    assert_ends_late(far, b"bye", elapsed)
    far.close()
    assert reader.result() in (None, "EBADF")


@in_host
def test_shutdown_wakes_a_held_reader(snag):
    near, far = pair()
    snag.add(UP)
    reader = Background(near.recv, 9).asleep()
    near.shutdown(socket.SHUT_RDWR)
    assert reader.result() == far.recv(1) == b""
