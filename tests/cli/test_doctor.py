"""What cannot be preloaded goes to the relay, or is refused, with the reason."""

import json
import os
import random
import shutil

import pytest

from cli.serving import run_to_end, write_program
from support.processes import run, run_snag

REASONS = {
    "static": ("static", "is statically linked"),
    "static-pie": ("static", "is statically linked"),
    "go": ("go", "is a Go program"),
    "go-dynamic": ("go", "is a Go program"),
    "musl": ("musl", "is built on musl"),
    "setuid": ("setuid", "is setuid"),
    "setgid": ("setuid", "is setgid"),
    "mips": ("architecture", "another architecture (32-bit MIPS)"),
    "riscv": ("architecture", "another architecture (64-bit RISC-V)"),
}


def diagnose(*command, **options):
    result = run_snag("doctor", "--json", *command, status=None, **options)
    diagnosis = json.loads(result.stdout)
    assert result.returncode == (diagnosis["preloadable"] is False)
    return diagnosis


def test_a_dynamic_program_is_accepted(zoo):
    assert run_snag("doctor", zoo / "plain").stdout == (
        f"can be preloaded: {zoo}/plain is dynamically linked with glibc\n")
    assert diagnose(zoo / "plain")["engine"] == "shim"
    assert run_to_end("-q", zoo / "plain").stdout == "started\n"


@pytest.mark.parametrize("name", REASONS)
def test_doctor_gives_the_reason_and_the_engine(zoo, name):
    verdict, reason = REASONS[name]
    engine = None if verdict == "setuid" and os.geteuid() else "relay"
    assert diagnose(zoo / name).items() >= {"verdict": verdict, "engine": engine}.items()
    said = run_snag("doctor", zoo / name, status=1).stdout
    assert f"{zoo / name} " in said and reason in said and "--relay" in said


@pytest.mark.parametrize("name", ["static", "static-pie", "go", "musl"])
def test_run_chooses_the_relay_and_says_so(zoo, name):
    result = run_to_end(zoo / name)
    assert f"using the relay: {zoo / name} {REASONS[name][1]}" in result.stderr
    assert result.stdout == run(zoo / name).stdout
    assert run_to_end("-q", zoo / name).stderr == ""


@pytest.mark.parametrize("name", ["setuid", "setgid", "mips", "riscv"])
def test_run_refuses_the_others_with_the_reason(zoo, name):
    refused = run_to_end(zoo / name, status=1)
    assert f"{zoo / name} " in refused.stderr and REASONS[name][1] in refused.stderr
    assert "--relay" in refused.stderr and not refused.stdout


@pytest.mark.parametrize("first_line", [
    "#!{}/static", "#! {}/static -x ", "#!/usr/bin/env static", "#!/usr/bin/env -S A=b static -x",
    "#!{}/../middle",
])
def test_scripts_are_followed(zoo, tmp_path, first_line):
    folder = tmp_path / "bin"
    folder.mkdir()
    shutil.copy(zoo / "static", folder)
    write_program(tmp_path / "middle", f"#!{folder}/static\n")
    script = write_program(tmp_path / "script", first_line.format(folder) + "\n")
    env = {"PATH": f"{folder}:{os.environ['PATH']}"}
    assert run(script, env=env).stdout == "started\n"
    diagnosis = diagnose(script, env=env)
    assert diagnosis["verdict"] == "static"
    assert (diagnosis["chain"][0], diagnosis["chain"][-1]) == (str(script), f"{folder}/static")
    assert f"{script} starts " in run_snag("doctor", script, env=env, status=1).stdout


@pytest.mark.parametrize("words, verdict", [
    ("env", "ok"),
    ("env A=b {}/plain", "ok"),
    ("env -u A --unset=B -- {}/static", "static"),
    ("env PATH={} env2", "not-found"),
    ("env PATH={} musl", "musl"),
    ("env env {}/go", "go"),
    ("env -i {}/plain", "environment"),
    ("env -uLD_PRELOAD {}/plain", "environment"),
    ("env LD_PRELOAD=libm.so.6 {}/plain", "environment"),
    ("env --chdir={} ./static", "unknown"),
])
def test_env_is_followed(zoo, words, verdict):
    assert diagnose(*words.format(zoo).split())["verdict"] == verdict


def test_path_is_searched_as_exec_does(zoo, tmp_path):
    (tmp_path / "static").write_text("not executable")
    (tmp_path / "plain").mkdir()
    for name in ("static", "plain"):
        assert diagnose(name, env={"PATH": f"{tmp_path}:{zoo}"})["chain"] == [f"{zoo}/{name}"]
    assert diagnose("plain", env={"PATH": "/nowhere:"}, cwd=zoo)["chain"] == ["./plain"]


@pytest.mark.parametrize("content", ["#!/bin/sh\necho ran\n", "echo ran\n"])
def test_shell_scripts_run(tmp_path, content):
    script = write_program(tmp_path / "script", content)
    script.chmod(0o4755)  # which means nothing on a script
    assert run_to_end("-q", script).stdout == "ran\n"


@pytest.mark.parametrize("content, status, reason", [
    (None, 127, "command not found"),
    ("#!/nowhere/python\n", 127, "needs '/nowhere/python', which is not found"),
    ("#!/bin/sh\r\n", 127, "Windows line ending"),
    ("#!/usr/bin/env sh\r\n", 127, "Windows line ending"),
    ("#!./program\n", 126, "too many levels of interpreters"),
    ("#!/\n", 126, "is not an executable file"),
    (b"MZ\x90\0\x03\0", 126, "is not a Linux program"),
    (b"\x7fELF\x02\x01", 126, "is damaged"),
])
def test_what_cannot_start(tmp_path, content, status, reason):
    if content:
        write_program(tmp_path / "program", content)
    assert reason in diagnose("./program", cwd=tmp_path)["reason"]
    assert reason in run_to_end("./program", cwd=tmp_path, status=status).stderr


def test_a_file_without_permission_or_a_pipe_is_not_executable(tmp_path):
    (tmp_path / "text").write_text("echo ran\n")
    os.mkfifo(tmp_path / "pipe", 0o755)
    for name in ("text", "pipe"):
        assert "is not an executable file" in run_to_end(tmp_path / name, status=126).stderr


def test_damaged_programs_get_a_verdict(zoo, tmp_path):
    image = (zoo / "plain").read_bytes()
    draw = random.Random(1)
    verdicts = set()
    for _ in range(150):
        damaged = bytearray(image[:draw.choice([len(image), draw.randrange(64, 900)])])
        for _ in range(draw.randrange(1, 12)):
            damaged[draw.randrange(4, min(len(damaged), draw.choice([64, 900])))] = draw.choice(
                [0, 255, draw.randrange(256)])
        verdicts.add(diagnose(write_program(tmp_path / "damaged", bytes(damaged)))["verdict"])
    assert {"ok", "not-executable", "architecture"} <= verdicts


def test_force_starts_it_and_warns_that_nothing_attached(zoo):
    result = run_to_end("-q", "--force", zoo / "static")
    assert result.stdout == "started\n" and "no process has attached" in result.stderr
    assert "cannot run /nowhere" in run_to_end("--force", "/nowhere", status=127).stderr


def test_the_warning_comes_while_the_server_runs(zoo, serve, port):
    server = serve("run", "--force", zoo / "static", port)
    server.wait_for("no process has attached.*--relay")
    assert server.process.poll() is None
