"""The routes of the rules and the state, and the form of refusals."""

import http.client
import itertools
import shlex
import time
from urllib.parse import quote

import pytest

from api.wire import assert_refused
from support.ports import dial
from support.waiting import wait_until

SLOW = {"id": "slow", "port": 8080, "steps": [{"delay": "200ms"}]}


def ids(api):
    return [rule["id"] for rule in api.get("/v1/rules")["rules"]]


@pytest.mark.parametrize("spelling", [
    {"port": 8080, "delay": "0.2s"},
    {"words": "port=8080 delay=200ms"},
    {"words": ["port=8080", "delay=200ms"]},
    SLOW,
    b'\xef\xbb\xbf{\r\n"port": 8080,\r\n"delay": "200ms"\r\n}\r\n',
])
def test_every_spelling_gives_the_canonical_rule(api, spelling):
    response = api("PUT", "/v1/rules/slow", spelling)
    assert (response.status, response.json) == (201, SLOW)
    assert api.get("/v1/rules/slow") == SLOW


def test_rules_keep_their_order_through_changes(api):
    for name in "abc":
        api("PUT", f"/v1/rules/{name}", {"delay": "1s"})
    assert api("PUT", "/v1/rules/a", {"cut": "reset"}).status == 200
    assert api("DELETE", "/v1/rules/b").status == 204
    assert ids(api) == ["a", "c"]
    assert api("DELETE", "/v1/rules").status == 204
    assert ids(api) == []


def test_a_rule_is_added_or_replaced_in_a_place(api):
    api("PUT", "/v1/rules", [{"id": name, "delay": "1s"} for name in "ab"])
    assert api("POST", "/v1/rules?before=b", {"id": "c", "delay": "1s"}).status == 201
    assert api("PUT", "/v1/rules/d?before=a", {"delay": "1s"}).status == 201
    assert ids(api) == list("dacb")
    assert api("PUT", "/v1/rules/d?before=b", {"delay": "2s"}).json["steps"] == [{"delay": "2s"}]
    assert ids(api) == list("acdb")


def test_a_rule_moves_to_any_place(api):
    for name, before in itertools.product("abc", [*"abc", None]):
        api("PUT", "/v1/rules", [{"id": each, "delay": "1s"} for each in "abc"])
        assert api("PATCH", f"/v1/rules/{name}", {"before": before}).json["id"] == name
        rest = [each for each in "abc" if each != name]
        place = "abc".index(name) if before == name else [*rest, None].index(before)
        assert ids(api) == [*rest[:place], name, *rest[place:]]


@pytest.mark.parametrize("method, body", [
    ("PUT", {"delay": "2s"}), ("PATCH", {"probability": 0.5}), ("DELETE", None)])
def test_if_match_keeps_a_change_from_overwriting_another(api, method, body):
    route = "/v1/rules/slow"
    old = api("PUT", route, SLOW).headers["ETag"]
    assert api("GET", f"{route}?format=words").headers["ETag"] == old
    switched = api("PATCH", route, {"enabled": False})
    assert_refused(api(method, route, body, {"If-Match": old}), 412, "slow", "changed")
    assert api.get(route) == switched.json

    assert api(method, route, body, {"If-Match": f"{old}, {switched.headers['ETag']}"}).status < 300
    assert api("GET", route).json != switched.json


def test_if_match_brings_no_rule_back_and_is_never_ignored(api):
    assert_refused(api("PUT", "/v1/rules/slow", SLOW, {"If-Match": "*"}), 412, "removed")
    assert_refused(api("PUT", "/v1/rules", [SLOW], {"If-Match": '"0"'}), 400, "If-Match")
    assert ids(api) == []


def test_a_dry_run_answers_and_changes_nothing(api):
    before = api.get("/v1/state")
    response = api("PUT", "/v1/rules/slow?dry_run=yes", {"words": "port=8080 delay=0.2s"})
    assert (response.status, response.json) == (200, SLOW)
    assert_refused(api("POST", "/v1/rules?dry_run=yes", {"delay": "soon"}), 400, "delay")
    assert (ids(api), api.get("/v1/state")) == ([], before)


def test_post_takes_the_first_free_name_and_never_replaces(api):
    api("PUT", "/v1/rules/rule-2", {"delay": "1s"})
    assert [api("POST", "/v1/rules", {"delay": "2s"}).json["id"] for _ in "12"] == [
        "rule-1", "rule-3"]
    assert_refused(api("POST", "/v1/rules", {"id": "rule-2", "cut": "reset"}), 409, "rule-2")
    assert api.get("/v1/rules/rule-2")["steps"] == [{"delay": "1s"}]


