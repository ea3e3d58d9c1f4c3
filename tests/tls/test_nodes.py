"""Names and namespaces, where a relay stands between the two ends."""

import pytest

from support.build import NODE, PYTHON
from support.waiting import wait_until
from systems.helper import with_own_network
from tls.harness import HOSTS, curl


@pytest.mark.parametrize("rule", ["side=client node=app peer_node=site",
                                  "side=server node=site peer_node=app"])
def test_each_end_knows_the_other(open_tls, pki, port, rule):
    snag = open_tls("--tls-cert", pki.server.cert, "--tls-key", pki.server.key)
    snag.add(f"{rule} path=/ status=503 body=faulted")
    snag.start(NODE, HOSTS / "site.js", port, pki.server.cert, pki.server.key,
               env={"SNAG_NAME": "site"})
    wait_until(lambda: any(node["ports"] for node in snag.nodes()), "the server")
    assert [snag.output(*curl(pki, f"https://localhost:{port}/"), env={"SNAG_NAME": name})
            for name in ("app", "other")] == ["faulted", "hello from a host\n"]


def test_in_another_network_the_fault_is_reported_as_skipped(snag, pki):
    rule = snag.add("side=client path=/ status=503 body=faulted")
    script = (f"{PYTHON} -c 'import socket, time\nwhile socket.socket().connect_ex((\"127.0.0.1\", "
              "8443)): time.sleep(0.01)'")
    said = snag.output(*with_own_network(
        "sh", "-c", f'{NODE} {HOSTS}/site.js 8443 {pki.server.cert} {pki.server.key} >&2 & '
        f'{script}; "$@"; kill $!', "-", *curl(pki, "https://localhost:8443/")))
    assert said == "hello from a host\n" and rule.stats()["applied"] == 0
    assert "curl" in [event["process"] for event in snag.events() if event["type"] == "skipped"]
