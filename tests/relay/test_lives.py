"""The relay among the other processes: its daemon, its program, and other engines."""

import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

from cli.serving import echo_server, is_alive, run_to_end, talk
from compat.subjects import UNPRIVILEGED, unprivileged_folder
from hazards.hosting import reasons, round_trip_s
from support import engines, processes
from support.build import LIBSNAG, PYTHON, SNAG, copy_snag
from support.peer import EOF, RESET, Peer
from support.ports import listen
from support.site import noise
from support.waiting import assert_took, wait_for_listener, wait_until

SLOW = ("--rule", "side=server delay=1ms")


@pytest.fixture
def start_echo(start, port):
    def start_one(socket_path, **options):
        process = start(*echo_server(port), env=engines.variables("relay", socket_path), **options)
        wait_for_listener(port, process)
        return process
    return start_one


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_without_its_daemon_it_serves_open_and_new_connections(start_daemon, start_echo, connect,
                                                               port, number):
    daemon, snag = start_daemon("--rule", "delay=1h")
    start_echo(snag.socket)
    held = connect(port)
    held.send(b"held")
    assert held.stays_quiet(0.2)
    daemon.send_signal(number)
    lost_at = time.monotonic()
    assert_took(held.wait_for_text(b"held") - lost_at, 0, slack_s=3)
    assert_took(round_trip_s(held), 0)
    assert_took(round_trip_s(connect(port)), 0)


def test_it_joins_a_restarted_daemon_with_its_open_connections(start_daemon, start_echo, connect,
                                                               port):
    daemon, snag = start_daemon("--rule", "delay=1ms")
    start_echo(snag.socket)
    peer = connect(port)
    round_trip_s(peer)
    processes.stop(daemon)
    _, snag = start_daemon("--rule", "delay=200ms")
    [listed] = wait_until(snag.connections, "the connection to be listed")
    assert_took(round_trip_s(peer), 0.2)
    snag.cut(listed["id"])
    assert peer.wait_for_end() == RESET


def test_nothing_stays_once_the_program_has_ended_though_snag_was_killed(serve, connect, port):
    run = serve("run", "--relay", *echo_server(port))
    wait_for_listener(port, run.process)
    _, relay, program = processes.family(run.process.pid)
    run.stop(signal.SIGKILL)
    peer = connect(port)
    round_trip_s(peer)
    os.kill(program, signal.SIGKILL)
    assert peer.wait_for_end() == EOF
    wait_until(lambda: not is_alive(relay), "the relay to end")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_attach_stands_in_for_the_command(snag, start_echo, number):
    process = start_echo(snag.socket)
    everyone = processes.family(process.pid)
    assert snag.stats()["processes"] == [{"pid": everyone[-1], "name": "python3"}]
    process.send_signal(number)
    assert process.wait(20) == -number
    wait_until(lambda: not any(map(is_alive, everyone)), "all to end")
    assert snag.stats()["processes"] == []


def test_attach_returns_with_a_command_that_daemonizes(snag, start, preload, connect, port):
    snag.add("delay=200ms")
    launcher = start("sh", "-c", '"$@" & exit 3', "sh", *echo_server(port), env=preload)
    assert launcher.wait(20) == 3
    wait_for_listener(port)
    assert_took(round_trip_s(connect(port)), 0.2)


def test_the_death_of_the_relay_is_told_and_ends_the_run(serve, port):
    run = serve("run", "--relay", *echo_server(port))
    wait_for_listener(port, run.process)
    _, relay, program = processes.family(run.process.pid)
    os.kill(relay, signal.SIGKILL)
    assert run.process.wait(20) == 1
    assert "the relay has died" in run.log and not is_alive(program)


def writer(listener, size, then=""):
    return [PYTHON, "-c", f"import os, socket, sys; s = socket.create_connection("
            f"{listener.getsockname()}); s.sendall(sys.stdin.buffer.read({size})); {then}"]


def test_held_bytes_outlive_a_program_that_is_killed(snag, start, preload):
    snag.add("stream=up delay=300ms")
    with listen() as listener:
        began = time.monotonic()
        process = start(*writer(listener, 5, "os.kill(os.getpid(), 9)"), env=preload,
                        stdin=subprocess.PIPE)
        process.communicate(b"words")
        with Peer.accept(listener) as server:
            assert (server.wait_for_end(), server.data) == (EOF, b"words")
    assert process.returncode == -signal.SIGKILL and time.monotonic() - began >= 0.3
    assert snag.stats()["lost_bytes"] == 0


@pytest.mark.parametrize("reads", [True, False], ids=["slow reader", "no reader"])
def test_it_sends_for_an_ended_program_while_the_peer_reads(serve, tmp_path, reads):
    data = noise(1_500_000)
    (tmp_path / "data").write_bytes(data)
    with listen() as listener, open(tmp_path / "data") as source:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 100_000)
        run = serve("run", "--relay", "--strict", "--drain", "100ms", *writer(listener, len(data)),
                    stdin=source)
        with listener.accept()[0] as server:
            received = b""
            while reads and (piece := server.recv(60_000)):
                received += piece
                time.sleep(0.08)
            assert run.process.wait(20) == (0 if reads else 1)
    assert received == data if reads else "held bytes were lost" in run.log


@pytest.mark.parametrize("wrapper", [["env", "-i"], ["setsid", "--wait"],
                                     ["env", f"LD_PRELOAD={LIBSNAG}"],
                                     [SNAG, "run", "--attach", "--"],
                                     [SNAG, "run", "--attach", "--relay", "--"]],
                         ids=["env -i", "setsid", "preloaded", "attach", "attach --relay"])
