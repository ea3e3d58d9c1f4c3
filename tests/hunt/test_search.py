"""Which cases run, and what becomes of those that fail."""

import pytest

from hunt.helper import QUICK_FAULTS, hunt, sample, script, words
from support.build import PYTHON

THREE_BUGS = script("""
if fails('/a'): sys.exit(3)
if fails('/b'): sys.exit(3)
if fails('/c') and fails('/d'): sys.exit(4)
""")


def paths(finding):
    return [rule.get("path") for rule in finding["rules"]]


def test_workers_change_nothing(tmp_path):
    one, many = (hunt(tmp_path / str(workers), THREE_BUGS, *QUICK_FAULTS, "--cases", 60,
                      "--workers", workers) for workers in (1, 5))
    assert [paths(finding) for finding in one.findings] == [["/a"], ["/b"], ["/c", "/d"]]
    assert one.findings == many.findings
    assert one.json("manifest.json")["digest"] == many.json("manifest.json")["digest"]
    for finding in one.findings:
        assert one.text(finding["file"]) == many.text(finding["file"])


def test_shards_split_the_single_faults(tmp_path):
    def triggers(name, *options):
        bundle = hunt(tmp_path / name, script("sys.exit(fails('/a'))"), *QUICK_FAULTS, *options)
        return bundle.only["fingerprint"], bundle.only["triggers"]

    fingerprint, whole = triggers("whole", "--cases", 6)
    parts = [triggers(str(part), "--cases", 3, "--shard", f"{part}/2") for part in (1, 2)]
    assert len(set(whole)) == 6
    assert parts == [(fingerprint, whole[0::2]), (fingerprint, whole[1::2])]


def test_a_later_occurrence_is_reached(out):
    command = script("sys.exit([fails(f'/orders/{os.getpid() + i}') for i in range(6)][5])")
    bundle = hunt(out, command, "--faults", "status", "--cases", 5)
    assert words(bundle.only) == [
        {"side=client", "method=GET", "path=/orders/*", "skip=5", "times=1", "status=503"}]


def test_retries_are_used_up_by_one_step(out):
    command = script("sys.exit(all(fails('/a') for _ in range(3)))")
    bundle = hunt(out, command, "--faults", "status", "--cases", 6)
    assert words(bundle.only) == [
        {"side=client", "method=GET", "path=/a", "times=3", "status=503"}]


def test_a_mutation_reaches_a_value_that_no_single_fault_has(out):
    command = script("try: shop.call(port, 'GET', '/a')\n"
                     "except shop.Unavailable as error: sys.exit('401' in str(error))")
    bundle = hunt(out, command, "--faults", "Status", "--cases", 40, "--workers", 2)
    assert words(bundle.only) == [
        {"side=client", "method=GET", "path=/a", "times=1", "status=401"}]


def test_a_smaller_case_must_fail_three_times_of_three(out, tmp_path):
    corpus = tmp_path / "corpus.ini"
    corpus.write_text("".join(f"[{name}]\nside = client\npath = /{name}\ntimes = 1\ncut = reset\n"
                              for name in "ab"))
    command = script("a, b = fails('/a'), fails('/b')\n"
                     "if a and not b:\n"
                     "    with open(sys.argv[1], 'a') as file: run = file.tell(); file.write('.')\n"
                     "    sys.exit(run != 2)\n"
                     "sys.exit(a)", tmp_path / "runs")
    assert paths(hunt(out, command, "-c", corpus, "--cases", 1).only) == ["/a", "/b"]
    assert (tmp_path / "runs").read_text() == "..."


def test_unix_sockets_are_hunted_on_request(out):
    command = [PYTHON, "-S", "-c", """
import os, socket
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(os.environ['SNAG_CASE_DIR'] + '/db'); server.listen()
client.connect(server.getsockname()); served = server.accept()[0]
served.sendall(b'hello'); assert client.recv(9) == b'hello'"""]
    options = ("--faults", "close", "--cases", 1)
    assert "--match 'unix=*'" in hunt(out, command, *options).result.stderr
    bundle = hunt(out, command, *options, "--match", "unix=*/db")
    assert {"unix=*/db", "cut=close"} <= words(bundle.only)[0]


