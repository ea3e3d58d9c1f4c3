"""The servers of the tests agree on their routes, without snag."""

import gzip
import json

import pytest

from support import site
from support.servers import FAMILIES, WEB_SERVERS


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", WEB_SERVERS)
def test_routes(plain_servers, name, family):
    request = plain_servers.start(name, family=family).request

    assert request("/").body == request("/hello").body == site.HELLO
    assert request("/").headers["X-Served-By"] == name
    assert request("/json").body == site.JSON
    assert request("/json").headers["Content-Type"] == "application/json"
    assert request("/chunked").body == b"".join(site.CHUNKS)
    assert request("/chunked").headers["Transfer-Encoding"] == "chunked"
    assert request("/gzip").body == site.TEXT
    assert gzip.decompress(request("/gzip", headers={"Accept-Encoding": "gzip"}).body) == site.TEXT
    assert request("/echo", "POST", site.FILES["1MB"]).body == site.FILES["1MB"]
    assert request("/echo", "POST", iter([b"in ", b"chunks"])).body == b"in chunks"
    assert json.loads(request("/headers", headers={"X-Probe": "1"}).body)["x-probe"] == "1"
    assert request("/status/418").status == 418
    assert request("/files/1MB").body == site.FILES["1MB"]
    assert request("/missing").status == 404
