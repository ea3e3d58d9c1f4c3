"""Bash completion, called as bash calls it."""

import pytest

from cli.listing import COMMANDS, options_of
from support.build import ROOT, SNAG
from support.processes import run

SCRIPT = """
source "$0"
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
_snag "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def complete(*words, **options):
    result = run("bash", "-c", SCRIPT, ROOT / "control/package/snag.bash", SNAG, *words, **options)
    assert not result.stderr
    return sorted(set(filter(None, result.stdout.splitlines())))


def test_commands():
    assert complete("") == sorted([*COMMANDS, "--help", "--version"])
    assert complete("ru") == ["rules", "run"]


@pytest.mark.parametrize("command", ["run", "stats", "hunt"])
def test_options(command):
    assert complete(command, "-") == sorted(options_of(command))


def test_keys(snag):
    keys = [key["name"] + "=" for key in snag.request("GET", "/v1/keys")["keys"]]
    assert complete("add", "slow", "") == sorted([*keys, "then", "pass"])


def test_ids_stay_text(snag, tmp_path):
    snag.add("delay=1s", id="slow")
    snag.add("delay=1s", id="$(touch x)")
    assert complete("rm", "--socket", snag.socket, "", cwd=tmp_path) == [r"\$\(touch\ x\)", "slow"]
    assert not (tmp_path / "x").exists()
    assert complete("rm", "") == []


def test_the_program_after_the_dashes():
    assert "printenv" in complete("run", "--quiet", "--", "printe")


def test_actions_and_nodes(snag):
    snag.popen(["sleep", "600"], name="cache")
    assert complete("clock", "re") == ["reset", "resume"]
    assert complete("service", "cache", "re") == ["reconnect", "restart", "resume"]
    for command in ("service", "partition"):
        assert complete(command, "", env={"SNAG_SOCKET": snag.socket}) == ["cache"]