def test_an_id_may_hold_what_a_url_must_encode(api):
    name = "pay#refund? 50% + café"
    route = "/v1/rules/" + quote(name, safe="")
    assert api("PUT", route, {"delay": "1s"}).json["id"] == name
    assert list(api.get("/v1/stats")["rules"]) == [name]
    assert api("DELETE", route).status == 204


def test_what_is_returned_is_accepted(api):
    api("PUT", "/v1/rules", {"seed": 7, "metadata": {"owner": "qa"}, "rules": [
        {"words": r"path=/v probability=0.1 status=500 body=\xff\x00 count=2 then pass"}, SLOW]})
    document = api.get("/v1/rules")
    assert (document["seed"], document["metadata"]) == ("7", {"owner": "qa"})
    assert api("PUT", "/v1/rules", document).json == document
    assert api("PUT", "/v1/rules", api.get("/v1/rules?format=words")).json == document
    state = api.get("/v1/state")
    assert api("PATCH", "/v1/state", state).json == state


def test_a_probability_comes_back_as_it_was_typed(api):
    api("PUT", "/v1/rules/a", {"probability": 0.25, "delay": "1s"})
    assert '"probability": 0.1,' in api("PATCH", "/v1/rules/a", {"probability": 0.1}).text
    assert api("PATCH", "/v1/rules/a", {"probability": 1e-9}).json["probability"] == 1e-9


def test_replacing_all_without_a_seed_keeps_it(api):
    api("PATCH", "/v1/state", {"seed": "kept"})
    assert api("PUT", "/v1/rules", [SLOW]).json == {"seed": "kept", "rules": [SLOW]}


def test_rules_come_as_ini_and_as_words(api):
    api("PUT", "/v1/rules/slow", SLOW)
    for route in ("/v1/rules", "/v1/rules/slow"):
        assert "[slow]\nport = 8080\n" in api.get(f"{route}?format=ini")
    words = api.get("/v1/rules/slow?format=words")
    assert words["words"] == "port=8080 delay=200ms"
    assert shlex.split(words["command"]) == ["snag", "add", "slow", "port=8080", "delay=200ms"]


def test_a_bad_rule_is_refused_with_its_place(api):
    api("PUT", "/v1/rules/slow", SLOW)
    version = api.get("/v1/state")["rules_version"]
    response = api("PUT", "/v1/rules", [{"id": "x", "steps": [{"pass": True}, {"delay": 5}]}])
    assert_refused(response, 400, "delay")
    assert (response.json["rule"], response.json["key"], response.json["step"]) == ("x", "delay", 2)
    assert api.get("/v1/rules")["rules"] == [SLOW]
    assert api.get("/v1/state")["rules_version"] == version


