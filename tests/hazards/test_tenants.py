"""Other things in the process: deep-bound libraries, a faked clock, and calls past the hooks."""

import ctypes
import os
import select
import socket
import struct

import pytest

from hazards.calls import checked, libc, unhooked
from hazards.hosting import (DELAY_S, DOWN, UP, assert_skipped, environment, in_host, pair, receive,
                             stopwatch)
from hazards.seccomp import NUMBERS
from support.build import PYTHON, SNAG
from support.ports import listen
from support.processes import run
from support.waiting import assert_took, wait_until

LOADER = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int who(void) { return 0; }
int main(int count, char **words) {
    void *library = dlopen(words[1], atoi(words[2]));
    return library ? ((int (*)(void))dlsym(library, "say"))() : puts(dlerror());
}"""
PLUGIN = """
int who(void) { return 40; }
int send_it(void);
int say(void) { return who() + send_it(); }"""
DEPENDENCY = """
#include <unistd.h>
static ssize_t (*volatile pointer)(int, const void *, size_t) = write;
int send_it(void) { return write(1, "a", 1) + pointer(1, "b", 1); }"""


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "lib").mkdir()
    for source, words in [(DEPENDENCY, "-shared -fPIC -o lib/libdependency.so -Wl,-z,now"),
                          (PLUGIN, "-shared -fPIC -o lib/plugin.so -Llib -ldependency "
                                   "-Wl,-rpath,$ORIGIN"),
                          (LOADER, "-o loader -rdynamic -Wl,-rpath,$ORIGIN/lib")]:
        run("gcc", "-xc", "-", *words.split(), input=source, cwd=folder, check=True)
    return folder / "loader"


@pytest.mark.parametrize("name", ["plugin.so", "$ORIGIN/lib/plugin.so", "./lib/plugin.so"])
@pytest.mark.parametrize("flags, status", [(os.RTLD_LAZY, 2), (os.RTLD_LAZY | os.RTLD_DEEPBIND, 42),
                                           (os.RTLD_NOW | os.RTLD_DEEPBIND, 42)])
def test_library_is_found_and_bound_as_usual_and_has_faults(snag, loader, name, flags, status):
    listener = listen()
    sock = socket.create_connection(listener.getsockname())
    snag.add("stream=up corrupt=100%")
    result = run(loader, name, flags, env=environment(snag.socket), cwd=loader.parent,
                 capture_output=False, stdout=sock)
    assert result.returncode == status
    assert receive(listener.accept()[0], 2) == bytes(byte ^ 0xff for byte in b"ab")


@in_host
def test_library_in_a_namespace_of_its_own_is_reported(snag):
    rule = snag.add(DOWN)
    assert libc.dlmopen(ctypes.c_long(-1), b"libm.so.6", os.RTLD_NOW)
    assert_skipped(snag, rule, "dlmopen")


def run_strictly(socket_path, rule, *command, prefix=(), **options):
    words = ["run", "--strict", "--socket", socket_path, "--dashboard", "off", "--rule", rule, "--"]
    return run(*prefix, SNAG, *words, *command, check=True, **options).stdout


PHP = {
    "curl": ("status=503", "$c = curl_init('http://127.0.0.1:%d/'); "
             "curl_setopt($c, CURLOPT_RETURNTRANSFER, 1); curl_exec($c); "
             "echo curl_getinfo($c, CURLINFO_HTTP_CODE);", "503"),
    "sockets": ("connect=refuse", "$s = socket_create(AF_INET, SOCK_STREAM, 0); "
                "@socket_connect($s, '127.0.0.1', %d); echo socket_strerror(socket_last_error());",
                "Connection refused"),
    "pdo_pgsql": ("connect=unreachable", "try { new PDO('pgsql:host=127.0.0.1;port=%d'); } "
                  "catch (Exception $e) { echo $e->getMessage(); }", "No route to host"),
}


@pytest.mark.parametrize("extension", PHP)
def test_case_33_phps_extensions_have_faults(plain_servers, socket_path, extension):
    rule, script, expected = PHP[extension]
    assert expected in run_strictly(socket_path, rule, "php", "-r",
                                    script % plain_servers.python().port)


@pytest.mark.parametrize("clock", ["+0", "-10d", "+1y x10", "2020-01-01 00:00:00"])
@pytest.mark.parametrize("around", ["the program", "snag too"])
def test_case_34_faked_time_changes_nothing(plain_servers, socket_path, clock, around):
    faketime = ["faketime", "-f", clock]
    curl = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", plain_servers.python().url()]
    elapsed = stopwatch()
    status = run_strictly(socket_path, "status=503 delay=1500ms",
                          *faketime * (around == "the program"), *curl,
                          prefix=faketime * (around == "snag too"))
    assert status == "503"
    assert_took(elapsed(), 1.5, slack_s=3)


def test_hosts_own_timeout_runs_by_its_faked_clock(snag):
    snag.add("side=server stream=up cut=hang")
    script = ("from hazards.hosting import *; import select; near, far = pair(); far.send(b'x'); "
              "print(select.select([near], [], [], 100)[0])")
    result = run("faketime", "-f", "+0 x1000", PYTHON, "-c", script, env=environment(snag.socket),
                 timeout=30)
    assert result.stdout == "[]\n"


def wait_unhooked(epoll, timeout_ms):
    """The events, and the data of the one that is reported."""
    event = ctypes.create_string_buffer(16)
    if not checked(unhooked.epoll_wait(epoll.fileno(), event, 1, timeout_ms)):
        return None
    size = 12 if os.uname().machine == "x86_64" else 16
    return struct.unpack_from("I", event)[0], struct.unpack_from("i", event, size - 8)[0]


@pytest.mark.parametrize("mode", [0, select.EPOLLET, select.EPOLLONESHOT])
@in_host
def test_case_35_wait_past_the_hooks_is_served_late(snag, mode):
    snag.add(UP)
    near, far = pair()
    epoll = select.epoll()
    epoll.register(near, select.EPOLLIN | mode)
    for _ in range(2):
        elapsed = stopwatch()
        far.send(b"request")
        assert wait_unhooked(epoll, 5000) == (select.EPOLLIN, near.fileno())
        assert_took(elapsed(), DELAY_S)
        assert bool(wait_unhooked(epoll, 0)) == (mode == 0)
        assert near.recv(99, socket.MSG_DONTWAIT) == b"request"
        assert not wait_unhooked(epoll, 50)
        epoll.modify(near, select.EPOLLIN | mode)


@in_host
def test_invented_answer_wakes_a_wait_past_the_hooks(snag):
    snag.add("side=client status=503")
    far, near = pair()
    epoll = select.epoll()
    epoll.register(near, select.EPOLLIN)
    near.send(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
    assert wait_unhooked(epoll, 5000) == (select.EPOLLIN, near.fileno())
    assert near.recv(12) == b"HTTP/1.1 503"


@in_host
def test_edge_comes_again_for_a_registration_past_the_hooks(snag):
    snag.add(UP)
    near, far = pair()
    near.setblocking(False)
    epoll = select.epoll()
    checked(unhooked.epoll_ctl(epoll.fileno(), 1, near.fileno(),
                               struct.pack("I12x", select.EPOLLIN | select.EPOLLET)))
    elapsed = stopwatch()
    far.send(b"request")
    buffer = ctypes.create_string_buffer(99)
    while libc.read(near.fileno(), buffer, 99) < 0:
        assert wait_unhooked(epoll, 5000)
    assert buffer.value == b"request"
    assert_took(elapsed(), DELAY_S)


@in_host
def test_calls_through_syscall_have_faults(snag):
    snag.add("side=server stream=both delay=150ms")
    near, far = pair()
    buffer = ctypes.create_string_buffer(9)
    elapsed = stopwatch()
    far.send(b"x")
    assert libc.syscall(NUMBERS["read"], near.fileno(), buffer, 9) == 1
    assert libc.syscall(NUMBERS["write"], near.fileno(), buffer, 1) == 1
    assert far.recv(1) == b"x"
    assert_took(elapsed(), 2 * DELAY_S)


@in_host
def test_socket_accepted_past_the_hooks_has_faults_on_a_used_number(snag):
    snag.add(DOWN)
    listener = listen()
    for _ in range(2):
        far = socket.create_connection(listener.getsockname())
        os.close(os.open("/dev/null", os.O_RDONLY))
        with socket.socket(fileno=checked(unhooked.accept(listener.fileno(), None, None))) as near:
            elapsed = stopwatch()
            near.send(b"x")
            assert far.recv(1) == b"x"
            assert_took(elapsed(), DELAY_S)


@in_host
def test_reads_past_the_hooks_get_each_byte_once_and_are_reported(snag):
    rule = snag.add(UP)
    near, far = pair()
    far.send(b"abcdef")
    assert near.recv(2) == b"ab"
    buffer = ctypes.create_string_buffer(2)
    assert (unhooked.read(near.fileno(), buffer, 2), buffer.raw) == (2, b"cd")
    far.send(b"gh")
    assert receive(near, 4) == b"efgh"
    near.close()
    assert_skipped(snag, rule, "raw system call")


STDOUT_BUFFER = ctypes.create_string_buffer(4096)


def write_with_aio(fd, data):
    buffer = ctypes.create_string_buffer(data)
    request = ctypes.create_string_buffer(
        struct.pack("iiiPNPii", fd, 0, 0, ctypes.addressof(buffer), len(data), 0, 0, 1), 256)
    checked(libc.aio_write(request))
    wait_until(lambda: libc.aio_error(request) == 0)


def write_with_stdout(fd, data):
    saved = os.dup(1)
    os.dup2(fd, 1)
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), STDOUT_BUFFER, 0, len(STDOUT_BUFFER))
    libc.printf(data)
    libc.fflush(None)
    os.dup2(saved, 1)


@pytest.mark.parametrize("write, reason", [(write_with_aio, "aio"), (write_with_stdout, "stdio")])
@in_host
def test_case_32_aio_and_stdio_keep_the_order(snag, write, reason):
    rule = snag.add(DOWN)
    near, far = pair()
    near.send(b"1")
    write(near.fileno(), b"2")
    near.send(b"3")
    assert receive(far, 3) == b"123"
    assert_skipped(snag, rule, reason)


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("rule_first", [True, False])
@in_host
def test_case_32_write_that_overtakes_held_bytes_is_reported(snag, side, rule_first):
    words = "side=server delay=150ms" if side == "server" else "side=client stream=up delay=150ms"
    rule = rule_first and snag.add(words)
    near, far = pair()[::1 if side == "server" else -1]
    near.send(b"0")
    assert far.recv(1) == b"0"
    rule = rule or snag.add(words)
    near.send(b"1")
    assert far.recv(1) == b"1"
    assert rule.stats()["skipped"] == 0
    near.send(b"2")
    unhooked.write(near.fileno(), b"3", 1)
    assert sorted(receive(far, 2)) == sorted(b"23")
    assert_skipped(snag, rule, "reordered")
