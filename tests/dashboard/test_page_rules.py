"""Rules made and changed in the page act on a real server."""

import time

import pytest
from selenium.webdriver.common.keys import Keys

from support import processes
from support.build import PYTHON, SNAG
from support.waiting import wait_until


def statuses(server, count, path="/hello"):
    return [server.request(path).status for _ in range(count)]


def test_a_rule_from_the_editor_fails_a_real_server(page, node):
    page.click("#new-rule")
    page.type("#editor-id", "outage")
    page.add_key("Match", "path", "/json")
    page.add_key("Effects", "status", "503")
    page.save_rule()

    assert statuses(node, 3, "/json") + statuses(node, 1) == [503, 503, 503, 200]
    page.wait_for_text("[data-id=outage] [data-counter=applied]", "3 applied")
    page.wait_for_text("#feed li", "GET /json")

    page.click("[aria-label='Remove outage']")
    page.find("#no-rules")
    assert statuses(node, 1, "/json") == [200]
    page.click("[aria-label='Undo the removal of outage']")
    page.find("[data-id=outage]")
    assert statuses(node, 1, "/json") == [503]


def test_a_rule_in_words(page, node):
    page.type("#quick", "latancy=1s", Keys.ENTER)
    page.wait_for_text("#quick-error", "latancy")

    page.type("#quick", "status=500 then status=429 then pass", Keys.ENTER)
    for step, status in enumerate([500, 429, 200], 1):
        page.wait_for_text(".rule-status", f"step {step} of 3")
        assert page.texts(".step.current") == ["pass" if status == 200 else f"status={status}"]
        assert statuses(node, 1) == [status]
    assert page.texts("#quick-error") == [""]


def test_the_slider_changes_the_probability(page, snag, node):
    snag.add(id="flaky", status=503)
    slider = page.find("[aria-label='Probability of flaky']")

    slider.send_keys(Keys.HOME)
    wait_until(lambda: snag.rules()[0].get("probability") == 0)
    assert set(statuses(node, 10)) == {200}

    slider.send_keys(Keys.PAGE_UP * 5, Keys.ARROW_RIGHT * 7)
    wait_until(lambda: snag.rules()[0].get("probability") == 0.57)
    assert set(statuses(node, 30)) == {200, 503}
    page.wait_for_text("[data-counter=matched]", "40 matched")
    assert page.texts(".percent") == ["57%"]
    assert page.focused == slider


def test_a_focused_slider_follows_a_change_made_elsewhere(page, snag):
    rule = snag.add(id="flaky", probability=0.5, status=503)
    page.point_at(".slider input")
    page.actions().click_and_hold().move_by_offset(30, 0).move_by_offset(-30, 0).release().perform()
    assert page.focused == page.find(".slider input")
    wait_until(lambda: page.texts(".percent") == [f"{snag.rules()[0]['probability']:.0%}"])
    rule.adjust(probability=0.1)
    page.wait_for_text(".percent", "10%")
    assert page.value(".slider input") == "10"


def test_the_same_seed_again_makes_the_same_choices(page, snag, node):
    snag.add(probability=0.5, status="500,502,503")
    runs = []
    for _ in range(2):
        page.run("document.querySelector('#toast').textContent = ''")
        page.type("#seed", "42", Keys.ENTER)
        page.wait_for_text("#toast", "42")
        runs.append(statuses(node, 20))
    assert runs[0] == runs[1]


def test_a_new_rule_comes_into_sight(page, snag):
    snag.replace([{"id": f"r{port}", "port": port, "delay": "1s"} for port in range(1, 31)])
    page.click("#preset-chaos")
    wait_until(lambda: page.is_in_sight("[data-id=chaos]"))
    page.wait_for_text("#toast", "Added chaos")


@pytest.mark.parametrize("switch", ["#master", "[aria-label='Enable outage']"])
def test_switches(page, snag, node, switch):
    snag.add(id="outage", status=503)
    page.click(switch)
    page.find(".rule[data-state=off]")
    assert statuses(node, 1) == [200]
    page.click(switch)
    page.find(".rule[data-state=on]")
    assert statuses(node, 1) == [503]


@pytest.mark.parametrize("switch", ["#master", "[aria-label='Enable outage']"])
def test_an_update_does_not_flip_back_a_switch_whose_change_is_on_its_way(page, snag, switch):
    snag.add(id="outage", status=503)
    page.watch_changes(held=True)
    page.click(switch)
    snag.add(id="later", delay="1s")
    page.find("[data-id=later]")
    assert not page.find(switch).is_selected()


def test_spike_counts_down_and_cancels(page, snag, node):
    snag.add(probability="0.001%", status=503)
    page.click("#spike")
    page.wait_for_text(".rule-status", "spiked")
    assert statuses(node, 40).count(503) > 20
    page.wait_for_text("#spike", "Cancel spike · 2")

    page.click("#spike")
    wait_until(lambda: page.texts("#spike") == ["Spike"])
    assert set(statuses(node, 20)) == {200}


def test_presets_act_and_come_off_again(page, snag, node):
    def press(name):
        page.click(f"#preset-{name}[aria-pressed=false]")
        page.find(f"#preset-{name}[aria-pressed=true]")

    def release(name):
        page.click(f"#preset-{name}")
        page.find(f"[data-id={name}][data-state=off]")

    press("slow-network")
    started = time.monotonic()
    assert statuses(node, 1) == [200]
    assert time.monotonic() - started >= 0.2
    release("slow-network")

    press("flaky-api")
    assert {200} < set(statuses(node, 40)) <= {200, 500, 502, 503}
    release("flaky-api")

    press("dead-dependency")
    dial = f"import socket; socket.create_connection({node.address})"
    assert "ConnectionRefused" in processes.run(PYTHON, "-c", dial, env=snag.environment()).stderr
    release("dead-dependency")

    press("chaos")
    assert snag.rules()[3:] == [snag.request("GET", "/v1/chaos")]


def test_the_export_and_the_command_give_the_same_rule_again(page, snag, cli, tmp_path):
    rule = snag.add(id="it's", path="/a/*", status=503, body='$(x) "quoted"')
    page.click('[aria-label="CLI it\'s"]')
    command = page.wait_for_text("#viewer-text", "snag add")
    page.press(Keys.ESCAPE)

    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior",
                                 {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.click("#export")
    page.click("#viewer-download")
    saved = tmp_path / "rules.ini"
    wait_until(lambda: saved.exists() and saved.stat().st_size)

    snag.clear()
    cli("load", saved)
    assert snag.rules() == [rule.keys]
    snag.clear()
    processes.run("sh", "-c", f"{SNAG.parent}/{command}", env={"SNAG_SOCKET": snag.socket})
    assert snag.rules() == [rule.keys]


def test_the_keyboard_alone_adds_and_removes_a_rule(page, node):
    page.tab_to("#new-rule")
    page.press(Keys.ENTER)
    page.tab_to("[aria-label='Add an effect']")
    page.press("status", Keys.TAB, "418", Keys.ENTER)
    page.find(".rule")
    assert statuses(node, 1) == [418]
    assert page.focused.text == "New rule"

    page.tab_to("[aria-label='Remove rule-1']")
    page.press(Keys.ENTER)
    page.find("#no-rules")
    assert statuses(node, 1) == [200]
    assert page.focused.text == "Undo"
    page.press(Keys.ENTER)
    page.find(".rule")
    assert statuses(node, 1) == [418]
    assert page.focused.accessible_name == "Enable rule-1"