def test_a_corpus_file_is_run_first_and_shrunk(out, tmp_path):
    corpus = tmp_path / "corpus.ini"
    corpus.write_text("[idle]\npath = /never\nstatus = 500\n"
                      "[noise]\nside = client\npath = /a\nset_header = X: y\n"
                      "[slow]\nside = client\npath = /b\nstep = rechunk=3\n"
                      "step = delay=1400ms jitter=5ms set_header='X: y'\nstep = status=500\n")
    command = script("import time; fails('/a'); fails('/b'); start = time.monotonic()\n"
                     "fails('/b'); sys.exit(time.monotonic() - start > 0.9)")
    bundle = hunt(out, command, "-c", corpus, "--cases", 1, "--workers", 3)
    assert [rule["id"] for rule in bundle.only["rules"]] == ["slow"]
    assert bundle.only["rules"][0]["steps"] == [{"delay": "1s"}]


@pytest.mark.parametrize("match, expected", [
    ("path=/b", ["/b"]),
    ("exclude_path=/a,/c", ["/b"]),
    ("path_regex=^/[ab]$ method=get host=shop", ["/a", "/b"]),
    ("side=server path=/a", ["/a"]),
])
def test_match_narrows_the_targets(out, match, expected):
    bundle = hunt(out, THREE_BUGS, "--faults", "status", "--cases", 4, "--match", match)
    assert [paths(finding)[0] for finding in bundle.findings] == expected
    assert [target["match"]["path"] for target in bundle.summary["targets"]] == expected


@pytest.mark.parametrize("host", ["::1", "[::1]", "[::1]:81"])
def test_match_knows_an_ipv6_host_as_rules_do(out, host):
    command = script("import http.client; call = http.client.HTTPConnection('127.0.0.1', port)\n"
                     "call.request('GET', '/a', headers={'Host': '[::1]:81'})\n"
                     "sys.exit(call.getresponse().status != 200)")
    bundle = hunt(out, command, "--faults", "status", "--cases", 1, "--match", f"host={host}")
    assert paths(bundle.only) == ["/a"]


def test_an_ignored_finding_does_not_fail_the_hunt(out):
    options = ("--faults", "close", "--cases", 3)
    fingerprint = hunt(out, sample("short_body"), *options).only["fingerprint"]
    bundle = hunt(out, sample("short_body"), *options, "--ignore", fingerprint, status=0, seed=2)
    assert (bundle.findings, bundle.summary["ignored"]) == ([], 1)


def test_a_failure_that_does_not_recur_is_flaky(out, tmp_path):
    command = script("if fails('/a') and not os.path.exists(sys.argv[1]):\n"
                     "    os.mkdir(sys.argv[1]); sys.exit(1)", tmp_path / "once")
    bundle = hunt(out, command, *QUICK_FAULTS, "--cases", 3, status=0)
    assert bundle.only["status"] == "flaky"
    assert (bundle.summary["flaky"], bundle.summary["findings"]) == (1, 0)


def test_a_failure_that_needs_no_fault_is_flaky(out, tmp_path):
    command = script("if fails('/a'): os.makedirs(sys.argv[1], exist_ok=True)\n"
                     "sys.exit(os.path.exists(sys.argv[1]))", tmp_path / "broken")
    bundle = hunt(out, command, *QUICK_FAULTS, "--cases", 2, status=0)
    assert (bundle.only["status"], bundle.only["rules"]) == ("flaky", [])


