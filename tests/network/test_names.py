"""`peer` by name, `dns`, `dns_delay`, and the dials that follow one lookup."""

import socket

import pytest

from support.build import NODE, PYTHON, SNAG
from support.go import build_go
from support.ports import listen
from support.processes import run
from support.waiting import assert_took


@pytest.fixture
def listener(cleanup):
    return cleanup.enter_context(listen())


@pytest.fixture
def port(listener):
    return listener.getsockname()[1]


def reasons(snag, kind):
    return [event["reason"] for event in snag.events() if event["type"] == kind]


@pytest.mark.parametrize("fault, failure, h_errno", [("nxdomain", "NONAME", 1),
                                                     ("servfail", "AGAIN", 2)])
def test_a_lookup_fails(snag, puppet, fault, failure, h_errno):
    rule = snag.add(f"peer=local* dns={fault} times=3")
    assert puppet("resolve('127.0.0.1')") == ["127.0.0.1"]
    assert puppet("resolve('LocalHost.')") == failure
    assert puppet("socket.gethostbyname_ex('localhost')") == failure
    assert puppet("old_resolve('localhost')") == h_errno
    assert "127.0.0.1" in puppet("resolve('localhost')")
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (4, 3)
    assert {event["host"] for event in snag.events()} == {"localhost"}
    assert snag.stats()["faults_by_kind"] == {"dns": 3}


def test_a_lookup_gives_another_address(snag, puppet):
    snag.add("peer=db.test dns=127.0.0.9")
    snag.add("peer=six.test dns=::1")
    assert puppet("resolve('db.test')") == ["127.0.0.9"]
    assert puppet("resolve('six.test')") == ["::1"]
    assert puppet("resolve('db.test', socket.AF_INET6)") == "NODATA"
    assert puppet("socket.getaddrinfo('db.test', 80, flags=socket.AI_CANONNAME)[0][3]") == "db.test"
    assert puppet("old_resolve('db.test')") is True
    assert puppet("resolve('other.test')") in ("NONAME", "AGAIN")


def test_a_timeout_takes_as_long_as_the_resolver_would(snag, puppet):
    snag.add("dns=timeout dns_delay=200ms")
    assert puppet("resolve('localhost')") == "AGAIN"
    assert_took(puppet.took_s, 1.2)


def test_a_slow_lookup_ends_with_its_rule(snag, puppet):
    snag.add("peer=localhost dns_delay=300ms times=1")
    assert "127.0.0.1" in puppet("resolve('localhost')")
    assert_took(puppet.took_s, 0.3)
    rule = snag.add("peer=localhost dns=nxdomain dns_delay=1h")
    puppet.begin("resolve('localhost')")
    rule.wait()
    rule.remove()
    assert "127.0.0.1" in puppet.finish()


def test_a_forked_child_has_its_lookups_faulted(snag, preload):
    snag.add("dns=nxdomain skip=1")
    result = run(PYTHON, "-Sc", "import os, socket; socket.gethostbyname('localhost')\n"
                 "os.wait() if os.fork() else socket.gethostbyname('localhost')", env=preload)
    assert "Name or service not known" in result.stderr


def test_peer_follows_what_the_program_resolves(snag, puppet, port):
    pointer = snag.add("peer=*.test dns=127.0.0.1")
    assert puppet(f"dial('db.test', {port})") == "127.0.0.1"
    pointer.remove()
    snag.add("peer=cache.test,*.example connect=timeout")
    snag.add("peer=DB.* connect=refuse cut=reset stream=up")
    assert puppet("sock.send(b'a') and sock.recv(1)") == "ECONNRESET"
    assert puppet(f"dial('127.0.0.1', {port})") == "ECONNREFUSED"
    snag.clear()

    snag.add("peer=later.test connect=unreachable")
    assert puppet("dial('127.0.0.7', 1)") == "ECONNREFUSED"
    snag.add("peer=later.test dns=127.0.0.7")
    assert puppet("dial('later.test', 1)") == "EHOSTUNREACH"


def test_a_name_that_does_not_resolve_is_a_warning(cli, snag, tmp_path):
    warning = "warning: rule far: peer: cannot resolve 'db.test' now"
    (tmp_path / "a.ini").write_text("[far]\npeer = db.test\ndelay = 1s\n")
    assert warning in cli("add", "far", "peer=db.test", "delay=1s").stderr
    assert warning in cli("load", tmp_path / "a.ini").stderr
    assert warning in cli("check", tmp_path / "a.ini").stderr
    assert "cannot resolve 'db.test'" in reasons(snag, "notice")[0]
    assert not cli("add", "near", "peer=db.test", "dns=nxdomain").stderr
    assert not cli("add", "near", "peer=*.test", "delay=1s").stderr


def test_a_resolver_of_the_programs_own_is_reported(snag, preload):
    rule = snag.add("peer=db.test dns=nxdomain")
    run(NODE, "-e", """const resolver = new (require("dns").Resolver)({timeout: 100, tries: 1});
        resolver.setServers(["127.83.53.1"]); resolver.resolve4("db.test", () => {})""",
        env=preload, check=True)
    assert rule.stats()["skipped"] == 1
    assert "asks a name server by itself" in reasons(snag, "skipped")[0]


