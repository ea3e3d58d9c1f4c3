"""Hunts on programs that were not written for it: cases 48 to 51."""

import hashlib
import json
import re

import pytest

from hunt.helper import hunt, sample, script, words
from support.build import PYTHON
from support.postgres import PASSWORD, ask, start_postgres
from support.processes import run

PAYMENT = """
import psycopg2, sys, uuid
name = uuid.uuid4().hex
def attempt(work):
    for _ in range(9):
        try:
            with psycopg2.connect(sys.argv[1]) as connection:
                return work(connection.cursor())
        except psycopg2.Error:
            continue
    sys.exit()
def pay(cursor):
    cursor.execute("SELECT 1")
    cursor.execute("INSERT INTO payments VALUES (%s)", [name])
def count(cursor):
    cursor.execute("SELECT count(*) FROM payments WHERE name = %s", [name])
    return cursor.fetchone()[0]
attempt(pay)
assert attempt(count) == 1, "paid twice"
"""

# Its third message is applied again whenever its reply is lost.
COUNTER = """
import socket, sys, uuid
key = uuid.uuid4().hex.encode()
sock = None
def call(line):
    global sock
    for _ in range(9):
        try:
            sock = sock or socket.create_connection(("127.0.0.1", sys.argv[1]))
            sock.sendall(line % key + b"\\r\\n")
            if (reply := sock.recv(99)).endswith(b"\\n"):
                return reply
        except OSError:
            pass
        sock = None
    sys.exit()
call(b"set %s 0 0 1\\r\\n0"), call(b"touch %s 0"), call(b"incr %s 1")
assert call(b"incr %s 0") == b"1\\r\\n"
"""


def cases(bundle):
    return [json.loads(line) for line in bundle.text("cases.jsonl").splitlines()]


def test_a_lost_commit_is_found_at_once(out, plain_servers):
    database = start_postgres(plain_servers).words
    ask(database, "CREATE TABLE payments (name text)")
    bundle = hunt(out, [PYTHON, "-c", PAYMENT, database], "--cases", 50, "--faults", "reset,close",
                  env=PASSWORD)
    finding = bundle.only
    assert {"command=COMMIT", "cut=reset"} <= words(finding)[0] and finding["case"] <= 3
    assert finding["hit"] == "COMMIT" and "it hit COMMIT" in bundle.result.stderr
    assert bundle.summary["cases_without_fault"] < 0.05 * 50
    assert {target["match"].get("command") for target in bundle.summary["targets"]} >= {
        "BEGIN", "SELECT *", "INSERT *", "COMMIT"}
    assert not any(re.search("[0-9a-f]{32}", path.read_text()) for path in bundle.files
                   if path.name not in ("manifest.json", "summary.json", "junit.xml"))
    assert "fails again" in bundle.replay(env=PASSWORD).stderr


def test_each_message_of_an_unknown_protocol_is_aimed_at(out, plain_servers):
    address = plain_servers.new_address()
    plain_servers.launch("memcached", address, ["memcached", "-u", "nobody", "-l", address[0], "-p",
                                                address[1]])
    finding = hunt(out, [PYTHON, "-Sc", COUNTER, address[1]], "--cases", 8).only
    assert {"per=message", "skip=2"} <= words(finding)[0]
    assert finding["hit"] == "message 3 of a connection"


def test_a_download_that_moves_is_no_hang(out, plain_servers):
    (plain_servers.root / "files/3MB").write_bytes(bytes(3_000_000))
    (out.parent / "slow.ini").write_text("[slow]\nbandwidth = 2MB/s\n")
    (out.parent / "crawl.ini").write_text("[crawl]\nbandwidth = 128KiB/s\n")
    command = ["wget", "-qO/dev/null", plain_servers.nginx(backend=False).url("/files/3MB")]
    bundle = hunt(out, command, "--case-time", "1s", "--cases", 2, "-c", out.parent / "slow.ini",
                  "-c", out.parent / "crawl.ini", status=0)
    assert [case["result"] for case in cases(bundle)] == ["pass", "slow"]
    assert "1 case still moved bytes" in bundle.result.stderr


