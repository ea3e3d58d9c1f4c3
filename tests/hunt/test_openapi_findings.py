"""What --openapi takes for a finding, and what such a finding holds."""

import hashlib
import itertools
import xml.etree.ElementTree as ElementTree

import pytest

from hunt.helper import LIBRARY, SAMPLES, Site, describe, hunt, hunt_server, posting, sample, shell
from support.build import PYTHON
from support.pki import Pki
from support.processes import run, run_snag

ALONE = ("--faults", "none", "--cases", 2)
GETTING = {"/a": {"get": {}}}


def serving(code):
    return f"cd {shell([str(SAMPLES)])} && exec {shell([PYTHON, '-SBc', code])}"


def hunt_site(site, tmp_path, paths, *options, version="3.1.0", **keywords):
    return hunt(tmp_path / "out", [], "--openapi", describe(tmp_path, paths, version),
                "--base-url", site.url, *(options or ("--cases", 1)), **keywords)


def test_a_finding_is_sealed_replays_and_can_be_a_corpus(out, tmp_path):
    bundle = hunt_server(out, "library no-null", *LIBRARY, *ALONE)
    finding = bundle.only
    assert bundle.text(finding["story"]).splitlines() == [
        '1. Send POST /api/books with {"title":"a","pages":null}',
        'The request conforms, but the answer was 422: {"error": "pages must be a number"}',
        finding["curl"]]
    listed = bundle.json("manifest.json")["files"]
    assert len(bundle.files) == len(listed) + 1 and finding["story"] in listed
    for path, entry in listed.items():
        assert hashlib.sha256((out / path).read_bytes()).hexdigest() == entry["sha256"]
    assert finding["curl"] in ElementTree.parse(out / "junit.xml").find(".//failure").text
    assert "it fails again: refusal at POST /books" in bundle.replay().stderr

    again = hunt_server(tmp_path / "again", "library no-null", *LIBRARY, *ALONE, "-c",
                        out / finding["file"], "--baseline", shell(sample("library")), seed=2)
    assert (again.only["fingerprint"], again.only["class"]) == (
        finding["fingerprint"], "candidate-regression")
    hunt_server(tmp_path / "again", "library no-null", *LIBRARY, *ALONE, "--ignore",
                finding["fingerprint"], status=0)

    (out / finding["file"]).write_text(bundle.text(finding["file"]).replace(" no-null", ""))
    assert "it is fixed" in bundle.replay(status=0).stderr


def test_any_number_of_workers_finds_the_same(tmp_path):
    one, three = (hunt_server(tmp_path / str(workers), "library long-title no-null", *LIBRARY,
                              "--cases", 6, "--workers", workers) for workers in (1, 3))
    assert len(one.findings) == 2 and one.summary["digest"] == three.summary["digest"]
    assert one.summary["workload"] == three.summary["workload"]


def test_a_server_that_dies_of_one_operation_hides_no_other(tmp_path):
    server = ("import os, wire; wire.serve(lambda request: os.abort() if request.path == '/a' "
              "else (500 if request.path == '/b' else 200, {}))")
    path = describe(tmp_path, {name: {"get": {}} for name in ("/a", "/b", "/c")})
    bundle = hunt(tmp_path / "out", [], "--openapi", path, "--cases", 3,
                  "--server", serving(server))
    assert list(bundle.confirmed) == ["server signal SIGABRT at GET /a", "server-error at GET /b"]
    assert bundle.summary["workload"]["coverage"] == 1


def test_the_same_refusal_on_several_routes_is_one_finding(tmp_path):
    site = Site(lambda request: (400, "no colour" if request.path == "/c" else "no size"))
    bundle = hunt_site(site, tmp_path, {name: {"get": {}} for name in ("/a", "/b", "/c")})
    assert {expect: list(each["also"].values()) for expect, each in bundle.confirmed.items()} == {
        "refusal at GET /a": ["refusal at GET /b"], "refusal at GET /c": []}


@pytest.mark.parametrize("kind, value", [
    ("application/json", "it's $(touch hit) `touch hit` \\ 100% é"),
    ("text/plain", "@-\n'\x1b[2J%s"), ("multipart/form-data", {"a": "b\r\nc"}),
    pytest.param("application/json", " ; #" * 20000, id="long")])
