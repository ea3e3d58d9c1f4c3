"""Names, `node` and `peer_node`, and partitions, under both engines."""

import json
import os
import signal
import time

import pytest
from snag import ApiError, Client, Daemon

from support.engines import engine  # noqa: F401
from support.processes import family, run, run_snag
from support.waiting import assert_took, wait_until
from systems.helper import PUPPET, Puppet, join, node_of

BRIEFLY_S = 0.2
SILENCE = "TimeoutError"


@pytest.fixture
def trio(puppet):
    return [puppet(name) for name in "abc"]


def passes(sender, at_sender, receiver, at_receiver, timeout_s=10):
    sender("say", at_sender, "hello")
    return receiver("hear", at_receiver, timeout_s) == "hello"


def signal_all(puppet, number):
    """Its relay too."""
    for pid in family(puppet.process.pid):
        os.kill(pid, number)


def test_a_rule_acts_in_its_node_alone(snag, puppet, trio):
    a, b, c = trio
    nameless = puppet(None)
    port = c("listen")

    def refused(words):
        with snag.rule(f"side=client connect=refuse {words}"):
            return [who("dial", port) == "ConnectionRefusedError" for who in (a, b, nameless)]

    assert refused("node=a") == [True, False, False]
    assert refused("node=[ab]") == [True, True, False]
    assert refused("node=*,!a") == [False, True, False]
    assert refused("node=!a") == [False, True, True]
    assert snag.events()[0]["node"] == "a"


@pytest.mark.parametrize("listens_at, dialled", [
    ("127.0.0.1", "127.0.0.1"), ("0.0.0.0", "127.0.0.7"), ("127.0.0.1", "0.0.0.0"), ("::1", "::1")])
def test_a_client_knows_its_server_before_it_dials(snag, trio, listens_at, dialled):
    a, b, c = trio
    ports = [server("listen", 0, listens_at) for server in (b, c)]
    snag.add("side=client peer_node=b connect=refuse")
    assert [a("dial", port, dialled) for port in ports] == ["ConnectionRefusedError", 0]


def test_a_port_belongs_to_its_address_and_its_last_listener(snag, puppet, trio, port):
    a, b, c = trio
    b("listen", port, "127.0.0.2")
    c("listen", port, "127.0.0.3")
    snag.add("side=client peer_node=b connect=unreachable")
    assert [a("dial", port, host) for host in ("127.0.0.2", "127.0.0.3")] == ["OSError", 0]
    b("listeners.pop().close")
    c("listeners.pop().close")
    assert a("dial", port, "127.0.0.2") == "OSError"
    puppet(None)("listen", port, "0.0.0.0")
    assert a("dial", port, "127.0.0.2") == 1


def test_a_server_knows_every_client_even_one_that_has_gone(snag, trio):
    """Each accept races with its client's return from connect, and with its close."""
    a, b, c = trio
    port = c("listen")
    rule = snag.add("side=server peer_node=a pass")
    c.order("[listeners[0].accept()[0].close() for _ in range(400)] and 0")
    for client in (a, b):
        client.order(f"[socket.create_connection(('127.0.0.1', {port})).close() "
                     "for _ in range(200)][0]")
    assert [who.answer() for who in trio] == [None, None, 0]
    assert rule.stats()["matched"] == 200


@pytest.mark.parametrize("side", ["client", "server"])
def test_a_later_rule_finds_the_peer_of_an_idle_connection(snag, trio, side):
    a, b, c = trio
    cut, spared = join(a, b), join(c, b) if side == "server" else join(a, c)
    snag.add(side=side, peer_node="a" if side == "server" else "b", cut="reset", cut_after="0s")
    assert (a("hear", cut[0]), b("hear", cut[1])) == ("ConnectionResetError",) * 2
    client, server = (c, b) if side == "server" else (a, c)
    assert passes(client, spared[0], server, spared[1])


