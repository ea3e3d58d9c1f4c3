"""Here each test runs under both engines, against real databases."""

import contextlib
import json
import subprocess
import textwrap
import uuid

import pytest

from support.build import PYTHON
from support.engines import engine  # noqa: F401
from support.postgres import PASSWORD, ask, start_postgres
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


@pytest.fixture
def table(postgres):
    name = "t" + uuid.uuid4().hex
    ask(postgres.words, f"CREATE TABLE {name} (n int)")
    return name


POOL = """if True:
    import psycopg2, sys
    pool = [psycopg2.connect(sys.argv[1]) for _ in range(3)]
    def works(connection):
        try:
            connection.cursor().execute("SELECT 1")
            return connection.commit() is None
        except psycopg2.Error:
            return False
    while True:
        print(sum(map(works, pool)), flush=True)
        input()"""


@pytest.fixture
def pool(postgres, preload, start):
    """Has a pool of three that is in use already, and gives how many work each time."""
    host = start(PYTHON, "-c", POOL, postgres.words, env={**preload, **PASSWORD}, text=True,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert host.stdout.readline() == "3\n"

    def use():
        print(file=host.stdin, flush=True)
        return int(host.stdout.readline())
    return use
