"""Running hunts, and reading their bundles."""

import json
import shlex
import socket
import threading
from pathlib import Path

from hunt.samples import wire
from support.build import PYTHON
from support.processes import run_snag

SAMPLES = Path(__file__).parent / "samples"
LIBRARY = ("--openapi", SAMPLES / "library.yaml")

# No timeout of the client's fires by chance, and no chosen fault makes it wait for one.
PATIENT = {"SHOP_TIMEOUT_S": "30"}
QUICK_FAULTS = ("--faults", "reset,close,status")


def sample(name, *arguments):
    return [PYTHON, "-SB", str(SAMPLES / f"{name}.py"), *arguments]


def script(text, *arguments):
    """A Python program that can use `shop`, with `fails(path)` to call it."""
    prelude = (f"import os, sys; sys.path.insert(0, {str(SAMPLES)!r}); import shop\n"
               "port = shop.find_port()\n"
               "def fails(path, method='GET'):\n"
               "    try: shop.call(port, method, path)\n"
               "    except shop.Unavailable: return True\n"
               "    return False\n")
    return [PYTHON, "-SB", "-c", prelude + text, *map(str, arguments)]


def shell(command):
    return shlex.join(command)


class Bundle:
    def __init__(self, folder, result=None):
        self.folder = folder
        self.result = result

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def text(self, name):
        return (self.folder / name).read_text()

    @property
    def summary(self):
        return self.json("summary.json")

    @property
    def findings(self):
        return [json.loads(line) for line in self.text("findings.jsonl").splitlines()]

    @property
    def only(self):
        assert len(self.findings) == 1, self.findings
        return self.findings[0]

    @property
    def confirmed(self):
        """By what they expect. A busy machine may add a flaky one."""
        found = [each for each in self.findings if each["status"] == "confirmed"]
        assert len({each["expect"] for each in found}) == len(found), found
        return {each["expect"]: each for each in found}

    @property
    def files(self):
        return [path for path in self.folder.rglob("*") if path.is_file()]

    def replay(self, *options, status=1, env=None):
        return run_snag("replay", *options, self.folder / self.only["file"], status=status,
                        env={**PATIENT, **(env or {})})


class Site:
    """A server in this process, which keeps its requests. See `wire.accept` for `answer`."""

    def __init__(self, answer=lambda request: (204, None), tls=None):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        self.requests = []
        listener = tls.wrap_socket(listener, True, False) if tls else listener
        threading.Thread(target=wire.accept, daemon=True, args=(
            listener, lambda request: self.requests.append(request) or answer(request))).start()


def hunt(out, command, *options, status=1, env=PATIENT, seed=1):
    result = run_snag("hunt", "--seed", seed, "--out", out, *options, "--", *command,
                      status=status, env=env, timeout=240)
    return Bundle(out, result)


def hunt_server(out, server, *options, **keywords):
    """A hunt with no CMD. `server` is a sample's name, and the names of its bugs."""
    return hunt(out, [], "--server", "exec " + shell(sample(*server.split())), *options, **keywords)


def describe(folder, paths, version="3.1.0", **more):
    path = folder / "api.json"
    path.write_text(json.dumps({"openapi": version, "paths": paths, **more}))
    return path


def posting(schema, kind="application/json"):
    return {"post": {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}}


def words(finding):
    """The words of each rule, as sets."""
    return [set(shlex.split(rule)) for rule in finding["words"].split("; ")]
