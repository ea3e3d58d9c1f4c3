"""The page and its daemon: the token, reconnecting, the end of a run, and many tabs."""

import signal
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from dashboard.page import TOKEN, Page
from snag import Daemon
from support.build import PYTHON, SNAG
from support.waiting import wait_for_listener

# Once it has read a line, it makes requests for a rule to answer, and ends.
LAST_MOMENT = """
import http.client, socket
listener = socket.create_server(("127.0.0.1", 0))
client = http.client.HTTPConnection(*listener.getsockname())
input()
for number in range(130):
    client.request("GET", f"/item/{number}")
    client.getresponse().read()
"""


def test_it_reconnects_to_a_restarted_daemon(page, snag, dashboard_address):
    snag.add(id="before", delay="1s")
    page.find("[data-id=before]")
    snag.process.kill()
    page.find("#disconnected")
    assert page.texts("#link") == ["Reconnecting"]

    with Daemon("--token", TOKEN, dashboard=dashboard_address) as restarted:
        restarted.add(id="after", delay="1s")
        page.find("[data-id=after]")
        assert not page.shows("#disconnected") and not page.shows("[data-id=before]")
        page.wait_for_text("#restarted", "started again")


def test_a_rule_being_edited_outlasts_the_daemon(page, snag, dashboard_address):
    page.click("#new-rule")
    page.add_key("Effects", "delay", "1s")
    snag.close()
    page.click("#editor-save")
    page.wait_for_text("#editor-error", "cannot be reached")

    with Daemon("--token", TOKEN, dashboard=dashboard_address) as restarted:
        page.save_rule()
        assert restarted.rules()[0]["steps"] == [{"delay": "1s"}]


def test_a_frozen_daemon_counts_as_disconnected_and_no_event_is_lost(page, snag, node):
    snag.add(status=503)
    for number in range(210):  # more than the daemon would send again
        node.request(f"/{number}")
    page.wait_for_text("#feed .subject", "/209")
    snag.process.send_signal(signal.SIGSTOP)
    try:
        page.find("#disconnected")
    finally:
        snag.process.send_signal(signal.SIGCONT)
    page.wait_for_text("#link", "Live")
    assert not page.shows("#restarted")
    for path in ("/0", "/209"):
        page.type("#feed-filter", f"get {path}")
        assert page.texts("#feed .subject") == [f"GET {path}"]


@pytest.mark.parametrize("token", ["", "wrong", "%E2%80%9Cquoted%E2%80%9D"])
def test_without_the_token_it_shows_nothing_and_asks(page, snag, token):
    snag.add(id="private", delay="1s")
    page.open(token, state="Locked")
    assert "private" not in page.browser.page_source
    assert "No rules" not in page.find("body").text
    assert page.texts("#token-error") == ["The daemon refused that token." if token else ""]
    page.type("#token", "also wrong", Keys.ENTER)
    page.wait_for_text("#token-error", "refused")
    assert page.value("#token") == "also wrong"

    page.type("#token", f" {page.origin}/?token={TOKEN} ", Keys.ENTER)
    page.find("[data-id=private]")
    assert not page.shows("#locked")


def test_a_new_run_with_a_new_token_is_announced_and_the_feed_goes_on(
        page, snag, node, dashboard_address, servers):
    faults = "#feed [data-type=fault] .subject"
    snag.add(status=503)
    node.request("/before")
    page.find(faults)
    snag.process.terminate()
    snag.process.wait()
    with Daemon("--token", "another", "--rule", "status=500", dashboard=dashboard_address) as new:
        page.wait_for_text("#token-error", "started again")
        assert page.texts(faults) == ["GET /before"]
        servers.python(env=new.environment()).request("/after")
        page.type("#token", "another", Keys.ENTER)
        page.wait_for_text("#feed .subject", "/after")
        assert page.texts(faults) == ["GET /after", "GET /before"]
        page.wait_for_text("#feed .reason", "started again")


def test_the_record_of_a_run_stays_whole_and_searchable(browser, start, port, tmp_path):
    run = start(SNAG, "run", "--quiet", "--dashboard", f"127.0.0.1:{port}", "--token", TOKEN,
                "--socket", tmp_path / "s", "--rule", "side=client status=503",
                "--", PYTHON, "-c", LAST_MOMENT, stdin=subprocess.PIPE)
    wait_for_listener(port, run)
    page = Page(browser, f"http://127.0.0.1:{port}")
    page.emulate()
    page.open()
    page.find(".rule")
    page.wait_for_text("#processes li", "python")
    run.communicate(b"\n")

    page.wait_for_text("#chart-faults .chart-note", "130 in all")
    page.wait_for_text("[data-counter=applied]", "130 applied")
    assert page.texts("#link") == ["Ended"] and not page.shows("#welcome")
    page.find("#chart-faults g[data-kind=status]")
    page.wait_for_text("#feed .subject", "/item/129")
    page.click("#feed-older")
    assert len(page.texts("#feed li")) == 130
    page.type("#feed-filter", "/item/7")
    assert page.texts("#feed .subject") == ["GET /item/7"]

    page.click("[aria-label='CLI rule-1']")
    assert page.texts("#viewer-text") == ["snag add rule-1 side=client status=503"]
    page.press(Keys.ESCAPE)
    page.click("#export")
    page.wait_for_text("#viewer-text", "[rule-1]")
    assert not any(page.find(control).is_enabled() for control in ("#new-rule", ".rule .switch"))
    browser.get("about:blank")
    assert page.problems() == []


def test_the_last_connections_can_be_searched_without_the_daemon(page, snag, redis, connect):
    peers = [f"127.0.0.1:{connect(redis.address).sock.getsockname()[1]}" for _ in range(2)]
    page.wait_for_count("#connections tr", 2)
    snag.process.terminate()
    page.wait_for_text("#connection-count", "as last seen")
    page.type("#connection-search", peers[1])
    assert page.texts("#connections .peer") == peers[1:]
    assert page.find("#connections button").get_attribute("aria-disabled") == "true"


def test_any_number_of_tabs(page, snag):
    """A browser opens six connections to a server. Each tab is still held to its own token."""
    browser = page.browser
    first = browser.current_window_handle

    def close_others():
        for handle in set(browser.window_handles) - {first}:
            browser.switch_to.window(handle)
            browser.close()
        browser.switch_to.window(first)

    try:
        snag.add(id="shared", delay="1s")
        for _ in range(6):
            browser.switch_to.new_window("tab")
            page.open()
        page.click("[aria-label='Enable shared']")
        page.find("[data-id=shared][data-state=off]")
        last = browser.current_window_handle
        browser.switch_to.window(first)
        page.find("[data-id=shared][data-state=off]")
        page.open("wrong", state="Locked")
        assert "shared" not in browser.page_source

        browser.switch_to.window(last)
        snag.add(id="later", delay="1s")
        page.find("[data-id=later]")
    finally:
        close_others()
