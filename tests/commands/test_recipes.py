"""The recipes for databases and for a dead link in docs/recipes.md do what they say."""

import subprocess
import time

import pytest

from support.postgres import PASSWORD, ask, psql
from support.processes import run
from support.recipes import recipe
from support.waiting import assert_took, wait_until


@pytest.fixture
def type_in(cli, postgres):
    return lambda start: cli(*recipe(start, port=postgres.port))


@pytest.mark.parametrize("name, rows", [("lost-commit", "2"), ("unsent-commit", "1")])
def test_a_blind_retry_of_a_commit(type_in, postgres, table, preload, name, rows):
    type_in(f"add {name}")
    pay = psql(postgres.words, "BEGIN", f"INSERT INTO {table} VALUES (1)", "COMMIT;")
    assert [run(*pay, env={**preload, **PASSWORD}).returncode for _ in range(2)] == [2, 0]
    assert ask(postgres.words, f"SELECT count(*) FROM {table}") == rows


def test_a_pool_is_cut_at_once(type_in, pool):
    assert type_in("cut").stdout == "cut 3 connections\n"
    assert pool() == 0


def test_an_outage_ends(type_in, snag, postgres, pool, preload):
    def dial():
        return run(*psql(postgres.words, "SELECT 1"), env={**preload, **PASSWORD})

    type_in("add outage")
    assert "refused" in dial().stderr and pool() == 0
    wait_until(lambda: snag.stats()["rules"]["outage"]["state"] == "done")
    assert dial().stdout == "1\n"


def test_a_flaky_pool_loses_some_statements(type_in, snag, pool):
    snag.set_state(seed=1)
    type_in("add flaky-pool")
    wait_until(lambda: pool() == 0)
    stats = snag.stats()["rules"]["flaky-pool"]
    assert stats["applied"] == 3 < stats["matched"]


def test_psql_gives_up_on_a_dead_link(type_in, postgres, preload, start):
    words = f"{postgres.words} keepalives_idle=1 keepalives_interval=1 keepalives_count=1"
    query = f"SELECT pg_sleep(30), {time.time_ns()}"
    began = time.monotonic()
    host = start(*psql(words, query), env={**preload, **PASSWORD}, stderr=subprocess.PIPE,
                 text=True)
    wait_until(lambda: query in ask(postgres.words, "SELECT query FROM pg_stat_activity"))
    type_in("add dead-link")
    assert "timed out" in host.stderr.read()
    assert_took(time.monotonic() - began, 2, 5)
