"""The panel of nodes, against real services."""

import time
import urllib.request

import pytest
from selenium.webdriver.common.keys import Keys

from support.build import PYTHON
from support.waiting import wait_until
from systems.helper import join, node_of, service


@pytest.fixture
def daemon_options(port):
    return ["--clock", service("web", PYTHON, "-m", "http.server", "-b", "127.0.0.1", port)]


def test_a_service_is_paused_restarted_and_stopped(page, snag, port):
    def press(label, done, state):
        page.click(f"[aria-label='{label} web']")
        page.wait_for_text("#toast", f"{done} web.")
        assert [node_of(snag, "web")["state"]] == page.texts(".node-state") == [state]

    page.wait_for_text("[data-node=web]", f":{port}")
    press("Pause", "Paused", "paused")
    with pytest.raises(TimeoutError):
        urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=0.1)
    press("Resume", "Resumed", "running")
    before = node_of(snag, "web")["processes"]
    press("Restart", "Restarted", "running")
    assert node_of(snag, "web")["processes"] != before
    press("Kill", "Killed", "stopped")
    press("Start", "Started", "running")
    press("Stop", "Stopped", "stopped")
    assert not page.shows("#partition-form")


def test_nodes_are_partitioned_and_healed(page, snag, puppet):
    a, b = puppet("a"), puppet("b")
    at_a, at_b = join(a, b)

    def passes():
        a("say", at_a, "hello")
        return b("hear", at_b, 0.1) != "TimeoutError"

    page.wait_for_count("#nodes li", 3)
    page.click("#partition-from [value=a]")
    page.click("#partition-form button")
    page.wait_for_text("#warning", "each side")
    page.click("#partition-from [value=b]")
    page.click("#partition-to [value=b]")
    page.click("#partition-form button")
    page.wait_for_text("#partitions li", "a from b")
    assert len(page.texts("#partitions li")) == 1 and not passes()
    wait_until(lambda: sorted(page.texts("#connections .process")) == ["a", "b"])

    page.click("#heal")
    assert b("hear", at_b) == "hello"
    page.wait_for_count("#partitions li", 0)

    page.click("#partition-one-way")
    page.type("#partition-for", "1h", Keys.ENTER)
    page.wait_for_text("#partitions li", "a from b, one way")
    assert [rule["duration"] for rule in snag.rules()] == ["1h"] * 2
    b("say", at_b, "back")
    assert a("hear", at_a) == "back" and not passes()

    page.click("[aria-label='Disconnect web']")
    page.wait_for_text("[data-node=web]", "disconnected")
    page.wait_for_text("#partitions li", "web from all others")
    page.click("[aria-label='Reconnect web']")
    page.wait_for_count("#partitions li", 1)


def test_the_clock_is_moved_for_all_or_for_one(page, snag, puppet):
    a, b = puppet("a"), puppet("b")
    page.wait_for_count("#nodes li", 3)
    before = time.time()
    page.type("#clock-value", "2h", Keys.ENTER)
    page.wait_for_text("#clocks", "+2 h")
    assert before + 7200 <= a("time.time") < time.time() + 7201

    page.choose("#clock-node", "b")
    page.click("#clock-freeze")
    page.wait_for_text("#clock-freeze", "Resume")
    page.choose("#clock-action", "Set to")
    page.type("#clock-value", "2040-01-01T00:00:00", Keys.ENTER)
    page.wait_for_text("#clocks", "b 2040-01-01 00:00:00 UTC, frozen")
    page.wait_for_text("#warning", "no zone")
    assert b("time.time") == 2208988800 > a("time.time")

    page.type("#clock-value", "soon", Keys.ENTER)
    page.wait_for_text("#warning", "ISO 8601")
    page.choose("#clock-node", "all nodes")
    page.click("#clock-reset")
    wait_until(lambda: [text[-9:] for text in page.texts("#clocks li")] == ["real time"])
    assert abs(b("time.time") - time.time()) < 60
