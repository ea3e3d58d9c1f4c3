"""What the README opens with: serve a slow site, and cut it off from a second terminal."""

import json
import shlex
import shutil
import signal

import pytest

from support.build import ROOT
from support.dialogue import http_get
from support.peer import EOF, RESET
from support.processes import run
from support.site import FILES
from support.waiting import assert_took, wait_for_listener

SERVE = "scripts/snag run --rule 'delay=300ms' -- python3 -m http.server -b 127.0.0.1 8000"
CUT_OFF = "scripts/snag add cut-off cut=reset cut_after=1kB"
STATS = "scripts/snag stats"


def test_the_readme_has_these_commands():
    readme = (ROOT / "README.md").read_text()
    assert [line for line in (SERVE, CUT_OFF, STATS) if line not in readme] == []


@pytest.mark.timeout(900)
def test_the_main_job(start, connect, port, plain_servers, tmp_path):
    # A copy with nothing built. In the checkout, the script could relink what other tests run.
    checkout = tmp_path / "a fresh checkout"
    shutil.copytree(ROOT, checkout, ignore=lambda folder, names: [
        name for name in names if folder == str(ROOT) and name.startswith(("build", ".git"))])
    # The default socket, in a folder of this test's own.
    env = {"XDG_RUNTIME_DIR": str(plain_servers.new_folder())}

    def words(line):
        script, *arguments = shlex.split(line.replace("8000", str(port)))
        return [checkout / script, *arguments]

    server = start(*words(SERVE), env=env, cwd=plain_servers.root)
    wait_for_listener(port, server, timeout_s=800)
    slow = connect(port)
    sent_at = slow.send(http_get("/files/100kB"))
    assert slow.wait_for_end() == EOF
    assert_took(slow.time_of(1) - sent_at, 0.3)
    assert slow.data.endswith(FILES["100kB"])

    run(*words(CUT_OFF), env=env, check=True)
    cut = connect(port)
    cut.send(http_get("/files/100kB"))
    assert cut.wait_for_end() == RESET
    assert cut.size == 1000

    assert "cut-off" in run(*words(STATS), env=env, check=True).stdout
    rules = json.loads(run(*words(STATS), "--json", env=env, check=True).stdout)["rules"]
    assert (rules["rule-1"]["applied"], rules["cut-off"]["applied"]) == (2, 1)
    server.send_signal(signal.SIGTERM)
    assert server.wait(10) in (-signal.SIGTERM, 128 + signal.SIGTERM)
