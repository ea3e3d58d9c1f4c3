"""Running one test under both engines. A conftest or a module does so by importing `engine`."""

import pytest

from support.build import LIBSNAG
from support.processes import RELAYED


@pytest.fixture(params=["shim", "relay"])
def engine(request):
    return request.param


def variables(engine, socket_path):
    """What to give `processes.start` or `processes.run` as `env`."""
    way = {RELAYED: "1"} if engine == "relay" else {"LD_PRELOAD": str(LIBSNAG)}
    return {**way, "SNAG_SOCKET": str(socket_path)}


def applies(item):
    """Leaves out what docs/compatibility.md lists as different under the relay."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("engine") != "relay":
        return True
    is_unix = any(value == "unix" or (isinstance(value, tuple) and "unix" in value)
                  for value in parameters.values())
    return not (is_unix or item.get_closest_marker("shim_only"))
