"""The `snag` fixture. pytest loads this module by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from .daemon import Daemon


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--snag-seed", metavar="SEED", help="seed of the snag fixture's daemons")


@pytest.fixture
def snag(request: pytest.FixtureRequest) -> Iterator[Daemon]:
    """A snag daemon for this test alone, with no rules. A failure's report gives its seed."""
    with Daemon(seed=request.config.getoption("--snag-seed")) as daemon:
        request.node.add_report_section("setup", "snag", f"--snag-seed={daemon.state()['seed']}")
        yield daemon
