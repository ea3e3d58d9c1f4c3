"""Help, and what bad usage gets."""

import re
import shlex

import pytest

from cli.listing import COMMANDS, options_of
from support.build import ROOT, SNAG
from support.processes import run, run_snag


def test_help_lists_every_command_with_examples():
    result = run_snag("--help")
    assert sorted(re.findall(r"^  ([a-z]+)  +\w", result.stdout, re.M)) == sorted(COMMANDS)
    assert "snag run --rule" in result.stdout and not result.stderr
    assert run_snag("help").stdout == run_snag("-h").stdout == result.stdout


def test_no_command_is_bad_usage():
    result = run_snag(status=2)
    assert result.stderr.startswith("Usage: snag COMMAND") and not result.stdout


def test_version():
    assert re.fullmatch(r"snag \d+\.\d+\.\d+\n", run_snag("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_explains_itself(command):
    text = run_snag(command, "--help").stdout
    assert text.startswith(f"Usage: snag {command} ")
    assert f"snag {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 100
    assert {"--socket", "--help"} <= set(options_of(command))
    assert run_snag("help", command).stdout == text


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"hunt", "replay"}))
def test_the_manual_has_every_option(command):
    manual = (ROOT / "docs/commands.md").read_text()
    page = (ROOT / "control/package/snag.1.in").read_text().replace("\\-", "-")
    for word in [command, *options_of(command)]:
        assert word in manual and word in page


def test_help_of_add_lists_the_keys(snag):
    text = run_snag("add", "--help").stdout
    assert [key for key in snag.request("GET", "/v1/keys")["keys"] if key["name"] not in text] == []


@pytest.mark.parametrize("line, complaint", [
    ("stat", "unknown command 'stat'; did you mean 'stats'?"),
    ("rnu", "did you mean 'run'?"),
    ("deamon", "did you mean 'daemon'?"),
    ("frobnicate", "unknown command 'frobnicate' (see 'snag --help')"),
    ("--socket x stats", "options follow the command"),
    ("stats --jsno", "unknown option '--jsno'; did you mean '--json'? (see 'snag stats --help')"),
    ("stats --verbose=1", "unknown option '--verbose' (see 'snag stats --help')"),
    ("run --rules=delay=1s true", "did you mean '--rule'?"),
    ("run --seed --strict true", "--seed needs a value: S"),
    ("run --token --seed=1 true", "--token needs a value: T"),
    ("run --chaos -- true", "--chaos needs a value: P"),
    ("stats -x", "unknown option '-x'"),
    ("stats --json=yes", "--json takes no value"),
    ("stats --socket", "--socket needs a value: PATH"),
    ("stats --socket ''", "--socket needs a value"),
    ("stats --socket /" + "x" * 200, "at most 107 bytes"),
    ("stats extra", "unexpected argument 'extra'"),
    ("run", "too few arguments"),
    ("run --", "too few arguments"),
    ("run -c a -c b true", "--config is given twice"),
    ("run -c missing.ini true", "missing.ini"),
    ("run --rule latancy=1s true", "latancy"),
    ("run --rule delay=300 true", "300"),
    ("run --chaos 7 true", "--chaos"),
    ("run --chaos 10% --faults nonsense true", "nonsense"),
    ("run --chaos 10% --match delay=1s true", "delay"),
    ("run --match path=/ true", "--match narrows --chaos"),
    ("run --faults delay true", "--faults narrows --chaos"),
    ("run --queue-limit lots true", "--queue-limit"),
    ("run --queue-total 0 true", "--queue-total must be more than 0"),
    ("run --drain 5 true", "--drain"),
    ("run --dashboard nonsense true", "nonsense"),
    ("run --socket '' true", "--socket needs a value"),
    ("run --attach --rule delay=1s true", "--rule does not go with --attach"),
    ("run --attach --strict true", "--strict does not go with --attach"),
    ("daemon true", "unexpected argument 'true'"),
    ("proxy --to 127.0.0.1:1", "--listen is missing"),
    ("proxy --listen 127.0.0.1:0", "--to is missing"),
    ("proxy --listen 8080 --to 127.0.0.1:1", "--listen takes HOST:PORT"),
    ("proxy --listen 127.0.0.1:0 --to 127.0.0.1:0", "--to takes HOST:PORT"),
    ("proxy --listen 127.0.0.1:70000 --to 127.0.0.1:1", "--listen takes HOST:PORT"),
    ("proxy --listen 127.0.0.1:0 --to http://localhost:1", "--to takes HOST:PORT"),
    ("proxy --listen ::1:80 --to 127.0.0.1:1", "[::1]:8080"),
    ("proxy --listen 127.0.0.1:1 --to localhost:1", "leads back to the proxy itself"),
    ("add", "too few arguments"),
    ("add slow", "rule slow needs words"),
    ("add delay=1s jitter=1s", "the rule's id comes first"),
    ("add slow delay=-5ms", "delay"),
    ("add slow 'delay=1s jitter=1s'", "give each word as an argument of its own"),
    ("rm", "too few arguments"),
    ("rm ''", "cannot be empty"),
    ("rules --ini --json", "--ini does not go with --json"),
    ("env --export --json", "--export does not go with --json"),
    ("load a b", "unexpected argument 'b'"),
    ("spike 30", "30"),
    ("spike --cancel 1s", "--cancel takes no duration"),
    ("cut ../rules", "is not a connection's id"),
    ("events --backlog 201", "from 0 to 200"),
    ("events --backlog -1", "from 0 to 200"),
    ("doctor", "too few arguments"),
], ids=lambda value: value[:40])
def test_bad_usage(line, complaint):
    result = run_snag(*shlex.split(line), status=2)
    assert result.stderr.startswith("snag: ") and result.stderr.count("\n") == 1
    assert complaint in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("line, hint", [
    ("--rule path=/a status=503 -- true", "go in one quoted argument"),
    ("-- PORT=80 true", "set variables before 'snag'"),
    ("-- 'echo hello'", "leave out the quotes"),
    ("\N{EN DASH}rule delay=1s -- true", "two hyphens"),
])
def test_a_slip_in_place_of_the_command_is_explained(line, hint):
    assert hint in run_snag("run", *shlex.split(line), status=127).stderr


def test_what_was_typed_cannot_drive_the_terminal():
    assert "'\\x1b[2J'" in run_snag("\x1b[2J", status=2).stderr


@pytest.mark.parametrize("words", ["capabilities", "--help", "add --help"])
def test_output_that_cannot_be_written_is_a_failure(words):
    result = run("sh", "-c", f'"$0" {words} > /dev/full', SNAG)
    assert result.returncode == 1 and "cannot write the output" in result.stderr