def test_the_curl_line_sends_the_same_request(tmp_path, kind, value):
    site = Site(lambda request: (500, "\x1b[2J"))
    operation = posting({"const": value}, kind)
    operation["parameters"] = [
        {"name": name, "in": place, "required": True, "schema": {"const": "'[{a}];$(touch hit)"}}
        for name, place in (("p", "path"), ("q", "query"), ("h", "header"), ("c", "cookie"))]
    bundle = hunt_site(site, tmp_path, {"/a/{p}": operation})
    assert "\x1b" not in bundle.result.stderr
    assert run("sh", "-c", bundle.only["curl"], cwd=tmp_path).returncode == 0
    ours, curls = site.requests[-2:]
    assert "curl" in curls.headers.pop("user-agent") and not (tmp_path / "hit").exists()
    assert vars(curls) == vars(ours)
    bundle.replay()
    assert vars(site.requests[-1]) == vars(ours)


def test_a_header_is_sent_with_every_request_and_kept_out_of_the_results(tmp_path):
    site = Site(lambda request: (500, {"token": request.headers["authorization"].split()[1],
                                       "tenant": request.headers["x-tenant"]}))
    headers = ("--header", "Authorization: Bearer hunter2", "--header", "X-Tenant: private-one")
    bundle = hunt_site(site, tmp_path, GETTING, "--cases", 1, *headers)
    assert {each.headers["authorization"] for each in site.requests} == {"Bearer hunter2"}
    for text in [bundle.result.stderr, bundle.replay(*headers).stderr,
                 *(path.read_text() for path in bundle.files)]:
        assert "hunter2" not in text and "private" not in text
    assert "give --header 'Authorization: VALUE'" in bundle.replay(status=2).stderr
    run("sh", "-c", bundle.only["curl"], env={"AUTHORIZATION": "Basic a", "X_TENANT": "b"})
    assert site.requests[-1].headers["authorization"] == "Basic a"


def responding(schema):
    return {"/a": {"get": {"responses": {
        "2XX": {"content": {"application/json": {"schema": schema}}},
        "303": {"headers": {"Location": {"required": True}}}, "404": {}}}}}


PERSON = {"type": "object", "required": ["name", "password"], "additionalProperties": False,
          "properties": {"name": {"type": "string", "nullable": True},
                         "born": {"type": "string", "format": "date"},
                         "id": {"type": "integer", "readOnly": True},
                         "password": {"type": "string", "writeOnly": True}}}


@pytest.mark.parametrize("answer, detail", [
    ((200, {"name": None, "id": 2**70}), None),
    ((404, "Not here"), None),
    ((401, "Who are you?"), None),
    ((200, {}), "the value breaks required"),
    ((200, {"name": "a", "born": "1 May"}), '/born breaks format: "date"'),
    ((200, {"name": "a", "age": 3}), "/age is not allowed"),
    ((200, "<p>"), "has the media type 'text/html'"),
    ((200, "{", "Content-Type: application/json"), "The body is not JSON"),
    ((303, {}, "location: /b"), None),
    ((303, {}), "lacks its required header Location"),
    ((405, {}), "The request conforms, but the answer was 405"),
])
def test_what_is_wrong_with_an_answer(tmp_path, answer, detail):
    bundle = hunt_site(Site(lambda request: answer), tmp_path, responding(PERSON), version="3.0.3",
                       status=int(bool(detail)))
    assert detail in bundle.only["detail"] if detail else bundle.findings == []
    assert ("give the credentials with --header" in bundle.result.stderr) == (answer[0] == 401)


def test_an_answer_that_always_changes_is_not_blamed_on_its_delivery(tmp_path):
    numbers = itertools.count()
    site = Site(lambda request: (200, {"id": (number := next(numbers)), "is_odd": number % 2}))
    hunt_site(site, tmp_path, {"/a": posting({"type": "string"})}, "--cases", 2, status=0)
    assert any("transfer-encoding" in each.headers for each in site.requests)


def test_an_answer_that_changes_in_chunks_is_a_finding(tmp_path):
    site = Site(lambda request: (200, {"is_chunked": "transfer-encoding" in request.headers}))
    bundle = hunt_site(site, tmp_path, {"/a": posting({"const": 1})}, "--cases", 2)
    assert bundle.only["expect"] == "delivery at POST /a"
    assert [each["delivery"] for each in bundle.only["actions"]] == ["rechunk"]


