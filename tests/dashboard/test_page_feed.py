"""The feed of events, and finding things in it."""

import gzip

import pytest

from support.build import PYTHON
from support.processes import run
from support.waiting import wait_until
from tls.harness import HOSTS


def post_compressed(server, path):
    server.request(path, "POST", gzip.compress(b"{}"), {"Content-Encoding": "gzip"})


def test_the_feed_filters_pauses_and_gives_reasons(page, snag, node):
    snag.add(id="outage", path="/json", status=503)
    snag.add(id="edit", path="/echo", stream="up", replace="/a/b/")
    node.request("/json")
    post_compressed(node, "/echo")
    skipped = wait_until(lambda: [each for each in snag.events() if each["type"] == "skipped"])
    page.wait_for_text("#feed [data-type=skipped] .reason", skipped[0]["reason"])

    page.type("#feed-filter", "OUTAGE get")
    assert page.texts("#feed .subject") == ["GET /json"]
    page.choose("#feed-type", "Skipped")
    assert page.texts("#no-events") == ["Nothing matches the filter."]
    page.choose("#feed-type", "Applied")

    page.click("#feed-pause")
    node.request("/json")
    page.wait_for_text("[data-id=outage] [data-counter=applied]", "2 applied")
    assert len(page.texts("#feed li")) == 1
    page.click("#feed-pause")
    page.wait_for_count("#feed li", 2)


def test_a_skipped_counter_leads_to_its_reason_even_after_a_reload(page, snag, node):
    snag.add(id="edit", path="/echo", stream="up", replace="/a/b/")
    snag.add(id="outage", path="/json", status=503)
    post_compressed(node, "/echo")
    for _ in range(210):
        node.request("/json")
    page.browser.refresh()
    page.click("[aria-label='Why edit was skipped']")
    page.wait_for_count("#feed li", 1)
    assert page.shows("#feed .reason")
    assert not page.shows("[aria-label='Why outage was skipped']")


def test_why_lists_the_reasons_of_that_rule_alone(page, snag, node):
    for name in ("rule-1", "rule-10", "not rule-1"):
        snag.add(id=name, path="/echo", stream="up", replace="/a/b/")
    post_compressed(node, "/echo")
    page.wait_for_count("#feed [data-type=skipped]", 3)
    page.click("[aria-label='Why rule-1 was skipped']")
    assert page.texts("#feed .rule-name") == ["rule-1"]
    page.click("#feed-all")
    assert len(page.texts("#feed li")) == 3


def test_the_filter_finds_statuses_effects_and_globs(page, snag, node):
    snag.add(id="outage", path="/api/*", status=503)
    snag.add(id="other", path="/orders/*", status=500)
    snag.add(id="edit", path="/echo", stream="up", mutate_json=1)
    node.request("/api/users")
    node.request("/orders/15031")
    post_compressed(node, "/echo")
    page.wait_for_count("#feed li", 3)
    assert "status 503" in page.texts("#feed .tag")
    for search, subjects in {"503": ["GET /api/users"], "mutate_json": ["POST /echo"],
                             "/api/*": ["GET /api/users"], "/o*1 500": ["GET /orders/15031"],
                             "#2": ["GET /orders/15031"], "(": []}.items():
        page.type("#feed-filter", search)
        assert page.texts("#feed .subject") == subjects, search


def test_older_events_come_without_scrolling_the_page(page, snag, node):
    page.emulate(height=300)
    snag.add(status=503)
    for number in range(201):
        node.request(f"/{number}")
    page.wait_for_text("#feed .subject", "/200")
    page.wait_for_text("[data-counter=applied]", "201")
    page.point_at("#feed-older")
    before = page.run("return scrollY")
    page.actions().click().perform()
    assert len(page.texts("#feed li")) == 200
    assert page.run("return scrollY") <= before


def test_a_path_that_is_cut_short_has_a_mark(page, snag, node):
    snag.add(status=503)
    for size in (158, 200):
        node.request("/" + "a" * size)
    page.wait_for_count("#feed li", 2)
    assert page.texts("#feed .subject") == [f"GET /{'a' * 158}…", f"GET /{'a' * 158}"]


def test_commands_and_their_protocol(page, snag, redis, connect):
    snag.add("command=INCR* delay=1ms")
    connect(redis.address).send(b"*2\r\n$4\r\nincr\r\n$6\r\nsecret\r\n")
    page.wait_for_text("#feed .subject", "INCR")
    assert page.texts("#feed .source") == ["redis · redis-server"]
    page.wait_for_text("#connections tr", "redis shim")


@pytest.mark.parametrize("daemon_options", [["--tls"]])
def test_grpc_methods_and_statuses(page, snag, plain_servers):
    address = plain_servers.new_address()
    program = [PYTHON, HOSTS / "calls.py"]
    plain_servers.launch("grpc", address, [*program, "serve", address[1]])
    snag.add("path=/shop.Till/Pay grpc_status=UNAVAILABLE")
    run(*program, "call", address[1], "Pay", env=snag.environment(), check=True)
    page.wait_for_text("#feed .subject", "gRPC /shop.Till/Pay")
    page.type("#feed-filter", "unavailable h2")
    assert page.texts("#feed .tag") == ["grpc_status UNAVAILABLE"]
