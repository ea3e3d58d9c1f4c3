"""A process on whose connections no rule can act has no thread, and little else, of the shim's."""

import os
import re
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

from hazards.calls import libc
from hazards.hosting import (DELAY_S, DOWN, IDLE_THREADS, environment, in_host, pair, reasons,
                             round_trip_s, thread_count)
from support.build import PYTHON, ROOT
from support.peer import EOF, RESET
from support.processes import run
from support.waiting import assert_took, wait_until

MIB = 1 << 20
every_sleep = pytest.mark.parametrize("wait", ["recv", "epoll", "poll", "select", "elsewhere"])

# A daemon with no capabilities reaches only processes that are like itself.
WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.getuid() == 0)


@pytest.fixture
def sleeping(start_daemon, start_sleeper, socket_path, connect, port):
    """Gives the daemon's client, a host that is asleep, and the peer of its connection."""
    def start_all(*arguments, prefix=(), tracer=()):
        snag = start_daemon(prefix=prefix)[1]
        host = start_sleeper(socket_path, *arguments, prefix=[*tracer, *prefix])
        peer = connect(port)
        wait_until(snag.connections, "the connection to be listed")
        return snag, host, peer
    return start_all


def ending_of(host):
    return host.communicate("wake up\n", timeout=10)[0].strip()


def address_space(pid):
    return int(re.search(r"VmPeak:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@pytest.mark.parametrize("words", ["port=1 delay=1s", "process=other delay=1s", "start=1h delay=1s",
                                   "probability=0 cut=reset", "port=1 path_regex=^/a status=503"])
def test_no_thread_while_no_rule_can_act(sleeping, words):
    snag, host, peer = sleeping("epoll")
    snag.add(words)
    round_trip_s(peer)
    assert thread_count(host.pid) == IDLE_THREADS


def test_threads_and_signal_handlers_go_with_the_fault(sleeping):
    snag, host, peer = sleeping("poll")

    def caught_signals():
        mask = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{host.pid}/status").read_text())[1]
        return int(mask, 16) & ~(3 << 31)  # glibc's own two come with the first thread

    before = caught_signals()
    for _ in range(2):
        with snag.rule(DOWN):
            assert_took(round_trip_s(peer), DELAY_S)
            assert thread_count(host.pid) == 3
        wait_until(lambda: thread_count(host.pid) == IDLE_THREADS, "the threads to go")
        wait_until(lambda: caught_signals() == before, "the handlers to go")


def test_address_space_stays_small_over_ten_restarts(start_daemon, start_sleeper, socket_path,
                                                     connect, port):
    plain = start_sleeper(None, "epoll")
    round_trip_s(connect(port))
    plain_bytes = address_space(plain.pid)
    plain.kill()
    plain.wait()

    host = start_sleeper(socket_path, "epoll")
    peer = connect(port)
    for turn in range(11):
        daemon, snag = start_daemon()
        snag.add("port=1 path_regex=^/a status=503")
        wait_until(lambda: round_trip_s(peer) and snag.connections(), "the host to attach")
        assert thread_count(host.pid) == IDLE_THREADS
        if turn == 10:
            snag.add(DOWN)
            assert_took(round_trip_s(peer), DELAY_S)
        daemon.send_signal(signal.SIGKILL if turn % 2 else signal.SIGTERM)
        daemon.wait()
    assert address_space(host.pid) - plain_bytes < 16 * MIB


def test_case_23_a_limit_on_address_space_needs_little_more(snag):
    script = ("import socket; server = socket.create_server(('127.0.0.1', 0)); "
              "socket.create_connection(server.getsockname()); print(len(bytearray(120 << 20)))")

    def output(limit_kib, env):
        return run("sh", "-c", f'ulimit -v {limit_kib}; exec "$@"', "sh", PYTHON, "-Sc", script,
                   env=env).stdout

    assert output(145_000, {}) == output(160_000, environment(snag.socket)) == f"{120 << 20}\n"


EVERY_CALL = """
import os, select, socket
from hazards.calls import READS, WAITS, WRITES, libc, read_with, wait_with, write_with
def use(near, far):
    for name in WRITES:
        if "printf" not in name:
            write_with(name, near, b"ab")
            far.recv(2)
    for name in READS:
        far.send(b"ab")
        for wait in WAITS:
            wait_with(wait, near, select.POLLIN, 5)
        read_with(name, near, 2)
listener = socket.create_server(("127.0.0.1", 0))
far = socket.create_connection(listener.getsockname())
near = socket.socket(fileno=libc.accept(listener.fileno(), None, None))
select.epoll().register(near, select.EPOLLIN | select.EPOLLONESHOT)
use(near, far)
if not os.fork():
    use(near, far)
    os._exit(0)
os.wait()
use(near, far)
"""
TRANSFERS = ("read,readv,preadv2,recvfrom,recvmsg,recvmmsg,write,writev,pwritev2,sendto,sendmsg,"
             "sendmmsg,sendfile,splice,accept,accept4,?poll,ppoll,?select,pselect6,?epoll_wait,"
             "epoll_pwait,epoll_pwait2")


@pytest.mark.parametrize("words", ["port=1 delay=1s", "start=1h delay=1s", None],
                         ids=["no match", "a later window", "no daemon"])
