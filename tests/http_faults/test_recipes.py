"""The rules for HTTP in docs/recipes.md do what the page says."""

import json

import pytest
import requests

from support.processes import run
from support.recipes import recipe
from support.site import HELLO, JSON


@pytest.fixture
def add_recipe(cli):
    """Runs the page's `snag add` line for that id, aimed at a path that the test's server has."""
    return lambda name, path: cli(*recipe(f"add {name}", path=path))


def test_retry(add_recipe, snag, node):
    add_recipe("flaky", "/hello")
    result = run("curl", "-sf", "--retry", "3", node.url("/hello"))
    assert result.stdout.encode() == HELLO
    stats = snag.stats()["rules"]["flaky"]
    assert (stats["matched"], stats["applied"]) == (3, 2)


@pytest.mark.parametrize("name, path", [("silent", "/hello"), ("stalled", "/files/1MB")])
def test_timeout(add_recipe, node, name, path):
    add_recipe(name, path)
    with pytest.raises(requests.RequestException, match="Read timed out"):
        requests.get(node.url(path), timeout=0.3)


def test_a_trickle_outlasts_a_read_timeout(add_recipe, node):
    add_recipe("trickle", "/files/1MB")
    result = run("curl", "-so", "/dev/null", "-w", "%{size_download}", "--max-time", "1",
                 node.url("/files/1MB"))
    assert result.returncode == 28 and 0 < int(result.stdout) <= 3


def test_idempotency(add_recipe, streaming_server):
    add_recipe("lost-receipt", "/charge")
    with pytest.raises(ConnectionResetError):
        streaming_server.request("/charge", "POST")
    assert streaming_server.request("/charge", "POST").body == b"2"


def test_corrupt_json(add_recipe, node):
    add_recipe("odd-data", "/json")
    documents = [json.loads(node.request("/json").body) for _ in range(30)]
    assert any(document != json.loads(JSON) for document in documents)
    add_recipe("broken-json", "/json")
    with pytest.raises(ValueError):
        json.loads(node.request("/json").body)