def test_an_asynchronous_lookup_is_reported(snag, preload):
    rule = snag.add("dns=nxdomain")
    run(PYTHON, "-c", """import ctypes as c
request = (c.c_char_p * 16)(b"localhost")
assert c.CDLL(None).getaddrinfo_a(0, c.byref(c.pointer(request)), 1, None) == 0""",
        env=preload, check=True)
    assert rule.stats()["skipped"] == 1 and "getaddrinfo_a" in reasons(snag, "skipped")[0]


@pytest.mark.parametrize("setting", ["SNAG_SOCKET=/absent", "LD_PRELOAD="])
def test_a_relayed_process_whose_lookups_are_unseen_is_reported(setting, port):
    result = run(SNAG, "run", "--relay", "--strict", "--dashboard", "off", "--rule", "dns=nxdomain",
                 "--", "env", setting, PYTHON, "-c",
                 f"import socket; socket.create_connection(('localhost', {port}))")
    assert "does not see its lookups" in result.stderr and result.returncode == 1


def test_go_is_reported(tmp_path, port):
    (tmp_path / "dial.go").write_text(
        'package main\nimport ("net"; "os")\nfunc main() { net.Dial("tcp", os.Args[1]) }\n')
    result = run(SNAG, "run", "--strict", "--dashboard", "off", "--rule", "dns=nxdomain", "--",
                 build_go(tmp_path / "dial.go", tmp_path / "dial"), f"localhost:{port}")
    assert "resolves names without glibc" in result.stderr and result.returncode == 1


BOTH = "['::1', '127.0.0.1']"


def test_the_addresses_of_one_name_are_one_attempt(snag, puppet, port):
    """Case 40."""
    rule = snag.add("connect=refuse skip=1 times=2")
    assert [puppet(f"dial_each({BOTH}, {port})") for _ in range(4)] == [
        "127.0.0.1", "ECONNREFUSED", "ECONNREFUSED", "127.0.0.1"]
    assert (rule.stats()["matched"], rule.stats()["applied"]) == (4, 2)

    snag.replace([{"connect_delay": "1s"}])
    assert puppet(f"dial_each({BOTH}, {port})") == "127.0.0.1"
    assert 1 <= puppet.took_s < 2


def test_only_a_shared_name_joins_two_dials(snag, puppet, port):
    snag.add("connect=refuse times=1")
    assert puppet(f"dial_each(['127.0.0.2', '127.0.0.1'], {port})") == "127.0.0.1"
    snag.replace([{"words": "dns=127.0.0.2 then dns=127.0.0.1"},
                  {"words": "connect=refuse times=1"}])
    assert puppet(f"dial_each(resolve('db.test') + resolve('db.test'), {port})") == "ECONNREFUSED"


def test_curl_is_refused_once(snag, plain_servers, preload):
    """Case 40. curl has both addresses for localhost, whatever the machine says."""
    url = f"http://localhost:{plain_servers.python().port}/"
    snag.add("connect=refuse times=1")
    assert [run("curl", "-s", url, env=preload).returncode for _ in range(2)] == [7, 0]


def test_a_block_of_ipv6_spares_ipv4(snag, puppet, port):
    """Case 41."""
    snag.add("peer=::/0 connect=unreachable")
    assert puppet(f"dial('::1', {port})") == "EHOSTUNREACH"
    assert puppet(f"dial('127.0.0.1', {port})") == "127.0.0.1"
    assert puppet(f"dial('::ffff:127.0.0.1', {port})") == "::ffff:127.0.0.1"


def test_a_stub_answers_with_nothing_listening(snag, preload):
    snag.add("peer=pay.test connect=accept")
    snag.add("host=pay.test path=/charge status=201 body=paid")
    result = run("curl", "-sSw", " %{http_code} %{remote_port} %{num_connects}\n", "-d", "a",
                 "http://pay.test/charge", "http://pay.test/other", env=preload)
    first, second = result.stdout.split("\n", 1)
    assert first == "paid 201 80 1" and second.endswith(" 502 80 0\n"), result.stderr
    assert run("curl", "-s", "http://other.test/", env=preload).returncode == 6


def test_a_stub_reaches_no_server_and_echoes_nothing(snag, puppet, listener, port):
    rule = snag.add(f"port={port} connect=accept")
    assert puppet(f"dial('127.0.0.1', {port})") == "127.0.0.1"
    assert puppet("sock.getpeername()[1]") == port
    rule.remove()
    puppet("sock.send(b'GET / HTTP/1.1\\r\\n\\r\\n')")
    assert puppet("sock.recv(999)[:12]") == b"HTTP/1.1 502"
    assert puppet("sock.send(b'*1\\r\\n$4\\r\\nPING\\r\\n') and sock.recv(99)") == b""
    assert any("no rule can answer" in reason for reason in reasons(snag, "notice"))
    listener.settimeout(0.05)
    with pytest.raises(socket.timeout):
        listener.accept()


def test_a_stub_keeps_the_address_that_a_name_has(snag, puppet, port):
    snag.add("peer=localhost port=1 connect=accept")
    assert puppet("dial('localhost', 1)") in ("127.0.0.1", "::1")
    assert puppet(f"dial('localhost', {port})") == "127.0.0.1"
