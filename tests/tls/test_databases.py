"""PostgreSQL and Redis in TLS: `contains` loses the reply to a command that has taken effect."""

import pytest

from support.build import PYTHON
from support.postgres import PASSWORD, ask, psql, start_postgres
from support.servers import Servers

PAY = """
import psycopg2, sys
connection = psycopg2.connect(sys.argv[1])
assert connection.info.ssl_in_use
connection.cursor().execute("INSERT INTO payments VALUES (%s)", [sys.argv[2]])
try:
    connection.commit()
except psycopg2.OperationalError:
    print("lost")"""


@pytest.fixture(scope="module")
def database(pki):
    """The words to connect with. It has a self-signed certificate, and insists on TLS and SCRAM."""
    servers = Servers()
    words = start_postgres(servers, pki.self_signed).words
    ask(words, "CREATE TABLE payments (name text)")
    yield words
    servers.close()


@pytest.mark.parametrize("mode", ["", "sslmode=require", "sslmode=verify-full sslrootcert={}"])
@pytest.mark.parametrize("key", ["contains", "command"])
def test_the_reply_to_a_commit_is_lost(snag, pki, database, request, mode, key):
    words, name = f"{database} {mode.format(pki.self_signed.cert)}", request.node.name
    snag.add(f"{key}=COMMIT cut=reset times=1")
    outputs = [snag.output(PYTHON, "-c", PAY, words, name, env=PASSWORD) for _ in range(2)]
    assert outputs == ["lost\n", ""]
    assert snag.output(*psql(words, f"SELECT count(*) FROM payments WHERE name = '{name}'"),
                       env=PASSWORD) == "2\n"
    assert not snag.reasons()


def test_a_client_that_verifies_still_fails(snag, pki, database):
    command = psql(f"{database} sslmode=verify-ca sslrootcert={pki.ca.cert}", "SELECT 1")
    for _ in range(2):
        assert "certificate verify failed" in snag.run(*command, env=PASSWORD).stderr
    assert len(snag.reasons("notice")) == 1


def test_a_client_that_binds_is_reported_and_then_passes(snag, database):
    command = psql(f"{database} channel_binding=require", "SELECT 1")
    snag.add("contains=COMMIT cut=reset")
    assert snag.run(*command, env=PASSWORD).returncode
    snag.await_reason("channel binding", "notice")
    assert snag.output(*command, env=PASSWORD) == "1\n"
    snag.await_reason("channel binding", "skipped")


@pytest.mark.parametrize("key", ["contains", "command"])
def test_without_the_option_the_skip_names_it(open_tls, database, key):
    """Case 44."""
    snag = open_tls(tls=False)
    snag.add(f"{key}=COMMIT cut=reset")
    assert snag.output(PYTHON, "-c", PAY, database, "plain", env=PASSWORD) == ""
    assert snag.reasons() == ["the connection carries TLS, which snag opens only with --tls"]


@pytest.mark.parametrize("verifies", [True, False])
@pytest.mark.parametrize("words", ["contains=INCR", "command='INCR *'"])
def test_redis(open_tls, pki, verifies, words):
    snag = open_tls(*["--tls-hosts", "localhost"] * (not verifies))
    address, identity = snag.servers.new_address(), pki.server if verifies else pki.self_signed
    snag.servers.launch("redis", address, [
        "redis-server", "--bind", address[0], "--port", 0, "--tls-port", address[1], "--save", "",
        "--tls-cert-file", identity.cert, "--tls-key-file", identity.key,
        "--tls-auth-clients", "no", "--loglevel", "warning"])
    client = ["redis-cli", "-p", address[1], "--tls",
              *(["--cacert", pki.ca.cert] if verifies else ["--insecure"])]
    snag.add(f"{words} cut=reset")
    assert snag.run(*client, "INCR", "count").returncode
    assert snag.output(*client, "GET", "count") == "1\n"
    assert not snag.reasons()


def test_closed_tls_has_messages_and_is_plainly_no_http(open_tls, database):
    """Case 45."""
    snag = open_tls(tls=False)
    each, web = snag.add("per=message delay=1ms"), snag.add("path=/charge status=503")
    assert snag.output(*psql(database, "SELECT 1"), env=PASSWORD) == "1\n"
    assert each.stats()["applied"] >= 5
    assert (each.stats()["skipped"], web.stats()["skipped"]) == (0, 0)
