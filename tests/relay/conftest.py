"""Here, `preload`, `servers` and `in_host` put programs under the relay."""

import pytest

from cli.conftest import runtime, serve  # noqa: F401
from hazards.conftest import socket_path, start_daemon  # noqa: F401


@pytest.fixture
def engine():
    return "relay"
