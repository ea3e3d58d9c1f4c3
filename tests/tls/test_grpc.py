"""gRPC by method, with the client or the server under snag, in the clear and in TLS."""

import json

import pytest

from support.build import PYTHON
from support.processes import run
from support.waiting import assert_took
from tls.harness import HOSTS

PROGRAM = [PYTHON, HOSTS / "calls.py"]
SOUND = {"Pay": ["OK", ["paid it"]], "Look": ["OK", ["seen it"]],
         "List": ["OK", ["item1", "item2"]], "Chat": ["OK", ["ONE", "TWO"]],
         "Fail": ["NOT_FOUND", "no such thing"]}


@pytest.fixture(params=["client", "client-tls", "server", "server-tls"])
def way(request):
    return request.param


@pytest.fixture
def snag(open_tls, pki, way):
    return open_tls(*pki.server.options * (way == "server-tls"))


@pytest.fixture
def call(snag, pki, way):
    """`call(rule, *methods)` gives their outcomes, and keeps their times in `call.seconds`."""
    is_tls, is_client = way.endswith("tls"), way.startswith("client")
    address = snag.servers.new_address()
    snag.servers.launch("grpc", address, [
        *PROGRAM, "serve", address[1], *[pki.server.cert, pki.server.key] * is_tls],
        prefix=[] if is_client else snag.prefix)

    def make_calls(words, *methods):
        with snag.rule(words):
            result = run(*snag.prefix * is_client, *PROGRAM, "call", address[1], *methods,
                         *["--ca", ""] * is_tls,
                         env={"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(pki.ca.cert)})
        assert result.returncode == 0, result.stderr
        outcomes = json.loads(result.stdout)
        make_calls.seconds = [outcome.pop() for outcome in outcomes]
        return outcomes
    return make_calls


def test_statuses(snag, call):
    assert call("path=/other delay=1s", *SOUND) == list(SOUND.values())
    assert call("path=* stream=both delay=1ms", *SOUND) == list(SOUND.values())
    assert call("path=/shop.Till/Pay grpc_status=UNAVAILABLE body='100% café '", "Pay", "Look") == [
        ["UNAVAILABLE", "100% café "], SOUND["Look"]]
    assert call("path=/shop.Till/Chat,/shop.Till/List grpc_status=8", "Chat", "List", "Pay") == [
        *[["RESOURCE_EXHAUSTED", "injected by snag"]] * 2, SOUND["Pay"]]
    assert call("path=/shop.Till/Pay status=503", "Pay")[0][0] == "UNAVAILABLE"
    assert not snag.reasons()


def test_faults_of_streams(snag, call):
    assert call("path=/shop.Till/Chat delay=1s", "Chat", "Pay") == [SOUND["Chat"], SOUND["Pay"]]
    assert_took(call.seconds[0], 3)  # two replies, and the status
    assert call.seconds[1] < 1
    outcomes = call("path=/shop.Till/List cut=reset cut_after=10B", "List", "Pay")
    assert (outcomes[0][0], outcomes[1]) == ("INTERNAL", SOUND["Pay"])
    assert call("path=/shop.Till/Pay cut=goaway", "Pay")[0][0] == "UNAVAILABLE"
    assert call("path=/shop.Till/Pay replace=/paid/owed/", "Pay") == [["OK", ["owed it"]]]
    assert not snag.reasons()


def test_contains(snag, call):
    """Case 44: the path is in every request, whatever HPACK makes of it."""
    outcomes = call("contains=/Pay cut=reset", "Pay", "Pay", "Pay", "Look")
    assert [outcome[0] for outcome in outcomes] == ["INTERNAL"] * 3 + ["OK"]
    assert call("contains=one grpc_status=ABORTED", "Chat", "Pay") == [
        ["ABORTED", "injected by snag"], SOUND["Pay"]]
    assert call("contains=absent grpc_status=ABORTED", "Chat") == [SOUND["Chat"]]
    snag.await_reason("before the message was complete", "skipped")