@pytest.fixture
def clone(plain_servers, tmp_path):
    # The commits' hashes are in paths, so they decide how many targets there are.
    dates = {f"GIT_{role}_DATE": "2020-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}

    def git(*arguments):
        run("git", "-C", plain_servers.root / "repo", "-c", "user.name=snag", "-c",
            "user.email=snag@localhost", *arguments, check=True, env=dates)

    (plain_servers.root / "repo").mkdir()
    git("init")
    for number in range(3):
        (plain_servers.root / "repo/file").write_text(str(number))
        git("add", "file")
        git("commit", "-m", "a")
    git("update-server-info")
    url = plain_servers.nginx(backend=False).url("/repo/.git")
    return ["sh", "-c", f'git clone -q {url} "$SNAG_CASE_DIR/clone"; true']


def test_one_missing_timeout_is_one_finding(out, clone):
    options = "--case-time", "1s", "--faults", "hang", "--cases", 12, "--workers", 4
    finding = hunt(out, clone, *options).only
    assert finding["expect"] == "hang" and len(finding["also"]) >= 7
    assert finding["hit"].startswith("GET /repo/.git/")


def test_any_way_to_a_cause_can_be_ignored(out):
    command = script("for path in '/a', '/b', '/c': assert not fails(path)")
    options = "--faults", "reset,connect", "--cases", 4
    finding = hunt(out, command, *options).only
    assert sorted("path" in way for way in finding["also"].values()) == [False, True, True]
    for fingerprint in finding["fingerprint"], *finding["also"]:
        again = hunt(out, command, *options, "--ignore", fingerprint, status=0)
        assert again.summary["ignored"] == 1


def test_a_bug_that_takes_two_faults_is_one_finding_with_its_dials(out):
    finding = hunt(out, sample("two_faults"), "--faults", "reset,connect", "--cases", 30,
                   "--workers", 4, env={"SHOP_TIMEOUT_S": "0.5"}).findings[0]
    assert any("connect=refuse" in way for way in finding["also"].values())


@pytest.mark.parametrize("one, other, count", [
    ("no price", "no stock", 2), ("cannot get /a", "cannot get /b", 1), (1, 1, 2)])
def test_routes_share_a_finding_only_if_the_program_says_the_same(out, one, other, count):
    command = script("print('shopping', flush=True)\n"
                     f"if fails('/a'): sys.exit({one!r})\nif fails('/b'): sys.exit({other!r})")
    assert len(hunt(out, command, "--faults", "reset", "--cases", 4).findings) == count


def test_the_fingerprint_of_a_whole_connection_still_holds(out, plain_servers):
    """Version 1 knew no commands."""
    server = plain_servers.redis()
    command = ["redis-cli", "-p", server.port, "INCR", "n"]
    identity = json.dumps({"expect": "exit 1", "targets": {
        json.dumps({"port": server.port, "side": "client"}, separators=",:"): True}},
        separators=",:")
    released = hashlib.sha256(identity.encode()).hexdigest()[:16]
    assert hunt(out, command, "--cases", 1).only["fingerprint"] != released
    assert hunt(out, command, "--cases", 1, "--ignore", released, status=0).summary["ignored"] == 1


def test_a_lookup_is_a_target(out, plain_servers):
    command = [PYTHON, "-Sc", "import socket, sys; socket.create_connection(('localhost', "
               f"{plain_servers.redis().port}))"]
    finding = hunt(out, command, "--faults", "dns", "--cases", 2).only
    assert finding["hit"] == "the lookup of localhost" and "dns=servfail" in words(finding)[0]


@pytest.mark.parametrize("kind, word", [
    ("blackhole", "cut=blackhole"), ("loss", "loss="), ("delay_p99", "delay_p99="),
    ("early", "early=yes"), ("encoded", "encoded=yes"), ("dns_delay", "dns_delay=")])
def test_the_catalogue_has_a_fault_that_takes_effect(out, plain_servers, kind, word):
    site = f"http://localhost:{plain_servers.nginx(backend=False).port}"
    fetch = "wget -qO/dev/null -t1 -T2"
    command = ["sh", "-c", f"{fetch} {site}/files/1MB; {fetch} --post-data=a {site}; true"]
    bundle = hunt(out, command, "--faults", kind, "--cases", 1, status=0)
    assert word in cases(bundle)[0]["words"]
    assert bundle.summary["cases_without_fault"] == 0


def test_a_hunt_in_a_log_shows_its_progress_and_what_it_never_tried(out):
    command = script("import time; time.sleep(1)\nfor n in 'abcdefghijklmnopqrst': fails('/' + n)")
    bundle = hunt(out, command, "--time", "11s", "--faults", "reset", status=0)
    assert re.search(r"^snag: 0:10  cases \d+  findings 0  searching$", bundle.result.stderr, re.M)
    assert "ran out of time before it had tried each target once" in bundle.result.stderr
    assert bundle.summary["untried_targets"] == 20 - bundle.summary["cases"]
    assert [case["hit"] for case in cases(bundle)][:2] == ["GET /a", "GET /b"]