def test_a_steady_port_is_named_and_other_protocols_are_cut(out, plain_servers):
    redis = plain_servers.redis()
    client = (f"import socket, sys; s = socket.create_connection(('127.0.0.1', {redis.port}))\n"
              "try: s.sendall(b'PING\\r\\n'); reply = s.recv(99); s.close()\n"
              "except OSError: sys.exit(0)\n"
              "sys.exit(reply not in (b'', b'+PONG\\r\\n'))")
    bundle = hunt(out, [PYTHON, "-S", "-c", client], "--faults", "reset,close", "--cases", 6)
    assert words(bundle.only) == [
        {"side=client", f"port={redis.port}", "command=PING", "times=1", "cut=close",
         "cut_after=1B"}]
    stream, = (target for target in bundle.summary["targets"] if target["kind"] == "stream")
    assert stream["messages"] == 1


def test_connect_faults_are_tried(out):
    bundle = hunt(out, script("sys.exit(fails('/a'))"), "--faults", "connect", "--cases", 1)
    assert words(bundle.only) == [{"side=client", "times=1", "connect=refuse"}]


def test_a_connection_that_a_fault_left_unused_is_no_target(out):
    command = script("import socket, time; start = time.monotonic()\n"
                     "with socket.create_connection(('127.0.0.1', port)) as connection:\n"
                     "    if time.monotonic() - start < 1:\n"
                     "        connection.sendall(b'GET /a HTTP/1.1\\r\\n\\r\\n')\n"
                     "        connection.recv(99)")
    bundle = hunt(out, command, "--faults", "connect_delay", "--cases", 1, status=0)
    assert [target["kind"] for target in bundle.summary["targets"]] == ["route", "dial"]


def test_content_faults_are_tried_on_request(out):
    bundle = hunt(out, sample("short_body", "fixed"), "--faults", "truncate", "--cases", 1)
    assert "truncate=0B" in words(bundle.only)[0]


@pytest.mark.parametrize("command, options, complaint", [
    (script("print('no database'); sys.exit(7)"), (), "must pass, but it failed: exit 7"),
    (script("import time; time.sleep(99)"), ("--case-time", "200ms"), "raise --case-time"),
    (script("fails('/a'); sys.exit(int(os.environ['SNAG_WORKER']))"), (), "SNAG_WORKER=1"),
    (["true"], (), "no traffic"),
    (script("fails('/a')"), ("--match", "path=/b"), "within --match"),
    (script("fails('/a')"), ("--match", "path=/a", "--faults", "connect"), "none of --faults"),
    (["/nonexistent/program"], (), "/nonexistent/program"),
    (["true"], ("--server", "exit 5"), "server exit 5"),
    (["true"], ("--server", "sleep 99", "--case-time", "200ms"), "did not listen"),
])
def test_a_hunt_that_cannot_start_says_why(out, command, options, complaint):
    assert complaint in hunt(out, command, *options).result.stderr
    assert not out.exists()


@pytest.mark.parametrize("options, complaint", [
    (("--cases", "0"), "--cases"),
    (("--workers", "33"), "--workers"),
    (("--shard", "3/2"), "--shard"),
    (("--shard", "2"), "K/N"),
    (("--time", "5"), "--time"),
    (("--case-time", "0"), "--case-time"),
    (("--faults", "delay,explode"), "unknown kind 'explode'"),
    (("--match", "delay=1s"), "delay"),
    (("--ignore", "xyz"), "not a fingerprint"),
    (("--secret", ""), "--secret"),
    (("--oracle", " "), "--oracle is empty"),
    (("--out-limit", "1kB"), "64KiB"),
    (("--baseline", " "), "--baseline is empty"),
    (("-c", "/nonexistent.ini"), "/nonexistent.ini"),
    (("-c", "/dev/null"), "has no rules"),
])
def test_bad_usage(out, options, complaint):
    assert complaint in hunt(out, ["true"], *options, status=2).result.stderr


def test_what_a_finding_could_not_hold_is_refused_at_the_start(out):
    assert "limit of 200 bytes" in hunt(out, ["true"], seed="x" * 201, status=2).result.stderr


def test_with_no_faults_a_command_runs_alone(out):
    bundle = hunt(out, script("sys.exit(fails('/a'))"), "--faults", "none", "--cases", 3, status=0)
    assert bundle.summary["cases"] == 3 and bundle.summary["targets"] == []