def test_lists_and_cut_know_the_names(snag, trio, cli):
    a, b, c = trio
    cut, spared = join(a, b), join(c, b)
    assert sorted((each["node"], each["peer_node"]) for each in snag.connections()) == [
        ("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")]
    assert len(snag.cut(node="b", peer_node="a")) == 1
    assert a("hear", cut[0]) == "ConnectionResetError" and passes(c, spared[0], b, spared[1])
    ports = sorted(b(f"listeners[{number}].getsockname")[1] for number in (0, 1))
    node = node_of(snag, "b")
    assert (node["state"], node["kind"], node["ports"]) == ("running", "run", ports)
    assert [process["pid"] for process in node["processes"]] == [b("os.getpid")]
    assert json.loads(cli("nodes", "--json").stdout)["nodes"][1] == node
    assert cli("nodes").stdout.splitlines()[2].split()[:3] == ["b", "running", f"{ports[0]},"]


def test_a_partition_kills_open_links_and_dials_and_loses_nothing(snag, trio, cli):
    a, b, c = trio
    ab, ba, bc = join(a, b), join(b, a), join(b, c)
    cli("partition", "a", "b,c")
    assert not passes(a, ab[0], b, ab[1], BRIEFLY_S) and not passes(b, ab[1], a, ab[0], BRIEFLY_S)
    assert not passes(a, ba[1], b, ba[0], BRIEFLY_S)
    assert a("dial", c("listen"), "127.0.0.1", BRIEFLY_S) == SILENCE
    assert c("dial", a("listen"), "127.0.0.1", BRIEFLY_S) == SILENCE
    assert passes(b, bc[0], c, bc[1])

    snag.add("port=1 delay=1s", id="own")
    assert json.loads(cli("heal", "--json").stdout) == {
        "rules": ["partition:a:b,c", "partition:b,c:a"]}
    assert [rule["id"] for rule in snag.rules()] == ["own"]
    assert [b("hear", ab[1]), a("hear", ab[0]), b("hear", ba[0])] == ["hello"] * 3


def test_one_way_holds_one_direction_whoever_dialled(snag, trio):
    a, b, _ = trio
    before = [join(a, b), join(b, a)[::-1]]
    with snag.partition("a", ["b"], one_way=True):
        links = [*before, join(a, b), join(b, a)[::-1]]
        for at_a, at_b in links:
            assert not passes(a, at_a, b, at_b, BRIEFLY_S / 2) and passes(b, at_b, a, at_a)
    assert [b("hear", at_b) for _, at_b in links] == ["hello"] * 4


def test_one_way_from_the_command_line(trio, cli):
    a, b, _ = trio
    at_a, at_b = join(a, b)
    cli("partition", "a", "b", "--one-way")
    assert not passes(a, at_a, b, at_b, BRIEFLY_S) and passes(b, at_b, a, at_a)


def test_a_partition_heals_by_itself(trio, cli):
    a, b, _ = trio
    port = b("listen")
    began = time.monotonic()
    cli("partition", "a", "b", "--for", "400ms")
    assert a("dial", port) == 0
    assert_took(time.monotonic() - began, 0.4)


def test_disconnect_cuts_a_node_from_all_but_itself(snag, trio, connect):
    a, b, c = trio
    own, ab = join(a, a), join(a, b)
    port = a("listen")
    stranger = connect(port)
    at_a = a("accept")
    assert snag.service("a", "disconnect")["disconnected"]
    stranger.send(b"hello")
    assert a("hear", at_a, BRIEFLY_S) == SILENCE and not passes(a, ab[0], b, ab[1], BRIEFLY_S)
    assert c("dial", port, "127.0.0.1", BRIEFLY_S) == SILENCE
    assert passes(a, own[0], a, own[1])
    snag.partition("b", "c")
    assert not snag.service("a", "reconnect")["disconnected"]
    assert a("hear", at_a) == "hello" and len(snag.rules()) == 2


