"""Seccomp, namespaces, changes of privilege and bare forks, with and without a fault."""

import ctypes
import os
import resource
import signal
import struct
import subprocess
import time

import pytest

from hazards import seccomp
from hazards.calls import checked, libc, unhooked
from hazards.hosting import (DELAY_S, DOWN, NOBODY, UP, assert_ends_late, assert_skipped,
                             environment, fork, in_host, pair, reasons, receive,
                             stopwatch)
from hazards.seccomp import ALLOW, EPERM, KILL, KILL_THREAD, NUMBERS, TRAP
from support.build import PYTHON, program
from support.processes import run
from support.waiting import assert_took, wait_until

NEWTIME, NEWNS, NEWUSER, NEWPID, NEWNET = 0x80, 0x20000, 0x10000000, 0x20000000, 0x40000000

both_ways = pytest.mark.parametrize("through", ["prctl", "syscall"])
with_and_without = pytest.mark.parametrize("faulted", [False, True], ids=["plain", "faulted"])


def assert_still_faulted(near, far):
    elapsed = stopwatch()
    near.send(b"after")
    assert receive(far, 5) == b"after"
    assert_took(elapsed(), DELAY_S)


def across(snag, faulted, change):
    """Makes the change while bytes are held, and checks that all bytes keep their time."""
    near, far = pair()
    if faulted:
        snag.add(DOWN)
    elapsed = stopwatch()
    near.send(b"before")
    change()
    assert receive(far, 6) == b"before"
    if faulted:
        assert_took(elapsed(), DELAY_S)
        assert_still_faulted(near, far)


@both_ways
@with_and_without
@pytest.mark.parametrize("names, action", [
    ("mount", KILL), ("socket connect", KILL), ("openat", EPERM), ("prctl kill getppid", TRAP)])
@in_host
def test_harmless_filter_changes_nothing(snag, through, faulted, names, action):
    across(snag, faulted,
           lambda: seccomp.install(dict.fromkeys(names.split(), action), through=through))


@in_host
def test_rule_that_comes_after_a_harmless_filter_acts(snag):
    near, far = pair()
    seccomp.install({"mount": KILL})
    rule = snag.add(DOWN)
    assert_still_faulted(near, far)
    assert rule.stats()["skipped"] == 0


@both_ways
@with_and_without
@pytest.mark.parametrize("action", [KILL, TRAP, EPERM])
@in_host
def test_strict_filter_lets_held_bytes_go_and_is_reported(snag, through, faulted, action):
    def child():
        os.write(near.fileno(), b"held, ")
        os.read(near.fileno(), 2)
        seccomp.install(dict.fromkeys(["read", "write", "close", "exit_group"], ALLOW), action,
                        through)
        os.write(near.fileno(), os.read(near.fileno(), 99))
        os.close(near.fileno())

    near, far = pair()
    if faulted:
        rules = [snag.add("side=server delay=1h"), snag.add(UP)]
    far.send(b"->then free")
    reap = fork(child)
    near.close()
    assert receive(far, 99) == b"held, then free"
    reap()
    wait_until(lambda: "seccomp filter forbids" in reasons(snag))
    assert not faulted or [rule.stats()["skipped"] for rule in rules] == [1, 1]


@in_host
def test_strict_mode_is_survived(snag):
    def child():
        os.write(near.fileno(), b"held, ")
        checked(libc.prctl(22, 1, 0, 0, 0))
        libc.write(near.fileno(), b"then free", 9)
        libc.syscall(NUMBERS["exit"], 0)

    near, far = pair()
    snag.add("side=server delay=1h")
    reap = fork(child)
    near.close()
    snag.clear()
    assert receive(far, 99) == b"held, then free"
    reap()


@in_host
def test_sandboxed_child_writes_after_what_its_parent_holds(snag):
    def child():
        seccomp.install({"sendmsg": KILL})
        near.send(b"child")

    near, far = pair()
    snag.add(DOWN)
    near.send(b"parent, ")
    fork(child)()
    assert receive(far, 13) == b"parent, child"


