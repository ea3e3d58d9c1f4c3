"""Each byte effect on the connections that real programs dial. The test plays their server."""

import subprocess
import time
from pathlib import Path

import pytest

from support.build import NODE, PYTHON
from support.link import wait_until_applied
from support.peer import EOF, RESET, Peer
from support.ports import listen
from support.servers import FAMILIES, HOSTS, authority
from support.site import noise
from support.waiting import assert_took

pytestmark = pytest.mark.parametrize("name", ["nginx", "redis", "node", "python"])

BODY = noise(5000).hex().encode()
HTTP_ANSWER = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 10000\r\n\r\n" + BODY
REDIS_ANSWER = b"$10000\r\n" + BODY + b"\r\n"


class Call:
    """A preloaded program that dials `upstream`, sends one request and prints the answer's body.

    nginx does that as a reverse proxy, for a curl that is not preloaded.
    """

    def __init__(self, name, address, servers, start, cleanup):
        self.match = f"unix={address}" if isinstance(address, str) else f"port={address[1]}"
        self._request_end, self.answer = ((b"key\r\n", REDIS_ANSWER) if name == "redis" else
                                          (b"\r\n\r\n", HTTP_ANSWER))
        self._listener = cleanup.enter_context(listen(address))
        self._start, self._cleanup, self._env = start, cleanup, servers.env
        where = [address] if isinstance(address, str) else list(address)
        if name == "nginx":
            nginx = servers.nginx(backend=False, extra=f"""
                location /call {{ proxy_pass http://{authority(address)}; }}""")
            if isinstance(address, str):
                Path(address).chmod(0o666)
            self._command, self._env = ["curl", "-fsS", nginx.url("/call")], {}
        elif name == "redis":
            options = ["-s", address] if len(where) == 1 else ["-h", where[0], "-p", where[1]]
            self._command = ["redis-cli", *options, "GET", "key"]
        else:
            self._command = {"node": [NODE, HOSTS / "node_client.js", *where],
                             "python": [PYTHON, HOSTS / "python_client.py", *where]}[name]

    def begin(self):
        """Starts the program, and returns a time before it dialled."""
        began_at = time.monotonic()
        self._process = self._start(*self._command, env=self._env, stdout=subprocess.PIPE)
        self.upstream = self._cleanup.enter_context(Peer.accept(self._listener))
        return began_at

    def serve(self):
        """Answers the request, and returns the time just before."""
        self.upstream.wait_for_text(self._request_end)
        return self.upstream.send(self.answer)

    def result(self):
        """The body that the program got, or None if it saw a failure."""
        output = self._process.communicate(timeout=20)[0]
        return output.removesuffix(b"\n") if self._process.returncode == 0 else None


@pytest.fixture
def family():
    return "ipv4"


@pytest.fixture
def call(name, family, servers, start, cleanup):
    return Call(name, servers.new_address(family), servers, start, cleanup)


@pytest.mark.parametrize("family", FAMILIES)
def test_delay_both_ways(snag, call):
    rule = snag.add(f"{call.match} side=client delay=150ms stream=both")
    began_at = call.begin()
    answered_at = call.serve()
    assert call.upstream.time_of(1) - began_at >= 0.15
    assert call.result() == BODY
    assert_took(time.monotonic() - answered_at, 0.15, slack_s=2)
    assert rule.stats()["applied"] == 1


@pytest.mark.parametrize("words", ["bandwidth=50kB/s", "drip=1kB/20ms"])
def test_a_slow_answer(snag, call, words):
    snag.add(f"{call.match} {words}")
    call.begin()
    answered_at = call.serve()
    assert call.result() == BODY
    assert_took(time.monotonic() - answered_at, 0.2, slack_s=2)


def test_a_dripping_request(snag, call):
    snag.add(f"{call.match} drip=5B/10ms stream=up")
    began_at = call.begin()
    call.serve()
    assert call.result() == BODY
    assert len(call.upstream.arrivals) > 1
    size = call.upstream.size
    assert call.upstream.time_of(size) - began_at >= (size - 1) // 5 * 0.01


def test_a_corrupt_answer(snag, call):
    snag.set_state(seed="corrupt")
    snag.add(f"{call.match} corrupt=0.5% after=1kB")
    call.begin()
    call.serve()
    assert 20 < sum(sent != got for sent, got in zip(BODY, call.result(), strict=True)) < 75


@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF)])
def test_an_answer_cut_short(snag, call, cut, end):
    snag.add(f"{call.match} cut={cut} cut_after=1kB")
    call.begin()
    call.serve()
    assert call.result() is None
    assert call.upstream.wait_for_end() == end


@pytest.mark.parametrize("cut, end", [("reset", RESET), ("close", EOF), ("half_close", EOF)])
def test_a_request_cut_short(snag, call, cut, end):
    snag.add(f"{call.match} cut={cut} cut_after=3B stream=up")
    call.begin()
    assert call.upstream.wait_for_end() == end
    assert call.upstream.data in (b"GET", b"*2\r")
    if cut == "half_close":
        call.upstream.send(call.answer)
    assert call.result() == (BODY if cut == "half_close" else None)


def test_a_hung_answer(snag, call):
    rule = snag.add(f"{call.match} cut=hang cut_after=1kB")
    call.begin()
    call.serve()
    wait_until_applied(rule)
    assert call.upstream.stays_quiet(0.15) and not call.upstream.end
    rule.remove()
    assert call.result() == BODY


def test_a_late_fin(snag, call):
    snag.add(f"{call.match} close_delay=200ms stream=up")
    call.begin()
    answered_at = call.serve()
    assert call.upstream.wait_for_end() == EOF
    assert_took(call.upstream.ended_at - answered_at, 0.2, slack_s=2)
    assert call.result() == BODY
