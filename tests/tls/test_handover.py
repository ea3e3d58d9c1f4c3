"""The program's socket is as it was, although it now leads to the relay."""

import json
import os
import signal

import pytest

from support import processes
from support.build import PYTHON, SNAG
from support.waiting import wait_until
from tls.harness import ThreadedServer, curl
from tls.test_handshakes import API, ASK

START = """
import ctypes, fcntl, json, os, select, socket, subprocess, sys, threading, time
PREFACE = b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" b"\\0\\0\\0\\4\\0\\0\\0\\0\\0"
sock = socket.create_connection((sys.argv[1], sys.argv[2]))
"""


def answer_preface(sock):
    sock.recv(99)
    sock.sendall(b"\0\0\0\4\0\0\0\0\0")
    while sock.recv(99):
        pass


@pytest.fixture
def story(snag):
    def tell(script, host="127.0.0.1"):
        with ThreadedServer(answer_preface) as server:
            return snag.python(START + script, host, server.port)
    return tell


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_addresses_options_and_duplicates_stay(story, host):
    before, after, in_child = story("""
twin = sock.dup()
twin.set_inheritable(True)
sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
def describe():
    return [[one.getsockname(), one.getpeername(), one.get_inheritable(),
             os.get_blocking(one.fileno()),
             one.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY),
             one.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)] for one in (sock, twin)]
before = describe()
sock.sendall(PREFACE)
assert twin.recv(9)[:4] == b"\\0\\0\\6\\4"  # the relay's SETTINGS
child = subprocess.check_output([sys.executable, "-c", f'''
import json, socket
print(json.dumps(socket.socket(fileno={twin.fileno()}).getpeername()))'''], close_fds=False)
print(json.dumps([before, describe(), json.loads(child)]))""", host)
    assert before == after and in_child == before[0][1]


@pytest.mark.parametrize("wait", [
    "sock.recv(1, socket.MSG_PEEK)", "select.select([sock], [], [])",
    "(poller := select.poll(), poller.register(sock, select.POLLIN), poller.poll())",
    "(poller := select.epoll(), poller.register(sock, select.EPOLLIN), poller.poll())"])
def test_a_thread_that_waits_already_is_woken(story, wait):
    assert story(f"""
waiter = threading.Thread(target=lambda: {wait}, daemon=True)
waiter.start()
time.sleep(0.1)
sock.sendall(PREFACE)
waiter.join(10)
print(json.dumps([waiter.is_alive(), sock.recv(3)[2]]))""") == [False, 6]


def test_other_protocols_stay_in_the_process(snag):
    server = snag.servers.redis()
    assert snag.output("redis-cli", "-p", server.port, "ping") == "PONG\n"
    wait_until(lambda: not snag.connections(), "that connection to go")
    process = snag.start(PYTHON, "-c", START + """
sock = socket.create_connection(sock.getpeername(), 10)  # this dial does not block
sock.sendall(b"ping\\n")
print(sock.recv(9), len(os.listdir("/proc/self/task")), flush=True)
input()""", *server.address, stdin=-1, stdout=-1)
    assert process.stdout.readline() == b"b'+PONG\\r\\n' 1\n"
    assert [each["engine"] for each in snag.connections()] == [snag.engine]


def test_a_read_before_any_byte_times_out_as_ever(story):
    assert story("""
import struct
sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 100_000))
began = time.monotonic()
try:
    sock.recv(1)
except BlockingIOError:
    print(json.dumps(time.monotonic() - began >= 0.09))""")


def test_a_connection_keeps_its_id_and_is_forgotten_at_its_end(snag, pki, site):
    snag.add("connect_delay=1ms")
    snag.add("status=503")
    snag.output(*curl(pki, site.base))
    assert [fault["connection"] for fault in snag.faults()] == [1, 1]
    wait_until(lambda: not snag.connections() and not snag.stats()["processes"])


@pytest.mark.parametrize("engine", ["shim"])
def test_if_the_relay_dies_that_is_reported_and_new_connections_pass(snag, pki, site):
    snag.add("status=503")
    os.kill(wait_until(snag.relay_pids)[0], signal.SIGKILL)
    snag.await_reason("the relay of --tls has died", "notice")
    assert snag.output(*curl(pki, site.base)) == "hello from a host\n"
    snag.await_reason("cannot hand the connection to the relay", "skipped")


@pytest.mark.parametrize("engine", ["shim"])
def test_a_process_from_before_the_daemon_is_not_opened(open_tls, pki, site):
    first = open_tls()
    process = first.start(PYTHON, "-c", "print(flush=True); input()" + ASK, site.port, pki.ca.cert,
                          API, stdin=-1, stdout=-1)
    process.stdout.readline()
    first.process.kill()
    first.process.wait()
    second = processes.start(SNAG, "daemon", "--tls", "--socket", first.socket, "--dashboard",
                             "off", "--rule", "status=503",
                             env={"TMPDIR": str(first.servers.folder)})
    try:
        wait_until(lambda: processes.run(SNAG, "rules", "--socket", first.socket).stdout)
        assert json.loads(process.communicate(b"\n")[0])[0][0] == "host"
        first.await_reason("started before this daemon", "skipped")
    finally:
        processes.stop(second, signal.SIGTERM)
