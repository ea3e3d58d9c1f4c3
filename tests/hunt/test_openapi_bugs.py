"""Each oracle and mutator of --openapi finds its planted bug, and the sound samples have none."""

import pytest

from hunt.helper import LIBRARY, SAMPLES, hunt, hunt_server, sample, shell, words
from hunt.samples.shop import Shop
from support.waiting import wait_for_listener

GATEWAY = ("--openapi", SAMPLES / "gateway.yaml", "--mutate-spec", "--faults", "none")
MUTATORS = ["path-extension", "null-in-enum", "misplaced-max-length", "flip-style",
            "require-missing", "swap-type"]


def adding(**book):
    return {"request": "POST /books", "type": "application/json", "body": {"title": "a", **book}}


@pytest.fixture
def with_shop():
    shop = Shop().start()
    return {"SHOP_PORT": str(shop.port), "SHOP_TIMEOUT_S": "30"}


@pytest.mark.parametrize("bug, expect, actions", [
    ("long-title", "server signal SIGABRT at POST /books", [adding(title="a" * 21)]),
    ("no-null", "refusal at POST /books", [adding(pages=None)]),
    ("text-pages", "bad-response at POST /books", [adding(pages=1000)]),
    ("stale-list", "server-error at GET /books",
     [adding(), {"request": "DELETE /books/{id}", "path": {"id": 1}}, {"request": "GET /books"}]),
    ("one-read", "delivery at POST /books", [{**adding(), "delivery": "split"}]),
])
def test_a_bug_is_found_and_shrunk_to_its_minimum(out, bug, expect, actions):
    bundle = hunt_server(out, f"library {bug}", *LIBRARY, "--faults", "none", "--cases", 3)
    assert list(bundle.confirmed) == [expect]
    assert bundle.confirmed[expect]["actions"] == actions


def test_a_hang_is_found_and_shrunk(out, start, port):
    start(*sample("library", "zero-limit"), env={"PORT": str(port)})
    wait_for_listener(port)
    bundle = hunt(out, [], *LIBRARY, "--base-url", f"http://127.0.0.1:{port}", "--cases", 2,
                  "--case-time", "1s", "--workers", 2)
    assert "no faults, since only a --server or a --service can have them" in bundle.result.stderr
    assert bundle.confirmed["hang at GET /books"]["actions"] == [
        {"request": "GET /books", "query": {"limit": 0}}]


@pytest.mark.parametrize("bug, fault, expect", [
    ("fragile", "reset", "server signal SIGABRT"), ("no-timeout", "hang", "hang"),
    ("stays-broken", "reset", "recovery")])
def test_a_server_must_outlive_the_faults_of_its_dependency(out, with_shop, bug, fault, expect):
    bundle = hunt_server(out, f"library {bug}", *LIBRARY, "--faults", fault, "--cases", 2,
                         "--case-time", "2s", "--workers", 2, env=with_shop)
    finding = bundle.confirmed[f"{expect} at GET /prices"]
    assert finding["actions"] == [{"request": "GET /prices"}]
    rule, = words(finding)
    assert {"side=client", "path=/prices", f"cut={fault}"} <= rule


def test_the_server_may_be_a_service(out, with_shop, port):
    bundle = hunt(out, [], *LIBRARY, "--service", "api=exec " + shell(sample("library", "fragile")),
                  "--base-url", f"http://127.0.0.1:{port}", "--faults", "reset", "--cases", 2,
                  env={**with_shop, "PORT": str(port)})
    assert bundle.only["expect"] == "server signal SIGABRT at GET /prices"
    assert bundle.only["actions"] == [{"request": "GET /prices"}]


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_sound_samples_have_no_finding(out, with_shop, seed):
    bundle = hunt_server(out, "library", *LIBRARY, "--faults", "reset,close,status", "--cases", 12,
                         env=with_shop, seed=seed, status=0)
    counts = bundle.summary["workload"]
    assert bundle.findings == [] and counts["coverage"] == 1 and counts["statuses"]["503"]
    bundle = hunt_server(out, "gateway", *GATEWAY, "--cases", 8, seed=seed, status=0)
    assert bundle.findings == [] and list(bundle.summary["workload"]["statuses"]) == ["204"]


def test_each_mutator_brings_out_its_bug_and_is_named(out):
    bundle = hunt_server(out, " ".join(["gateway", *MUTATORS]), *GATEWAY, "--cases", 12, seed=2)
    found = {}
    for finding in bundle.findings:
        mutation, request = finding["actions"]
        assert f"({mutation['mutate']})" in finding["steps"][0]
        found[mutation["mutate"]] = request.get("query") or request["body"]
    assert found == {
        "path-extension": {}, "null-in-enum": {"genre": None}, "flip-style": {"sizes": [0, 0]},
        "misplaced-max-length": {"tags": ["new"] * 4}, "require-missing": {"snag_missing": ""},
        "swap-type": {"sizes": ["a"]}}


def test_a_description_that_is_declined_is_no_finding(out):
    bundle = hunt_server(out, "gateway picky", *GATEWAY, "--cases", 12, seed=2, status=0)
    counts = bundle.summary["workload"]
    assert bundle.findings == [] and 0 < counts["descriptions"]["declined"] < 11
    assert "the server declined" in bundle.result.stderr


def test_a_crash_on_a_mutated_description_is_a_finding(out):
    server = "grep -q snag_missing $SNAG_OPENAPI && kill -SEGV $$; exec "
    bundle = hunt(out, [], *GATEWAY, "--server", server + shell(sample("gateway")), "--cases", 12,
                  seed=2)
    assert bundle.only["expect"] == "server signal SIGSEGV"
    assert [each["mutate"] for each in bundle.only["actions"]] == ["require-missing"]


def test_an_oracle_can_be_switched_off(out):
    bundle = hunt_server(out, "library no-null", *LIBRARY, "--faults", "none", "--cases", 2,
                         "--skip-oracle", "delivery,refusal", status=0)
    assert bundle.summary["workload"]["statuses"]["422"]
