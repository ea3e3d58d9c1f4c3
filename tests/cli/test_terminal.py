"""snag on a real terminal."""

import contextlib
import os
import re
import signal

import pytest

from cli.serving import HOSTS, NO_DASHBOARD, RUN_OPTIONS, talk
from support.build import PYTHON, SNAG
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("each_engine")

RUN = (SNAG, "run", *NO_DASHBOARD)


class Terminal:
    """A command as the leader of a session, with a pseudo-terminal as its own."""

    def __init__(self, start, command, env):
        self.master, slave = os.openpty()
        os.set_blocking(self.master, False)
        self._text = ""
        self.process = start("sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(slave), *command,
                             env={"TERM": "xterm", **env})
        self._slave = slave

    @property
    def text(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self._text += os.read(self.master, 65536).decode()
        return self._text

    def type(self, keys):
        os.write(self.master, keys.encode())

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text), repr(pattern))

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            os.close(self._slave)
        self.master = None


@pytest.fixture
def terminal(start, cleanup):
    def open_terminal(*command, **env):
        opened = Terminal(start, command, env)
        cleanup.callback(opened.hang_up)
        return opened
    return open_terminal


def test_the_command_has_the_terminal(terminal):
    script = ("import os; print('foreground', os.tcgetpgrp(0) == os.getpgrp());"
              "print('read', open('/dev/tty').readline())")
    screen = terminal(*RUN, *RUN_OPTIONS, PYTHON, "-c", script)
    screen.wait_for("foreground True")
    screen.type("typed\n")
    screen.wait_for("read typed")
    assert screen.process.wait(20) == 0


def test_ctrl_c_reaches_the_command_once(terminal):
    screen = terminal(*RUN, *RUN_OPTIONS, PYTHON, HOSTS / "signals.py")
    screen.wait_for("listening")
    screen.process.send_signal(signal.SIGSTOP)  # or a second SIGINT could merge with the first
    screen.type("\x03")
    screen.wait_for("got SIGINT")
    screen.process.send_signal(signal.SIGCONT)
    screen.process.send_signal(signal.SIGUSR1)
    screen.wait_for("got SIGUSR1")
    assert screen.text.count("got SIGINT") == 1


def test_ctrl_c_ends_the_run_by_that_signal(terminal):
    screen = terminal(*RUN, *RUN_OPTIONS, "--rule", "delay=1s", "sh", "-c",
                      "echo started; exec sleep 60")
    screen.wait_for("started")
    screen.type("\x03")
    assert screen.process.wait(20) == -signal.SIGINT
    screen.wait_for("rule rule-1 never matched")


def test_ctrl_c_reaches_a_server_in_another_session(terminal):
    screen = terminal(*RUN, *RUN_OPTIONS, "setsid", "--fork", "sleep", "60")
    screen.wait_for("staying for")
    screen.type("\x03")
    assert screen.process.wait(20) == 0


def test_ctrl_z_and_fg(terminal):
    screen = terminal("bash", "--norc", "-i", PS1="ready> ", HISTFILE="")
    screen.type(f"'{SNAG}' run {''.join(RUN_OPTIONS)} --dashboard off "
                "sh -c 'echo $((6*7)); read x; echo got-$x'\n")
    screen.wait_for(r"42\r")
    screen.type("\x1a")
    screen.wait_for(r"(?s)Stopped.*ready> ")
    screen.type("fg\n")
    screen.wait_for(r"(?s)Stopped.*ready> .*got-\$x")
    screen.type("line\n")
    screen.wait_for("got-line")


@pytest.mark.parametrize("arguments, status", [
    (["run", *NO_DASHBOARD, "sleep", "60"], -signal.SIGHUP),
    (["daemon", *NO_DASHBOARD], 0),
    (["proxy", *NO_DASHBOARD, "--listen", "127.0.0.1:0", "--to", "127.0.0.1:1"], 0),
], ids=["run", "daemon", "proxy"])
def test_closing_the_terminal_ends_it(terminal, default_socket, arguments, status):
    screen = terminal(SNAG, arguments[0], *RUN_OPTIONS * (arguments[0] == "run"), *arguments[1:])
    screen.wait_for("relaying" if arguments[0] == "proxy" else "socket")
    screen.hang_up()
    assert screen.process.wait(20) == status
    assert not default_socket.exists()


@pytest.mark.parametrize("env, coloured", [
    ({}, True), ({"NO_COLOR": "1"}, False), ({"NO_COLOR": ""}, True), ({"TERM": "dumb"}, False)])
def test_colour(terminal, env, coloured):
    screen = terminal(*RUN, *RUN_OPTIONS, "--rule", "side=server delay=1ms", *talk(1), **env)
    line = screen.wait_for(r"snag: (.*fault rule-1.*)\r")[1]
    assert (line.startswith("\x1b[31m") and line.endswith("\x1b[0m")) == coloured
    assert ("\x1b" in screen.text) == coloured
