"""The editor saves what the user sees, and loses neither their work nor anybody else's."""

import pytest
from selenium.webdriver.common.keys import Keys


def test_the_editor_offers_every_key_but_files(page, snag):
    page.click("#new-rule")
    offered = page.run("return [...document.querySelectorAll('.add-key optgroup option')]"
                       ".map(option => option.value)")
    table = {key["name"] for key in snag.request("GET", "/v1/keys")["keys"]}
    assert set(offered) == table - {"body_file"}


def test_an_error_stands_at_its_field_and_loses_nothing(page, snag):
    page.click("#new-rule")
    page.add_key("Effects", "delay", "1s")
    page.click("#add-step")
    page.add_key("Step 2", "delay", "200")
    page.click("#editor-save")

    assert page.wait_for_text("fieldset:last-child .field .error", "200").startswith("delay=200:")
    assert page.focused.get_attribute("aria-invalid") == "true"
    assert page.focused.get_attribute("value") == "200"
    assert len(page.texts("#editor [aria-invalid=true]")) == 1
    assert snag.rules() == []

    page.press(Keys.END, "ms")
    page.save_rule()
    assert snag.rules()[0]["steps"] == [{"delay": "1s"}, {"delay": "200ms"}]


def test_a_new_rule_does_not_replace_one_of_its_name(page, snag):
    rule = snag.add(id="slow", delay="1s")
    page.click("#new-rule")
    page.type("#editor-id", "slow")
    page.add_key("Effects", "delay", "2s")
    page.click("#editor-save")
    assert "PUT" not in page.wait_for_text("#editor-id-error", "slow")
    assert snag.rules() == [rule.keys]


def test_editing_keeps_the_values_that_were_not_touched(page, snag):
    before = snag.add(
        r"method=GET,POST header=A header='B: c' probability=12.5% repeat=cycle final=yes "
        r"status=500 body='\xff\x00' count=2 then set_header='X: 1' set_header='Y: 2' "
        r"body=' a\r\nb ' then pass count=3 then delay=1s", id="a%2F b?#").keys
    page.click("[aria-label='Edit a%2F b?#']")
    page.type("[name=delay]", "2s")
    page.save_rule()
    assert snag.rules() == [{**before, "steps": [*before["steps"][:3], {"delay": "2s"}]}]


def test_editing_a_value_keeps_its_bytes_and_its_type(page, snag):
    words = (r"contains=a\r\nb%s metadata={\"n\":12345678901234567} status=200 "
             r"body=\xff\x00\\n\n'é%s step_metadata={\"note\":%s}").replace('\\"', '"')
    snag.add(words % ("", "", 1), id="binary")
    page.edit_rule("binary")
    assert page.value("[name=body]") == r"\xff\x00\\n" "\n'é"
    for name in ("contains", "body"):
        page.find(f"[name={name}]").send_keys("!")
    page.type("[name=step_metadata]", '{"note": 2}')
    page.save_rule()
    saved = snag.rules()
    assert saved == [snag.add(words % ("!", "!", 2), id="binary").keys]


def test_an_error_marks_the_one_of_two_fields_that_is_wrong(page):
    page.click("#new-rule")
    page.add_key("Effects", "status", "503")
    page.add_key("Match", "header", "X-Good: " + "x" * 60)
    page.add_key("Match", "header", "")
    page.add_key("Match", "header", "X-Other")
    for wrong in ("", "not good: " + "x" * 60):
        page.type(".field:nth-child(2) [name=header]", wrong)
        page.click("#editor-save")
        page.wait_for_text(".field .error", "expected" if wrong else "empty")
        assert page.run("return [...document.querySelectorAll('#editor [aria-invalid=true]')]"
                        ".map(field => field.value)") == [wrong]


