"""Files that a release wrote, in a folder named for its commit, still open whole."""

import json
import shlex
from pathlib import Path

import pytest

from support.processes import run_snag

HERE = Path(__file__).parent


def each(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


@each("rules.*")
def test_a_rules_file_reads_and_loads_as_it_was_written(snag, cli, path):
    written = json.loads(path.with_suffix(".json").read_text())
    assert json.loads(run_snag("check", "--json", path).stdout) == written
    cli("load", path)
    assert len(snag.rules()) == len(written["rules"])


@each("bundle/findings/*.ini")
def test_a_finding_fails_again(path):
    assert json.loads(run_snag("replay", "--json", path, status=1).stdout) == {
        "result": "fails-again", "expect": "exit 1", "seen": "exit 1"}


@each("bundle/findings.jsonl")
def test_the_same_hunt_gives_the_same_fingerprints(path, tmp_path):
    def fingerprints(findings):
        return [json.loads(line)["fingerprint"] for line in findings.read_text().splitlines()]

    finding = next(path.parent.glob("findings/*.ini"))
    command = json.loads(run_snag("check", "--json", finding).stdout)["command"]
    run_snag("hunt", "--seed", 1, "--cases", 2, "--faults", "close,truncate",
             "--out", tmp_path / "out", "--", *shlex.split(command), status=1)
    assert fingerprints(tmp_path / "out/findings.jsonl") == fingerprints(path)