@in_host
def test_later_rule_is_skipped_in_a_process_that_has_stood_down(snag):
    seccomp.install({"sendmsg": KILL})
    assert_skipped(snag, snag.add(DOWN), "seccomp filter forbids sendmsg")
    assert snag.add(f"process=other {DOWN}").stats()["skipped"] == 0


@in_host
def test_sandbox_with_no_connection_skips_nothing(snag):
    rule = snag.add(DOWN)
    fork(lambda: seccomp.install({"exit_group": ALLOW}, KILL))()
    wait_until(lambda: "seccomp" in reasons(snag))
    assert rule.stats()["skipped"] == 0


@in_host
def test_filter_that_forbids_threads_is_reported(snag):
    near, far = pair()
    rule = snag.add("side=server delay=1h")
    near.send(b"x")
    seccomp.install({"clone": EPERM, "clone3": EPERM})
    assert far.recv(1) == b"x"
    assert_skipped(snag, rule, "threads")


@in_host
def test_reset_that_a_filter_forbids_is_reported(snag):
    def child():
        seccomp.install({"connect": KILL})
        near.send(b"x")

    near, far = pair()
    rule = snag.add("side=server cut=reset")
    fork(child)()
    assert far.recv(1) == b""
    assert_skipped(snag, rule, "forbids connect")


@pytest.mark.parametrize("name", ["socket", "getsockopt"])
@pytest.mark.parametrize("starter", ["exec", "system"])
@in_host
def test_program_started_under_a_filter_is_not_killed_by_the_shim(snag, name, starter):
    def child():
        seccomp.install({name: KILL})
        os.execv("/bin/true", ["true"]) if starter == "exec" else os._exit(os.system("/bin/true"))

    rule = snag.add(DOWN)
    fork(child)()
    assert_skipped(snag, rule, "inherits a seccomp filter")


@in_host
def test_forbidding_descriptors_lets_held_bytes_go_and_is_reported(snag):
    def child():
        near.send(b"held, ")
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        near.send(b"then free")

    near, far = pair()
    rule = snag.add("side=server delay=1h")
    fork(child)()
    assert receive(far, 15) == b"held, then free"
    assert_skipped(snag, rule, "RLIMIT_NOFILE")


@with_and_without
@pytest.mark.parametrize("flags", [NEWUSER, NEWUSER | NEWNS | NEWNET])
@in_host
def test_case_22_unshare(snag, faulted, flags):
    across(snag, faulted, lambda: checked(libc.unshare(flags)))


@with_and_without
@in_host
def test_setns(snag, faulted):
    other = subprocess.Popen(["unshare", "--user", "--mount", "cat"], stdin=subprocess.PIPE)
    wait_until(lambda: os.readlink(f"/proc/{other.pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt"))
    across(snag, faulted, lambda: checked(libc.setns(os.pidfd_open(other.pid), NEWUSER | NEWNS)))
    other.communicate()


@in_host
def test_new_pid_namespace_has_faults_and_its_parent_says_that_it_has_none(snag):
    near, far = pair()
    rule = snag.add("side=server delay=1h")
    near.send(b"x")
    checked(libc.unshare(NEWUSER | NEWPID))  # after which the kernel gives this process no thread
    assert far.recv(1) == b"x"
    assert_skipped(snag, rule, "threads")
    snag.clear()

    def child():
        snag.add(DOWN)
        assert os.getpid() == 1
        assert_still_faulted(*pair())
        assert int(os.readlink("/proc/self")) in [each["pid"] for each in snag.stats()["processes"]]

    fork(child)()


def test_time_namespace_changes_nothing(snag):
    snag.add(DOWN)
    script = "from hazards.test_sandboxes import *; assert_still_faulted(*pair())"
    run("unshare", "--map-root-user", "--time", "--monotonic=1000", "--fork", PYTHON, "-c", script,
        env=environment(snag.socket), check=True)


