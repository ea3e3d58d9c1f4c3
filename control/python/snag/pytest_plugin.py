"""The `snag` fixture. pytest loads this module by itself once the package is installed."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import firing
from .client import find_binary
from .daemon import Daemon, Session
from .errors import NeverFired, SnagError

# Tells a pytest that this plugin has started it under `snag run`.
PRELOADED = "SNAG_PYTEST"

_own_socket = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("snag")
    group.addoption("--snag-seed", metavar="SEED", help="seed of the snag fixture's daemons")
    group.addoption("--snag-preload", action="store_true",
                    help="put the test process itself under the snag fixture's rules")
    group.addoption("--snag-strict", action="store_true", help="fail a test whose rule never fired")
    parser.addini("snag_preload", "as --snag-preload", type="bool")
    parser.addini("snag_strict", "as --snag-strict", type="bool")
    parser.addini("snag_summary", "list the rules that never fired", type="bool", default=True)
    parser.addini("snag_args", "options for the snag fixture's daemon", type="args")


def _is_on(config: pytest.Config, name: str) -> bool:
    return bool(config.getoption(name) or config.getini(name))


def _under_snag(config: pytest.Config) -> list[str]:
    """What goes in front of Python. With that socket in use, `snag run` takes a private one."""
    try:
        binary = find_binary()
    except SnagError as error:
        raise pytest.UsageError(f"--snag-preload: {error}") from None
    seed = config.getoption("snag_seed")
    arguments = list(config.getini("snag_args"))
    defaults = {"--dashboard": "off", **({} if seed is None else {"--seed": seed})}
    for option, value in defaults.items():
        if not any(word.split("=")[0] == option for word in arguments):
            arguments += [option, value]
    socket = os.path.join(tempfile.gettempdir(), f"snag-pytest-{os.urandom(8).hex()}.sock")
    return ["env", f"{PRELOADED}=1", f"SNAG_SOCKET={socket}", binary, "run", "--quiet", "--no-wait",
            *arguments, "--", sys.executable]


def pytest_configure(config: pytest.Config) -> None:
    before = firing.policy
    config.add_cleanup(lambda: setattr(firing, "policy", before))
    firing.policy = firing.Policy(lists=bool(config.getini("snag_summary")),
                                  is_strict=_is_on(config, "snag_strict"))
    config.pluginmanager.register(_Summary())
    if os.environ.pop(PRELOADED, None):
        config.stash[_own_socket] = os.environ["SNAG_SOCKET"]
        return
    has_workers = config.getoption("dist", "no") != "no" and config.getoption("tx", None)
    if not _is_on(config, "snag_preload") or has_workers or config.getoption("help"):
        return
    if hasattr(config, "workerinput"):
        raise pytest.UsageError("--snag-preload needs workers on this machine, as -n starts them")
    # A library can be preloaded only at a program's start, so this one starts again.
    command = [*_under_snag(config),
               *getattr(sys, "orig_argv", ["", "-m", "pytest", *config.invocation_params.args])[1:]]
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    sys.stdout.flush()
    os.chdir(config.invocation_params.dir)
    os.execvp(command[0], command)


@pytest.hookimpl(optionalhook=True)  # type: ignore[misc]
def pytest_xdist_setupnodes(config: pytest.Config, specs: list[Any]) -> None:
    for spec in specs if _is_on(config, "snag_preload") else []:
        if spec.popen:
            *prefix, python = _under_snag(config)
            spec.python = f"{shlex.join(prefix)} {spec.python or shlex.quote(python)}"


@pytest.fixture
def snag(request: pytest.FixtureRequest) -> Iterator[Session]:
    """A snag daemon for this test alone. A failure's report gives its seed."""
    config = request.config
    socket = config.stash.get(_own_socket, None)
    with (Session(socket) if socket else
          Daemon(*config.getini("snag_args"), seed=config.getoption("snag_seed"))) as session:
        request.node.add_report_section("setup", "snag", f"--snag-seed={session.state()['seed']}")
        yield session


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """The rules that a test has left in force end with it."""
    report = (yield).get_result()
    session = getattr(item, "funcargs", {}).get("snag")
    if report.when == "call" and report.passed and isinstance(session, Session):
        try:
            with contextlib.suppress(SnagError):  # the test has ended the daemon
                session.check_fired()
        except NeverFired as error:
            report.outcome, report.longrepr = "failed", str(error)
    report.snag_unfired, firing.policy.listed = firing.policy.listed, []


class _Summary:
    """It reads the reports, since those alone come from the workers."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._lines += [f"{report.nodeid}: {line}" for line in getattr(report, "snag_unfired", [])]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("snag: rules that never fired", yellow=True)
        for line in self._lines:
            terminalreporter.line(line)
