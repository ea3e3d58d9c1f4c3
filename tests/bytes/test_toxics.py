"""Each rule in the table of docs/toxiproxy.md does what its toxic would."""

import re

import pytest

from support.build import ROOT
from support.dialogue import http_get
from support.peer import EOF, RESET
from support.ports import dial
from support.site import FILES
from support.waiting import assert_took

RULES = dict(re.findall(r"^\| (.*?) \| `([^`]*)` \|.*\|$",
                        (ROOT / "docs/toxiproxy.md").read_text(), re.M))
WHOLE = None


@pytest.mark.parametrize("toxic, size, least_s, end", [
    ("`latency`, with `latency=300` and `jitter=100`", WHOLE, 0.2, EOF),
    ("`bandwidth`, with `rate=10`", WHOLE, 0.1, EOF),
    ("`slow_close`, with `delay=300`", WHOLE, 0.3, EOF),
    ("`timeout`, with `timeout=300`", 0, 0.3, EOF),
    ("`reset_peer`, with `timeout=300`", 0, 0.3, RESET),
    ("`slicer`, with `average_size=1000` and `delay=100000`", WHOLE, 0.1, EOF),
    ("`limit_data`, with `bytes=1000`", 1000, 0, EOF),
])
def test_a_toxic(snag, servers, connect, toxic, size, least_s, end):
    server = servers.nginx(backend=False)
    snag.add(RULES[toxic])
    client = connect(server.address)
    sent_at = client.send(http_get("/files/1kB", "Connection: close\r\n"))
    assert client.wait_for_end() == end
    assert_took(client.ended_at - sent_at, least_s)
    assert client.data.endswith(FILES["1kB"]) if size is WHOLE else client.size == size


def test_a_timeout_that_never_closes_and_a_proxy_that_is_down(snag, redis, connect):
    client = connect(redis.address)
    with snag.rule(RULES["`timeout`, with `timeout=0`"]):
        client.send(b"PING\r\n")
        assert client.stays_quiet(0.2)
    client.wait_for_text(b"+PONG")
    snag.add(RULES["a proxy that is down"])
    assert client.wait_for_end() == RESET
    with pytest.raises(ConnectionError):
        dial(redis.address).recv(1)
