"""Connections to put faults on: either end preloaded, either stream, any address family."""

import itertools

import pytest

from support.engines import engine  # noqa: F401
from support.link import Link
from support.servers import FAMILIES

ENDS = list(itertools.product(["server", "client"], ["down", "up"]))


@pytest.fixture
def make_link(snag, start, preload, cleanup, plain_servers):
    def make(side="server", stream="down", family="ipv4"):
        return Link(snag, start, preload, cleanup, plain_servers.new_address(family), side, stream)
    return make


@pytest.fixture(params=[(*ends, family) for ends in ENDS for family in FAMILIES], ids="-".join)
def any_link(request, make_link):
    return make_link(*request.param)


@pytest.fixture(params=ENDS, ids="-".join)
def link(request, make_link):
    return make_link(*request.param)


@pytest.fixture(params=[("server", "down"), ("server", "up")], ids=["outbound", "inbound"])
def server_link(request, make_link):
    return make_link(*request.param)
