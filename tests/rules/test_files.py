"""Rules files as people save them: read as meant, or refused with the place and the cause."""

import base64
import json
import re
import shlex

import pytest

from support.build import SNAG
from support.processes import run, run_snag

CLEAN = """\
seed = nightly-4

[slow-cache]
side = client
port = 6379,6380
delay = 1.5s
jitter = 20ms

[busy-shop]
path = /cart/*
exclude_path = /cart/ping
probability = 25%
status = 429
body = come back soon
set_header = Content-Type: text/html; charset=utf-8

[recovers]
method = PUT
step = status=502 count=2
step = cut=reset cut_after=4KiB
step = pass
"""

DOCUMENT = {"seed": "nightly-4", "rules": [
    {"id": "slow-cache", "side": "client", "port": "6379,6380",
     "steps": [{"delay": "1.5s", "jitter": "20ms"}]},
    {"id": "busy-shop", "path": "/cart/*", "exclude_path": "/cart/ping", "probability": 0.25,
     "steps": [{"status": 429, "body": "come back soon",
                "set_header": ["Content-Type: text/html; charset=utf-8"]}]},
    {"id": "recovers", "method": "PUT",
     "steps": [{"status": 502, "count": 2}, {"cut": "reset", "cut_after": "4KiB"},
               {"pass": True}]}]}

MIB = 1 << 20


def each_key(replacement):
    return re.sub(r"^(\w+) = (.*)$", replacement, CLEAN, flags=re.MULTILINE)


AS_SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage-returns": CLEAN.replace("\n", "\r"),
    "no-last-newline": CLEAN.rstrip(),
    "indented": each_key(r"    \1 = \2"),
    "tabs": each_key("\t\\1\t=\t\\2\t"),
    "no-break-spaces": each_key("\u00a0 \\1\u00a0=\u00a0\\2 \u00a0").replace("]", "]\u00a0"),
    "no-break-comment": CLEAN.replace("/cart/*", "/cart/*\u00a0;\u00a0why"),
    "indented-sections": CLEAN.replace("[", "  [ ").replace("]", " ]"),
    "colons": each_key(r"\1: \2"),
    "tight": each_key(r"\1=\2"),
    "capitals": each_key(lambda key: f"{key[1].title().replace('_', '-')} = {key[2]}"),
    "double-quotes": each_key(r'\1 = "\2"'),
    "single-quotes": each_key(r"\1 = '\2'  ; why"),
    "comments": each_key("# one\n  ; two = 2\n\\1 = \\2").replace("]", "] # three"),
    "inline-comments": re.sub(r"^(seed|port|path|step) .*", r"\g<0>  ; why # not", CLEAN,
                              flags=re.MULTILINE),
    "long-comment": CLEAN.replace("side", "; " + "delay = 9s " * 999 + "\nside"),
    "latin-1-comment": b"# caf\xe9\n" + CLEAN.encode(),
    "other-spellings": CLEAN.replace("1.5s", "1500 ms").replace("25%", "0.25")
    .replace("PUT", "put").replace("6379,", "6379, ").replace("4KiB", "4096B"),
    "json": json.dumps(DOCUMENT),
    "json-from-windows": "\ufeff" + json.dumps(DOCUMENT, indent=2).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_saved_gives_the_same_rules(check, name):
    assert check.document(AS_SAVED[name]) == DOCUMENT


def test_the_canonical_form(check):
    assert check.ini(AS_SAVED["other-spellings"]) == CLEAN