def test_each_read_write_and_wait_is_the_same_system_call(snag, tmp_path, words):
    def calls(env):
        variables = [f"-E{name}={value}" for name, value in env.items()]
        run("strace", "-f", "-qq", "-o", tmp_path / "trace", "-e", "signal=none", "-e",
            f"trace={TRANSFERS}", *variables, PYTHON, "-Sc", EVERY_CALL, check=True)
        names = re.findall(r"^\d+ +(\w+)\(", (tmp_path / "trace").read_text(), re.MULTILINE)
        return names[names.index("accept"):]

    if words:
        snag.add(words)
    plain = calls({"PYTHONPATH": f"{ROOT}/tests"})
    assert len(set(plain)) >= 19
    assert calls(environment(snag.socket if words else tmp_path / "none")) == plain


@every_sleep
def test_cut_on_request_reaches_a_host_that_is_asleep(sleeping, wait):
    snag, host, peer = sleeping(wait)
    assert thread_count(host.pid) == IDLE_THREADS
    snag.cut(snag.connections()[0]["id"])
    assert peer.wait_for_end() == RESET
    assert ending_of(host) == "ConnectionResetError"
    assert [event["type"] for event in snag.events()] == ["cut"]


@every_sleep
@pytest.mark.parametrize("words, end, ending", [
    ("cut=reset cut_after=200ms", RESET, "ConnectionResetError"),
    ("start=200ms cut=reset cut_after=0s", RESET, "ConnectionResetError"),
    ("start=100ms duration=150ms cut=close cut_after=100ms", EOF, "end of file"),
    ("stream=both cut=half_close cut_after=200ms", EOF, "end of file"),
])
def test_timed_cut_reaches_a_host_that_is_asleep(sleeping, wait, words, end, ending):
    snag, host, peer = sleeping(wait)
    added_at = time.monotonic()
    rule = snag.add(words)
    assert peer.wait_for_end() == end
    assert_took(peer.ended_at - added_at, 0.2)
    assert ending_of(host) == ending
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (1, 1)


def test_window_that_closes_in_time_cuts_nothing(sleeping):
    snag, _, peer = sleeping("epoll")
    snag.add("duration=100ms cut=reset cut_after=300ms")
    assert peer.stays_quiet(0.5)
    round_trip_s(peer)


def test_host_finds_what_was_drawn_while_it_slept(sleeping):
    snag, _, peer = sleeping("recv")
    rule = snag.add("times=1 delay=150ms then cut=reset")
    wait_until(lambda: rule.stats()["active"] == 1, "the rule to be drawn")
    assert snag.connections()[0]["rules"] == [rule.id]
    assert_took(round_trip_s(peer), DELAY_S)
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (1, 1)


def test_rule_that_comes_and_goes_in_its_sleep_leaves_the_gauge_right(sleeping):
    snag, _, peer = sleeping("recv")
    rule = snag.add("duration=300ms cut=hang")
    wait_until(lambda: rule.stats()["matched"] == 1, "the rule to be drawn")
    wait_until(lambda: rule.stats()["active"] == 0, "the window to close")
    round_trip_s(peer)


def test_delay_counts_from_an_arrival_that_the_host_slept_through(sleeping):
    snag, host, peer = sleeping("elsewhere")
    snag.add("stream=up delay=1500ms")
    sent_at = peer.send(b"x")
    time.sleep(1.3)
    host.stdin.write("wake up\n")
    assert_took(peer.wait_for_size(1) - sent_at, 1.5)


def test_reset_from_outside_waits_for_the_bytes_before_it(snag, start, connect, port):
    script = ("import socket, sys, time; sock = socket.create_server(('', int(sys.argv[1])))"
              ".accept()[0]; sock.setblocking(False); print(sock.send(bytes(1 << 20)), flush=True);"
              "time.sleep(60)").replace("''", "'127.0.0.1'")
    host = start(PYTHON, "-Sc", script, port, env=environment(snag.socket), stdout=-1)
    wait_until(lambda: f":{port:04X} " in Path("/proc/net/tcp").read_text())
    peer = connect(port, reading=False)
    size = int(host.stdout.readline())
    snag.cut(snag.connections()[0]["id"])
    time.sleep(0.2)
    peer.start_reading()
    assert (peer.wait_for_end(), peer.size) == (RESET, size)


SLOW_THREADS = ["strace", "-Dfqo/dev/null", "--inject=set_robust_list:delay_enter=200ms"]


@pytest.mark.parametrize("dumpable, tracer", [(True, []), (False, []), (False, SLOW_THREADS)])
def test_rule_thread_stays_only_where_the_daemon_cannot_reach(sleeping, dumpable, tracer):
    snag, host, peer = sleeping("recv", *["undumpable"] * (not dumpable),
                                prefix=WITHOUT_CAPABILITIES, tracer=tracer)
    wait_until(lambda: thread_count(host.pid) == (IDLE_THREADS if dumpable else 2))
    snag.cut(snag.connections()[0]["id"])
    assert peer.wait_for_end() == RESET
    assert ending_of(host) == "ConnectionResetError"
    assert not reasons(snag).strip()


@in_host
def test_limit_on_threads_starts_none_and_shows_as_it_was_set(snag):
    near, far = pair()
    if os.getuid() == 0:
        os.setuid(65534)
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
    assert thread_count() == IDLE_THREADS
    assert resource.getrlimit(resource.RLIMIT_NPROC) == (0, 0)
    assert libc.fork() == -1
    with pytest.raises(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))


@in_host
def test_high_descriptor_numbers_are_tracked(snag):
    highest = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))
    first, far = pair()
    near = socket.socket(fileno=os.dup2(first.fileno(), min(highest - 1, 70_000)))
    first.close()
    snag.add(DOWN)
    sent_at = time.monotonic()
    near.send(b"x")
    assert far.recv(1) == b"x"
    assert_took(time.monotonic() - sent_at, DELAY_S)