def test_saving_does_not_overwrite_a_change_made_elsewhere(page, snag):
    rule = snag.add(id="slow", delay="1s")
    page.edit_rule("slow")
    page.type("[name=delay]", "2s")
    rule.adjust(enabled=False)
    page.press(Keys.ENTER)
    page.wait_for_text("#editor-conflict", "enabled=no delay=1s")
    assert snag.rules() == [{**rule.keys, "enabled": False}]
    assert page.value("[name=delay]") == "2s"

    page.click("#conflict-yield")
    page.type("[name=delay]", "3s")
    page.save_rule()
    assert snag.rules() == [{"id": "slow", "enabled": False, "steps": [{"delay": "3s"}]}]


@pytest.mark.parametrize("change, news", [
    (lambda rule: rule.adjust(probability=0.5), "changed"),
    (lambda rule: rule.remove(), "removed"),
])
def test_a_change_made_elsewhere_can_be_overruled(page, snag, change, news):
    rule = snag.add(id="slow", delay="1s")
    page.edit_rule("slow")
    page.type("[name=delay]", "2s")
    change(rule)
    theirs = snag.rules()
    page.click("#editor-save")
    page.wait_for_text("#editor-conflict", f"slow was {news} elsewhere")
    assert snag.rules() == theirs

    page.click("#conflict-overrule")
    page.wait_for_count("#editor", 0)
    assert snag.rules() == [{"id": "slow", "steps": [{"delay": "2s"}]}]


def test_enter_twice_on_a_slow_link_adds_one_rule(page, snag):
    page.watch_changes(held=True)
    page.type("#quick", "delay=1s", Keys.ENTER, Keys.ENTER)
    page.click("#new-rule")
    page.add_key("Effects", "delay", "2s" + Keys.ENTER * 2)
    assert page.changes == 2
    page.let_changes_go()
    page.wait_for_count(".rule", 2)


def test_a_slow_answer_closes_no_later_form(page):
    page.watch_changes(held=True)
    page.click("#new-rule")
    page.add_key("Effects", "delay", "1s" + Keys.ENTER)
    page.click("#editor-cancel")
    page.click("#new-rule")
    page.let_changes_go()
    page.find(".rule")
    page.wait_for_text("#toast", "Added")
    assert page.shows("#editor")


def test_escape_closes_only_a_form_with_nothing_to_lose(page):
    page.click("#new-rule")
    page.press(Keys.ESCAPE)
    assert not page.shows("#editor")

    page.click("#new-rule")
    page.add_key("Effects", "delay", "1s")
    page.press(Keys.ESCAPE * 3)
    assert page.shows("#editor") and page.value("[name=delay]") == "1s"
    page.wait_for_text("#editor-error", "Cancel")
    page.click("#editor-cancel")
    assert not page.shows("#editor")


def test_a_choice_from_the_open_menu_gets_its_field(page, snag):
    page.click("#new-rule")
    page.add_key("Effects", "status", "503")
    page.find("[aria-label='Add a condition']").send_keys(Keys.SPACE)
    page.find(".add-key:open")
    page.press("path", Keys.ENTER)
    page.type("[name=path]", "/pay")
    page.save_rule()
    assert snag.rules()[0]["path"] == "/pay"


def test_a_choice_that_was_left_in_the_menu_is_not_saved_as_none(page, snag):
    page.click("#new-rule")
    page.add_key("Effects", "status", "503")
    page.find("[aria-label='Add a condition']").send_keys("path")
    page.click("#editor-save")
    assert page.focused.get_attribute("name") == "path"
    assert snag.rules() == []
    page.press("/pay")
    page.save_rule()
    assert snag.rules()[0]["path"] == "/pay"


def test_a_step_without_an_effect_is_refused_and_pass_is_a_choice(page, snag):
    rule = snag.add(id="slow", delay="1s")
    page.edit_rule("slow")
    page.click("[aria-label='Remove delay']")
    page.click("#editor-save")
    page.wait_for_text("#editor .error", "Add an effect")
    assert snag.rules() == [rule.keys]

    page.add_key("Effects", "pass", "yes")
    page.click("#add-step")
    page.click("#editor-save")
    page.wait_for_text("#editor fieldset:last-child .error", "Add an effect")
    page.add_key("Step 2", "delay", "2s")
    page.save_rule()
    assert snag.rules()[0]["steps"] == [{"pass": True}, {"delay": "2s"}]