@pytest.mark.parametrize("method, target, body, status, word", [
    ("GET", "/v2/rules", None, 404, "/v2/rules"),
    ("GET", "/v1/rules/", None, 404, "no route"),
    ("GET", "/v1/rules/absent", None, 404, "absent"),
    ("GET", "/v1/rules/%1b%ff", None, 404, r"\x1b\xff"),
    ("PATCH", "/v1/rules/absent", {}, 404, "absent"),
    ("DELETE", "/v1/rules/absent", None, 404, "absent"),
    ("DELETE", "/v1/rules/", None, 404, "no route"),
    ("DELETE", "/v1/rules/slow%00x", None, 400, "NUL"),
    ("DELETE", "/v1/rules?id=slow", None, 400, "'id'"),
    ("DELETE", "/v1/connections/x", None, 404, "'x'"),
    ("POST", "/v1/stats", {}, 405, "GET, DELETE"),
    ("OPTIONS", "/v1/state", None, 405, "GET, PATCH"),
    ("GET", "/v1/rules?fromat=ini", None, 400, "fromat"),
    ("GET", "/v1/rules?format=xml", None, 400, "xml"),
    ("GET", "/v1/rules?format=ini&format=words", None, 400, "twice"),
    ("GET", "/v1/rules?format", None, 400, "NAME=VALUE"),
    ("GET", "/v1/connections?limit=0", None, 400, "limit"),
    ("GET", "/v1/connections?limit=10001", None, 400, "10000"),
    ("GET", "/v1/connections?offset=-1", None, 400, "offset"),
    ("GET", "/v1/connections?order=random", None, 400, "newest"),
    ("GET", "/v1/connections?ids=1,x", None, 400, "ids"),
    ("GET", "/v1/connections?ids=1" + ",1" * 100, None, 400, "100"),
    ("GET", "/v1/connections?search=" + "x" * 257, None, 400, "256"),
    ("POST", "/v1/rules?before=absent", {"delay": "1s"}, 404, "absent"),
    ("POST", "/v1/rules?dry_run=maybe", {"delay": "1s"}, 400, "dry_run"),
    ("PUT", "/v1/rules?before=slow", [], 400, "'before'"),
    ("PATCH", "/v1/rules/slow", {"enabled": False, "before": "absent"}, 404, "absent"),
    ("PATCH", "/v1/rules/slow", {"before": 1}, 400, "before"),
    ("GET", "/v1/events?backlog=201", None, 400, "200"),
    ("GET", "/v1/chaos?probability=7", None, 400, "probability"),
    ("PUT", "/v1/rules", b"", 400, "body"),
    ("PUT", "/v1/rules", b'{\n"rules": [,]}', 400, "line 2"),
    ("PUT", "/v1/rules/a", b'{"delay": "1s", "delay": "2s"}', 400, "duplicate"),
    ("PUT", "/v1/rules/a", b'{"body": "\xff"}', 400, "JSON"),
    ("PUT", "/v1/rules/a", {"id": "b", "delay": "1s"}, 400, "id"),
    ("PATCH", "/v1/rules/slow", {"delay": "1s"}, 400, "PUT"),
    ("PATCH", "/v1/rules/slow", [], 400, "object"),
    ("PATCH", "/v1/rules/slow", {"enabled": "perhaps"}, 400, "enabled"),
    ("PATCH", "/v1/state", [], 400, "object"),
    ("PATCH", "/v1/state", {"enabled": False, "sead": 1}, 400, "sead"),
    ("PATCH", "/v1/state", {"enabled": 0}, 400, "enabled"),
    ("PATCH", "/v1/state", {"enabled": False, "spike": "soon"}, 400, "spike"),
    ("PATCH", "/v1/state", {"spike": "1s\0"}, 400, "spike"),
    ("PATCH", "/v1/state", {"spike": True, "seed": []}, 400, "seed"),
    ("PATCH", "/v1/state", {"seed": None}, 400, "seed"),
])
def test_a_refusal_names_its_cause_and_changes_nothing(api, method, target, body, status, word):
    api("PUT", "/v1/rules/slow", SLOW)
    before = api.get("/v1/state")
    assert_refused(api(method, target, body), status, word)
    assert api.get("/v1/state") == before


def test_one_connection_serves_many_requests(snag):
    connection = http.client.HTTPConnection("snag")
    with dial(snag.socket) as connection.sock:
        for method, status in [("GET", 200), ("HEAD", 200), ("PATCH", 405), ("DELETE", 204),
                               ("GET", 200)]:
            connection.request(method, "/v1/rules")
            response = connection.getresponse()
            response.read()
            assert (response.status, response.will_close) == (status, False)


def test_a_spike_counts_down_and_can_be_cancelled(api):
    assert 25 < api("PATCH", "/v1/state", {"spike": True}).json["spike_remaining_s"] <= 30
    assert api("PATCH", "/v1/state", {"seed": 5}).json["spike"]
    assert not api("PATCH", "/v1/state", {"spike": False}).json["spike"]
    api("PATCH", "/v1/state", {"spike": "50ms"})
    wait_until(lambda: not api.get("/v1/state")["spike"], "the spike's end")


def test_each_rule_has_a_state(api):
    api("PUT", "/v1/rules", [{"id": name, "delay": "1s", **keys} for name, keys in {
        "on": {}, "off": {"enabled": False}, "waiting": {"start": "1h"},
        "done": {"duration": "1ms"}}.items()])
    time.sleep(0.002)
    rules = api.get("/v1/stats")["rules"]
    assert [rule["state"] for rule in rules.values()] == list(rules)
    assert [rule["step"] for rule in rules.values()] == [1, 1, 1, None]
    api("PATCH", "/v1/state", {"enabled": False})
    assert {rule["state"] for rule in api.get("/v1/stats")["rules"].values()} == {"off"}


def test_reference_data(api):
    assert "delay" in [key["name"] for key in api.get("/v1/keys")["keys"]]
    assert api.get("/v1/capabilities")["adapter"] == "snag"
    assert api.get("/v1/chaos")["probability"] == 0.1
    chaos = api.get("/v1/chaos?probability=20%25&match=exclude_path%3D/health&faults=status")
    assert (chaos["probability"], chaos["exclude_path"]) == (0.2, "/health")
    assert api("PUT", "/v1/rules/chaos", chaos).json == chaos