@pytest.mark.parametrize("text, line, cause", [
    ("[a]\nport = 80\n\nlatancy = 1s\n", 4, "rule a: unknown key 'latancy'; did you mean 'delay'"),
    ("[a]\r\n\r\ndelay = 200\r\n", 3, "delay=200: a bare number is ambiguous"),
    ("[a]\ncut_after = 1kB\ndelay = 1s\n[b]\ndelay = 1s\n", 2, "rule a: cut_after needs a cut"),
    ("[a]\ndelay = 1s\n[empty]\n[b]\ndelay = 1s\n", 3, "rule empty: the rule has no effect"),
    ("[a]\ndelay = 1s\n[a]\njitter = 1s\n", 3, "the same id"),
    ("[a]\ndelay = 1s\ndelay = 2s\n", 3, "delay is given twice"),
    ("[a]\nbody = one\n  two\n", 3, "'two' is not 'key = value'"),
    ("[a]\nbody = one\n  two", 3, "a value takes one line"),
    ("[a]\ncontains = BEGIN ; COMMIT\ncut = reset\n", 2, "could be a comment"),
    ("[a]\nbody = later # why\n", 2, "put the value in quotes"),
    ('[a]\nbody = "one" two\n', 2, "text follows the closing quote"),
    ('[a]\nbody = "one\n', 2, "never closed"),
    ("[a]\nbody = \u201cone\u201d\n", 2, "curly quote"),
    ("[a]\nstep = body=\u201cone\u201d\n", 2, "curly quote"),
    ("[a]\npath = /a,\u00a0/b\ndelay = 1s\n", 2, "no-break space"),
    ("[a]\nstep = body=x\u00a0delay=1s\n", 2, "no-break space"),
    ("[a]\nbody = later\u00a0#\u00a0why\n", 2, "could be a comment"),
    (b"[a]\nbody = caf\xe9\n", 2, "not UTF-8"),
    ("[a]\ndelay = 0,5s\n", 2, "comma"),
    ("delay = 1s\n", 1, "put a line such as [my-rule] above it"),
    ("sede = 1\n", 1, "did you mean 'seed'"),
    ("[a]\nseed = 1\n", 2, "above the first rule"),
    ("[a\ndelay = 1s\n", 1, "no closing ]"),
    ("[a] delay = 1s\n", 1, "start a new line"),
    ("[a]\nstream = up\nstep = delay=1s\n", 2, "stream belongs to a step"),
    ("[a]\nstep = delay=1s\ncount = 2\n", 3, "count belongs to a step"),
    ("[a]\nstep = pass\nstep = port=80 delay=1s\n", 3, "step 2: port belongs to the whole rule"),
    ("[a]\nset_header = A: b\\r\\nC: d\n", 2, "line break"),
    ("[" + "n" * 201 + "]\ndelay = 1s\n", 1, "1 to 200 bytes"),
    ("[a]\n" + "k" * 300 + " = 1\n", 2, "kkkk"),
    ('{"rules": [\n{"delay": "1s",}]}', 2, "bad JSON"),
    ('[{"delay": "1s",\n "delay": "2s"}]', 2, "duplicate"),
], ids=lambda value: str(value)[:24])
def test_a_refusal_gives_the_file_the_line_and_the_cause(check, text, line, cause):
    refusal = check.refusal(text)
    assert f"{check.path}:{line}: " in refusal and cause in refusal


def test_utf_16_is_named(check):
    assert "UTF-16" in check.refusal(CLEAN.encode("utf-16"))


@pytest.mark.parametrize("rules, cause", [
    ([{"delay": "1s"}, {"delay": 200}], "rule #2: delay=200: a bare number"),
    ([{"id": "a", "body": {"paid": True}}], 'rule a: body takes text'),
    ([{"id": "a", "delay": ["1s", "2s"]}], "delay takes text"),
    ([{"id": "a", "port": [], "delay": "1s"}], "port is an empty array"),
    ([{"id": "a", "steps": []}], "one or more steps"),
    ([{"id": "a", "delay": "1s", "steps": ["pass"]}], "delay belongs to a step"),
    ({"delay": "1s"}, "put a single rule in [ ]"),
    ({"rules": [], "sed": 1}, "did you mean 'seed'"),
])
def test_bad_json_rules_are_refused(check, rules, cause):
    assert cause in check.refusal(rules)


def test_json_takes_arrays_numbers_and_literal_text(check):
    assert check.document([
        {"port": [80, "90-99"], "header": "A", "status": [500, 503.0], "body": "a\\n",
         "host": None},
        {"id": "rule-1", "steps": ["delay=1s", {}]},
    ])["rules"] == [
        {"id": "rule-2", "port": "80,90-99", "header": ["A"],
         "steps": [{"status": "500,503", "body": "a\\n"}]},
        {"id": "rule-1", "steps": [{"delay": "1s"}, {"pass": True}]}]


@pytest.mark.parametrize("typed, body", [
    ('"a ; b # c"', "a ; b # c"), ("a;b #fff", "a;b #fff"), ('{"a": "b"}', '{"a": "b"}'),
    ('"  padded "', "  padded "), ("a = b: c", "a = b: c"), (r"1\n\x32\\", "1\n2\\"), ("", ""),
    ("gr\u00fc\u00df", "gr\u00fc\u00df"),
])
def test_text_keeps_its_punctuation(check, typed, body):
    assert check.rule(f"[a]\nbody = {typed}\n")["steps"] == [{"body": body}]


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("body", ["\u00a0a\u00a0;\u00a0", "\u201cone\u201d"])
def test_typographic_text_is_saved_and_loaded(check, steps, body):
    document = check.document([{"steps": [{"body": body}] * steps}])
    assert check.document(check.ini(document)) == document


