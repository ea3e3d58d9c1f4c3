"""A program, or a time, with no faults is reported, and fails `--strict`."""

import os
import shutil
import signal
import time

import pytest

from cli.serving import run_to_end, talk
from support.build import LIBSNAG
from support.processes import run

RULE = ("--rule", "delay=1ms")


def shell_words(command):
    return " ".join(map(str, command))


@pytest.mark.parametrize("name, obstacle", [
    ("go", "is a Go program"), ("static", "is statically linked"), ("musl", "is built on musl"),
    ("static-pie", "is statically linked"), ("32-bit", "is built for another architecture")])
@pytest.mark.parametrize("recipe", ["{}", "true && {} && true"], ids=["spawned", "by a shell"])
def test_case_36_child_that_cannot_be_preloaded_is_named(zoo, tmp_path, name, obstacle, recipe):
    (tmp_path / "Makefile").write_text(
        f"all:\n\t@{shell_words(talk(1))}\n\t-@{recipe.format(zoo / name)}\n")
    plain = run("make", "-s", cwd=tmp_path)
    result = run_to_end("--strict", *RULE, "--", "make", "-s", cwd=tmp_path, status=1)
    assert f"{name} {obstacle}, so it has no faults; use --relay" in result.stderr
    assert result.stdout == plain.stdout
    assert [line for line in result.stderr.splitlines() if not line.startswith(("snag:", " "))
            ] == plain.stderr.splitlines()


def test_child_that_can_be_preloaded_passes_a_strict_run(zoo):
    result = run_to_end("--strict", *RULE, "--", "sh", "-c",
                        f"{zoo}/plain; {shell_words(talk(1))}; /no/such/program; true")
    assert "no faults" not in result.stderr


@pytest.mark.parametrize("words, notice", [
    ("env -u LD_PRELOAD", "starts without LD_PRELOAD"),
    ("env -i", "starts without LD_PRELOAD"),
    ("env -u SNAG_SOCKET", "starts without SNAG_SOCKET"),
    ("env SNAG_SOCKET=/no/such/socket", "cannot reach the daemon's socket"),
    ("env LD_PRELOAD=/no/such/libsnag.so", "cannot read libsnag.so")])
def test_child_that_loses_its_way_to_snag_is_named(zoo, words, notice):
    result = run_to_end("--strict", *RULE, "--", "sh", "-c",
                        f"{shell_words(talk(1))}; {words} {zoo}/plain", status=1)
    assert f"plain {notice}, so it has no faults" in result.stderr
    assert result.stdout.endswith("started\n")
    assert "ld.so" not in result.stderr


def test_child_of_another_group_is_named(zoo, tmp_path):
    program = shutil.copy(zoo / "plain", tmp_path / "guest")
    groups = [65534] if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    for group in groups:
        os.chown(program, -1, group)
    program.chmod(0o2755)
    result = run_to_end(*RULE, "--", "sh", "-c", f"true; {program}")
    # A user with one group cannot make such a file, and the bit alone changes nothing.
    assert ("guest runs setuid or setgid" in result.stderr) == bool(groups)


def test_case_24_stopped_daemon_holds_up_no_program_and_says_so(serve):
    daemon = serve("daemon", *RULE).ready()
    preload = {"LD_PRELOAD": str(LIBSNAG), "SNAG_SOCKET": daemon.socket}

    def four_programs_s(env):
        began = time.monotonic()
        for _ in range(4):
            run(*talk(1), env=env, check=True)
        return time.monotonic() - began

    plain_s = four_programs_s({})
    daemon.process.send_signal(signal.SIGSTOP)
    stopped_s = four_programs_s(preload)
    daemon.process.send_signal(signal.SIGCONT)
    assert stopped_s < 2 * plain_s + 4 * 0.3
    daemon.wait_for("faults lapsed")


@pytest.mark.parametrize("meanwhile", [shell_words(talk(1)), "sleep 4"], ids=["a start", "time"])
def test_time_in_which_faults_lapsed_fails_a_strict_run(meanwhile):
    connections = shell_words(talk(1))
    result = run_to_end("--strict", *RULE, "--", "sh", "-c", f"{connections}; kill -STOP $PPID; "
                        f"{meanwhile}; kill -CONT $PPID; sleep 0.3; {connections}", status=1)
    assert "faults lapsed" in result.stderr
