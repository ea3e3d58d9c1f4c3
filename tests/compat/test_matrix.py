"""Each server under each engine: untouched with no rule, then under each fault.

One server lives through all of its tests, so it must also recover from each fault.
"""

import contextlib
import signal

import pytest
from snag import Client

from compat.subjects import HTTP_SUBJECTS, SUBJECTS, postgresql_dialogue, unprivileged_folder
from support import processes
from support.build import copy_snag
from support.dialogue import converse, download
from support.peer import EOF, RESET
from support.postgres import psql
from support.servers import Servers
from support.site import FILES, HELLO
from support.waiting import assert_took

SIZES = {"1kB": 1000, "100kB": 100_000}


def each_of(names):
    return pytest.mark.parametrize(
        "subject", [f"{name}{option}" for name in names for option in ("", " --relay")],
        indirect=True)


every_server = each_of(SUBJECTS)
both_streams = pytest.mark.parametrize("stream", ["down", "up"])


class Subject:
    def __init__(self, servers, name, *options):
        # A copy, since the user that PostgreSQL runs as may have no way into the checkout.
        folder = unprivileged_folder(servers) if name == "postgresql" else servers.new_folder()
        program = copy_snag(folder)
        socket = folder / "snag.sock"
        self.server = SUBJECTS[name](
            servers, [program, "run", *options, "--quiet", "--socket", socket, "--dashboard", "off",
                      "--"])
        self.snag = Client(socket)

    def dialogue(self, name):
        if self.server.name == "postgresql":
            return postgresql_dialogue(SIZES[name])
        return download(self.server, name)

    def add(self, words):
        return self.snag.add(f"{self.server.match} {words}")


@pytest.fixture(scope="module")
def subject(request):
    with contextlib.closing(Servers()) as servers:
        started = Subject(servers, *request.param.split())
        yield started
        # Only on an orderly end do PostgreSQL and Apache give back their System V objects.
        processes.stop(started.server.process, signal.SIGTERM)


@pytest.fixture(autouse=True)
def recovery(subject, connect):
    subject.snag.reset_stats()
    yield
    subject.snag.clear()
    converse(connect(subject.server.address), subject.dialogue("1kB"))


@every_server
def test_no_rule(subject, connect):
    converse(connect(subject.server.address), subject.dialogue("100kB"))
    stats = subject.snag.stats()
    assert stats["connections"]["total"] >= 1
    assert stats["faults"] == 0


@every_server
@both_streams
def test_delay(subject, connect, stream):
    subject.add(f"delay=150ms stream={stream}")
    assert_took(converse(connect(subject.server.address), subject.dialogue("100kB")), 0.15)


@every_server
@both_streams
def test_drip(subject, connect, stream):
    dialogue = subject.dialogue("1kB")
    words = "drip=100B/20ms"
    if stream == "up":
        # PHP's server rejects a path that comes in two reads, with or without snag.
        whole = dialogue.request.index(b"\r") if subject.server.name == "php" else 0
        words = f"after={whole}B drip={(len(dialogue.request) - whole) // 10}B/20ms"
    subject.add(f"{words} stream={stream}")
    assert_took(converse(connect(subject.server.address), dialogue), 0.18)


@every_server
@both_streams
def test_reset(subject, connect, stream):
    subject.add(f"cut=reset stream={stream}")
    client = connect(subject.server.address)
    client.send(subject.dialogue("1kB").request)
    assert client.wait_for_end() == RESET
    assert client.data == b""


@pytest.mark.parametrize("subject", ["postgresql", "postgresql --relay"], indirect=True)
def test_a_server_loses_the_reply_to_one_command(subject):
    subject.add("command='SELECT 2' cut=reset")
    words = f"host=127.0.0.1 port={subject.server.port} user=snag dbname=postgres"
    result = processes.run(*psql(words, "SELECT 1", "SELECT 2"))
    assert result.stdout == "1\n" and "server closed the connection" in result.stderr
    assert [event["command"] for event in subject.snag.events() if "command" in event] == ["SELECT"]


@every_server
@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF)])
def test_cut_after(subject, connect, cut, end):
    subject.add(f"cut={cut} cut_after=70kB")
    dialogue = subject.dialogue("100kB")
    client = connect(subject.server.address)
    client.send(dialogue.request)
    assert client.wait_for_end() == end
    assert client.size == 70_000
    assert dialogue.payload.startswith(client.data[client.data.index(dialogue.payload[:16]):])


@each_of(HTTP_SUBJECTS)
def test_http_edits(subject):
    request = subject.server.request
    subject.add("path=/hello replace='/host/patient server/' set_header='X-Snag: yes'")
    subject.add("path=/json status=503 body=later")

    edited, invented = request("/hello"), request("/json")
    assert (edited.status, edited.headers["X-Snag"]) == (200, "yes")
    assert edited.body == HELLO.replace(b"host", b"patient server")
    assert (invented.status, invented.body) == (503, b"later")
    assert request("/files/1MB").body == FILES["1MB"]
