"""Case 43, in the browser that this folder has: a page sees the answer of another origin."""

import pytest

from support.build import NODE

API = """require("http").createServer((request, response) => response.writeHead(200, {
    "Access-Control-Allow-Origin": request.headers.origin ?? "*",
    "Access-Control-Allow-Credentials": "true", "Access-Control-Allow-Headers": "x-key",
}).end()).listen(process.argv[1], "127.0.0.1")"""


@pytest.mark.parametrize("options", [{}, {"method": "POST", "headers": {"X-Key": "1"}},
                                     {"credentials": "include"}])
def test_a_page_sees_the_status(snag, servers, plain_servers, browser, options):
    address = servers.new_address()
    api = servers.launch("api", address, [NODE, "-e", API, address[1]])
    snag.add("path=/api status=503 set_header='Retry-After: 7'")
    browser.get(plain_servers.python().url("/hello"))
    assert browser.execute_async_script(
        """fetch(arguments[0], arguments[1]).then(
            (response) => [response.status, response.headers.get("Retry-After")], String
        ).then(arguments[2])""", api.url("/api"), options) == [503, "7"]
