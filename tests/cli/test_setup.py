"""scripts/setup, with nothing on its PATH but stand-ins for the package tools."""

import shutil

import pytest

from support.build import ROOT
from support.processes import run

SETUP = ROOT / "scripts/setup"


def build_packages():
    return run(SETUP, "--list", check=True).stdout.split()


def set_up(folder, missing, euid=0, has_apt=True):
    """The result, and the arguments of each privileged command, which is recorded and not run."""
    states = "".join(f"<{name} installed>" for name in build_packages() if name not in missing)
    record = f'printf "%s\\0" "${{0##*/}}" "$@" >>"{folder}/ran"'
    tools = {"dpkg-query": f"echo '{states}'", "sudo": record, "bash": record}
    if has_apt:
        tools["apt-get"] = record
    for name, line in tools.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    (folder / "ran").touch()
    # bash takes EUID from its environment, if it is there.
    result = run(shutil.which("bash"), SETUP, env={"PATH": str(folder), "EUID": str(euid)},
                 check=True)
    return result, (folder / "ran").read_text().split("\0")[:-1]


@pytest.mark.parametrize("euid, command", [(0, "bash"), (1000, "sudo")])
def test_it_names_what_it_installs_and_uses_sudo_only_when_not_root(tmp_path, euid, command):
    result, ran = set_up(tmp_path, ["cmake", "libinih-dev"], euid)
    assert result.stderr == "setup: installing cmake libinih-dev\n"
    assert (ran[0], ran[-3:]) == (command, ["setup", "cmake", "libinih-dev"])


def test_with_nothing_missing_it_is_silent(tmp_path):
    result, ran = set_up(tmp_path, [])
    assert (result.stdout, result.stderr, ran) == ("", "", [])


def test_without_apt_it_lists_the_packages(tmp_path):
    result, ran = set_up(tmp_path, ["cmake"], has_apt=False)
    reason, *listed = result.stderr.splitlines()
    assert "there is no apt here" in reason
    assert ([name.strip() for name in listed], ran) == (build_packages(), [])
    assert "libevent-dev" in build_packages()
