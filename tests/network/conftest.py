"""Here each test runs under both engines, and no lookup leaves the machine."""

import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from support.build import PYTHON
from support.engines import engine  # noqa: F401


@pytest.fixture(autouse=True)
def no_name_server():
    with mock.patch.dict(os.environ, RES_OPTIONS="attempts:0 timeout:1"):
        yield


class Puppet:
    """hosts/puppet.py. Calling it gives an expression's value, or the name of its error."""

    def __init__(self, process):
        self.process = process

    def begin(self, source):
        print(source, file=self.process.stdin, flush=True)

    def finish(self):
        value, self.took_s = eval(self.process.stdout.readline())
        return value

    def __call__(self, source):
        self.begin(source)
        return self.finish()


@pytest.fixture
def puppet(preload, start):
    return Puppet(start(PYTHON, "-S", Path(__file__).parent / "hosts/puppet.py", env=preload,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
