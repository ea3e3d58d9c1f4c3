"""docs/api.md, run as it is written."""

import re

from snag import Daemon

from api.wire import TOKEN
from support.build import PYTHON, ROOT
from support.processes import run
from support.waiting import wait_until

MANUAL = (ROOT / "docs/api.md").read_text()
SCRIPT = "".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL))
HOST = """
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
time.sleep(60)
"""


def test_every_curl_line_works(port):
    services = [f"--service={name}=exec {PYTHON} -m http.server -b 127.0.0.1 0" for name in "ab"]
    with Daemon("--token", TOKEN, "--clock", *services, dashboard=f"127.0.0.1:{port}") as daemon:
        for block in re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL):
            connection = ""
            if "$CONNECTION" in block:
                daemon.popen([PYTHON, "-c", HOST])
                connection = wait_until(daemon.connections, "a connection")[0]["id"]
            definition = SCRIPT.splitlines()[0]
            result = run("bash", "-eux", "-c", f"{definition}\n{block}", env={
                "SNAG_SOCKET": daemon.socket, "TOKEN": TOKEN, "DASHBOARD": f"127.0.0.1:{port}",
                "CONNECTION": str(connection)})
            assert result.returncode == 0, result.stdout + result.stderr
        assert daemon.state()["seed"] == "42"
        assert [rule["id"] for rule in daemon.rules()] == ["slow"]


def test_every_route_has_a_line_and_every_metric_a_row(api):
    router = (ROOT / "control/daemon/router.c").read_text()
    routes = re.findall(r'\{"(/[\w/]+)"', router)
    assert len(routes) > 10
    assert [route for route in routes if f"http://snag{route}" not in SCRIPT] == []
    names = re.findall(r"# TYPE (\w+)", api.get("/metrics"))
    assert sorted(names) == sorted(set(re.findall(r"`(snag_\w+)`", MANUAL)))