def test_whatever_the_command_starts_has_each_fault_once(snag, preload, wrapper):
    rule = snag.add("side=server delay=1ms")
    processes.run("sh", "-c", '"$@"; true', "sh", *wrapper, *talk(3), env=preload, check=True)
    assert rule.stats().items() >= {"matched": 3, "applied": 3, "skipped": 0}.items()
    assert {event["engine"] for event in snag.events()} == {"relay"}


def test_a_relay_that_a_preloaded_program_starts_has_each_fault_once(snag):
    rule = snag.add("side=server delay=1ms")
    processes.run("sh", "-c", '"$@"; true', "sh", SNAG, "run", "--attach", "--relay", *talk(3),
                  env=engines.variables("shim", snag.socket), check=True)
    assert rule.stats().items() >= {"matched": 3, "applied": 3, "skipped": 0}.items()


@pytest.mark.parametrize("words", [["run", "true"], ["run", "--relay", "true"], ["hunt", "true"],
                                   ["proxy", "--listen", "127.0.0.1:0", "--to", "127.0.0.1:1"]],
                         ids=" ".join)
def test_another_snag_under_the_relay_refuses(preload, tmp_path, words):
    result = processes.run(SNAG, *words, env=preload, cwd=tmp_path)
    assert result.returncode == 1 and "under the relay of another snag" in result.stderr


def test_a_host_of_another_daemon_tells_that_one(snag, start_daemon, preload):
    ours = snag.add("side=server delay=1ms")
    _, other = start_daemon(*SLOW)
    processes.run("sh", "-c", '"$@"', "sh", "env", f"LD_PRELOAD={LIBSNAG}",
                  f"SNAG_SOCKET={other.socket}", *talk(1), env=preload, check=True)
    wait_until(lambda: "under the relay of another snag" in reasons(other), "the report")
    assert (ours.stats()["applied"], other.stats()["faults"]) == (1, 0)


@pytest.mark.parametrize("server_engine, client_engine",
                         [("relay", "shim"), ("shim", "relay"), ("relay", "relay")])
def test_side_any_acts_at_each_end_under_either_engine(snag, start, port, server_engine,
                                                       client_engine):
    rule = snag.add(f"port={port} delay=150ms")
    wait_for_listener(port, start(*echo_server(port),
                                  env=engines.variables(server_engine, snag.socket)))
    script = (f"import socket, time; s = socket.create_connection(('127.0.0.1', {port}));"
              "t = time.monotonic(); s.send(b'x'); s.recv(1); print(time.monotonic() - t)")
    result = processes.run(PYTHON, "-c", script, env=engines.variables(client_engine, snag.socket))
    assert_took(float(result.stdout), 0.3)
    assert rule.stats()["applied"] == 2
    faults = {event["side"]: event for event in snag.events() if event["type"] == "fault"}
    server, client = faults["server"], faults["client"]
    assert (server["engine"], client["engine"]) == (server_engine, client_engine)
    assert (server["local"], server["peer"]) == (client["peer"], client["local"])


def test_a_process_keeps_the_name_of_its_exec_and_is_listed_with_its_connections(
        snag, start, preload, connect, port):
    retitle = "import ctypes, runpy, sys; ctypes.CDLL(None).prctl(15, b'retitled'); del sys.argv[0]"
    process = start("sh", "-c", 'exec "$@"', "sh", PYTHON, "-c",
                    f"{retitle}; runpy.run_path(sys.argv[0])", *echo_server(port)[1:], env=preload)
    wait_for_listener(port, process)
    rule = snag.add("process=python3 peer=127.0.0.1 delay=1ms")
    peer = connect(port)
    round_trip_s(peer)
    [listed] = snag.connections()
    assert listed.items() >= {
        "pid": processes.family(process.pid)[-1], "process": "python3", "engine": "relay",
        "side": "server", "port": port, "local": f"127.0.0.1:{port}", "rules": [rule.id],
        "peer": "%s:%d" % peer.sock.getsockname(), "bytes": {"up": 1, "down": 1}}.items()


def test_a_connection_that_the_program_has_closed_is_gone_though_its_peer_stays(snag, start,
                                                                                preload):
    with listen() as listener:
        start(*writer(listener, 0, "s.close(); import signal; signal.pause()"), env=preload)
        with Peer.accept(listener) as server:
            assert server.wait_for_end() == EOF
            rule = snag.add("times=1 cut=reset cut_after=0s")
            wait_until(lambda: not snag.connections(), "the connection to go")
    assert rule.stats()["matched"] == 0


def test_it_needs_no_root(plain_servers):
    folder = unprivileged_folder(plain_servers)
    script = shutil.copy(talk(2)[1], folder)
    result = processes.run(copy_snag(folder), "run", "--relay", "--strict", *SLOW,
                           "--socket", folder / "s", "--dashboard", "off", PYTHON, script, 2,
                           cwd="/", **UNPRIVILEGED)
    assert (result.returncode, result.stdout) == (0, "talked\n"), result.stderr


def test_the_same_seed_fails_the_same_matches_under_both_engines():
    def faulted(*options):
        log = run_to_end(*options, "--seed", "5", "--rule", "side=server probability=40% delay=1ms",
                         *talk(15)).stderr
        return [line.split(" from ")[0] for line in log.splitlines() if "fault" in line]

    assert 0 < len(faulted()) < 15
    assert faulted("--relay") == faulted()