def drop_privileges_but_keep_a_capability():
    """Threads that had not kept it would fail the last call, and glibc would then abort."""
    header, set_gid = struct.pack("Ii", 0x20080522, 0), 1 << 6
    checked(libc.prctl(8, 1, 0, 0, 0))  # PR_SET_KEEPCAPS
    os.setuid(NOBODY)
    checked(libc.capset(ctypes.create_string_buffer(header),
                        struct.pack("6I", set_gid, set_gid, 0, 0, 0, 0)))
    os.setgid(NOBODY)


@with_and_without
@in_host
def test_change_of_user_and_capabilities(snag, faulted):
    across(snag, faulted, drop_privileges_but_keep_a_capability if os.getuid() == 0 else
           lambda: os.setuid(os.getuid()))


def by_clone(flags):
    def start(child):
        stack = ctypes.create_string_buffer(8 << 20)
        run_child = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(lambda _: child())
        return checked(libc.clone(run_child, ctypes.byref(stack, len(stack)), flags, None))
    return start


def by_call(call):
    return lambda child: checked(call()) or os._exit(child())


BARE_FORKS = {
    "_Fork": by_call(lambda: libc._Fork()),
    "clone": by_clone(signal.SIGCHLD),
    "syscall": by_call(lambda: libc.syscall(NUMBERS["clone"], signal.SIGCHLD, 0, 0, 0, 0)),
    "unseen": by_call(lambda: unhooked.syscall(NUMBERS["clone"], signal.SIGCHLD, 0, 0, 0, 0)),
}


@with_and_without
@pytest.mark.parametrize("how", BARE_FORKS)
@in_host
def test_fork_with_no_handlers(snag, faulted, how):
    def child():
        near.send(b"child")
        os.setgid(os.getgid())  # which glibc has every thread that it knows of repeat
        return 7

    near, far = pair()
    rule = snag.add(f"{DOWN} enabled={'yes' if faulted else 'no'}")
    elapsed = stopwatch()
    near.send(b"parent, ")
    time.sleep(0.02)  # an unseen fork is followed only if the shim's threads were at rest
    pid = BARE_FORKS[how](child)
    near.close()
    assert receive(far, 99) == b"parent, child"
    assert os.waitpid(pid, 0)[1] == 7 << 8
    assert not faulted or elapsed() >= DELAY_S
    assert rule.stats()["skipped"] == 0 or how == "unseen"


@in_host
def test_child_that_shares_the_descriptor_table_leaves_its_parents_faults_alone(snag):
    near, far = pair()
    rule = snag.add(DOWN)
    elapsed = stopwatch()
    near.send(b"held")
    assert os.waitpid(by_clone(signal.SIGCHLD | 0x400)(lambda: 0), 0)[1] == 0
    near.close()
    assert_ends_late(far, b"held", elapsed)
    assert_skipped(snag, rule, "descriptor table")


def killed_by_filter():
    seccomp.install({"mount": KILL_THREAD})
    libc.syscall(NUMBERS["mount"], 0, 0, 0, 0, 0)


LAST_THREAD_ENDINGS = {
    "syscall": (lambda: libc.syscall(NUMBERS["exit"], 5), 5 << 8),
    "unseen": (lambda: unhooked.syscall(NUMBERS["exit"], 5), 5 << 8),
    "filter": (killed_by_filter, signal.SIGSYS),
}


@pytest.mark.parametrize("how", LAST_THREAD_ENDINGS)
@in_host
def test_shims_threads_do_not_keep_a_dead_process_alive(snag, how):
    def child():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        near.send(b"last words")
        end()

    end, status = LAST_THREAD_ENDINGS[how]
    near, far = pair()
    snag.add("side=server stream=both delay=150ms")
    elapsed = stopwatch()
    reap = fork(child)
    near.close()
    far.settimeout(10)
    assert_ends_late(far, b"last words", elapsed)
    reap(status)


def test_process_without_proc_ends_with_its_own_last_thread(snag, preload):
    snag.add("side=server stream=both delay=150ms")
    result = run("unshare", "--map-root-user", "--mount", "sh", "-c",
                 'mount -t tmpfs none /proc && exec "$@"', "sh", program("interruptions"),
                 "end_main", env=preload, timeout=20)
    assert (result.returncode, result.stdout) == (0, "outlived\n")
