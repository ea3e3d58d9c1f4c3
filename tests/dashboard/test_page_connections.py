"""The table of connections: Cut resets the one that was aimed at, and the table tells the truth."""

import pytest
from selenium.webdriver.common.keys import Keys

from support.peer import RESET
from support.waiting import wait_until


def address_of(peer):
    return f"127.0.0.1:{peer.sock.getsockname()[1]}"


def cut_button(peer):
    return f"[aria-label='Cut {address_of(peer)}']"


def cut_peers(snag):
    return [event["peer"] for event in snag.events() if event["type"] == "cut"]


def announce(snag):
    """Any change brings a tick, which spares a test the wait for the next second."""
    snag.set_state(spike=False)


@pytest.fixture
def peers(redis, page, snag, connect):
    """More than one page of them."""
    opened = [connect(redis.address) for _ in range(23)]
    wait_until(lambda: len(snag.connections()) == len(opened))
    announce(snag)
    page.wait_for_text("#connection-count", "23")
    return opened


def test_cutting_a_connection_resets_that_one(page, snag, redis, connect):
    snag.add(id="slow", delay="1ms")
    victim, bystander = connect(redis.address), connect(redis.address)
    victim.send(b"PING\r\n")
    victim.wait_for_text(b"PONG")
    peer = f"127.0.0.1:{victim.sock.getsockname()[1]}"
    row = page.wait_for_text("#connections tr", "7 B")
    assert all(part in row for part in (peer, "redis-server", str(redis.process.pid), "slow"))

    page.click(f"[aria-label='Cut {peer}']")
    assert victim.wait_for_end() == RESET
    bystander.send(b"PING\r\n")
    bystander.wait_for_text(b"PONG")
    page.wait_for_text("#toast", peer)
    page.point_away()
    page.wait_for_count("#connections tr", 1)
    page.wait_for_text("#feed [data-type=cut]", peer)


@pytest.mark.parametrize("hold", ["pointer", "focus", "button"])
def test_rows_hold_still_while_others_close(page, snag, peers, hold):
    addresses = [address_of(peer) for peer in peers]
    if hold == "pointer":
        page.point_at(cut_button(peers[5]))
    elif hold == "focus":
        page.find("#connection-order").send_keys(Keys.TAB)
        page.tab_to(cut_button(peers[5]))
    else:
        page.click("#connections-pin")
    for peer in peers[:2]:
        peer.close()
    wait_until(lambda: len(snag.connections()) == 21)
    announce(snag)
    page.wait_for_text("#connection-count", "21")
    assert page.texts("#connections .peer") == addresses[:20]
    assert page.texts("#connections .gone .peer") == addresses[:2]
    assert page.shows("#connections-held")

    {"pointer": page.actions().click().perform, "focus": lambda: page.press(Keys.ENTER),
     "button": lambda: page.click(cut_button(peers[5]))}[hold]()
    assert wait_until(lambda: cut_peers(snag)) == [address_of(peers[5])]
    page.wait_for_text("#toast", address_of(peers[5]))

    page.click("#connections-pin" if hold == "button" else "#connection-search")
    wait_until(lambda: page.texts("#connections .peer") == addresses[2:5] + addresses[6:])


def test_a_row_that_is_pushed_off_the_page_is_not_called_closed(page, snag, redis, peers, connect):
    page.choose("#connection-order", "Newest first")
    page.point_at(f"tr:last-child {cut_button(peers[3])}")
    connect(redis.address)
    page.wait_for_text("#connection-count", "24")
    assert not page.shows("#connections .gone")
    page.actions().click().perform()
    assert wait_until(lambda: cut_peers(snag)) == [address_of(peers[3])]


def test_the_row_stays_under_the_pointer_when_a_panel_above_grows(page, snag, peers):
    page.emulate(height=1400)
    page.point_at(cut_button(peers[5]))
    snag.replace([{"id": f"r{port}", "port": port, "delay": "1s"} for port in range(1, 9)])
    page.wait_for_count(".rule", 8)
    page.actions().click().perform()
    assert wait_until(lambda: cut_peers(snag)) == [address_of(peers[5])]


def test_a_double_click_cuts_one_connection(page, peers):
    page.watch_changes()
    page.double_click(cut_button(peers[0]), lambda: page.wait_for_text("#connection-count", "22"))
    assert page.changes == 1


def test_a_cut_connection_goes_though_its_process_keeps_the_socket(page, snag, puppet, connect):
    server = puppet(None)
    peer = connect(("127.0.0.1", server("listen")))
    server("accept")
    page.wait_for_text("#chart-connections .chart-note", "1 in all")
    page.click(cut_button(peer))
    assert peer.wait_for_end() == RESET
    page.point_away()
    page.wait_for_text("#no-connections", "No open connections")


def test_connections_are_found_on_any_page(page, snag, redis, peers):
    last = snag.connections()[-1]
    page.type("#connection-search", f"REDIS {address_of(peers[-1])}")
    page.wait_for_text("#connection-count", "1 of 23")
    row = page.wait_for_text("#connections tr", last["peer"])
    assert all(part in row for part in (f"#{last['id']}", f"127.0.0.1:{redis.port}", "tcp shim"))

    page.type("#connection-search", "nginx")
    page.wait_for_text("#no-connections", "Of 23 open, none matches.")
    page.type("#connection-search")
    page.click("#only-faulted")
    page.wait_for_text("#no-connections", "Of 23 open, none is under a fault.")


@pytest.mark.parametrize("engine", ["relay"])
def test_the_engine_and_the_protocol_are_shown(page, snag, node, connect):
    snag.add("path=/other status=503")
    connect(node.address).send(b"GET /hello HTTP/1.1\r\nHost: localhost\r\n\r\n")
    page.wait_for_text("#connections tr", "http/1.1 relay")
