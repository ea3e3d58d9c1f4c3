"""What transport-fault models turn into, and what they are refused for."""

import json
import random

import pytest

from rules.checking import SCHEMA, model
from support.build import NODE
from support.processes import run

PATHS = ["/", "/a", "/ab", "/aab", "/a.b", "/a-b", "/a_b", "/A", "/7", "/42/b", "/a]", "/a^",
         "/a\\", "/a{", "/a{2}", "/[a", "/a$", "/b/a/7", "/d", "/w", "/a%20", "/a|b", "/-"]
ATOMS = ["a", "b", ".", "/", r"\/", r"\.", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\-", r"\\",
         r"\$", r"\x41", r"\u0062", "]", "}", r"\{", r"\[", r"\|", "[a-c]", r"[^\/]", r"[\d_]",
         r"[\w-]", r"[^\W]", r"[\]^]", r"[\^-]", r"[\^]", r"[\\d]", r"[\D7]", "[.[]", "[^]",
         "(?:a|7)", "(ab)"]
REPETITIONS = ["", "", "", "+", "*", "?", "+?", "{2}", "{1,2}", "{1,}?"]


@pytest.mark.parametrize("step, expected", [
    ({"status": 502, "body": "a\\n"}, {"status": 502, "body": "a\\n"}),
    ({"status": 200, "body": ""}, {"status": 200, "body": ""}),
    ({"status": 200, "bodyBase64": "AP8="}, {"status": 200, "body": {"base64": "AP8="}}),
    ({"status": 500, "headers": {"A": "b"}}, {"set_status": 500, "set_header": ["A: b"]}),
    ({"status": 500, "body": "a", "passthrough": True}, {"set_status": 500, "body": "a"}),
    ({"delayMs": 0.5, "jitterMs": 20}, {"delay": "500us", "jitter": "20ms"}),
    ({"bandwidthBytesPerSecond": 2048, "chunkBytes": 5}, {"bandwidth": "2KiB/s", "rechunk": "5B"}),
    ({"delayMs": 250, "timeoutMs": 50}, {"delay": "300ms", "cut": "reset"}),
    ({"truncateAfterBytes": 0}, {"truncate": "0B"}),
    ({"disconnectAfterBytes": 0}, {"cut": "close", "cut_after": "0B"}),
    ({"connection": "reset", "disconnectAfterBytes": 9}, {"cut": "reset", "cut_after": "9B"}),
    ({"connection": "half-close"}, {"cut": "half_close"}),
    ({"connection": "refuse"}, {"cut": "reset", "stream": "up"}),
    ({"malformed": True}, {"mangle": "malformed"}),
    ({"responseCorruption": "truncate"}, {"mangle": "half"}),
    ({"requestCorruption": "invalid-encoding"}, {"mangle": "invalid_encoding", "stream": "up"}),
    ({"requestCorruption": "flip-byte", "responseCorruption": "flip-byte"},
     {"mangle": "flip_byte", "stream": "both"}),
    ({"requestCorruption": "truncate", "status": 500, "delayMs": 5},
     {"set_status": 500, "mangle_request": "half", "delay": "5ms"}),
    ({"requestCorruption": "truncate", "responseCorruption": "flip-byte"},
     {"mangle": "flip_byte", "mangle_request": "half"}),
    ({"malformed": True, "responseCorruption": "flip-byte"}, {"mangle": "malformed,flip_byte"}),
    ({"bandwidthBytesPerSecond": 0, "chunkBytes": 0}, {"pass": True}),
    ({"status": 200, "bodyBase64": "AP8"}, {"status": 200, "body": {"base64": "AP8="}}),
    ({"status": 200, "bodyBase64": "_w"}, {"status": 200, "body": {"base64": "/w=="}}),
    ({"passthrough": True}, {"pass": True}),
    ({"malformed": False}, {"pass": True}),
], ids=str)
def test_a_step(check, step, expected):
    assert check.rule(model(step, match={"path": "/a"})) == {
        "id": "m", "path": "/a", "final": True, "steps": [expected]}


def test_a_match_is_exact(check):
    match = {"host": "[::1]:80", "method": "post", "path": "/a*,b", "headers": {"X-A": "b, c"}}
    assert check.rule(model({}, match=match, repeat="cycle")) == {
        "id": "m", "method": "POST", "host": "\\[::1]:80", "path": "/a\\*\\,b",
        "header": ["X-A: b, c"], "repeat": "cycle", "final": True, "steps": [{"pass": True}]}


def test_a_rule_with_no_match_is_still_an_http_rule(check):
    assert check.rule(model({"delayMs": 5}))["path"] == "*"


