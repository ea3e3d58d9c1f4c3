"""--service and named runs: their order, each action, and that nothing is left behind."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from snag import ApiError, Client, Daemon

from cli.serving import is_alive
from support import processes
from support.build import PYTHON, SNAG
from support.engines import engine  # noqa: F401
from support.ports import dial, free_port
from support.postgres import PROGRAMS, UNPRIVILEGED, unprivileged_folder
from support.processes import run, run_snag
from support.waiting import assert_took, is_listening, wait_until
from systems.helper import HOSTS, copy_programs, node_of, service

SERVER = [PYTHON, "-SB", HOSTS / "service.py"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def relay(engine):  # noqa: F811
    return ["--relay"] * (engine == "relay")


def server(name, *habits, port=None):
    return service(name, *SERVER, name, port or free_port(), *habits)


def log(*words):
    lines = map(str.split, Path("log").read_text().splitlines()) if Path("log").exists() else []
    return [line for line in lines if not words or line[0] in words]


def story():
    return [f"{word} {name}" for word, name, _ in log("start", "end")]


def pid_at(port, timeout_s=20):
    with dial(port, timeout_s) as sock:
        return int(sock.recv(99))


@pytest.mark.parametrize("ending, command, status", [
    (None, "true", 0), (None, "exit 3", 3), (signal.SIGINT, "exec sleep 60", -signal.SIGINT),
    (signal.SIGTERM, "exec sleep 60", -signal.SIGTERM), (signal.SIGKILL, "cat", -signal.SIGKILL)])
def test_they_start_in_order_and_end_in_reverse(serve, relay, ending, command, status):
    snag = serve("run", *relay, server("a"), server("b"), server("c"), "--", "sh", "-c",
                 f"echo start main $$ >> log; {command}", stdin=subprocess.PIPE)
    if ending:
        wait_until(lambda: "start main" in story())
        everyone = processes.family(snag.process.pid)
        snag.process.send_signal(ending)
    assert snag.process.wait(30) == status
    snag.process.stdin.close()
    if ending == signal.SIGKILL:
        wait_until(lambda: not any(map(is_alive, everyone)), "the wardens to clean up")
    assert story() == ["start a", "start b", "start c", "start main", "end c", "end b", "end a"]
    assert not any(is_alive(pid) for _, _, pid in log("stray", "end"))
    assert not ending or not any(map(is_alive, everyone))


@pytest.mark.parametrize("options, complaint", [
    (["--service=b=exit 7"], "service b has ended with status 7 before it was ready"),
    (["--service=b=sleep 60", "--service-time=1500ms"], "service b does not listen after 1.5s"),
    (["--service=b=sleep 60", "--ready=b=echo not yet; false", "--service-time=1500ms"],
     "check has not passed")])
def test_one_that_is_not_ready_ends_the_run(relay, options, complaint):
    result = run_snag("run", "--dashboard=off", *relay, server("a"), *options, server("c"), "--",
                      "touch", "ran", status=1)
    assert complaint in result.stderr
    assert story() == ["start a", "end a"] and not Path("ran").exists()
    assert not is_alive(log("stray")[0][2])


def test_ctrl_c_while_they_start_and_again_while_they_end(serve, relay):
    snag = serve("run", *relay, server("a", "deaf"), "--service=b=echo waits b $$ >> log; sleep 60",
                 "--", "touch", "ran")
    wait_until(lambda: log("waits"))
    everyone = processes.family(snag.process.pid)
    snag.process.send_signal(signal.SIGINT)
    wait_until(lambda: log("asked"))
    began = time.monotonic()
    assert snag.stop(signal.SIGINT) == -signal.SIGINT
    assert time.monotonic() - began < 5
    assert not any(map(is_alive, everyone)) and not Path("ran").exists()


def test_each_action(relay, port):
    with Daemon(*relay, server("a", port=port)) as snag:
        first = pid_at(port)
        for _ in range(2):
            assert snag.service("a", "pause")["state"] == "paused"
        with pytest.raises(TimeoutError):
            pid_at(port, 0.2)
        with pytest.raises(ApiError, match="a is paused"):
            snag.service("a", "start")
        for action in ("resume", "resume", "start"):
            assert snag.service("a", action)["state"] == "running"
        assert pid_at(port) == first

        assert snag.service("a", "restart")["ports"] == [port]
        assert pid_at(port) != first and story() == ["start a", "end a", "start a"]
        snag.service("a", "pause")
        for _ in range(2):
            node = snag.service("a", "stop")
            assert (node["state"], node["processes"], is_listening(port)) == ("stopped", [], False)
        with pytest.raises(ApiError, match="a is not running"):
            snag.service("a", "pause")

        snag.service("a", "start")
        snag.service("a", "kill")
        assert story()[3:] == ["end a", "start a"]
        assert not any(is_alive(pid) for _, _, pid in log())
        assert [event for event in snag.events() if "ended" in event["reason"]] == []


@pytest.mark.shim_only("it takes 10 s")
def test_one_that_will_not_end_is_killed_after_its_grace():
    with Daemon(server("a", "deaf"), timeout_s=2) as snag:
        began = time.monotonic()
        run_snag("service", "a", "stop", "--socket", snag.socket)
        assert_took(time.monotonic() - began, 10, slack_s=5)
        assert not any(is_alive(pid) for _, _, pid in log()) and "it is killed" in snag.log()


def test_a_check_decides_and_meets_no_fault_and_a_crash_is_told(relay, port):
    with Daemon(*relay, service("a", PYTHON, "-m", "http.server", "-b", "127.0.0.1", port),
                f"--ready=a=curl -sf 127.0.0.1:{port} && touch checked", "--service=job=touch done",
                "--ready=job=test -e done", "--rule=node=a status=503 times=1") as snag:
        assert Path("checked").exists() and node_of(snag, "job")["state"] == "exited"
        assert run("curl", "-sw", "%{http_code}", f"127.0.0.1:{port}").stdout.endswith("503")
        run("kill", "-KILL", node_of(snag, "a")["processes"][-1]["pid"], check=True)
        wait_until(lambda: "a has ended" in snag.log(), "the notice")
        assert node_of(snag, "a")["state"] == "exited"
        assert snag.service("a", "start")["ports"] == [port]


@pytest.mark.parametrize("attaches", [False, True])
def test_a_named_run_is_steered_like_a_service(snag, serve, start, relay, port, attaches):
    command = [*relay, "--name", "web", "--", *SERVER, "web", port]
    if attaches:
        process = start(SNAG, "run", "--attach", "--socket", snag.socket, *command)
    else:
        serving = serve("run", *command)
        snag, process = Client(serving.socket), serving.process
    wait_until(lambda: is_listening(port))
    first = pid_at(port)
    snag.service("web", "kill")
    assert not is_alive(first) and process.poll() is None
    snag.service("web", "start")
    second = pid_at(port)
    snag.service("web", "restart")
    assert len({first, second, pid_at(port)}) == 3
    snag.service("web", "stop")
    process.terminate()
    assert process.wait(20) == -signal.SIGTERM and not any(is_alive(pid) for _, _, pid in log())


def test_a_named_run_ends_as_its_command_and_outlives_its_daemon(snag, relay, puppet):
    nested = f"{SNAG} run --attach -- sh -c 'echo $SNAG_NAME; exit 5'"
    result = run_snag("run", "--dashboard=off", *relay, "--", "sh", "-c", nested, status=5,
                      env={"SNAG_NAME": "job"})
    assert result.stdout == "job\n"
    node = puppet("a")
    snag.service("a", "pause")
    snag.process.kill()
    assert node("listen") > 0


@pytest.mark.shim_only("it tests the options")
@pytest.mark.parametrize("options, complaint", [
    ("--service redis-server", "takes NAME=CMD"), ("--service a=", "has no command"),
    ("--service a=x --service a=y", "given twice"), ("--service a=x --ready b=y", "no --service"),
    ("--service a=x --name a", "names both"), ("--service a=x --service-time 0", "more than 0"),
    ("--service a=x --attach", "does not go with --attach")])
def test_bad_options(options, complaint):
    assert complaint in run_snag("run", *options.split(), "--", "true", status=2).stderr


RIDER = """
import psycopg2, subprocess, sys, threading, time
def steer(action):
    subprocess.run([sys.argv[1], "service", "db", action], check=True)
