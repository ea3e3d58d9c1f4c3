"""`snag run`, `daemon` and `proxy` in the background, and small hosts to put under them."""

import json
import re
import signal
import tempfile
from pathlib import Path

from support import processes
from support.build import PYTHON, SNAG
from support.waiting import wait_until

HOSTS = Path(__file__).parent / "hosts"
NO_DASHBOARD = ("--dashboard", "off")
RUN_OPTIONS = []  # what the fixture `each_engine` adds to every `snag run`


def echo_server(where):
    return [PYTHON, HOSTS / "echo.py", where]


def talk(times):
    """A command that makes that many short connections to itself, and ends."""
    return [PYTHON, HOSTS / "talk.py", times]


def write_program(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o755)
    return path


def report(*arguments, **options):
    return json.loads(processes.run_snag(*arguments, "--json", **options).stdout)


def run_to_end(*arguments, **options):
    return processes.run_snag("run", *RUN_OPTIONS, *NO_DASHBOARD, *arguments, **options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Serving:
    """A running snag. What it and its command print goes to a file."""

    def __init__(self, folder, command, *arguments, binary=SNAG, dashboard=NO_DASHBOARD, **options):
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self._log_path = Path(log.name)
            self.process = processes.start(binary, command, *RUN_OPTIONS * (command == "run"),
                                           *dashboard, *arguments,
                                           **{"stdout": log, "stderr": log, **options})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        processes.stop(self.process, signal.SIGTERM)
        print(self.log)

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def socket(self):
        return self.wait_for(r"socket (/.*)")[1]

    def wait_for(self, pattern):
        def search():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not has_ended, f"ended without printing {pattern!r}"
            return found

        return wait_until(search, f"snag to print {pattern!r}")

    def ready(self):
        self.wait_for("socket /")
        return self

    def cli(self, command, *arguments, **options):
        return processes.run_snag(command, "--socket", self.socket, *arguments, **options)

    def rule_ids(self):
        return [rule["id"] for rule in report("rules", "--socket", self.socket)["rules"]]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(20)
