"""Each test has a runtime folder of its own, so that the default socket is nobody else's."""

import tempfile
from pathlib import Path

import pytest

from cli.serving import HOSTS, Serving, build_go


@pytest.fixture(autouse=True)
def runtime(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="snag-cli-") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.delenv("NO_COLOR", raising=False)
        yield Path(folder)


@pytest.fixture
def default_socket(runtime):
    return runtime / "snag" / "snag.sock"


@pytest.fixture
def serve(cleanup, runtime):
    """`serve("daemon", ...)` starts a command that stays, and gives a Serving."""
    return lambda *arguments, **options: cleanup.enter_context(
        Serving(runtime, *arguments, **options))


@pytest.fixture(scope="session")
def go_server(tmp_path_factory):
    return build_go(HOSTS / "server.go", tmp_path_factory.mktemp("go") / "go-server")
