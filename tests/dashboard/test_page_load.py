"""The page stays small and quick under load. Its cost is measured in processor time."""

import resource
import statistics
import subprocess
import time

import pytest

from api.flooding import ready_flood
from support.ports import dial
from support.processes import cpu_seconds
from support.waiting import wait_until

CONNECTIONS = 10_000

# Milliseconds from a click on the rule's switch until a frame shows the daemon's new state.
TIME_A_SWITCH = """
const done = arguments[0], card = document.querySelector(".rule"), before = card.dataset.state;
const started = performance.now();
card.querySelector(".switch").click();
(function check() {
  if (card.dataset.state === before) requestAnimationFrame(check);
  else done(performance.now() - started);
})();
"""


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], CONNECTIONS + 1000), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def busy_share(page, duration_s=2):
    """The share of that time for which the page's thread ran."""
    def read():
        metrics = page.browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return {metric["name"]: metric["value"] for metric in metrics}

    page.browser.execute_cdp_cmd("Performance.enable", {})
    before = read()
    page.browser.execute_async_script("setTimeout(arguments[1], arguments[0])", duration_s * 1000)
    after = read()
    busy_s, elapsed_s = (after[name] - before[name] for name in ("ThreadTime", "Timestamp"))
    share = busy_s / elapsed_s
    print(f"the page was busy {share:.1%} of the time")
    return share


def element_count(page):
    return page.run("return document.querySelectorAll('*').length")


def test_ten_thousand_connections_are_paged(many_descriptors, page, redis, cleanup):
    sockets = []
    for _ in range(CONNECTIONS):
        sockets.append(cleanup.enter_context(dial(redis.address)))
        if len(sockets) % 100 == 0:  # keeps within the server's backlog
            sockets[-1].sendall(b"PING\r\n")
            assert sockets[-1].recv(100) == b"+PONG\r\n"
    peers = [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]

    page.wait_for_text("#connection-count", "10,000")
    assert page.texts("#connections .peer") == peers[:20]
    page.click("#next-page")
    wait_until(lambda: page.texts("#connections .peer") == peers[20:40])
    page.choose("#connection-order", "Newest first")
    wait_until(lambda: page.texts("#connections .peer") == peers[:-21:-1])
    assert element_count(page) < 2000
    assert busy_share(page) < 0.25

    page.click("#next-page")
    for each in sockets[5:]:
        each.close()
    page.wait_for_count("#connections tr", 5)
    page.click("#only-faulted")
    page.find("#no-connections")


def test_a_flood_is_sampled_and_the_page_still_steers(page, snag, servers, start, tmp_path):
    server = servers.nginx(backend=False, extra="location = /fast { return 204; }")
    snag.add(id="flood", set_header="X-Flood: yes")
    script = tmp_path / "pipeline.lua"
    script.write_text("init = function() batch = string.rep(wrk.format(), 50) end\n"
                      "request = function() return batch end\n")
    start("wrk", "-t1", "-c4", "-d100s", "-s", script, server.url("/fast"),
          stdout=subprocess.DEVNULL)

    page.wait_for_text("#feed-dropped", "left out")
    page.wait_for_count("#feed li", 100)
    assert busy_share(page) < 0.5
    assert element_count(page) < 2000
    print("at", page.texts("#chart-faults .figure")[0])

    page.click("[aria-label='Enable flood']")
    page.find(".rule[data-state=off]")
    wait_until(lambda: page.texts("[data-counter=applied] b") ==
               [f"{snag.stats()['rules']['flood']['applied']:,}"], "the exact count")


def test_a_hundred_thousand_faults_a_second_on_ten_thousand_connections(page, snag, start):
    ready_flood(snag, start, CONNECTIONS, 100_000, 100).stdin.write("go\n")
    page.wait_for_text("#feed-dropped", "left out")
    page.wait_for_text("#connection-count", "10,000")

    def counters():
        return time.monotonic(), snag.stats()["faults"], cpu_seconds(snag.process.pid)

    before = counters()
    assert busy_share(page, 10) < 0.5
    elapsed_s, faults, daemon_s = (now - then for now, then in zip(counters(), before))
    waits_ms = [page.browser.execute_async_script(TIME_A_SWITCH) for _ in range(20)]
    print(f"{faults / elapsed_s:.0f} faults a second; the daemon was busy "
          f"{daemon_s / elapsed_s:.1%}; a switch took {statistics.median(waits_ms):.0f} ms "
          f"(at most {max(waits_ms):.0f}); {element_count(page)} elements")
    assert faults / elapsed_s > 50_000
    assert element_count(page) < 2000


def test_a_thousand_rules(page, snag):
    snag.replace([{"id": f"r{port}", "port": port, "delay": "1s"} for port in range(1, 1001)])
    page.wait_for_text("#rule-count", "1,000")
    page.click("[aria-label='Enable r1']")
    page.find("[data-id=r1][data-state=off]")
    assert busy_share(page) < 0.25
