"""What the page shows of real traffic."""

import pytest
from selenium.webdriver.common.keys import Keys

from support.build import PYTHON
from support.waiting import wait_until

MARKUP = "<img/src=x/onerror=document.title='run'>"
MARKUP_ID = "<img><i>id"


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


def test_the_chart_of_faults_counts_faults_and_not_their_effects(page, snag, node):
    snag.add("status=503 delay=1ms set_header='A: b'")
    node.request()
    page.find("#chart-faults g[data-kind=status]")
    assert page.find("#chart-faults svg").get_attribute("aria-label").endswith("at most 1")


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
