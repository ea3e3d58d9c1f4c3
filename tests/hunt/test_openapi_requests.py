"""The requests of --openapi, as a server gets them."""

from pathlib import Path

import pytest

from hunt.conformance import Judge, hunt_judged
from hunt.helper import Site, describe, hunt, posting
from hunt.samples.wire import Request

DESCRIPTIONS = Path(__file__).parent / "descriptions"


def judged_values(name, folder):
    judge, counts = hunt_judged(DESCRIPTIONS / name, folder, 2)
    accepted, objections = judge.verdicts()
    assert objections == [] and len(accepted) > 1000
    assert counts["coverage"] == 1 and counts["skipped"] == {}
    return lambda operation, name: [
        each.get("body", each)[name] for each in accepted
        if each["operation"] == operation and name in each.get("body", each)]


def depth(tree):
    return 1 + max(map(depth, tree["children"]), default=0)


def test_requests_of_3_0_conform_and_reach_the_edges(out):
    seen = judged_values("keywords-3.0.yaml", out)
    assert {-5, 0, 700} <= set(seen("POST /numbers", "bounded"))
    assert {1, 89} <= set(seen("POST /numbers", "open"))
    assert {-2**31, 2**31 - 1} <= set(seen("POST /numbers", "small"))
    assert any(each % 1 for each in seen("POST /numbers", "step"))
    assert {2, 40} <= set(map(len, seen("POST /texts", "sized")))
    assert not all(each.isascii() for each in seen("POST /texts", "sized"))
    assert {each[0] for each in seen("POST /texts", "code")} == {"A", "c"}
    assert {None, ""} <= set(seen("POST /texts", "maybe"))
    assert set(seen("POST /texts", "colour")) == {"red", "green"}
    assert seen("POST /texts", "id") == []
    assert {each["a"] for each in seen("POST /combined", "all")} == {3, 4}
    assert set(map(type, seen("POST /combined", "any"))) == {bool, str}
    assert {2, 3} <= set(seen("POST /combined", "one"))
    assert 1 < max(map(depth, seen("POST /combined", "tree"))) <= 6
    for operation in "POST /form", "POST /upload":
        assert any("&" in each for each in seen(operation, "name"))
        assert any(len(each) > 1 for each in seen(operation, "tags"))
    for name in "word", "q", "ids", "X-Trace", "theme", "where":
        assert len(set(map(repr, seen("GET /search/{word}", name)))) > 5


def test_requests_of_3_1_conform_and_reach_the_edges(out):
    seen = judged_values("keywords-3.1.yaml", out)
    assert None in seen("PUT /newer", "maybe")
    assert {1, 89} <= set(seen("PUT /newer", "open"))
    assert set(seen("PUT /newer", "narrowed")) == {1, 2, 3}
    assert {each["kind"] for each in seen("PUT /newer", "payment")} == {"card", "cash"}
    assert any(seen("PUT /newer", "labels")) and seen("PUT /newer", "street")


@pytest.mark.parametrize("target, body", [
    ("/search/a", b""), ("/search/a?q=a&ids=1,x", b""), ("/form", b"name=a&age=-1"),
    ("/numbers", b'{"bounded": 701, "open": 1, "step": 1, "small": 0}')])
def test_the_judge_can_object(target, body):
    judge = Judge(DESCRIPTIONS / "keywords-3.0.yaml")
    kind = "application/" + ("json" if body.startswith(b"{") else "x-www-form-urlencoded")
    judge.requests.append(Request("POST" if body else "GET", target, {"content-type": kind}, body))
    accepted, objections = judge.verdicts()
    assert accepted == [] and len(objections) == 1


TEXT, LIST, MAP = "a b", [3, 4], {"x": 1, "y": "z"}
SPELLINGS = [
    ("path", "simple", False, TEXT, "a%20b"), ("path", "simple", False, LIST, "3,4"),
    ("path", "simple", False, MAP, "x,1,y,z"), ("path", "simple", True, MAP, "x=1,y=z"),
    ("path", "label", False, TEXT, ".a%20b"), ("path", "label", False, LIST, ".3,4"),
    ("path", "label", True, LIST, ".3.4"), ("path", "label", True, MAP, ".x=1.y=z"),
    ("path", "matrix", False, TEXT, ";p=a%20b"), ("path", "matrix", False, LIST, ";p=3,4"),
    ("path", "matrix", True, LIST, ";p=3;p=4"), ("path", "matrix", True, MAP, ";x=1;y=z"),
    ("query", "form", True, TEXT, "p=a%20b"), ("query", "form", True, LIST, "p=3&p=4"),
    ("query", "form", False, LIST, "p=3,4"), ("query", "form", True, MAP, "x=1&y=z"),
    ("query", "form", False, MAP, "p=x,1,y,z"), ("query", "spaceDelimited", False, LIST, "p=3%204"),
    ("query", "pipeDelimited", False, LIST, "p=3%7C4"),
    ("query", "deepObject", True, MAP, "p%5Bx%5D=1&p%5By%5D=z"),
    ("header", "simple", False, TEXT, "a b"), ("header", "simple", False, LIST, "3,4"),
    ("header", "simple", True, MAP, "x=1,y=z"), ("cookie", "form", True, TEXT, "p=a%20b"),
    ("cookie", "form", False, LIST, "p=3,4"),
]


