"""The Node client, found as an installed package is."""

import shutil
from pathlib import Path

import pytest

from support.build import NODE, ROOT, SNAG
from support.processes import run
from systems.helper import block_under


@pytest.fixture
def node(tmp_path, port):
    """Runs Node on a file with that text, and gives its output if it passes."""
    shutil.copytree(ROOT / "control/node", tmp_path / "node_modules/snag")

    def run_node(text, *options, name="user.test.js"):
        (tmp_path / name).write_text(text.replace("8000", str(port)))
        result = run(NODE, *options, name, cwd=tmp_path,
                     env={"SNAG_BINARY": str(SNAG), "PORT": str(port)})
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
    return run_node


def test_each_method(node):
    assert "pass 2\n" in node(Path(__file__).with_name("node_client.js").read_text())


@pytest.mark.parametrize("heading", ["Faults in another process",
                                     "Faults in the test's own process"])
def test_the_manuals_example(node, heading):
    assert "fail 0\n" in node(block_under("node.md", heading, "js"), "--test")


def test_a_failure_in_the_own_process_is_one(node):
    with pytest.raises(AssertionError, match="on purpose"):
        node("require('snag').preload(); require('node:test')('t', () => {"
             "throw new Error('on purpose'); });", "--test")


def test_it_loads_by_import(node):
    assert node("import {Client, Daemon, preload} from 'snag';"
                "console.log(Client.name, Daemon.name, preload.name)",
                name="user.mjs") == "Client Daemon preload\n"