def test_an_answer_that_changes_when_dripped_is_a_finding(tmp_path):
    """Only a drip breaks the head of a request that has a body."""
    server = """import socket, wire
def answer(request):
    return 200, {"head_is_whole": wire.threading.current_thread().head_is_whole}
def converse(connection, answer, converse=wire.converse):
    first = connection.recv(9999, socket.MSG_PEEK)
    wire.threading.current_thread().head_is_whole = b"\\r\\n\\r\\n" in first
    converse(connection, answer)
wire.converse = converse
wire.serve(lambda request: (*answer(request), "Connection: close"))"""
    bundle = hunt(tmp_path / "out", [], "--server", serving(server), *ALONE,
                  "--openapi", describe(tmp_path, {"/a": posting({"const": 1})}))
    assert [each["delivery"] for each in bundle.only["actions"]] == ["drip"]


def test_a_server_over_tls_must_be_trusted(tmp_path):
    pki = Pki(tmp_path)
    site = Site(tls=pki.server.server_context())
    assert "cannot reach https://" in hunt_site(site, tmp_path, GETTING).result.stderr
    assert site.requests == []
    hunt_site(site, tmp_path, GETTING, status=0, env={"SSL_CERT_FILE": str(pki.ca.cert)})
    assert [each.path for each in site.requests] == ["/a"]


@pytest.mark.parametrize("first, is_given", [("AF_UNIX", False), ("AF_INET", True)])
def test_a_server_that_opens_another_socket_first_is_waited_for(out, port, first, is_given):
    server = (f"import socket, time, wire; first = socket.socket(socket.{first}); "
              f"first.bind({('127.0.0.1', 0) if is_given else ''!r}); first.listen(); "
              "time.sleep(0.2); wire.serve(lambda request: (204, None))")
    bundle = hunt(out, [], *LIBRARY, "--cases", 1, "--server", serving(server), status=0,
                  *["--base-url", f"http://localhost:{port}"] * is_given, env={"PORT": str(port)})
    assert bundle.summary["workload"]["statuses"] == {"204": 5}


def test_a_hunt_with_no_room_for_faults_says_so(out):
    bundle = hunt_server(out, "library", *LIBRARY, "--cases", 1, status=0)
    assert "no fault was tried" in bundle.result.stderr


def test_a_server_that_is_not_there_is_no_finding(out, port):
    result = hunt(out, [], *LIBRARY, "--base-url", f"http://127.0.0.1:{port}").result
    assert "Connection refused" in result.stderr and not out.exists()
    result = hunt(out, [], *LIBRARY, "--server", "echo no database; exit 3").result
    assert "no database" in result.stderr and "server exit 3" in result.stderr and not out.exists()


@pytest.mark.parametrize("options, message", [
    ((), "give a CMD after --, or else --openapi or --browse"),
    ((*LIBRARY, "--", "true"), "give only one of"),
    (LIBRARY, "give a --server to start, or the --base-url"),
    ((*LIBRARY, "--base-url", "localhost:1"), "--base-url must be such as"),
    ((*LIBRARY, "--base-url", "http://a:b@localhost"), "must hold no password"),
    ((*LIBRARY, "--base-url", "http://localhost:1", "--mutate-spec"), "--mutate-spec needs"),
    ((*LIBRARY, "--server", "true", "--header", "A: b\r\nC: d"), "on one line"),
    ((*LIBRARY, "--server", "true", "--skip-oracle", "overflow"), "the oracles are hang, "),
    (("--header", "A: b", "--", "true"), "need --openapi or --browse"),
    (("--browse", "http://localhost/", "--server", "true"), "--browse takes a path"),
    (("--browse", "/", "--server", "true", "--allow-origin", "/a"), "takes an origin"),
    (("--faults", "none,reset", "--", "true"), "none (by itself)"),
])
def test_misuse_is_explained(out, options, message):
    assert message in run_snag("hunt", "--out", out, *options, status=2).stderr


def test_a_step_that_no_longer_conforms_is_no_fix(tmp_path):
    bundle = hunt_site(Site(lambda request: (500, {})), tmp_path, {"/a": posting({"const": 1})})
    describe(tmp_path, {"/a": posting({"const": 2})})
    said = bundle.replay("--json", status=2)
    assert "a body does not fit its schema" in said.stderr and said.stdout == ""
