"""The commands that change and show a running daemon, judged by a preloaded echo server."""

import json
import re
import signal
import subprocess

import pytest

from cli.serving import echo_server, report
from support.build import PYTHON, SNAG
from support.processes import run_snag
from support.waiting import assert_took, wait_for_listener, wait_until


@pytest.fixture
def echo(start, preload, port):
    host = start(*echo_server(port), env=preload)
    wait_for_listener(port, host)
    return host


def exchange(peer, data=b"ping"):
    """Returns how long the echo took."""
    size = peer.size + len(data)
    sent_at = peer.send(data)
    return peer.wait_for_size(size) - sent_at


def ids(snag):
    return [rule["id"] for rule in snag.rules()]


@pytest.mark.parametrize("undo", ["rm stuck", "clear", "off"])
def test_a_change_is_in_force_on_return(cli, echo, connect, port, undo):
    peer = connect(port)
    exchange(peer)
    assert cli("add", "stuck", "delay=1h").stdout == ""
    peer.send(b"held")
    assert peer.stays_quiet(0.2)
    cli(*undo.split())
    peer.wait_for_text(b"held")


def test_on_brings_the_rules_back(cli, echo, connect, port):
    cli("add", "slow", "delay=200ms")
    cli("off")
    assert re.search(r"^slow +off", cli("stats").stdout, re.M)
    cli("on")
    assert_took(exchange(connect(port)), 0.2)


@pytest.mark.parametrize("line", ["add slow delay=1s", "load -", "spike"])
def test_a_change_that_cannot_fire_says_so(cli, line):
    rules = "[slow]\ndelay = 1s\n"
    assert cli(*line.split(), input=rules).stderr == ""
    cli("off")
    assert "the master switch is off" in cli(*line.split(), input=rules).stderr


def test_add_replaces_in_place_and_does_not_split_its_words(cli):
    cli("add", "a", "delay=1s")
    cli("add", "b", "delay=1s")
    cli("add", "a", "status=500", "body=it's  two words", "then", "pass")
    first, second = json.loads(cli("rules", "--json").stdout)["rules"]
    assert first["steps"] == [{"status": 500, "body": "it's  two words"}, {"pass": True}]
    assert second["id"] == "b"


def test_options_may_follow_the_words(snag):
    run_snag("add", "slow", "delay=1s", "--socket", snag.socket)
    assert ids(snag) == ["slow"]


@pytest.mark.parametrize("rule_id", ["two words", "a?c#d%41+", "größe", "..a"])
def test_ids_survive_the_url(cli, snag, rule_id):
    cli("add", rule_id, "delay=1s")
    assert ids(snag) == [rule_id]
    assert rule_id in cli("stats").stdout
    cli("rm", rule_id)
    assert ids(snag) == []


def test_add_reads_body_file_itself(cli, snag, tmp_path):
    (tmp_path / "page").write_text("from a file")
    cli("add", "page", "status=200", "body_file=page", cwd=tmp_path)
    assert snag.rules()[0]["steps"][0]["body"] == "from a file"


def test_a_refused_rule_leaves_the_old_one(cli):
    cli("add", "slow", "delay=1s")
    assert "latancy" in cli("add", "slow", "latancy=2s", status=2).stderr
    assert cli("rules").stdout == "slow  delay=1s\n"


def test_rm_takes_several_and_names_one_that_is_missing(cli, snag):
    for rule_id in "abc":
        cli("add", rule_id, "delay=1s")
    cli("rm", "a", "c")
    assert "missing" in cli("rm", "missing", "b", status=1).stderr
    assert ids(snag) == ["b"]


def test_no_rules_prints_nothing_on_stdout(cli):
    result = cli("rules")
    assert not result.stdout and "no rules" in result.stderr


@pytest.mark.parametrize("form", ["--ini", "--json"])
def test_saved_rules_load_again(cli, snag, tmp_path, form):
    cli("add", "outage", "header=A: b c", "probability=20%", "status=500", r"body=\x00;\n",
        "then", "pass")
    cli("add", "slow", "port=80,90-99", "delay=1.5s")
    before = snag.rules()
    saved = cli("rules", form).stdout
    (tmp_path / "saved").write_text(saved)
    assert run_snag("check", tmp_path / "saved").stdout == "ok: 2 rules\n"
    assert run_snag("check", form, tmp_path / "saved").stdout == saved
    for source, options in [(tmp_path / "saved", {}), ("-", {"input": saved})]:
        cli("clear")
        cli("add", "other", "delay=1s")
        cli("load", source, **options)
        assert snag.rules() == before


@pytest.mark.parametrize("command", ["load", "check"])
def test_a_bad_file_gives_its_place_and_changes_nothing(cli, snag, tmp_path, command):
    cli("add", "kept", "delay=1s")
    (tmp_path / "a.ini").write_text("[good]\ndelay = 1s\n[bad]\nprobability = 7\ndelay = 1s\n")
    assert re.match("snag: a.ini:4: .*probability",
                    cli(command, "a.ini", cwd=tmp_path, status=2).stderr)
    assert ids(snag) == ["kept"]


