"""`connect=accept` over HTTPS, and dead links inside TLS."""

import pytest

from support.build import NODE, PYTHON
from tls.harness import curl

URL = "https://pay.test/charge"
CLIENTS = {
    "curl": ["curl", "-sS", "--http1.1", URL],
    "curl-h2": ["curl", "-sS", "--http2", URL],
    "python": [PYTHON, "-c", f"import requests; print(requests.get({URL!r}).text, end='')"],
    "node": [NODE, "-e", f"fetch({URL!r}).then(r => r.text()).then(t => process.stdout.write(t))"],
}


@pytest.fixture(autouse=True)
def no_name_server(monkeypatch):
    monkeypatch.setenv("RES_OPTIONS", "attempts:0")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_dependency_is_stubbed(snag, client):
    snag.add("peer=pay.test connect=accept")
    snag.add("host=pay.test path=/charge status=200 body=paid times=1")
    assert snag.output(*CLIENTS[client]) == "paid"
    assert '"status":502' in snag.output(*CLIENTS[client])
    assert not snag.reasons()


def test_an_address_is_stubbed(snag):
    snag.add("port=443 connect=accept")
    assert '"status":502' in snag.output("curl", "-sS", "https://127.0.0.3/")


def test_a_stub_answers_pings_and_grpc(snag):
    snag.add("port=1 connect=accept")
    snag.add("path=/shop.Pay/Charge grpc_status=UNAVAILABLE")
    assert snag.output(NODE, "-e", """
        const session = require("http2").connect("http://127.0.0.3:1");
        session.on("connect", () => session.ping(() => session.request({
            ":path": "/shop.Pay/Charge", ":method": "POST", "content-type": "application/grpc",
        }).on("response", head => {
            console.log(head["grpc-status"]);
            session.destroy();
        }).end()))""") == "14\n"


def test_a_stubs_certificate_can_be_bad(snag):
    snag.add("peer=pay.test connect=accept")
    snag.add("tls=expired")
    assert "expired" in snag.run(*CLIENTS["curl"]).stderr


def test_without_the_option_it_is_reported(open_tls):
    snag = open_tls(tls=False)
    snag.add("peer=pay.test connect=accept")
    snag.add("path=/charge status=200")
    assert snag.run(*CLIENTS["curl"]).returncode == 35
    snag.await_reason("only with --tls", "skipped")


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_request_meets_a_dead_link(snag, pki, site, version):
    snag.add("path=/hello cut=blackhole duration=1s")
    took_s = snag.output(*curl(pki, version, "-o/dev/null", "-w%{time_total}",
                               f"{site.base}/hello"))
    assert 0.3 < float(took_s) and len(snag.faults()) == 1


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_each_request_is_a_message(snag, pki, site, version):
    rule = snag.add("per=message skip=1 times=1 delay=300ms")
    spared = snag.add("command=* cut=reset")
    times_s = snag.output(*curl(pki, version, "-w%{time_total} ",
                                *["-o/dev/null", f"{site.base}/hello"] * 3)).split()
    assert float(times_s[1]) >= 0.3 and rule.stats()["matched"] == 3
    assert spared.stats()["skipped"] == 0
