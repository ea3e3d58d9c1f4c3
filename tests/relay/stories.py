"""Tests whose body tells what it saw, which must be the same with and without the relay."""

import functools
import importlib
import pickle
import sys
from pathlib import Path

from hazards.hosting import environment
from support.build import PYTHON
from support.processes import run


def same_as_direct(story):
    """The story takes `snag` first, which is None in it. Its other arguments are pickled."""
    @functools.wraps(story)
    def compare(snag, **arguments):
        def tell(env):
            result = run(PYTHON, "-m", "relay.stories", Path(story.__code__.co_filename).stem,
                         story.__name__, text=False, input=pickle.dumps(arguments), env=env)
            assert result.returncode == 0, result.stderr.decode()
            return pickle.loads(result.stdout)

        relayed = environment(snag.socket, "relay")
        direct = tell({"PYTHONPATH": relayed["PYTHONPATH"]})
        assert direct
        told = tell(relayed)
        assert told == direct, f"under the relay: {told}\nwithout it: {direct}"
        assert not snag.events(), snag.events()
    return compare


if __name__ == "__main__":
    told = getattr(importlib.import_module(f"relay.{sys.argv[1]}"), sys.argv[2]).__wrapped__
    pickle.dump(list(told(None, **pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
