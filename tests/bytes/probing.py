"""Telling which connections a rule cut, by what each client saw."""

from support.dialogue import download
from support.peer import RESET, Peer


def outcome(peer, dialogue):
    """"." for the whole answer, "R" for a reset, and "F" for a FIN in its place."""
    peer.send(dialogue.request)
    try:
        peer.wait_for_text(dialogue.payload)
    except AssertionError:
        return "R" if peer.wait_for_end(0) == RESET else "F"
    return "."


def probe(server, count=1):
    """The outcomes of that many connections, one after the other.

    Each is closed by both ends before the next, so that a rule added later finds none of them.
    """
    outcomes = ""
    for _ in range(count):
        with Peer.dial(server.address) as peer:
            outcomes += outcome(peer, download(server))
            if not peer.end:
                peer.shutdown()
                peer.wait_for_end()
    return outcomes
