"""`snag daemon`, and how commands find the daemon that they are meant for."""

import json
import re
import signal
import stat
import threading
import urllib.request

import pytest

from cli.serving import NO_DASHBOARD, report, run_to_end
from support.build import SNAG
from support.ports import listen
from support.processes import run_snag


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_serves_the_default_socket_until_stopped(serve, default_socket, number):
    daemon = serve("daemon", "--rule", "delay=1s").ready()
    assert stat.S_IMODE(default_socket.stat().st_mode) == 0o600
    assert run_snag("rules").stdout == "rule-1  delay=1s\n"
    assert daemon.stop(number) == 0
    assert not default_socket.exists()


@pytest.mark.parametrize("line", ["stats", "rules", "conns", "events", "on", "off", "spike",
                                  "clear", "rm x", "cut 1", "add x delay=1s"])
def test_with_no_daemon(line, default_socket):
    assert run_snag(*line.split(), status=1).stderr == (
        f"snag: no daemon is running at {default_socket}; "
        "start one with 'snag run' or 'snag daemon'\n")


def test_option_comes_before_variable_before_default(serve, runtime):
    for name in ("option", "variable"):
        serve("daemon", "--socket", runtime / name, "--seed", name).ready()
    serve("daemon", "--seed", "default").ready()
    variable = {"SNAG_SOCKET": str(runtime / "variable")}
    assert report("rules", "--socket", runtime / "option", env=variable)["seed"] == "option"
    assert report("rules", env=variable)["seed"] == "variable"
    assert report("rules", env={"SNAG_SOCKET": ""})["seed"] == "default"


def test_a_second_run_takes_a_private_socket(serve, default_socket):
    first = serve("run", "sleep", "60").ready()
    second = serve("run", "--quiet", "--rule", "delay=1s", "sleep", "60")
    private = second.wait_for(r"steer this one with --socket (\S+)")[1]
    assert (first.rule_ids(), second.rule_ids()) == ([], ["rule-1"])

    refusal = run_snag("clear", status=2).stderr
    assert "2 daemons are running" in refusal
    assert set(re.findall(r"  --socket (\S+)", refusal)) == {private, str(default_socket)}
    assert second.rule_ids() == ["rule-1"]

    first.stop()
    assert run_snag("rules").stdout == "rule-1  delay=1s\n"


def test_runs_that_start_together_each_get_a_socket(serve):
    runs = [serve("run", "sleep", "60") for _ in range(6)]
    assert len({run.socket for run in runs}) == 6


def test_a_nested_run_keeps_to_its_own_daemon(default_socket):
    result = run_to_end("--rule", "delay=1s", SNAG, "run", *NO_DASHBOARD, "--rule", "delay=2s",
                        SNAG, "rules")
    assert result.stdout == "rule-1  delay=2s\n"


@pytest.mark.parametrize("command", [["run", "true"], ["daemon"]])
def test_a_named_socket_in_use_is_an_error(serve, command):
    daemon = serve("daemon", "--rule", "delay=1s")
    result = run_snag(command[0], "--socket", daemon.socket, *command[1:], status=1)
    assert daemon.socket in result.stderr
    assert daemon.rule_ids() == ["rule-1"]


def test_a_stale_socket_is_replaced(serve, default_socket):
    serve("daemon").ready().stop(signal.SIGKILL)
    assert "no daemon is running" in run_snag("stats", status=1).stderr
    assert serve("daemon").socket == str(default_socket)


def test_a_relative_socket_reaches_the_command_as_absolute(runtime):
    result = run_to_end("--socket", "here.sock", "printenv", "SNAG_SOCKET", cwd=runtime)
    assert result.stdout == f"{runtime}/here.sock\n"


@pytest.mark.parametrize("answer", [b"", b"+OK\r\n", b"HTTP/1.0 200 OK\r\n\r\n<html>"])
def test_a_socket_that_is_not_snags(runtime, answer):
    def reply():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(answer)

    with listen(runtime / "other") as listener:
        threading.Thread(target=reply).start()
        result = run_snag("stats", "--socket", runtime / "other", status=1)
    assert "is that the socket of a snag daemon?" in result.stderr


def test_dashboard_option(serve, port):
    daemon = serve("daemon", "--token", "sesame", dashboard=("--dashboard", f"127.0.0.1:{port}"))
    assert daemon.wait_for(r"dashboard (\S+)")[1] == f"http://127.0.0.1:{port}/?token=sesame"
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/state",
                                     headers={"Authorization": "Bearer sesame"})
    with urllib.request.urlopen(request) as response:
        assert json.load(response)["pid"] == daemon.process.pid
    assert str(port) in run_snag("run", "--dashboard", f"127.0.0.1:{port}", "true", status=1).stderr


def test_the_default_dashboard_moves_when_its_port_is_taken(serve):
    runs = [serve("run", "sleep", "60", dashboard=()) for _ in range(2)]
    assert len({run.wait_for(r"dashboard http://127.0.0.1:(\d+)")[1] for run in runs}) == 2


@pytest.mark.parametrize("command", [
    ["daemon"], ["proxy", "--listen", "127.0.0.1:0", "--to", "127.0.0.1:1"]], ids=lambda c: c[0])
def test_sighup_reloads(serve, tmp_path, command):
    rules = tmp_path / "rules.ini"
    rules.write_text("[old]\ndelay = 1s\n")
    daemon = serve(*command, "-c", rules, "--rule", "cut=reset", "--seed", "mine").ready()
    daemon.cli("add", "by-hand", "delay=1s")

    rules.write_text("seed = other\n[new]\ndelay = 2s\n")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for("reloaded .*: 2 rules")
    assert daemon.rule_ids() == ["new", "rule-1"]
    assert report("rules")["seed"] == "mine"

    rules.write_text("[bad]\nlatancy = 2s\n")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(r"rules.ini:2: .*latancy.*\nsnag: not reloaded")
    assert daemon.rule_ids() == ["new", "rule-1"]


def test_sighup_with_nothing_to_read_keeps_the_rules(serve, tmp_path, runtime):
    (tmp_path / "rules.ini").write_text("[piped]\ndelay = 1s\n")
    with open(tmp_path / "rules.ini") as rules:
        piped = serve("daemon", "--socket", runtime / "piped", "-c", "-", stdin=rules).ready()
    piped.process.send_signal(signal.SIGHUP)
    piped.wait_for("cannot reload -")
    assert piped.rule_ids() == ["piped"]

    bare = serve("daemon", "--rule", "delay=1s").ready()
    bare.process.send_signal(signal.SIGHUP)
    bare.wait_for("nothing to reload")
    assert bare.rule_ids() == ["rule-1"]


def test_strict(serve):
    assert serve("daemon", "--strict", "--rule", "delay=1s").ready().stop() == 1
