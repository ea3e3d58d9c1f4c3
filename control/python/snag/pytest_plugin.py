"""The `snag` fixture. pytest loads this module by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .daemon import Daemon

_DAEMON = pytest.StashKey[Daemon]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--snag-seed", metavar="SEED", help="seed of the snag fixture's daemons")


@pytest.fixture
def snag(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    """A snag daemon for this test alone, with no rules."""
    with Daemon(seed=request.config.getoption("--snag-seed")) as daemon:
        request.node.stash[_DAEMON] = daemon
        yield daemon


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Adds the daemon's log, which holds its seed, to the report of a failed test."""
    report = (yield).get_result()
    if report.when == "call" and report.failed and _DAEMON in item.stash:
        report.sections.append(("snag daemon", item.stash[_DAEMON].log()))
