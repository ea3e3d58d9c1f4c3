"""The folder of results: its contents, its secrets and its guards."""

import hashlib
import json
import xml.etree.ElementTree as ElementTree

import pytest

from hunt.helper import PATIENT, hunt, script, words

ONE_RESET = ("--faults", "reset", "--cases", 1)
FAILS = script("sys.exit(fails('/a'))")


def test_the_manifest_covers_every_file(out):
    bundle = hunt(out, FAILS, *ONE_RESET, "--json")
    name = f"findings/{bundle.only['fingerprint']}"
    listed = bundle.json("manifest.json")["files"]
    assert set(listed) == {f"{name}.ini", f"{name}.events.jsonl", f"{name}.output.txt",
                           "findings.jsonl", "cases.jsonl", "summary.json", "junit.xml",
                           "scan.json"}
    assert len(bundle.files) == len(listed) + 1
    for path, entry in listed.items():
        assert hashlib.sha256((out / path).read_bytes()).hexdigest() == entry["sha256"]
    assert json.loads(bundle.result.stdout) == bundle.summary
    events = [json.loads(line) for line in bundle.text(bundle.only["events"]).splitlines()]
    assert [event["path"] for event in events if event["type"] == "fault"] == ["/a"]
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert f"snag replay {out}/{name}.ini" in bundle.result.stderr


def test_the_digest_follows_the_findings(tmp_path):
    def digest(name, command, seed):
        return hunt(tmp_path / name, command, *ONE_RESET, seed=seed).json("manifest.json")["digest"]

    assert digest("a", FAILS, 1) == digest("b", FAILS, 2)
    assert digest("a", FAILS, 1) != digest("c", script("sys.exit(fails('/b'))"), 1)


def test_text_from_the_wire_stays_text(out):
    command = script("os.write(1, b'\\x1b[2J\\xff\\0</failure>\\n')\n"
                     "sys.exit(fails('/<b>&\"a\",[x]'))")
    bundle = hunt(out, command, *ONE_RESET)
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "<b>&" in suite.find("testcase/failure").text
    assert bundle.only["rules"][0]["path"] == '/<b>&"a"??x?'
    assert bundle.text(bundle.only["output"]).lower() == "\\x1b[2j\\xff?</failure>\n"
    bundle.replay()


def test_secrets_and_sensitive_headers_are_removed(out):
    secret = "hunter2/x y"
    command = script("from urllib.parse import quote\n"
                     "print('password', sys.argv[1], quote(sys.argv[1], safe=''))\n"
                     "print('Authorization: Bearer abc-private'); print({'cookie': 'id-private'})\n"
                     "assert len(sys.argv[1]) == 11\n"
                     "sys.exit(3 * fails('/v/' + quote(sys.argv[1]) + '?token=t-private'))", secret)
    # Only the output is to spell these out, and not the command too.
    command[3] = command[3].replace("private", "pri' 'vate").replace("Author", "Auth' 'or")
    bundle = hunt(out, command, *ONE_RESET, "--secret", secret)
    for path in bundle.files:
        assert "hunter2" not in path.read_text() and "private" not in path.read_text(), path
    assert "hunter2" not in bundle.result.stderr
    assert "password {{secret-1}} {{secret-1}}\n" in bundle.text(bundle.only["output"])
    assert "path=/v/*" in words(bundle.only)[0]
    scan = bundle.json("scan.json")
    assert scan["clean"] and scan["secrets_removed"] >= 3 and scan["headers_removed"] >= 2

    assert "needs secret number 1" in bundle.replay(status=2).stderr
    assert "hunter2" not in bundle.replay("--secret", secret).stderr


def test_a_corpus_file_may_name_more_headers(out, tmp_path):
    corpus = tmp_path / "corpus.ini"
    corpus.write_text("redact_headers = X-Pin\n[a]\nside = client\npath = /a\ncut = reset\n")
    command = script("print('x-' + 'pin: 4711'); sys.exit(fails('/a'))")
    bundle = hunt(out, command, "-c", corpus, "--cases", 1)
    assert bundle.text(bundle.only["output"]) == "x-pin: REDACTED\n"


