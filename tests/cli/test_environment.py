"""Finding libsnag.so, and the variables that load it."""

import json
import shutil

import pytest

from cli.serving import HOSTS, NO_DASHBOARD, report, run_to_end, talk
from support.build import LIBSNAG, SNAG
from support.processes import run, run_snag
from support.waiting import wait_for_listener

STRICT_RUN = ("run", *NO_DASHBOARD, "-q", "--strict", "--rule", "side=server delay=1ms")


@pytest.mark.parametrize("line", ['env $("$0" env) "$@"', 'eval "$("$0" env --export)"; "$@"'])
def test_env_preloads_a_program(snag, line):
    snag.add("side=server delay=1ms", id="slow")
    run("sh", "-c", line, SNAG, *talk(2), env={"SNAG_SOCKET": snag.socket}, check=True)
    assert snag.stats()["rules"]["slow"]["applied"] == 2


def test_env_needs_no_daemon(default_socket, runtime):
    assert report("env")["SNAG_SOCKET"] == str(default_socket)
    assert report("env", "--socket", "x.sock", cwd=runtime)["SNAG_SOCKET"] == f"{runtime}/x.sock"


def test_env_stays_text_in_a_shell():
    path = "/it's $(echo a) `b` \"c\"\n;d"
    script = run_snag("env", "--export", "--socket", path).stdout
    assert run("sh", "-c", script + 'printf %s "$SNAG_SOCKET"').stdout == path


@pytest.mark.parametrize("inherited, expected", [
    ("", "{}"),
    ("libm.so.6 libz.so.1:", "{}:libm.so.6:libz.so.1"),
    (f"libm.so.6:{LIBSNAG}", "{}:libm.so.6"),
    ("libm.so.6:/nowhere/libasan.so.8", "/nowhere/libasan.so.8:{}:libm.so.6"),
])
def test_other_preloads_are_kept_in_order(inherited, expected):
    variables = report("env", env={"LD_PRELOAD": inherited,
                                   "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert variables["LD_PRELOAD"] == expected.format(LIBSNAG)


def test_the_rest_of_the_environment_is_passed_on():
    result = run_to_end("printenv", "ODD", "ASAN_OPTIONS",
                        env={"ODD": "a=b c", "ASAN_OPTIONS": "detect_leaks=0"})
    assert result.stdout == "a=b c\nverify_asan_link_order=0:detect_leaks=0\n"


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$0" "$@"; exit']],
                         ids=["direct", "wrapped"])
def test_a_host_built_with_asan(serve, connect, port, tmp_path, wrapper):
    run("gcc", "-fsanitize=address", "-o", tmp_path / "host", HOSTS / "answer.c", check=True)
    host = serve("run", "--strict", "--rule", "drip=1B/50ms", *wrapper, tmp_path / "host", port)
    wait_for_listener(port, host.process)
    peer = connect(port)
    assert (peer.wait_for_end(), peer.data) == ("eof", b"started")
    assert len(peer.arrivals) > 1
    assert host.process.wait(20) == 0


@pytest.mark.parametrize("name", ["two words", "with:colon", "$LIB"])
def test_a_folder_that_ld_preload_cannot_hold(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    for file in (SNAG, LIBSNAG):
        shutil.copy(file, folder)
    for _ in range(2):
        result = run(folder / "snag", *STRICT_RUN, *talk(1))
        assert (result.returncode, result.stderr) == (0, "")


def test_a_link_to_the_binary_finds_the_library(tmp_path):
    (tmp_path / "snag").symlink_to(SNAG)
    assert json.loads(run(tmp_path / "snag", "env", "--json").stdout)["LD_PRELOAD"] == str(LIBSNAG)


@pytest.mark.parametrize("line", ["run touch started", "env", "doctor true"])
def test_a_missing_library_is_named(tmp_path, line):
    (tmp_path / "bin").mkdir()
    result = run(shutil.copy(SNAG, tmp_path / "bin"), *line.split(), cwd=tmp_path)
    assert result.returncode == 1 and f"cannot find libsnag.so in {tmp_path}/bin" in result.stderr
    assert not (tmp_path / "started").exists()