def test_each_style_is_spelled_as_the_specification_has_it(tmp_path, out):
    path = describe(tmp_path, {
        f"/{index}/" + "{p}" * (place == "path"): {"get": {"parameters": [
            {"name": "p", "in": place, "required": True, "style": style, "explode": explodes,
             "schema": {"const": value}}]}}
        for index, (place, style, explodes, value, _) in enumerate(SPELLINGS)})
    judge, _ = hunt_judged(path, out, 1)
    assert [each.headers.get("p") or each.headers.get("cookie")
            or each.target.split("/")[2].lstrip("?")
            for each in judge.requests] == [each[-1] for each in SPELLINGS]


def test_what_cannot_be_satisfied_is_counted_and_never_sent(tmp_path, out):
    loop = {"type": "object", "required": ["next"],
            "properties": {"next": {"$ref": "#/components/schemas/Loop"}}}
    path = describe(tmp_path, {
        "/bounds": posting({"type": "integer", "minimum": 2, "maximum": 1}),
        "/pattern": posting({"type": "string", "pattern": "^a{5}$", "maxLength": 2}),
        "/loop": posting(loop), "/xml": posting({}, "application/xml"),
        "/many": posting({"type": "array", "minItems": 10**9}),
        "/fine": posting({"type": "boolean"})}, components={"schemas": {"Loop": loop}})
    site = Site()
    bundle = hunt(out, [], "--openapi", path, "--base-url", site.url, "--cases", 1, status=0)
    assert [each.path for each in site.requests] == ["/fine"]
    assert bundle.summary["workload"]["skipped"] == {
        "no value was found for a schema": 1, "no text was found for a pattern": 1,
        "a value would be nested more than 12 levels deep": 1,
        "a body's media type is not one that snag writes": 1,
        "an array needs more than 1000 items": 1}
    for line in ("covered 1 of 6 operations (16%)", "5 of them had no request: POST /bounds, ",
                 "skipped 1 time: no text was found for a pattern"):
        assert line in bundle.result.stderr


def test_a_seed_gives_the_same_requests(tmp_path, out):
    path = describe(tmp_path, {"/a": posting({"type": "array", "items": {"type": "string"}})})
    first, again, other = ([each.body for each in hunt_judged(path, out, 2, seed)[0].requests]
                           for seed in (1, 1, 2))
    assert first == again != other


def test_requests_that_showed_something_new_are_taken_up_again_and_varied(tmp_path, out):
    path = describe(tmp_path, {"/a": posting({"type": "string", "format": "uuid"})})
    site = Site(lambda request: (202 if request.body.startswith(b'"ab') else 200, {}))
    bundle = hunt(out, [], "--openapi", path, "--base-url", site.url, "--cases", 12,
                  "--skip-oracle", "delivery", status=0)
    bodies = [each.body for each in site.requests]
    novel = next(body for body in bodies if body.startswith(b'"ab'))
    lead_ups = [tuple(bodies[at - 30:at]) for at, body in enumerate(bodies) if body == novel]
    assert bundle.summary["kept"] == 2 and len(set(lead_ups)) > 1
    assert len(set(lead_ups[0]) & set(lead_ups[-1])) > 20


def test_the_host_that_a_description_names_gets_nothing(tmp_path, out):
    named, given = Site(), Site()
    path = describe(tmp_path, {"/a": {"get": {}}},
                    servers=[{"url": named.url + "/{v}", "variables": {"v": {"default": "v2"}}}])
    for url in given.url, given.url + "/own":
        hunt(out, [], "--openapi", path, "--base-url", url, "--cases", 1, status=0)
    assert named.requests == [] and [each.path for each in given.requests] == ["/v2/a", "/own/a"]
