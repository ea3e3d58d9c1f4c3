"""The examples of the pages on hunting do what those show."""

import os
import re

import pytest

from hunt.helper import Bundle
from support.build import PYTHON, ROOT, SNAG
from support.processes import run


def block(language, text, page="hunt"):
    whole = (ROOT / "docs" / f"{page}.md").read_text()
    found, = (body for body in re.findall(rf"^```{language}\n(.*?)^```", whole, re.M | re.S)
              if text in body)
    return found


def without_progress(said):
    return re.sub(r"(?m)^snag: \d+:\d\d  cases .*\n", "", said)


@pytest.fixture
def type_in(tmp_path):
    """Runs a shell line in a folder that has the checkout's tests."""
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    (tmp_path / "python3").symlink_to(PYTHON)
    path = f"{tmp_path}:{SNAG.parent}:{os.environ['PATH']}"
    return lambda line: run("sh", "-c", line, cwd=tmp_path, timeout=100,
                            env={"SHOP_TIMEOUT_S": "2", "PATH": path,
                                 "PYTHONDONTWRITEBYTECODE": "1"})


def test_the_first_example_and_its_finding(type_in, tmp_path):
    shown = block("text", "hunting with")
    said = type_in(block("sh", "two_faults.py")).stderr
    assert without_progress(said) == shown
    bundle = Bundle(tmp_path / "snag-findings")
    assert bundle.text(bundle.only["file"]) == block("ini", "fingerprint")
    assert "fails again" in type_in(shown.splitlines()[-1].removeprefix("snag: ")).stderr


def test_the_server_example(type_in):
    assert "confirmed: server signal SIGABRT" in type_in(block("sh", "shop.py")).stderr


def test_the_example_with_a_service(type_in, port):
    result = type_in(block("sh", "--service").replace("7000", str(port)))
    assert result.returncode == 0 and "0 findings in 4 cases" in result.stderr, result.stderr


@pytest.mark.parametrize("page", ["openapi", "browser"])
def test_the_first_example_of_a_workload(type_in, port, page):
    line, shown = (block(language, "seed 1", page).replace("8000", str(port))
                   for language in ("sh", "text"))
    assert without_progress(type_in(line).stderr) == shown


def test_the_example_of_a_gateway(type_in):
    assert "to the path (path-extension)" in type_in(block("sh", "gateway", "openapi")).stderr
