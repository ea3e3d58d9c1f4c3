"""`command` and `per=message` on PostgreSQL, with the clients that people use."""

import json
import time

import pytest

from support.postgres import PASSWORD, ask, psql
from support.processes import run
from support.waiting import assert_took


@pytest.mark.parametrize("stream, rows", [("down", "1"), ("up", "0")])
def test_a_commit_is_lost(snag, postgres, table, client, stream, rows):
    snag.add(f"command='commit*' cut=reset stream={stream}")
    assert client("""
        import psycopg2
        connection = psycopg2.connect(sys.argv[1])
        connection.cursor().execute(f"INSERT INTO {sys.argv[2]} SELECT length('; COMMIT')")
        try:
            connection.commit()
        except psycopg2.OperationalError:
            print('"lost"')""", postgres.words, table) == "lost"
    assert ask(postgres.words, f"SELECT count(*) FROM {table}") == rows
    assert [(event["command"], event["protocol"]) for event in snag.events()] == [
        ("COMMIT", "postgres")]


def test_the_login_is_no_message(snag, postgres, preload):
    snag.add("per=message skip=3 times=1 cut=reset")
    result = run(*psql(postgres.words, *(f"SELECT {n}" for n in range(1, 6))),
                 env={**preload, **PASSWORD})
    assert (result.stdout, result.returncode) == ("1\n2\n3\n", 2)


def test_a_notice_is_no_reply(snag, postgres, table, preload):
    snag.add("command=DO* cut=reset")
    result = run(*psql(postgres.words, f"""DO $$ BEGIN RAISE NOTICE 'working';
        PERFORM pg_sleep(0.2); INSERT INTO {table} VALUES (1); END $$"""),
                 env={**preload, **PASSWORD})
    assert "working" in result.stderr and result.returncode == 2
    assert ask(postgres.words, f"SELECT count(*) FROM {table}") == "1"


@pytest.mark.parametrize("words, rows", [("", "20000"), ("stream=up cut_after=50kB", "0")])
def test_copy_in(snag, postgres, table, preload, words, rows):
    snag.add(f"command=COPY* cut=reset {words}")
    result = run(*psql(postgres.words, f"COPY {table} FROM STDIN"), input="12345\n" * 20000,
                 env={**preload, **PASSWORD})
    assert result.returncode == 2
    assert ask(postgres.words, f"SELECT count(*) FROM {table}") == rows


def test_copy_out_keeps_the_next_command_in_step(snag, postgres, preload):
    snag.add("command='SELECT 2' cut=reset")
    result = run(*psql(postgres.words, "COPY (SELECT generate_series(1, 99999)) TO STDOUT",
                       "SELECT 1/0", "LISTEN a", "NOTIFY a", "SELECT 7", "SELECT 2"),
                 env={**preload, **PASSWORD})
    assert "\n99999\n" in result.stdout and result.stdout.endswith("7\n") and result.returncode == 2


def test_a_prepared_statement_is_hit_when_it_runs(snag, postgres, table, client):
    snag.add("command='INSERT INTO t*' skip=2 cut=reset")
    assert client("""
        import asyncio, asyncpg
        async def main():
            connection = await asyncpg.connect(host="127.0.0.1", port=sys.argv[1], user="snag",
                                               database="postgres")
            insert = await connection.prepare(f"INSERT INTO {sys.argv[2]} VALUES ($1)")
            for n in range(5):
                await connection.fetchval("SELECT $1::int", n)
                try:
                    await insert.fetch(987650 + n)
                except asyncpg.ConnectionDoesNotExistError:
                    return print(n)
        asyncio.run(main())""", postgres.port, table) == 2
    assert ask(postgres.words, f"SELECT count(*) FROM {table}") == "3"
    assert "98765" not in json.dumps([{**event, "time": 0} for event in snag.events()])


def test_one_command_of_a_pipeline(snag, postgres, client):
    snag.add("command='SELECT 3' cut=reset")
    assert client("""
        import psycopg
        connection = psycopg.connect(sys.argv[1]).pgconn
        connection.nonblocking = 0
        connection.enter_pipeline_mode()
        for statement in b"SELECT 1", b"SELECT 2", b"SELECT 3", b"SELECT 4":
            connection.send_query_params(statement, None)
        connection.pipeline_sync()
        values = []
        while (result := connection.get_result()).ntuples:
            values.append(int(result.get_value(0, 0)))
            connection.get_result()
        print(values)""", postgres.words) == [1, 2]


def test_a_command_that_the_server_skips_is_reported(snag, postgres, client):
    snag.add("command='SELECT 3' cut=reset")
    assert client("""
        import psycopg
        connection = psycopg.connect(sys.argv[1], autocommit=True).pgconn
        connection.enter_pipeline_mode()
        for statement in b"SELECT 1/0", b"SELECT 3":
            connection.send_query_params(statement, None)
        connection.pipeline_sync()
        print(json.dumps([getattr(connection.get_result(), "status", None) for _ in range(5)]))""",
                  postgres.words) == [7, None, 11, None, 10]  # failed, aborted, and in step
    event, = (event for event in snag.events() if "command" in event)
    assert event["type"] == "skipped" and "one before it had failed" in event["reason"]


def test_a_rule_finds_the_commands_of_a_pool_that_is_open(snag, pool):
    snag.add("command=COMMIT cut=reset times=1")
    assert pool() == 2


def test_a_cut_pool_is_counted_in_json(postgres, pool, cli):
    assert json.loads(cli("cut", "--json", f"port={postgres.port}").stdout)["cut"] == 3
    assert pool() == 0


def test_a_command_meets_a_dead_link(snag, postgres, preload):
    words = f"{postgres.words} keepalives_idle=1 keepalives_interval=1 keepalives_count=1"
    snag.add("command=SELECT* cut=blackhole")
    began = time.monotonic()
    assert "timed out" in run(*psql(words, "SELECT 1"), env={**preload, **PASSWORD}).stderr
    assert_took(time.monotonic() - began, 2, 5)
