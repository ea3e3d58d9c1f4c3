"""Descriptions as people save them, and bad ones."""

import json
import socket
import time

import pytest
import yaml

from hunt.helper import SAMPLES, Site, hunt

CLEAN = (SAMPLES / "library.yaml").read_text()
AS_JSON = json.dumps(yaml.safe_load(CLEAN), indent="\t")
BOOK = '{$ref: "#/components/schemas/Book"}'
HEAD = "openapi: 3.1.0\npaths:\n  /a:\n    get:\n"
PARAMETER = HEAD + "      parameters:\n        - {name: n, in: query, schema: %s}\n"


def requests_from(path, out):
    site = Site()
    hunt(out, [], "--openapi", path, "--base-url", site.url, "--cases", 2, status=0)
    return [(each.method, each.target, each.body) for each in site.requests]


@pytest.fixture(scope="module")
def clean_requests(tmp_path_factory):
    return requests_from(SAMPLES / "library.yaml", tmp_path_factory.mktemp("out"))


@pytest.mark.parametrize("content", [
    pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), id="Windows"),
    pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
    pytest.param(f"---\n{CLEAN}...\n---\n".replace('"200"', "200").replace("3.0.3", "3.0").encode(),
                 id="unquoted"),
    pytest.param(CLEAN.replace(BOOK, f"&book {BOOK}", 1)
                 .replace(f"schema: {BOOK}", "schema: {<<: *book}").encode(), id="anchors"),
    pytest.param(AS_JSON.encode("utf-8-sig"), id="JSON"),
    pytest.param(AS_JSON.encode("utf-16"), id="JSON in UTF-16"),
])
def test_a_file_as_it_was_saved_gives_the_same_requests(tmp_path, out, clean_requests, content):
    (tmp_path / "api").write_bytes(content)
    assert requests_from(tmp_path / "api", out) == clean_requests != []


def test_references_lead_into_other_files_and_back(tmp_path, out, clean_requests):
    root = yaml.safe_load(CLEAN)
    book = root["components"]["schemas"]["Book"]
    book["properties"]["sequel"] = {"$ref": "../api.json#/components/schemas/Book"}
    root["components"]["schemas"]["Book"] = {"$ref": "my%20parts/book.json"}
    (tmp_path / "my parts").mkdir()
    (tmp_path / "my parts/book.json").write_text(json.dumps(book))
    (tmp_path / "api.json").write_text(json.dumps(root))
    assert requests_from(tmp_path / "api.json", out) == clean_requests


def refusal_of(tmp_path, out, text):
    (tmp_path / "api.yaml").write_text(text)
    result = hunt(out, [], "--openapi", tmp_path / "api.yaml", "--server", f"touch {tmp_path}/ran",
                  status=2).result
    assert not out.exists() and not (tmp_path / "ran").exists()
    return result.stderr.replace(f"{tmp_path}/", "")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
SCHEMA_PLACE = "api.yaml: at #/paths/~1a/get/parameters/0/schema: "


@pytest.mark.parametrize("text, message", [
    ("", "api.yaml is empty"),
    (HEAD + "\tsummary: a\n", "api.yaml:5:1: found character that cannot start any token"),
    ('{"openapi": "3.1.0",\n "paths": {"/a" {}}}', "api.yaml:2:17: "),
    (HEAD + "      tags: []\n  /a: {}\n", "api.yaml:6:3: this key is given twice: /a"),
    (HEAD + "      tags: *none\n", "api.yaml:5:13: no complete anchor above is named none"),
    ("a: 1\n---\nb: 2\n", "api.yaml:3:1: a second document begins here"),
    ("swagger: '2.0'\n", "api.yaml is Swagger 2; convert it"),
    ("openapi: 3.2.0\n", "api.yaml: at #/openapi: a description must say 3.0.x or 3.1.x"),
    ("openapi: 3.1.0\npaths: {}\n", "api.yaml: it has no operation"),
    ("openapi: 3.1.0\npaths: {'/a/{id}': {get: {}}}\n",
     "at #/paths/~1a~1{id}/get: no path parameter is named id"),
    (HEAD + "      parameters: [{name: n, in: body}]\n", "at #/paths/~1a/get/parameters/0: a "),
    (HEAD + "      parameters: [{name: n, in: query, style: label}]\n", "style label is not one"),
    (PARAMETER % "{type: int}", SCHEMA_PLACE + "type int must be string, number"),
    (PARAMETER % "{minimum: '3'}", SCHEMA_PLACE + "minimum must be a number"),
    (PARAMETER % "{$ref: '#/gone'}", SCHEMA_PLACE + "$ref #/gone leads nowhere"),
    (PARAMETER % "{$ref: gone.yaml}", SCHEMA_PLACE + "gone.yaml: No such file"),
    (PARAMETER % '{$ref: "#/\\e[2J"}', "$ref #/\\x1b[2J leads nowhere"),
    pytest.param("[" * 100000, "nested more deeply than the limit of 200 levels", id="deep"),
    pytest.param(LAUGHS, "limit of 128MiB", id="laughs"),
    pytest.param("#" * (33 << 20), "limit of 32MiB", id="long"),
    pytest.param(json.dumps({"openapi": "3.1.0", "paths": {f"/{i}": {"get": {}}
                                                           for i in range(10001)}}),
                 "more than the limit of 10000 operations", id="many"),
])
def test_a_bad_description_is_refused_with_its_place(tmp_path, out, text, message):
    started = time.monotonic()
    assert message in refusal_of(tmp_path, out, text)
    assert time.monotonic() - started < 20


def test_nothing_is_fetched(tmp_path, out):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.yaml"
        said = refusal_of(tmp_path, out, PARAMETER % f"{{$ref: '{url}'}}")
        assert f"{SCHEMA_PLACE}$ref {url} is not fetched" in said
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
