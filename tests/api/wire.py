"""Plain HTTP to a daemon, for tests that look at statuses and headers."""

import http.client
import json

from support.ports import dial

TOKEN = "s3cret-t0ken"


class Api:
    """Sends each request on a new connection to `where`, with `headers`."""

    def __init__(self, where, headers=None):
        self.where = where
        self.headers = headers or {}

    def open(self, method, target, body=None, headers=None):
        """The unread response. `body` is JSON unless it is bytes; a header of None is left out."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        merged = {"Connection": "close", **self.headers, **(headers or {})}
        connection = http.client.HTTPConnection("localhost")
        connection.sock = dial(self.where)
        connection.request(method, target, body,
                           {name: value for name, value in merged.items() if value is not None})
        return connection.getresponse()

    def __call__(self, method, target, body=None, headers=None):
        """The response, with its `text`, and its `json` if it is that."""
        with self.open(method, target, body, headers) as response:
            response.text = response.read().decode()
        is_json = response.headers["Content-Type"] == "application/json"
        response.json = json.loads(response.text) if is_json and response.text else None
        return response

    def get(self, target):
        response = self("GET", target)
        assert response.status == 200, response.text
        return response.text if response.json is None else response.json

    def send_raw(self, data):
        """Sends bytes as they are, and returns the status."""
        with dial(self.where) as sock:
            sock.sendall(data)
            return int(sock.recv(4096).split()[1])


def assert_refused(response, status, *words):
    __tracebackhide__ = True
    assert response.status == status, response.text
    for word in words:
        assert word in response.json["error"]


def messages(response):
    """The events of a stream, checking that each is named after its type."""
    name = None
    for line in response:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            event = json.loads(value)
            assert event["type"] == name
            yield event
