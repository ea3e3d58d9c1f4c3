"""Chromium with its sandbox, which it refuses to root."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from dashboard.page import CHROMIUM_FLAGS
from hazards.hosting import NOBODY
from support.build import LIBSNAG, SNAG
from support.processes import run
from support.servers import find_program

AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}


@pytest.fixture
def browse():
    """`browse(url, *options)` prints a page under a copy of snag that any user can read."""
    with tempfile.TemporaryDirectory(prefix="snag-chromium-") as name:
        home = Path(name)
        home.chmod(0o777)
        for file in (SNAG, LIBSNAG):
            shutil.copy(file, home)
        yield lambda url, *options, flags=(): run(
            home / "snag", "run", "--socket", home / "socket", "--dashboard", "off", *options, "--",
            find_program("chromium"), *CHROMIUM_FLAGS, *flags, f"--user-data-dir={home}/profile",
            "--dump-dom", url, env={"HOME": name, "XDG_RUNTIME_DIR": name}, cwd=home, timeout=100,
            check=True, **AS_USER)


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]], ids=["sandbox", "no-sandbox"])
def test_case_21_the_page_loads(plain_servers, browse, flags):
    (plain_servers.root / "page.html").write_text("<script>document.write(6 * 7, '!')</script>")
    assert "42!" in browse(plain_servers.nginx().url("/page.html"), flags=flags).stdout


@pytest.mark.parametrize("words, text", [("status=503 body=invented", "invented"),
                                         ("replace=/7/9/ drip=9B/10ms", "54!")])
def test_case_21_rules_act_on_the_network_process(plain_servers, browse, words, text):
    (plain_servers.root / "page.html").write_text("<script>document.write(6 * 7, '!')</script>")
    result = browse(plain_servers.nginx().url("/page.html"), "--strict",
                    "--rule", f"side=client path=/page.html {words}")
    assert text in result.stdout
