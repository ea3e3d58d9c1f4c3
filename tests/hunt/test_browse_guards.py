"""Where a journey goes, what it does there, and what it must not take for a bug."""

import json
import socket

import pytest

from hunt.helper import Site, hunt
from support.processes import run_snag

ONE_TOUR = ("--faults", "none", "--cases", 1)


def site_of(pages):
    """Each page is its text, or a whole answer."""
    def answer(request):
        page = pages.get(request.path, (404, "No such page"))
        return (200, f"<!doctype html>{page}") if isinstance(page, str) else page
    return Site(answer)


def browse(out, site, *options, status=0, **keywords):
    return hunt(out, [], "--browse", "/", "--base-url", site.url, *(options or ONE_TOUR),
                status=status, **keywords)


def replay(tmp_path, site, expect, *actions):
    (tmp_path / "finding.ini").write_text(
        f"options = --browse / --base-url {site.url}\nexpect = {expect}\ncase_time = 5s\n"
        + "".join(f"action = {json.dumps(each)}\n" for each in actions))
    return run_snag("replay", tmp_path / "finding.ini", status=None)


def test_a_journey_stays_on_its_origin_and_keeps_its_headers_there(out):
    allowed = Site()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        other = f"127.0.0.1:{listener.getsockname()[1]}"
        site = site_of({"/away": (302, "", f"Location: http://{other}/"), "/": f"""
            <img src="http://{other}/"><iframe src="http://{other}/"></iframe>
            <img src="{allowed.url}/logo"><a href="http://{other}/">Out</a> <a href=/away>Away</a>
            <a href="{allowed.url}/page">Allowed</a>
            <form action="http://{other}/" method=post><button>Go</button></form>
            <button onclick="window.open('http://{other}/')">Popup</button>
            <button onclick="location = 'http://{other}/'">Leave</button>
            <button onclick="new WebSocket('ws://{other}/')">Talk</button>
            <script>new Worker(URL.createObjectURL(new Blob(
                ["fetch('http://{other}/').catch(() => 0)"])))</script>"""})
        bundle = browse(out, site, *ONE_TOUR, "--allow-origin", allowed.url,
                        "--header", "X-Key: hunter2")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert f"requests to http://{other} were blocked" in bundle.result.stderr
    assert "/away" in [each.path for each in site.requests]
    assert {each.headers.get("x-key") for each in site.requests} == {"hunter2"}
    assert {(each.path, each.headers.get("x-key")) for each in allowed.requests} == {
        ("/logo", None)}


def test_what_is_so_by_design_is_no_finding(out):
    site = site_of({"/file": (200, "a", "Content-Disposition: attachment"), "/keyed": (204, None),
                    "/next": "<a href=/ >Back</a>", "/": """
        <meta name=viewport content="width=device-width">
        <style>#ring:focus { outline: none; box-shadow: 0 0 0 3px blue }
               p { width: 40px; white-space: nowrap; overflow: hidden }</style>
        <p style="text-overflow: ellipsis">A line that is cut by design</p>
        <p style="width: 1px; height: 1px">For screen readers</p>
        <div style="overflow: auto"><div style="width: 3000px">A wide table</div></div>
        <img src=/gone alt=""><progress value=1 max=2></progress><h2>Loading docks</h2>
        <button id=ring onclick="confirm('Sure?')">Ask</button>
        <button onclick="setTimeout(() => document.title += 'a', 100)">Later</button>
        <button onclick="localStorage.n++">Remember</button>
        <button onclick="field.focus()">Search</button><button disabled>Off</button>
        <button onclick="fetch('/keyed', {method: 'POST', headers: {'Idempotency-Key': 1}})">
          Pay</button>
        <label>Picture <input type=file></label><a href=/file>Download</a> <a href=/next>Next</a>
        <input id=field aria-label=Words onkeyup="event.key == 'Enter' && fetch('/typed/' + value)">
        <select aria-label=Size onchange="fetch('/chosen/' + value)"><option>S<option>L</select>
        <details><summary>More</summary><div id=host></div></details>
        <script>host.attachShadow({mode: "open"}).innerHTML =
            `<button onclick="fetch('/shadow')">Inner</button>`; console.warn("only a warning")
        </script>"""})
    assert browse(out, site).findings == []
    paths = [each.path for each in site.requests]
    assert {"/typed/sample", "/chosen/L", "/shadow", "/file", "/next"} <= set(paths)
    assert paths.count("/keyed") == 2


def test_fields_get_each_kind_of_text(out):
    site = site_of({"/": """<input aria-label=Words onkeyup="event.key == 'Enter' &&
        fetch('/typed', {method: 'POST', body: value})">"""})
    browse(out, site, "--faults", "none", "--cases", 3, "--workers", 2)
    assert {each.body.decode() for each in site.requests if each.method == "POST"} == {
        "sample", "", "W" * 1000, "'\"<b>&;%\\/#?{}", "שלום مرحبا", "😀👍🏽🇺🇳"}


def test_a_plain_form_can_be_sent_twice(tmp_path):
    site = site_of({"/": "<form method=post action=/order><button>Order</button></form>",
                    "/order": "Thanks"})
    press = {"press": 'button "Order"'}
    expect = "double-submit at POST /order"
    assert replay(tmp_path, site, expect, press).returncode == 0
    assert replay(tmp_path, site, expect, {**press, "twice": True}).returncode == 1


def test_a_page_that_freezes_is_a_hang(tmp_path):
    site = site_of({"/": "<button onclick='for (;;);'>Spin</button>"})
    assert "fails again" in replay(tmp_path, site, "hang at /", {"press": 'button "Spin"'}).stderr


def test_a_secret_is_in_no_screenshot_and_no_text(tmp_path):
    def finding(secret):
        site = site_of({"/": f"<p>Key {secret}</p><script>console.error('bad {secret}')</script>"})
        bundle = browse(tmp_path / secret, site, *ONE_TOUR, "--header", f"X-Key: {secret}",
                        status=1)
        assert not any(secret.encode() in path.read_bytes() for path in bundle.files)
        return bundle.only["expect"], (bundle.folder / bundle.only["screenshot"]).read_bytes()

    assert finding("first-one") == finding("another-one")


def test_oracles_can_be_switched_off_by_name(out):
    site = site_of({"/": "<button></button><script>console.error('a')</script>"})
    bundle = browse(out, site, *ONE_TOUR, "--skip-oracle", "dead-control,console-error", status=1)
    assert bundle.only["expect"] == "unnamed-control at button"


def test_with_no_server_of_its_own_a_hunt_faults_the_browser(out):
    site = site_of({"/data": (200, {}), "/": """
        <script>fetch('/data').then((answer) => answer.ok || console.error('no'))</script>"""})
    bundle = browse(out, site, "--faults", "status", "--cases", 2, status=1)
    assert bundle.only["expect"] == "console-error at no"
    assert {"side=client", "path=/data", "status=503"} <= set(bundle.only["words"].split())


@pytest.mark.parametrize("env, status, message", [
    ({"PATH": "/nowhere"}, 2, "--browse needs Chromium, and neither chromium nor"),
    ({"SNAG_CHROMIUM": "/nowhere"}, 2, "SNAG_CHROMIUM names no program: /nowhere"),
    ({"SNAG_CHROMIUM": "/bin/ls"}, 1, "/bin/ls did not start as a Chromium: "),
    ({}, 1, "/: the answer was 404")])
def test_a_hunt_that_cannot_begin_says_why(out, env, status, message):
    assert message in browse(out, site_of({}), status=status, env=env).result.stderr
    assert not out.exists()
