"""What the page shows of real traffic."""

import gzip

import pytest
from selenium.webdriver.common.keys import Keys

from support.build import PYTHON
from support.peer import RESET
from support.waiting import wait_until

MARKUP = "<img/src=x/onerror=document.title='run'>"
MARKUP_ID = "<img><i>id"


def test_cutting_a_connection_resets_that_one(page, snag, redis, connect):
    snag.add(id="slow", delay="1ms")
    victim, bystander = connect(redis.address), connect(redis.address)
    victim.send(b"PING\r\n")
    victim.wait_for_text(b"PONG")
    peer = f"127.0.0.1:{victim.sock.getsockname()[1]}"
    row = page.wait_for_text("#connections tr", "7 B")
    assert all(part in row for part in (peer, "redis-server", str(redis.process.pid), "slow"))

    page.click(f"[aria-label='Cut {peer}']")
    assert victim.wait_for_end() == RESET
    bystander.send(b"PING\r\n")
    bystander.wait_for_text(b"PONG")
    page.wait_for_count("#connections tr", 1)
    page.wait_for_text("#feed [data-type=cut]", peer)


def test_markup_stays_text(page, snag, node, port, servers, tmp_path, connect):
    snag.add(id=MARKUP_ID, path=f"/{MARKUP}", status=503)
    assert node.request(f"/{MARKUP}").status == 503
    program = tmp_path / "<i>name"
    program.symlink_to(PYTHON)
    command = [program, "-m", "http.server", "-b", "127.0.0.1", port]
    connect(servers.launch("named", ("127.0.0.1", port), command).address)

    page.wait_for_text("#feed .subject", f"GET /{MARKUP}")
    page.wait_for_text(".rule h3", MARKUP_ID)
    page.wait_for_text(".rule .word", MARKUP)
    page.wait_for_text("#processes li", "<i>name")
    page.wait_for_text("#connections td", "<i>name")
    assert page.run("return document.querySelectorAll('main img, main i').length") == 0
    assert page.browser.title == "snag"


def test_the_feed_filters_pauses_and_gives_reasons(page, snag, node):
    snag.add(id="outage", path="/json", status=503)
    snag.add(id="edit", path="/echo", stream="up", replace="/a/b/")
    node.request("/json")
    node.request("/echo", "POST", gzip.compress(b"a"), {"Content-Encoding": "gzip"})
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
    node.request("/echo", "POST", gzip.compress(b"a"), {"Content-Encoding": "gzip"})
    for _ in range(210):
        node.request("/json")
    page.browser.refresh()
    page.click("[aria-label='Why edit was skipped']")
    page.wait_for_count("#feed li", 1)
    assert page.shows("#feed .reason")
    assert not page.shows("[aria-label='Why outage was skipped']")


def test_history_and_the_feed_outlast_a_reload(page, snag, node):
    snag.add(status=503)
    for _ in range(5):
        node.request()
    page.wait_for_text("#chart-faults .chart-note", "5 in all")
    page.find("#chart-faults g[data-kind=status]")
    page.wait_for_text("#chart-faults .legend", "status 0")
    peak = page.find("#chart-faults svg").get_attribute("aria-label")
    assert not peak.endswith(" 0")

    page.browser.refresh()
    page.wait_for_text("#link", "Live")
    assert page.find("#chart-faults svg").get_attribute("aria-label") == peak
    page.wait_for_count("#feed li", 5)


def test_each_effect_has_the_hue_of_its_row(page, snag):
    hues = {key["name"]: key["hue"] for key in snag.request("GET", "/v1/keys")["keys"]
            if key["effect"]}
    assert hues["jitter"] == hues["delay"] != hues["cut"]
    snag.add("jitter=1ms cut=reset")
    for name in ("jitter", "cut"):
        word = page.find(f".word[data-kind={name}]")
        hue = page.run("return getComputedStyle(arguments[0]).getPropertyValue('--hue')", word)
        assert int(hue) == hues[name]


def test_resetting_the_counters(page, snag, node):
    snag.add(status=503)
    node.request()
    page.wait_for_text("#chart-requests .chart-note", "1 in all")
    page.click("#reset")
    page.wait_for_text("#chart-requests .chart-note", "0 in all")
    page.wait_for_text("[data-counter=applied]", "0 applied")


def test_the_seed_can_be_typed_while_the_page_updates(page, snag):
    assert page.find("#seed").get_attribute("value") == "7"
    page.type("#seed", "4")
    snag.add(delay="1s")
    page.find(".rule")
    page.press("2", Keys.ENTER)
    wait_until(lambda: snag.state()["seed"] == "42")


@pytest.mark.parametrize("width", [1280, 800, 390])
def test_new_kinds_of_fault_move_no_button(page, snag, node, width):
    effects = [{"status": 503}, {"delay": "1ms"}, {"set_header": "A: b"}, {"bandwidth": "1MB/s"},
               {"drip": "1kB/1ms"}, {"remove_header": "Date"}, {"body": "other"}]
    page.emulate(width=width)
    before = page.find("#preset-chaos").location
    for index, effect in enumerate(effects):
        snag.add(path=f"/{index}", **effect)
        node.request(f"/{index}")
    wait_until(lambda: len(page.texts("#chart-faults .legend li")) >= len(effects), "each kind")
    assert page.find("#preset-chaos").location == before
