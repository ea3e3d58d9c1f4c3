"""`snag run`: CMD's status, signals, descriptors and descendants, and what is said about it."""

import os
import re
import signal
import subprocess
import time

import pytest

from cli.serving import (HOSTS, NO_DASHBOARD, RUN_OPTIONS, echo_server, is_alive, report,
                         run_to_end, talk)
from support import processes
from support.build import PYTHON, SNAG
from support.servers import find_program
from support.waiting import assert_took, wait_for_listener, wait_until

pytestmark = pytest.mark.usefixtures("each_engine")

SLOW = ("--rule", "side=server delay=1ms")


def round_trip_s(peer):
    size = peer.size
    sent_at = peer.send(b"x")
    return peer.wait_for_size(size + 1) - sent_at


def test_main_job(serve, connect, port, tmp_path):
    (tmp_path / "file").write_bytes(b"x" * 5000)
    run = serve("run", "--rule", "delay=300ms", "--", PYTHON, "-m", "http.server", "-b",
                "127.0.0.1", port, cwd=tmp_path)
    wait_for_listener(port, run.process)
    slow = connect(port)
    sent_at = slow.send(b"GET /file HTTP/1.0\r\n\r\n")
    assert_took(slow.wait_for_size(1) - sent_at, 0.3)
    assert slow.wait_for_end() == "eof" and slow.data.endswith(b"x" * 5000)

    processes.run_snag("add", "cut-off", "cut=reset", "cut_after=1kB")
    cut = connect(port)
    cut.send(b"GET /file HTTP/1.0\r\n\r\n")
    assert (cut.wait_for_end(), cut.size) == ("reset", 1000)
    assert re.search(r"^cut-off +on +1 +1 ", processes.run_snag("stats").stdout, re.M)
    run.wait_for(r"snag: fault cut-off \[cut\]")


@pytest.mark.parametrize("status", [0, 1, 2, 42, 255])
def test_exit_status_is_the_commands(status):
    assert run_to_end("sh", "-c", f"exit {status}", status=None).returncode == status


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGTERM, signal.SIGPIPE])
def test_death_by_signal_is_mirrored(number, tmp_path):
    run_to_end("sh", "-c", f"kill -{int(number)} $$", status=-number, cwd=tmp_path)


def test_streams_and_arguments_are_the_commands_own():
    result = run_to_end("--quiet", "sh", "-c", 'cat; printf "[%s]" "$@"; echo err >&2', "sh",
                        "--help", "", "a b", input="in\n")
    assert (result.stdout, result.stderr) == ("in\n[--help][][a b]", "err\n")


@pytest.mark.parametrize("prelude", ["", "exec 0<&- 2>&-;", "exec 7</dev/null;"])
def test_descriptors_are_as_without_snag(prelude):
    def descriptors(*prefix):
        return processes.run("sh", "-c", prelude + 'exec "$@"', "sh", *prefix, "ls",
                             "/proc/self/fd").stdout

    prefix = [SNAG, "run", *RUN_OPTIONS, "--dashboard", "127.0.0.1:0", "--"]
    assert descriptors(*prefix) == descriptors()


@pytest.mark.parametrize("option", ["--default-signal", "--ignore-signal=CHLD,HUP,PIPE",
                                    "--block-signal=USR1,TERM"])
def test_signal_dispositions_are_as_without_snag(option):
    def dispositions(*prefix):
        return processes.run("env", option, *prefix, "grep", "-E", "Sig(Blk|Ign)",
                             "/proc/self/status", check=True).stdout

    assert dispositions(SNAG, "run", *RUN_OPTIONS, *NO_DASHBOARD, "--") == dispositions()


def test_signals_reach_the_command_once(serve, default_socket):
    run = serve("run", PYTHON, HOSTS / "signals.py")
    run.wait_for("listening")
    names = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGALRM", "SIGRTMIN"]
    for name in names:
        run.process.send_signal(signal.Signals[name])
        run.wait_for(f"got {name}")
    assert run.stop() == 7
    assert re.findall(r"got (\w+)", run.log) == names
    assert not default_socket.exists()


