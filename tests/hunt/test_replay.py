"""Findings as files: `snag replay`, and `snag run -c`."""

import json

import pytest

from hunt.helper import PATIENT, hunt, script
from support.processes import run_snag

COMMAND = script("assert sys.argv[1:] == ['', \" it's $HOME; \\\\n # *\\n\"]\n"
                 "print('calling'); sys.exit(fails('/a') * int(os.environ.get('STATUS', 3)))",
                 "", " it's $HOME; \\n # *\n")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return hunt(tmp_path_factory.mktemp("replay") / "out", COMMAND, "--faults", "reset",
                "--cases", 1)


@pytest.mark.parametrize("program_status, status, result", [
    ("3", 1, "fails-again"), ("0", 0, "fixed"), ("4", 2, "fails-differently")])
def test_exit_statuses(bundle, program_status, status, result):
    replayed = bundle.replay("--json", status=status, env={"STATUS": program_status})
    assert json.loads(replayed.stdout)["result"] == result
    assert "calling\n" in replayed.stderr and "/a" in replayed.stderr


def test_the_head_of_a_finding(bundle):
    head, *sections = bundle.text(bundle.only["file"]).split("\n[")
    assert {"seed = 1", "expect = exit 3"} <= set(head.splitlines())
    assert "\ncommand = " in "\n" + head
    assert len(sections) == 1


def test_run_loads_a_finding(bundle):
    run_snag("run", "--dashboard", "off", "-c", bundle.folder / bundle.only["file"], "--", *COMMAND,
             status=3, env=PATIENT)


def test_a_finding_is_a_corpus_file(bundle, out):
    again = hunt(out, COMMAND, "-c", bundle.folder / bundle.only["file"], "--faults", "status",
                 "--cases", 1)
    assert again.only["rules"] == bundle.only["rules"]


def test_a_rule_that_no_longer_matches_is_named(tmp_path):
    path = tmp_path / "finding.ini"
    path.write_text("command = true\nexpect = hang\n[gone]\npath = /a\ncut = hang\n")
    assert "rule gone took no effect" in run_snag("replay", path, status=0).stderr


def test_a_whole_bundle_is_not_a_finding(bundle):
    assert "findings/FINGERPRINT.ini" in run_snag("replay", bundle.folder, status=2).stderr


@pytest.mark.parametrize("head, complaint", [
    ("", "is not a finding"),
    ("command = true\nexpect = smoke\n", "'smoke' is not a failure"),
    ("command = true | false\nexpect = hang\n", "sh -c"),
    ("command = /nonexistent/program\nexpect = hang\n", "/nonexistent/program"),
])
def test_a_bad_file_is_refused(tmp_path, head, complaint):
    path = tmp_path / "finding.ini"
    path.write_text(head + "[slow]\ndelay = 1ms\n")
    assert complaint in run_snag("replay", path, status=2).stderr
