"""The list of rules: a press lands on the rule that was aimed at, and the order is kept."""

import pytest
from selenium.webdriver.common.keys import Keys

from support.waiting import wait_until


def ids(snag):
    return [rule["id"] for rule in snag.rules()]


@pytest.fixture
def abc(page, snag):
    snag.replace([{"id": name, "delay": "1s"} for name in "abc"])
    page.wait_for_count(".rule", 3)


def remove(page, rule_id):
    page.click(f"[aria-label='Remove {rule_id}']")
    page.wait_for_text("#toast", f"Removed {rule_id}")


def undo(page, rule_id):
    page.click(f"[aria-label='Undo the removal of {rule_id}']")
    return page.wait_for_text("#toast", f"Put {rule_id} back")


def test_a_double_click_removes_one_rule(page, snag, abc):
    page.watch_changes()
    page.double_click("[aria-label='Remove a']", lambda: page.wait_for_count(".rule", 2))
    page.click("[aria-label='Enable c']")
    page.find("[data-id=c][data-state=off]")
    assert (ids(snag), page.changes) == (["b", "c"], 2)


def test_a_double_click_moves_one_rule_once(page, snag, abc):
    page.watch_changes()
    page.double_click("[aria-label='Move a down']", lambda: page.wait_for_text("#toast", "Moved"))
    assert (ids(snag), page.changes) == (["b", "a", "c"], 1)


def test_rules_hold_still_under_the_pointer(page, snag, abc):
    page.point_at("[aria-label='Remove b']")
    snag.remove("a")
    snag.request("POST", "/v1/rules", {"id": "first", "delay": "1s"}, before="b")
    page.find("[data-id=first]")
    page.actions().click().perform()
    wait_until(lambda: len(ids(snag)) == 2)
    assert ids(snag) == ["first", "c"]
    assert page.texts("[data-id=a] .rule-status") == ["removed elsewhere"]
    assert page.shows("#rules-held")

    page.point_away()
    wait_until(lambda: page.texts(".rule h3") == ["first", "c"])
    assert not page.shows("#rules-held")


def test_undo_puts_a_rule_back_in_its_place(page, snag, node):
    snag.add('path=/hello final=yes metadata={"n":12345678901234567} pass', id="health")
    snag.add("status=500", id="outage")
    before = snag.rules()
    remove(page, "health")
    assert node.request("/hello").status == 500
    page.type("#seed", "8", Keys.ENTER)
    page.wait_for_text("#toast", "seed")
    undo(page, "health")
    assert snag.rules() == before
    assert node.request("/hello").status == 200


def test_removals_are_undone_in_any_order(page, snag, abc):
    for name in "bac":
        remove(page, name)
    snag.add(id="d", delay="1s")
    for name in "bca":
        undo(page, name)
    assert ids(snag) == list("abcd")

    remove(page, "b")
    page.click("[aria-label='Forget b']")
    assert len(page.texts("#rules > li")) == 3


def test_undo_gives_way_to_a_rule_that_has_taken_the_name(page, snag):
    snag.add(delay="1s")
    snag.add(delay="2s")
    remove(page, "rule-1")
    assert snag.add(delay="3s").id == "rule-1"
    assert "as rule-1-2" in undo(page, "rule-1")
    assert [(rule["id"], rule["steps"][0]["delay"]) for rule in snag.rules()] == [
        ("rule-1-2", "1s"), ("rule-2", "2s"), ("rule-1", "3s")]


def test_a_preset_keeps_its_edits_and_its_place(page, snag):
    page.click("#preset-dead-dependency")
    page.edit_rule("dead-dependency")
    page.add_key("Match", "port", "5432")
    page.save_rule()
    snag.add(id="later", delay="1s")
    before = snag.rules()
    for pressed in ("false", "true"):
        page.click("#preset-dead-dependency")
        page.find(f"#preset-dead-dependency[aria-pressed={pressed}]")
    assert snag.rules() == before


def test_the_keyboard_moves_a_rule(page, snag, abc):
    page.tab_to("[aria-label='Move a down']")
    for neighbour, order in (("b", "bac"), ("c", "bca")):
        page.press(Keys.ENTER)
        page.wait_for_text("#toast", f"Moved a after {neighbour}")
        assert ids(snag) == page.texts(".rule h3") == list(order)
    assert page.focused.get_attribute("aria-disabled") == "true"
    page.click("[aria-label='Move c up']")
    page.wait_for_text("#toast", "Moved c before b")
    assert ids(snag) == list("cba")
