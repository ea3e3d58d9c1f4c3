"""The control socket's file: its mode, its folder, and whose it is to replace."""

import os
import signal
import socket
import stat
import tempfile
from pathlib import Path

import pytest

from api.wire import Api
from support.build import SNAG
from support.ports import listen
from support.processes import run_snag
from support.waiting import wait_for_listener, wait_until

DAEMON = ["daemon", "--dashboard", "off"]


@pytest.fixture
def folder():
    """Shorter than tmp_path, which can outgrow a socket's address."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def daemon_at(start):
    def start_daemon(path, **options):
        process = start(SNAG, *DAEMON, "--socket", path, **options)

        def answers():
            try:
                return Api(path).get("/v1/state")["pid"] == process.pid
            except OSError:
                return False

        wait_until(answers, "the daemon")
        return process
    return start_daemon


def mode(path):
    return stat.S_IMODE(path.lstat().st_mode)


def test_the_socket_is_private_whatever_the_umask_and_goes_at_exit(folder, daemon_at):
    process = daemon_at(folder / "sock", umask=0)
    assert mode(folder / "sock") == 0o600
    process.terminate()
    process.wait()
    assert list(folder.iterdir()) == []


def test_the_default_socket_is_in_a_private_folder(folder, start):
    process = start(SNAG, *DAEMON, env={"XDG_RUNTIME_DIR": str(folder)}, umask=0)
    wait_for_listener(folder / "snag/snag.sock", process)
    assert (mode(folder / "snag"), mode(folder / "snag/snag.sock")) == (0o700, 0o600)


@pytest.mark.parametrize("flaw", ["open", "link"])
def test_a_default_folder_that_others_could_use_is_refused(folder, flaw):
    (folder / "real").mkdir(0o700)
    if flaw == "link":
        (folder / "snag").symlink_to("real")
    else:
        (folder / "real").rename(folder / "snag").chmod(0o777)
    result = run_snag(*DAEMON, env={"XDG_RUNTIME_DIR": str(folder)}, status=1)
    assert "0700" in result.stderr
    assert list((folder / "snag").iterdir()) == []


def test_a_stale_socket_is_replaced(folder, daemon_at):
    killed = daemon_at(folder / "sock")
    killed.kill()
    killed.wait()
    assert (folder / "sock").is_socket()
    daemon_at(folder / "sock")


def test_a_live_daemon_keeps_its_socket_even_while_stopped(folder, daemon_at):
    first = daemon_at(folder / "sock")
    first.send_signal(signal.SIGSTOP)
    assert "in use" in run_snag(*DAEMON, "--socket", folder / "sock", status=1).stderr
    first.send_signal(signal.SIGCONT)
    assert Api(folder / "sock").get("/v1/state")["pid"] == first.pid


def test_no_other_file_is_replaced(folder):
    (folder / "notes").write_text("precious")
    (folder / "link").symlink_to("nowhere")
    with listen(folder / "stream"), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram:
        datagram.bind(str(folder / "datagram"))
        for path in list(folder.iterdir()):
            inode = path.lstat().st_ino
            assert str(path) in run_snag(*DAEMON, "--socket", path, status=1).stderr
            assert path.lstat().st_ino == inode
    assert (folder / "notes").read_text() == "precious"


def test_of_daemons_that_start_together_one_wins(folder, start):
    listen(folder / "sock").close()
    rivals = [start(SNAG, *DAEMON, "--socket", folder / "sock") for _ in range(8)]
    wait_until(lambda: [rival.poll() for rival in rivals].count(1) == 7, "seven to give up")
    [winner] = [rival for rival in rivals if rival.poll() is None]
    assert Api(folder / "sock").get("/v1/state")["pid"] == winner.pid


def test_a_daemon_leaves_its_successors_socket_alone(folder, daemon_at):
    first = daemon_at(folder / "sock")
    os.unlink(folder / "sock")
    second = daemon_at(folder / "sock")
    first.terminate()
    first.wait()
    assert Api(folder / "sock").get("/v1/state")["pid"] == second.pid


def test_a_path_too_long_for_a_socket_is_refused(folder):
    assert "107" in run_snag(*DAEMON, "--socket", folder / ("x" * 108), status=2).stderr
