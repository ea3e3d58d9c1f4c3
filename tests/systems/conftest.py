import pytest

pytest.register_assert_rewrite("systems.helper")

from cli.conftest import runtime, serve  # noqa: E402, F401
from support import processes  # noqa: E402
from systems.helper import PUPPET, Puppet  # noqa: E402


@pytest.fixture
def puppet(snag, engine, cleanup):
    """`puppet("a")` starts a node of that name, or with None a process that has none."""
    def start_puppet(name, daemon=snag):
        process = daemon.popen(PUPPET, name=name, relay=engine == "relay", start_new_session=True,
                               **Puppet.PIPES)
        cleanup.callback(processes.stop, process)
        return Puppet(process)
    return start_puppet