def ask(connection, statement):
    with connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]
held = psycopg2.connect("")
ask(held, "CREATE TABLE orders AS SELECT 1; SELECT 1")
steer("pause")
began = time.monotonic()
threading.Timer(0.5, steer, ["resume"]).start()
print(ask(held, "SELECT 'same session'"), time.monotonic() - began >= 0.5)
steer("restart")
try:
    ask(held, "SELECT 1")
except psycopg2.Error:
    print("orders:", ask(psycopg2.connect(""), "SELECT count(*) FROM orders"))
"""


def test_a_client_rides_out_a_pause_and_a_restart_of_postgresql(plain_servers, relay, port):
    data, home = unprivileged_folder(plain_servers), unprivileged_folder(plain_servers)
    snag = copy_programs(home)
    env = {"PGDATA": str(data), "PGHOST": "127.0.0.1", "PGPORT": str(port),
           "PGDATABASE": "postgres"}
    run(PROGRAMS / "initdb", "--no-sync", env=env, cwd="/", check=True, **UNPRIVILEGED)
    result = run(snag, "run", "--dashboard=off", "--socket", home / "snag.sock", *relay,
                 service("db", PROGRAMS / "postgres", "-F", "-k", ""),
                 f"--ready=db={PROGRAMS}/pg_isready", "--", PYTHON, "-c", RIDER, snag,
                 env=env, cwd="/",
                 **UNPRIVILEGED)
    assert result.stdout == "same session True\norders: 1\n", result.stderr
    assert result.returncode == 0
    assert not (data / "postmaster.pid").exists()
