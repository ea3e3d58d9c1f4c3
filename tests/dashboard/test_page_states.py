"""The page when it is empty, what it lets in, and how it looks in each size and colour scheme."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from dashboard.page import TOKEN
from support.build import PYTHON, SNAG

# The WCAG contrast of each visible text against the backgrounds under it, where it is below 4.5.
FAINT_TEXTS = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
function luminance(colours) {
  for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(n => n / 255)
    .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
return [...document.querySelectorAll("body *")].filter(element => {
  const own = [...element.childNodes].some(node => node.nodeType === 3 && node.data.trim());
  if (!own || !element.checkVisibility()) return false;
  const under = [];
  for (let e = element; e; e = e.parentElement) under.unshift(getComputedStyle(e).backgroundColor);
  const ratio = luminance(under) / luminance([getComputedStyle(element).color]);
  return Math.max(ratio, 1 / ratio) < 4.5;
}).map(element => element.outerHTML);
"""


def test_the_empty_state_gives_a_command_that_works(page, start, port):
    for empty in ("#no-rules", "#no-events", "#no-connections"):
        page.find(empty)
    command = page.wait_for_text("#welcome-command", "snag run")
    command = command.replace("python3", PYTHON).replace(" 8000", f" {port}")
    start("sh", "-c", f"exec {SNAG.parent}/{command}")
    page.wait_for_text("#processes li", "python")
    assert not page.shows("#welcome")


def test_the_token_leaves_the_address_and_nothing_loads_from_elsewhere(page):
    assert page.browser.current_url == f"{page.origin}/"
    loaded = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert f"{page.origin}/js/main.js" in loaded
    assert all(url.startswith(f"{page.origin}/") and TOKEN not in url for url in loaded)


def test_a_page_on_another_origin_neither_reads_nor_changes(page, snag, plain_servers):
    page.browser.get(plain_servers.node().url("/hello"))
    outcomes = page.browser.execute_async_script("""
        const [url, token, done] = arguments, body = '{"delay": "1s"}';
        const headers = {Authorization: `Bearer ${token}`};
        Promise.all([{headers}, {method: "POST", headers, body}, {method: "POST", body},
                     {method: "POST", mode: "no-cors", body}]
          .map(options => fetch(url, options).then(answer => answer.text(), () => ""))).then(done);
    """, f"{page.origin}/v1/rules", TOKEN)
    assert outcomes == [""] * 4
    assert snag.rules() == []
    refusals = page.problems()
    assert refusals and all("CORS" in refusal for refusal in refusals)


@pytest.fixture
def busy_page(page, snag, node, connect, puppet):
    """With something long in every panel."""
    for name in ("a", "node" * 15):
        puppet(name)
    snag.add(id="gone" * 20, delay="1s", port=1)
    snag.add(f"path=/{'long' * 40}* status=503 then delay=1ms", id="name" * 20)
    node.request("/" + "long" * 60)
    connect(node.address)
    page.find("#feed li")
    page.find("#connections tr")
    page.wait_for_count("#nodes li", 2)
    page.click("[aria-label^='Remove gone']")
    page.find(".removed")
    snag.request("POST", "/v1/partitions", {"groups": ["a", "node" * 15]})
    page.find("#partitions li")
    return page


with_clock = pytest.mark.parametrize("daemon_options", [["--clock"]])


@with_clock
def test_nothing_overflows_from_phone_to_desktop(busy_page):
    overflowing = ("return [...document.querySelectorAll("
                   "'html, .panel, .chart, .rules, .feed-scroll, dialog, .dialog-body')]"
                   ".filter(e => e.scrollWidth > e.clientWidth).map(e => e.className || e.tagName)")
    for width in (320, 390, 768, 1024, 1920):
        busy_page.emulate(width=width)
        busy_page.edit_rule("name" * 20)
        assert busy_page.run(overflowing) == [], width
        busy_page.press(Keys.ESCAPE)


@with_clock
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible(busy_page, scheme):
    busy_page.emulate(scheme=scheme)
    background = busy_page.find("body").value_of_css_property("background-color")
    assert (int(re.search(r"\d+", background)[0]) < 128) == (scheme == "dark")
    assert busy_page.run(FAINT_TEXTS) == []


@with_clock
def test_every_control_has_a_name(busy_page):
    controls = "return [...document.querySelectorAll(arguments[0] + ' :is(button, input, select)')]"
    visible = controls + ".filter(e => e.checkVisibility())"
    assert all(each.accessible_name for each in busy_page.run(visible, "body"))
    busy_page.edit_rule("name" * 20)
    assert all(each.accessible_name for each in busy_page.run(visible, "#editor"))


def test_the_seed_is_readable_on_a_phone_in_a_spike(page, snag):
    snag.set_state(seed=4294967295, spike=True)
    page.wait_for_text("#spike", "Cancel spike")
    assert page.value("#seed") == "4294967295"
    field = page.find("#seed")
    for width in (320, 390, 405, 430):  # a phone's scroll bar takes no room, and this one's does
        page.emulate(width=width)
        assert field.get_property("scrollWidth") <= field.get_property("clientWidth"), width


def test_one_process_and_one_rule_get_no_more_than_they_need(page, snag, node):
    snag.add(id="slow", delay="1s")
    page.find(".rule")
    assert page.texts(".rule button") == ["Edit", "CLI", "Remove"]
    assert [title.split()[0] for title in page.texts("h2")] == [
        "Traffic", "Rules", "Faults", "Connections"]