def test_a_remap_acts_on_connections(check):
    rule = model({"remapHost": "127.0.0.2"}, {"connection": "refuse", "delayMs": 5}, {},
                 match={"host": "localhost:81"})
    assert check.rule(rule) == {
        "id": "m", "side": "client", "port": 81, "peer": "localhost", "final": True,
        "steps": [{"redirect": "127.0.0.2:81"}, {"connect": "refuse", "connect_delay": "5ms"},
                  {"pass": True}]}


@pytest.mark.parametrize("url, endpoint", [
    ("http://127.0.0.2:81", "127.0.0.2:81"), ("https://localhost/", "localhost:443"),
    ("HTTP://[::1]/api", "[::1]:80")])
def test_case_59_a_remap_to_a_url(check, url, endpoint):
    assert check.rule(model({"remapHost": url}))["steps"] == [{"redirect": endpoint}]


def test_case_59_an_id_with_a_slash(check, snag):
    given = {"schema": SCHEMA, "rules": [{"id": "api/../v1", "sequence": [{"delayMs": 5}]}]}
    assert check.document(check.ini(given)) == check.document(given)
    snag.replace(given)
    assert list(snag.stats()["rules"]) == ["api/../v1"]
    snag.remove("api/../v1")
    assert snag.rules() == []


def test_metadata_and_redacted_headers_are_kept(check, snag):
    given = {**model({"metadata": {"why": 'a "b" ; c'}}, metadata=[1, 2.5]),
             "seed": "s", "redactHeaders": ["X-Card"], "metadata": {"owner": None}}
    document = check.document(given)
    assert (document["metadata"], document["redact_headers"]) == ({"owner": None}, ["X-Card"])
    assert document["rules"][0]["metadata"] == [1, 2.5]
    assert document["rules"][0]["steps"][0]["step_metadata"] == {"why": 'a "b" ; c'}
    assert check.document(check.ini(given)) == document
    snag.replace(given)
    assert snag.request("GET", "/v1/rules") == document


@pytest.mark.parametrize("given, cause", [
    ({"schema": "other/v2", "rules": []}, SCHEMA),
    ({"schema": SCHEMA}, "rules must be an array"),
    ({"schema": SCHEMA, "rules": [{"sequence": [{}]}]}, "id must be given"),
    (model(), "one or more steps"),
    (model({}, {"delayMS": 5}), "rule m: step 2: unknown field 'delayMS'; did you mean 'delayMs'"),
    (model({}, match={"url": "/"}), "unknown field 'url'"),
    (model({"delayMs": -1}), "delayMs must be a number"),
    (model({"delayMs": "5"}), "delayMs must be a number"),
    (model({"bodyBase64": "!"}), "bodyBase64 must be"),
    (model({"body": "", "bodyBase64": ""}), "cannot share a step"),
    (model({"connection": "drop"}), "reset, half-close or refuse"),
    (model({"headers": {"A": "b\r\nC: d"}}), "line break"),
    (model({"requestCorruption": "flip-byte", "connection": "refuse"}), "cannot share a step"),
    (model({"remapHost": "ftp://localhost"}), "redirect"),
    (model({"remapHost": "localhost:1"}, match={"path": "/"}), "host-remap is unsupported"),
    (model({"remapHost": "localhost:1"}, {"status": 500}), "host-remap is unsupported"),
    (model({"remapHost": "localhost"}), "host-remap is unsupported without a port"),
    *[(model({}, match={"pathPattern": pattern}), cause) for pattern, cause in [
        ("/(?!a)", "look-ahead"), ("(?<=a)b", "look-behind"), (r"(a)\1", "back-reference"),
        (r"\bapi", "word boundary"), (r"\p{L}", "that escape"), ("[a", "never closed")]],
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_model_is_refused_whole(check, given, cause):
    assert cause in check.refusal(given)


def test_patterns_match_the_paths_that_javascript_matches(check):
    draw = random.Random(1)
    patterns = [r"^/\d+/b$", "a{", "^/(?<name>a)b"] + [
        draw.choice(["", "^/"]) + "".join(draw.choice(ATOMS) + draw.choice(REPETITIONS)
                                          for _ in range(draw.randint(1, 3)))
        + draw.choice(["", "$"]) for _ in range(300)]
    script = ("const [patterns, paths] = JSON.parse(process.argv[1]); console.log(JSON.stringify("
              "patterns.map(pattern => paths.filter(path => new RegExp(pattern).test(path)))))")
    expected = json.loads(run(NODE, "-e", script, json.dumps([patterns, PATHS])).stdout)
    rules = check.document({"schema": SCHEMA, "rules": [
        {"id": f"r{number}", "match": {"pathPattern": pattern}, "sequence": [{}]}
        for number, pattern in enumerate(patterns)]})["rules"]
    for pattern, rule, paths in zip(patterns, rules, expected, strict=True):
        found = run("grep", "-Ee", rule["path_regex"], input="\n".join(PATHS), env={"LC_ALL": "C"})
        assert found.stdout.split() == paths, (pattern, rule["path_regex"])