def test_command_survives_a_sigkill_and_faults_stop(serve, connect, port):
    run = serve("run", "--rule", "delay=1h", *echo_server(port))
    wait_for_listener(port, run.process)
    peer = connect(port)
    peer.send(b"held")
    assert peer.stays_quiet(0.2)
    run.stop(signal.SIGKILL)
    killed_at = time.monotonic()
    assert_took(peer.wait_for_text(b"held") - killed_at, 0, slack_s=3)
    assert_took(round_trip_s(connect(port)), 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stays_for_a_server_that_daemonizes(serve, connect, port, runtime, number):
    (runtime / "nginx.conf").write_text(
        f"pid nginx.pid; events {{}} http {{ access_log off; server {{ listen 127.0.0.1:{port};"
        " return 200 hello; } "
        + " ".join(f"{kind}_temp_path {kind};"
                   for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")) + " }")
    run = serve("run", "--rule", "delay=200ms", find_program("nginx"), "-p", runtime, "-e", "log",
                "-g", "error_log log;", "-c", runtime / "nginx.conf")
    master = int(run.wait_for(r"has ended; staying for nginx \((\d+)\)")[1])
    peer = connect(port)
    sent_at = peer.send(b"GET / HTTP/1.0\r\n\r\n")
    assert_took(peer.wait_for_text(b"hello") - sent_at, 0.2)
    assert run.stop(number) == 0
    assert not is_alive(master)


def test_ends_when_the_last_orphan_does():
    started_at = time.monotonic()
    run_to_end("sh", "-c", "sleep 0.4 >&- 2>&- & exit 3", status=3)
    assert time.monotonic() - started_at >= 0.4


def test_no_wait_leaves_orphans_running(serve):
    run = serve("run", "--no-wait", "sh", "-c", "sleep 60 & echo orphan $!")
    assert run.process.wait(20) == 0
    assert is_alive(int(run.wait_for(r"orphan (\d+)")[1]))


def test_stopping_a_wrapper_stops_what_it_started(serve):
    run = serve("run", "sh", "-c", "sh -c 'sleep 60 & echo server $!; wait' & wait")
    server = int(run.wait_for(r"server (\d+)")[1])
    assert run.stop() == -signal.SIGTERM
    assert not is_alive(server)


def test_a_second_request_to_stop_does_not_wait_for_orphans(serve):
    run = serve("run", "sh", "-c", "trap '' TERM INT; sleep 60 &")
    orphan = int(run.wait_for(r"staying for \w+ \((\d+)\)")[1])
    run.process.send_signal(signal.SIGINT)
    assert run.stop() == 0
    assert is_alive(orphan)


def test_announces_seed_socket_and_dashboard(default_socket):
    result = processes.run_snag("run", "--token", "sesame", "sh", "-c", "echo $SNAG_SOCKET")
    assert result.stdout == f"{default_socket}\n"
    assert re.fullmatch(rf"snag: 0 rules, seed \S+\nsnag: socket {default_socket}\n"
                        r"snag: dashboard http://127\.0\.0\.1:\d+/\?token=sesame\n", result.stderr)


def test_the_printed_seed_repeats_a_run():
    def faults(*options):
        rule = "side=server probability=50% delay=1ms"
        log = run_to_end(*options, "--rule", rule, *talk(20)).stderr
        return re.search(r"seed (\S+)", log)[1], re.findall(r"on connection (\d+)", log)

    seed, connections = faults()
    assert connections and faults("--seed", seed) == (seed, connections)


def test_rules_come_from_the_file_then_words_then_chaos(tmp_path):
    (tmp_path / "a.ini").write_text("[first]\ndelay = 1s\n")
    result = run_to_end("--chaos", "25%", "--match", "exclude_path=/health", "--faults", "status",
                        "--rule", "port=1 cut=reset", "-c", tmp_path / "a.ini", SNAG, "rules")
    first, second, chaos = result.stdout.splitlines()
    assert (first.split(), second.split()) == (["first", "delay=1s"],
                                               ["rule-1", "port=1", "cut=reset"])
    assert chaos.startswith("chaos ") and "exclude_path=/health" in chaos
    assert "probability=25%" in chaos and "status=" in chaos and "delay" not in chaos


def test_chaos_fails_requests(serve, connect, port, tmp_path):
    run = serve("run", "--chaos", "100%", "--faults", "status", "--match", "exclude_path=/",
                PYTHON, "-m", "http.server", "-b", "127.0.0.1", port, cwd=tmp_path)
    wait_for_listener(port, run.process)
    for path, status in [(b"/", rb"200"), (b"/other", rb"50[0234]")]:
        peer = connect(port)
        peer.send(b"GET " + path + b" HTTP/1.0\r\n\r\n")
        peer.wait_for_end()
        assert re.match(rb"HTTP/1.. " + status, peer.data)


def test_bad_rules_start_nothing(tmp_path):
    run_to_end("--rule", "drip=0B/10ms", "touch", tmp_path / "started", status=2)
    assert not (tmp_path / "started").exists()


def test_faults_are_logged_and_rate_limited():
    started_at = time.monotonic()
    log = run_to_end(*SLOW, *talk(300)).stderr
    shown = log.count("snag: fault rule-1 [delay]")
    assert 20 <= shown <= 20 * (time.monotonic() - started_at + 1)
    assert shown + sum(map(int, re.findall(r"and (\d+) more", log))) == 300
    assert "\x1b" not in log


def test_the_reason_for_a_skip_is_given_once_for_each_rule():
    rules = ["--rule", "side=server replace=/o/a/", "--rule", "side=server truncate=1"]
    log = run_to_end(*rules, *talk(30)).stderr
    assert re.findall(r"skipped (\S+) .*compressed", log) == ["rule-1", "rule-2"]
    assert log.count("had 30 faults skipped") == 2 and " more" not in log


def test_quiet_keeps_only_warnings():
    result = run_to_end("-q", *SLOW, "--rule", "port=1 delay=1s", *talk(3))
    assert result.stderr == "snag: rule rule-2 never matched\n"


@pytest.mark.parametrize("words, complaint", [
    ("port=1 delay=1ms", "rule rule-1 never matched"),
    ("side=server skip=9 delay=1ms", "rule rule-1 matched 2 times, but never fired"),
    ("side=server replace=/ok/no/", "rule rule-1 had 2 faults skipped"),
])
def test_strict_fails_for_a_rule_that_did_nothing(words, complaint):
    assert complaint in run_to_end("--rule", words, *talk(2)).stderr
    assert complaint in run_to_end("--strict", "--rule", words, *talk(2), status=1).stderr


def test_strict_spares_rules_that_fired_are_disabled_or_only_pass():
    result = run_to_end("-q", "--strict", *SLOW, "--rule", "enabled=no delay=1s", "--rule",
                        "side=server final=yes pass", *talk(2))
    assert not result.stderr


def test_strict_outlasts_a_reset_of_the_stats():
    run_to_end("--strict", *SLOW, "sh", "-c", '"$@" && "$0" stats --reset', SNAG, *talk(1))


def test_strict_keeps_the_commands_own_failure():
    run_to_end("--strict", *SLOW, "sh", "-c", "exit 9", status=9)


def test_strict_fails_a_server_that_was_stopped(serve):
    assert serve("run", "--strict", *SLOW, "sleep", "60").ready().stop() == 1


def test_a_blocked_stderr_stops_neither_faults_nor_commands(start, connect, port, cleanup):
    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    run = start(SNAG, "run", *RUN_OPTIONS, *NO_DASHBOARD, "--rule", "delay=100ms",
                *echo_server(port), stderr=writer)
    os.close(writer)
    wait_for_listener(port, run)

    deadline = time.monotonic() + 2.5  # longer than hosts wait for a heartbeat
    while time.monotonic() < deadline:
        assert_took(round_trip_s(connect(port)), 0.1)
    assert report("stats")["rules"]["rule-1"]["applied"] > 0
    wait_until(lambda: b"fault rule-1" in os.read(reader, 1 << 20), "the held lines")


def test_a_closed_stderr_does_not_end_the_run(start):
    run = start(SNAG, "run", *RUN_OPTIONS, *NO_DASHBOARD, *SLOW, *talk(5), stdout=subprocess.PIPE,
                stderr=subprocess.PIPE)
    run.stderr.close()
    assert (run.stdout.read(), run.wait(20)) == (b"talked\n", 0)


def test_drain_caps_the_wait_at_exit(connect, serve, port):
    script = (f"import socket; c = socket.create_server(('127.0.0.1', {port})).accept()[0];"
              "c.send(b'x')")
    run = serve("run", "--drain", "300ms", "--rule", "delay=1h", PYTHON, "-c", script)
    wait_for_listener(port, run.process)
    started_at = time.monotonic()
    connect(port)
    assert run.process.wait(20) == 0
    assert_took(time.monotonic() - started_at, 0.3, slack_s=3)


@pytest.mark.parametrize("option", ["--queue-limit", "--queue-total"])
def test_queue_options_bound_what_is_held(option):
    script = ("import socket, select; s = socket.create_server(('127.0.0.1', 0));"
              "c = socket.create_connection(s.getsockname()); a = s.accept()[0];"
              "a.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 100_000); a.setblocking(False)\n"
              "sent = 0\n"
              "while select.select([], [a], [], 0.5)[1]: sent += a.send(bytes(8 << 20))\n"
              "print(sent)")
    result = run_to_end(option, "1MiB", "--drain", "1ms", "--rule", "side=server delay=1h", PYTHON,
                        "-c", script)
    # The kernel holds some more on the way to the relay.
    assert 1 << 19 <= int(result.stdout) <= (1 + len(RUN_OPTIONS)) << 20


def test_attach_joins_a_running_daemon(snag, cli):
    snag.add("side=server delay=1ms", id="slow")
    result = cli("run", *RUN_OPTIONS, "--attach", "sh", "-c",
                 '"$@"; exit 5', "sh", *talk(3), status=5)
    assert (result.stdout, result.stderr) == ("talked\n", "")
    assert snag.stats()["rules"]["slow"]["applied"] == 3


def test_attach_needs_a_daemon():
    result = processes.run_snag("run", "--attach", "echo", "started", status=1)
    assert "no daemon is running" in result.stderr and not result.stdout
