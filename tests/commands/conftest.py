"""Here each test runs under both engines, against real databases."""

import contextlib
import json
import textwrap

import pytest

from support.build import PYTHON
from support.engines import engine  # noqa: F401
from support.postgres import PASSWORD, start_postgres
from support.processes import run
from support.servers import Servers


@pytest.fixture(scope="module")
def postgres():
    with contextlib.closing(Servers()) as servers:
        yield start_postgres(servers)


@pytest.fixture
def client(preload):
    """Runs Python under snag, and gives what it prints as JSON."""
    def run_script(script, *arguments):
        result = run(PYTHON, "-c", "import json, sys, time\n" + textwrap.dedent(script), *arguments,
                     env={**preload, **PASSWORD})
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)
    return run_script