def test_a_header_in_the_command_is_a_secret(out):
    command = script("sys.exit(fails('/a') and sys.argv[1].endswith('9f2'))", "Cookie: id=77ab9f2")
    bundle = hunt(out, command, *ONE_RESET)
    assert "counts as --secret number 1" in bundle.result.stderr
    assert not any("77ab9f2" in path.read_text() for path in bundle.files)
    bundle.replay("--secret", "id=77ab9f2")


def test_a_route_is_not_taken_for_a_folder(out):
    bundle = hunt(out, script("sys.exit(fails('/tmp/upload'))"), *ONE_RESET)
    assert "path = /tmp/upload" in bundle.text(bundle.only["file"])


def test_a_secret_at_the_cut_of_long_output_is_removed(out):
    command = script("print('s3cr3t-' * 9999); print('the end'); sys.exit(fails('/a'))")
    bundle = hunt(out, command, *ONE_RESET, "--secret", "s3cr3t-")
    assert bundle.text(bundle.only["output"]) == "[earlier output left out]\nthe end\n"


def test_home_and_temporary_paths_travel(out, tmp_path, tmp_path_factory):
    def machine(name):
        home, temporary = tmp_path / f"{name}'s home", tmp_path_factory.mktemp("t")
        home.mkdir()
        return {**PATIENT, "HOME": str(home), "TMPDIR": str(temporary)}

    first, second = machine("ann"), machine("bo")
    command = script("assert sys.argv[1:] == [os.environ['HOME'] + '/x', os.environ['TMPDIR'],\n"
                     "                        '{' * 2 + 'home}}']\n"
                     "print(sys.argv[1]); sys.exit(3 * fails('/a'))",
                     first["HOME"] + "/x", first["TMPDIR"], "{{home}}")
    bundle = hunt(out, command, *ONE_RESET, env=first)
    for path in bundle.files:
        assert first["HOME"] not in path.read_text() and first["TMPDIR"] not in path.read_text()
    assert bundle.text(bundle.only["output"]) == "{{home}}/x\n"
    assert second["HOME"] + "/x" in bundle.replay(env=second).stderr


def test_the_size_cap_drops_evidence_first(out):
    command = script("print('a line of output\\n' * 9999)\n"
                     "sys.exit(any([fails(f'/{name}') for name in 'abcd']))")
    bundle = hunt(out, command, "--faults", "status", "--cases", 4, "--out-limit", "64KiB")
    assert sum(path.stat().st_size for path in bundle.files) <= 65536
    assert len(bundle.findings) == 4
    assert bundle.summary["left_out"]["evidence"] == sum(
        "output" not in finding for finding in bundle.findings) > 0
    assert "--out-limit" in bundle.result.stderr


def test_a_bundle_is_replaced_whole(tmp_path):
    out = tmp_path / "a" / "b"
    old = hunt(out, FAILS, *ONE_RESET).only["file"]
    hunt(f"{out}/", script("fails('/a')"), *ONE_RESET, status=0)
    assert not (out / old).exists()
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "findings/mine.ini"])
def test_another_folder_is_never_overwritten(out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("{}")
    assert "will not overwrite" in hunt(out, FAILS, status=2).result.stderr
    assert (out / name).read_text() == "{}"


def test_a_file_added_to_a_bundle_protects_it(out):
    hunt(out, FAILS, *ONE_RESET)
    (out / "findings" / "notes.txt").write_text("mine")
    assert "findings/notes.txt" in hunt(out, FAILS, status=2).result.stderr
    assert (out / "findings" / "notes.txt").read_text() == "mine"


def test_a_file_is_never_overwritten(out):
    out.write_text("mine")
    assert "Not a directory" in hunt(out, FAILS, status=2).result.stderr
    assert out.read_text() == "mine"


def test_results_survive_a_folder_that_appears_during_the_hunt(out, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    command = script("os.makedirs(sys.argv[1], exist_ok=True); sys.exit(fails('/a'))", out / "mine")
    bundle = hunt(out, command, *ONE_RESET, env={**PATIENT, "TMPDIR": str(temporary)})
    rescued, = temporary.iterdir()
    assert f"{rescued} instead" in bundle.result.stderr
    assert (rescued / "manifest.json").exists() and (out / "mine").exists()
