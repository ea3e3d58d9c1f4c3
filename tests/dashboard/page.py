"""Headless Chromium, and the dashboard as a user meets it."""

import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.servers import find_program
from support.waiting import wait_until

TOKEN = "token-of-the-tests"

CHROMIUM_FLAGS = [
    "--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
    # Nothing may leave loopback.
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium")
    for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(find_program("chromedriver")), options=options)


class Page:
    """Elements are named by CSS selectors, and waited for until they are visible."""

    def __init__(self, browser, origin):
        self.browser = browser
        self.origin = origin

    def open(self, token=TOKEN, state="Live"):
        self.browser.get(f"{self.origin}/?token={token}")
        self.wait_for_text("#link", state)

    def emulate(self, width=1280, height=900, scheme="light"):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def _visible(self, selector, each):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        f".filter(e => e.checkVisibility()).map(e => {each})", selector)

    def find(self, selector):
        return wait_until(lambda: self._visible(selector, "e"), selector)[0]

    def texts(self, selector):
        return self._visible(selector, "e.textContent")

    def shows(self, selector):
        return bool(self.texts(selector))

    def wait_for_text(self, selector, part):
        """Returns the whole text of the first such element that holds `part`."""
        return wait_until(lambda: [text for text in self.texts(selector) if part in text],
                          f"{part!r} in {selector}")[0]

    def wait_for_count(self, selector, count):
        wait_until(lambda: len(self.texts(selector)) == count, f"{count} of {selector}")

    def click(self, selector):
        self._scroll_to(selector).click()

    def _scroll_to(self, selector):
        """The top bar and the messages cover the window's edges. The page hears of a user's
        scrolling in the frame that does it, and of a script's only in the next."""
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'});"
                 "dispatchEvent(new Event('scroll'))", element)
        return element

    def point_at(self, selector):
        self.actions().move_to_element(self._scroll_to(selector)).perform()

    def point_away(self):
        self.actions().move_to_element(self.find("h1")).perform()

    def actions(self):
        """Its `click()` lands wherever the pointer is."""
        return webdriver.ActionChains(self.browser, duration=0)

    def double_click(self, selector, between):
        """The second click comes once `between()` has returned."""
        self.point_at(selector)
        x, y = self.run("const {x, y, width, height} = arguments[0].getBoundingClientRect();"
                        "return [x + width / 2, y + height / 2]", self.find(selector))
        for count, then in ((1, between), (2, lambda: None)):
            for kind in ("mousePressed", "mouseReleased"):
                self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": kind, "x": x, "y": y, "button": "left", "clickCount": count})
            then()

    def is_in_sight(self, selector):
        return self.run("const element = arguments[0], box = element.getBoundingClientRect();"
                        "return element.contains(document.elementFromPoint("
                        "  box.x + 20, box.y + box.height / 2))", self.find(selector))

    def value(self, selector):
        return self.find(selector).get_property("value")

    def watch_changes(self, held=False):
        """Counts the page's requests other than GET. If `held`, they wait for `let_changes_go`."""
        self.run("""const real = fetch, gate = Promise.withResolvers();
            Object.assign(window, {changes: 0, letGo: gate.resolve});
            if (!arguments[0]) letGo();
            window.fetch = async (route, options) => {
              if ((options.method ?? "GET") !== "GET") await (changes++, gate.promise);
              return real(route, options);
            }""", held)

    def let_changes_go(self):
        self.run("letGo()")

    @property
    def changes(self):
        return self.run("return changes")

    def type(self, selector, *keys):
        """Replaces a field's text."""
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, *keys)

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    @property
    def focused(self):
        return self.browser.switch_to.active_element

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def tab_to(self, selector):
        for _ in range(60):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
            self.press(Keys.TAB)
        raise AssertionError(f"Tab never reaches {selector}")

    def add_key(self, section, key, value):
        """Adds a key to the editor's section of that title, and gives it a value."""
        menu = self.browser.find_element(
            By.XPATH, f"//fieldset[legend='{section}']//select[@class='add-key']")
        Select(menu).select_by_visible_text(key)
        self.focused.send_keys(value)

    def edit_rule(self, rule_id):
        self.click(f"[aria-label='Edit {rule_id}']")
        self.find("#editor")

    def save_rule(self):
        self.click("#editor-save")
        self.wait_for_count("#editor", 0)

    def problems(self):
        """Exceptions and violations of the content security policy, since the last call."""
        expected = ("Failed to load resource", "Failed to fetch", "network error", "aborted",
                    "cannot be reached")
        return [entry["message"] for entry in self.browser.get_log("browser")
                if not any(text in entry["message"] for text in expected)
                and entry["level"] in ("SEVERE", "WARNING")]
