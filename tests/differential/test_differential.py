"""Generated programs behave alike without snag, with no rule, and under lossless rules."""

import pytest

from differential.conductor import perform
from differential.generator import generate
from differential.main import describe, find_difference
from support.build import LIBSNAG

SEEDS_PER_TEST = 50


@pytest.mark.parametrize("engine, first", [
    (engine, first) for engine, count in [("shim", 600), ("relay", 200)]
    for first in range(0, count, SEEDS_PER_TEST)])
def test_programs_do_not_differ(snag, engine, first):
    for seed in range(first, first + SEEDS_PER_TEST):
        assert find_difference(snag, seed, engine) is None


@pytest.mark.parametrize("rule", ["corrupt=1%", "stream=up corrupt=1%", "cut=close cut_after=9B"])
def test_a_rule_that_is_not_lossless_is_noticed(snag, rule):
    steps = [("rules", [f"side=server {rule}"]), ("fork", 0, "fork", 1),
             ("open", 1, 2, "server", "ipv4"), ("peer_send", 0, 0, 5000),
             ("call", 1, "read", "read", 2, 5000), ("call", 1, "write", "send", 2, 0, 5000),
             ("end", 1, 0, "exit", 0)]
    env = {"LD_PRELOAD": str(LIBSNAG), "SNAG_SOCKET": snag.socket}
    expected = perform(steps, {})
    assert describe(expected, perform(steps, env, snag, faults=False)) is None
    assert "with snag" in describe(expected, perform(steps, env, snag, faults=True))


def test_programs_make_every_kind_of_step():
    kinds = {step[2] if step[0] == "call" else step[0]
             for seed in range(600) for step in generate(seed)}
    assert kinds >= {"open", "dup", "fork", "exec", "daemon", "pass", "epoll", "tick", "end",
                     "read", "write", "wait", "shutdown", "close", "peer_finish", "rules"}