def test_loading_an_empty_file_says_that_it_cleared_the_rules(cli, snag):
    cli("add", "slow", "delay=1s")
    assert "holds no rules" in cli("load", "-", input="").stderr
    assert ids(snag) == []


def test_load_past_the_daemons_limit_is_refused(cli, snag, tmp_path):
    (tmp_path / "body").write_text("x" * (4 << 20))
    (tmp_path / "a.ini").write_text("".join(f"[r{n}]\nbody_file = body\n" for n in range(9)))
    assert "a daemon takes" in cli("load", tmp_path / "a.ini", status=2).stderr
    assert ids(snag) == []


def test_spike(cli, snag):
    cli("spike")
    assert 20 < snag.state()["spike_remaining_s"] <= 30
    cli("spike", "2m")
    assert 110 < snag.state()["spike_remaining_s"] <= 120
    cli("spike", "--cancel")
    assert not snag.state()["spike"]
    cli("off")
    assert "master switch is off" in cli("spike").stderr


def test_stats(cli, snag, echo, connect, port):
    cli("add", "slow", "delay=1ms", "then", "pass")
    exchange(connect(port), b"x" * 1500)
    wait_until(lambda: snag.stats()["bytes"]["down"] == 1500 and snag.stats()["faults_by_kind"])
    name = snag.stats()["processes"][0]["name"]
    assert cli("stats").stdout.splitlines() == [
        f"processes    {name} ({echo.pid})",
        "connections  1 (1 open)",
        "requests     0",
        "bytes        1.5 kB up, 1.5 kB down",
        "faults       1 (delay 1)",
        "",
        "RULE  STATE  MATCHED  APPLIED  ACTIVE  SKIPPED  NEXT STEP",
        "slow  on           1        1       1        0  2/2",
    ]
    before = snag.stats()
    assert json.loads(cli("stats", "--json", "--reset").stdout) == before
    assert snag.stats()["rules"]["slow"]["applied"] == 0


def test_conns_and_cut(cli, snag, echo, connect, port):
    cli("add", "second", "skip=1", "delay=1ms")
    spared = connect(port)
    exchange(spared)
    doomed = connect(port)
    exchange(doomed)
    assert json.loads(cli("conns", "--json").stdout)["total"] == 2
    heading, row = [line.split() for line in cli("conns", "--faulted").stdout.splitlines()]
    assert heading == "CONN PROCESS PID SIDE PORT PEER UP DOWN AGE RULES".split()
    assert row[2:8] + row[-1:] == [str(echo.pid), "server", str(port),
                                   "%s:%d" % doomed.sock.getsockname(), "4", "B", "second"]
    cli("cut", row[0])
    assert doomed.wait_for_end() == "reset"
    exchange(spared)
    assert "999999" in cli("cut", "999999", status=1).stderr


def test_conns_shows_a_unix_socket_and_names_stay_text(cli, start, preload, connect, runtime):
    (runtime / "\x1b[2Jname").symlink_to(PYTHON)
    path = runtime / "\x1b[31m.sock"
    host = start(runtime / "\x1b[2Jname", *echo_server(path)[1:], env=preload)
    cli("add", "local", "unix=*.sock", "delay=1ms")
    wait_for_listener(path, host)
    exchange(connect(path))
    listing = cli("conns").stdout
    assert "\\x1b[2Jname" in listing and "\\x1b[31m.sock" in listing
    assert "\x1b" not in listing + cli("stats").stdout + cli("events", "--no-follow").stdout


def test_events_follow_until_the_daemon_ends(cli, snag, start, echo, connect, port):
    cli("add", "slow", "delay=1ms")
    exchange(connect(port))
    wait_until(snag.events)
    followers = [start(SNAG, "events", "--socket", snag.socket, "-n", "1", *form,
                       stdout=subprocess.PIPE, text=True) for form in ([], ["--json"])]
    for match in (1, 2):
        text, line = (follower.stdout.readline() for follower in followers)
        assert re.match(r"\d\d:\d\d:\d\d\.\d{3} fault slow \[delay\] on connection", text)
        assert (json.loads(line)["rule"], json.loads(line)["match"]) == ("slow", match)
        exchange(connect(port))
    wait_until(lambda: len(snag.events()) == 3)
    assert len(cli("events", "--no-follow").stdout.splitlines()) == 3
    assert len(cli("events", "--no-follow", "--backlog", "2").stdout.splitlines()) == 2
    snag.process.send_signal(signal.SIGTERM)
    assert [follower.wait(20) for follower in followers] == [0, 0]


def test_capabilities_need_no_daemon(snag):
    capabilities = report("capabilities")
    assert capabilities == snag.request("GET", "/v1/capabilities")
    rows = [line.split(None, 2) for line in run_snag("capabilities").stdout.splitlines()[1:]]
    assert rows == [[entry["semantic"], entry["fidelity"], entry["reason"]]
                    for entry in capabilities["capabilities"] + capabilities["clock"]]