def test_names_hold_after_a_restart_of_the_daemon(serve, runtime, start, preload):
    socket = runtime / "again.sock"
    first = serve("daemon", "--socket", socket).ready()
    a, b = (Puppet(start(*PUPPET, env={**preload, "SNAG_SOCKET": str(socket), "SNAG_NAME": name},
                         **Puppet.PIPES)) for name in "ab")
    link = join(a, b)
    first.stop()
    second = serve("daemon", "--socket", socket, "--rule", "side=client peer_node=b cut=reset")
    second.ready()

    def is_reset():
        b("say", link[1], "hello")
        return a("hear", link[0]) == "ConnectionResetError"

    wait_until(is_reset, "the rule to find the old connection")


@pytest.mark.parametrize("side", ["client", "server"])
def test_a_peer_that_is_last_to_attach_again_gets_its_name(serve, runtime, start, preload, side):
    """Another node has its old number by then."""
    socket = runtime / "again.sock"
    snag = Client(socket)

    def node(name):
        puppet = Puppet(start(*PUPPET, **Puppet.PIPES,
                              env={**preload, "SNAG_SOCKET": str(socket), "SNAG_NAME": name}))
        puppet("listen")
        return puppet

    def matched(rule):
        for puppet in awake:  # A host with no rule thread attaches at a socket call.
            puppet("listen")
        return rule.stats()["matched"]

    first = serve("daemon", "--socket", socket).ready()
    early, late = awake = [node("early"), node("late")]
    at_early, at_late = join(early, late) if side == "client" else join(late, early)[::-1]
    asked = snag.add("node=early peer_node=late pass")
    wait_until(lambda: matched(asked), "the first daemon's rule")
    first.stop()
    signal_all(awake.pop(), signal.SIGSTOP)

    serve("daemon", "--socket", socket).ready()
    wait_until(lambda: early("listen") and snag.connections(), "the old connection")
    node("other")
    named, misnamed, nameless, anyone = (snag.add(f"node=early peer_node={words}") for words in (
        "late pass", "other pass", "!late cut=hang stream=both", "!other pass"))
    wait_until(lambda: matched(anyone), "the last rule")
    assert [matched(rule) for rule in (named, misnamed, nameless)] == [0, 0, 1]

    signal_all(late, signal.SIGCONT)
    awake.append(late)
    wait_until(lambda: matched(named), "the rule to find the old connection")
    assert passes(early, at_early, late, at_late)
    assert [matched(rule) for rule in (named, misnamed, nameless, anyone)] == [1, 0, 1, 1]


@pytest.mark.shim_only("it tests the commands")
def test_what_is_refused(snag, puppet, cli):
    puppet("a"), puppet("b")
    for words, complaint in [("a c", "no node is named 'c'"), ("a a,b", "a is in both groups"),
                             ("a b,", "no node is named ''"), ("a b --for 5", "bare number")]:
        assert complaint in cli("partition", *words.split(), status=2).stderr
    assert "one of pause, resume" in cli("service", "a", "halt", status=2).stderr
    assert "no node is named 'c'" in cli("service", "c", "stop", status=1).stderr
    for body in [[], {"groups": ["a"]}, {"groups": ["a", "b"], "oneway": True}]:
        with pytest.raises(ApiError) as caught:
            snag.request("POST", "/v1/partitions", body)
        assert caught.value.status == 400
    assert "Unix socket" in cli("add", "x", "unix=/a", "peer_node=a", "delay=1s", status=2).stderr
    for name in ("two words", "x" * 64, ""):
        assert "1 to 63 letters" in run_snag("env", "--name", name, status=2).stderr
    assert snag.rules() == []


@pytest.mark.shim_only("it tests the variables")
def test_a_name_from_the_environment(start):
    with Daemon() as snag:
        named = Puppet(start(*PUPPET, env=snag.environment(name="plain"), **Puppet.PIPES))
        port = named("listen")
        assert [(node["name"], node["kind"], node["ports"]) for node in snag.nodes()] == [
            ("plain", "name", [port])]
        with pytest.raises(ApiError, match="not the parent"):
            snag.service("plain", "pause")
        run("true", env={**snag.environment(), "SNAG_NAME": "a b"})
        assert "SNAG_NAME takes" in snag.events()[0]["reason"]