def test_lines_of_any_length_are_whole(check):
    sizes = [*range(180, 210), 1000, MIB]
    text = "".join(f"[r{size}]\nbody = {'x' * size}\n" for size in sizes)
    assert [len(rule["steps"][0]["body"]) for rule in check.document(text)["rules"]] == sizes


def test_long_section_names_stay_apart(check):
    ids = ["n" * 199 + "a", "n" * 199 + "b"]
    text = "".join(f"[{name}]\ndelay = 1s\n" for name in ids)
    assert [rule["id"] for rule in check.document(text)["rules"]] == ids


def test_the_limit_on_rules(check):
    text = "".join(f"[r{number}]\ndelay = 1s\n" for number in range(4096))
    assert len(check.document(text)["rules"]) == 4096
    assert "limit of 4096 rules" in check.refusal(text + "[more]\ndelay = 1s\n")


def test_the_limits_on_steps_lists_and_bodies(check):
    assert "limit of 1024 steps" in check.refusal("[a]\n" + "step = pass\n" * 1025)
    assert "limit of 1024 items" in check.refusal("[a]\nstatus = 500" + ",500" * 1024)
    assert len(check.rule("[a]\nbody = " + "x" * 4 * MIB)["steps"][0]["body"]) == 4 * MIB
    assert "limit of 4194304 bytes" in check.refusal("[a]\nbody = x" + "x" * 4 * MIB)
    assert "limit of 4MiB" in check.refusal("[a]\nbody_file = /dev/zero\n")


def test_files_that_cannot_be_read(tmp_path):
    for path, cause in [("/dev/zero", "limit of 64MiB"), (tmp_path, "Is a directory"),
                        (tmp_path / "none", "No such file")]:
        assert cause in run_snag("check", path, status=2).stderr


def test_body_file_is_beside_the_rules_file_and_may_be_binary(check, tmp_path):
    body = bytes(range(256))
    (tmp_path / "answer.bin").write_bytes(body)
    document = check.document("[a]\nbody_file = answer.bin\n")
    assert document["rules"][0]["steps"] == [{"body": {"base64": base64.b64encode(body).decode()}}]
    assert check.document([{"id": "a", "body_file": "answer.bin"}]) == document
    assert check.document(check.ini(document)) == document
    assert f"{tmp_path}/gone: No such file" in check.refusal("[a]\nbody_file = gone\n")


def test_a_finding_keeps_its_settings(check):
    text = ("seed = 1\ncommand = sh -c 'a; b'\nserver = ./serve\noracle = ./one\n"
            'oracle = "./two ; true"\nexpect = exit 1\nfingerprint = 3f9a\ncase_time = 5s\n'
            "\n[a]\ndelay = 1s\n")
    assert check.document(text)["oracle"] == ["./one", "./two ; true"]
    assert check.ini(text) == text


def test_saved_rules_load_again(check, cli, snag):
    cli("load", check.save(AS_SAVED["windows"]))
    assert cli("rules", "--ini").stdout == CLEAN
    cli("clear")
    cli("load", "-", input=CLEAN)
    assert snag.rules() == DOCUMENT["rules"]


def test_a_bad_file_leaves_the_rules_in_force(check, cli, snag):
    cli("load", check.save(CLEAN))
    cli("load", check.save("[new]\ndelay = 1s\n[bad]\ndrip = 0B/10ms\n"), status=2)
    assert snag.rules() == DOCUMENT["rules"]


def test_the_printed_command_survives_a_shell(snag):
    added = snag.add(id="it's $odd", path="/a*", body="`x` $(y) 'z' \"!\" \\ \n \x1b[2J ~").id
    rules = snag.rules()
    command = snag.request("GET", "/v1/rules", format="words")["rules"][0]["command"]
    snag.remove(added)
    result = run("sh", "-c", shlex.quote(str(SNAG)) + command.removeprefix("snag"),
                 env={"SNAG_SOCKET": snag.socket})
    assert result.returncode == 0, result.stderr
    assert snag.rules() == rules
