"""What the relay cannot do is refused or reported, with the remedy."""

import ctypes as c
import json
import os
import select
import shutil
import socket
import struct

import pytest

from cli.serving import HOSTS, run_to_end, talk
from compat.subjects import UNPRIVILEGED, unprivileged_folder
from hazards import seccomp
from hazards.calls import checked, libc
from hazards.hosting import assert_skipped, in_host, pair, reasons
from support.build import PYTHON, SNAG, copy_snag
from support.ports import listen
from support.processes import run
from support.waiting import wait_until

ERRNO = 0x50000
SLOW = ("--rule", "side=server delay=1ms")


def forbid(call, number):
    return lambda: seccomp.install({call: ERRNO | number})


def supervise():
    """Installs a filter with a listener, which stays open."""
    code = c.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, seccomp.ALLOW))
    checked(libc.prctl(38, 1, 0, 0, 0))
    program = struct.pack("HP", 1, c.addressof(code))
    listener = libc.syscall(seccomp.NUMBERS["seccomp"], 1, 8, program)
    os.dup2(checked(listener), 99)


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    path = tmp_path_factory.mktemp("static") / "static"
    run("gcc", "-static", "-o", path, HOSTS / "answer.c", check=True)
    return path


@pytest.mark.parametrize("policy, missing, remedy", [
    (forbid("pidfd_getfd", 1), "pidfd_getfd fails: Operation not permitted", "SYS_PTRACE"),
    (forbid("process_vm_readv", 1), "process_vm_readv fails", "SYS_PTRACE"),
    (forbid("seccomp", 1), "seccomp fails", "seccomp profile"),
    (forbid("seccomp", 22), "the kernel lacks", "Linux 5.19"),
    (supervise, "another seccomp supervisor", "outside it"),
], ids=["pidfd_getfd", "process_vm_readv", "seccomp", "old kernel", "supervised"])
def test_a_machine_that_forbids_it(static, tmp_path, policy, missing, remedy):
    def said(*words):
        result = run(SNAG, *words, static, preexec_fn=policy, close_fds=False, cwd=tmp_path)
        assert result.returncode == 1 and "started" not in result.stdout
        text = result.stdout + result.stderr
        assert missing in text and remedy in text and "snag proxy --listen" in text
        return result.stdout

    said("run", "--dashboard", "off")
    said("hunt")
    said("doctor")
    assert json.loads(said("doctor", "--json")).items() >= {"verdict": "static",
                                                            "engine": None}.items()


def test_hunt_preloads_a_static_server_where_the_relay_cannot_run(static, tmp_path):
    result = run(SNAG, "hunt", "--server", static, "true", cwd=tmp_path,
                 preexec_fn=forbid("pidfd_getfd", 1))
    assert "SYS_PTRACE" in result.stderr and "preloading the server instead" in result.stderr


def test_a_namespace_with_loopback_down(static):
    result = run("unshare", "-rn", SNAG, "run", "--dashboard", "off", static)
    assert result.returncode == 1 and "ip link set lo up" in result.stderr


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("is_later", [False, True], ids=["before", "after"])
@in_host
def test_a_rule_on_a_unix_socket_is_reported(snag, side, is_later):
    words = f"side={side} unix=@snag-relay-{os.getpid()} delay=1h"
    rule, other = None if is_later else snag.add(words), snag.add("unix=/elsewhere delay=1h")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0snag-relay-{os.getpid()}")
    listener.listen()
    client = socket.socket(socket.AF_UNIX)
    client.connect(listener.getsockname())
    listener.accept()[0].send(b"x")
    assert client.recv(1) == b"x"
    rule = rule or snag.add(words)
    assert_skipped(snag, rule, "the relay carries only TCP")
    assert (rule.stats()["skipped"], other.stats()["skipped"]) == (1, 0)


@pytest.mark.parametrize("option, reason", [
    ((socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo"), "bound to a device"),
    ((socket.IPPROTO_IP, socket.IP_TTL, 255), "hop limit")])
@in_host
def test_a_dial_that_it_cannot_carry_passes_and_is_reported(snag, option, reason):
    rule = snag.add("side=client connect=refuse")
    listener, sock = listen(), socket.socket()
    sock.setsockopt(*option)
    sock.connect(listener.getsockname())
    assert listener.accept()[1] == sock.getsockname()
    assert_skipped(snag, rule, reason)


def test_a_dial_from_another_network_namespace_is_reported():
    result = run_to_end("--relay", "--strict", *SLOW, "unshare", "-rn", "sh", "-c",
                        'ip link set lo up; "$@"', "sh", *talk(1), status=1)
    assert result.stdout == "talked\n" and "another network namespace" in result.stderr


def test_a_process_that_is_not_dumpable_is_reported(plain_servers):
    folder = unprivileged_folder(plain_servers)
    script = ("import ctypes, socket; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0);"
              "l = socket.create_server(('127.0.0.1', 0));"
              "socket.create_connection(l.getsockname()); l.accept(); print('talked')")
    result = run(copy_snag(folder), "run", "--relay", "--strict", *SLOW, "--socket",
                 folder / "s", "--dashboard", "off", PYTHON, "-c", script, cwd="/", **UNPRIVILEGED)
    assert (result.returncode, result.stdout) == (1, "talked\n")
    assert "not dumpable" in result.stderr and "CAP_SYS_PTRACE" in result.stderr


def test_a_setuid_command_is_refused_where_it_would_lose_its_privileges(plain_servers):
    folder = unprivileged_folder(plain_servers)
    result = run(copy_snag(folder), "run", "--relay", "--socket", folder / "s",
                 shutil.which("mount"), cwd="/", **UNPRIVILEGED)
    assert result.returncode == 1 and "would not gain its privileges" in result.stderr


def test_out_of_descriptors_connections_pass_and_that_is_reported():
    script = ("import socket; l = socket.create_server(('127.0.0.1', 0));"
              "pairs = [(socket.create_connection(l.getsockname()), l.accept()[0])"
              " for _ in range(25)];"
              "print(all(a.send(b'x') and b.recv(1) and b.getpeername() == a.getsockname()"
              " for a, b in pairs))")
    result = run("prlimit", "--nofile=64", SNAG, "run", "--relay", "--strict", "--dashboard", "off",
                 *SLOW, PYTHON, "-c", script)
    assert (result.returncode, result.stdout) == (1, "True\n")
    assert "the relay is out of descriptors" in result.stderr


@in_host
def test_io_uring_is_reported(snag):
    libc.syscall(425, 1, c.create_string_buffer(120))
    wait_until(lambda: "io_uring" in reasons(snag), "the notice")


def test_an_inherited_connection_is_reported():
    near, far = pair()
    with near, far:
        assert "opened outside the relay" in run_to_end("--relay", "true", stdin=near).stderr


def test_a_connection_that_is_passed_in_is_reported():
    (near, far), (ours, theirs) = pair(), socket.socketpair()
    with near, far, ours, theirs:
        socket.send_fds(ours, [b"x"], [near.fileno()])
        script = "from socket import *; socket(fileno=recv_fds(socket(fileno=0), 1, 1)[1][0])"
        result = run_to_end("--relay", PYTHON, "-c", script, stdin=theirs)
    assert "opened outside the relay" in result.stderr


@in_host
def test_urgent_data_ends_the_faults_and_is_reported(snag):
    rule = snag.add("side=server stream=up delay=1h")
    near, far = pair()
    far.send(b"a!", socket.MSG_OOB)
    select.select([], [], [near], 10)
    assert (near.recv(1, socket.MSG_OOB), near.recv(9)) == (b"!", b"a")
    assert_skipped(snag, rule, "urgent data")
