"""The recipes of docs/development.md, followed in a copy of the tree."""

import os
import shutil
from pathlib import Path

import pytest

from snag import Daemon, SnagError
from support.build import LIBSNAG, PYTHON, ROOT
from support.processes import run

RECIPES = Path(__file__).parent / "recipes"
EFFECTS, KEYS = "core/rules/effect_table.h", "control/rules/key_table.h"
SHOUT_ROW = "X(arg, SHOUT, shout, SHAPER, NEEDS_BYTES | REWRITES, 20, bool shouts;)"
SHOUT_KEY = """KEY(SHOUT, "shout", GROUP_BYTES, TYPE_BOOLEAN, IN_STEP(shouts), EFFECT(SHOUT),
    .example = "yes", .help = "turn letters into capitals", PROBES({500, .words = "shout=yes"}))"""

# A server and its client in one process. Prints what the server gets.
TALK = """
import socket, sys
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname(), source_address=("127.0.0.1", PORT))
served = server.accept()[0]
client.sendall(b"one\\ntwo\\nthree\\n")
client.close()
print(*b"".join(iter(lambda: served.recv(99), b"")).decode().split())
"""


class Tree:
    def __init__(self, folder):
        self.folder = folder
        for name in ("core", "shim", "control", "dashboard"):
            shutil.copytree(ROOT / name, folder / name)
        shutil.copy(ROOT / "CMakeLists.txt", folder)

    def insert(self, path, text, before):
        old = (self.folder / path).read_text()
        assert old.count(before) == 1, before
        (self.folder / path).write_text(old.replace(before, text + before))

    def add_effect(self, row):
        self.insert(EFFECTS, f"{row} \\\n", "X(arg, RATE_LIMIT,")

    def add_key(self, row):
        self.insert(KEYS, f"{row}\n", "/* clang-format on */")

    def add_file(self, name, folder):
        shutil.copy(RECIPES / f"{name}.in", self.folder / folder / name)

    def errors_in(self, path):
        return run("cc", "-fsyntax-only", "-D_GNU_SOURCE", "-I.", path, cwd=self.folder).stderr

    def build(self):
        run("cmake", "-GNinja", "-B", "build", "-DCMAKE_BUILD_TYPE=None", "-DSNAG_WERROR=ON",
            "-DCMAKE_C_FLAGS=-O1", cwd=self.folder, check=True)
        return run("cmake", "--build", "build", "--parallel", os.cpu_count(), cwd=self.folder,
                   timeout=500)


def add_match_key(tree):
    tree.insert("core/rules/rule.h", "struct span client_ports;\n", "struct span peers;")
    tree.add_key("""KEY(CLIENT_PORT, "client_port", GROUP_MATCH, TYPE_RANGE,
        IN_RULE(match.client_ports), .list = true, .minimum = 1, .maximum = 65535,
        .example = "40000", .help = "the port that was dialled from")""")
    tree.insert("core/rules/match.c", "(!match->client_ports.count || "
                "port_listed(set, match->client_ports, scope->ends.client_port)) && ",
                "(!match->peers.offset ||")


def add_protocol(tree):
    tree.insert("core/rules/rule.h", "UNIT_LINE, ", "UNIT_KINDS }")
    tree.insert("core/rules/rule.h", "struct span initial;\n", "struct span contains;")
    tree.insert("core/protocols/protocol.h", "extern const struct protocol lines_protocol;\n",
                "/* By the kind of unit")
    tree.insert("core/protocols/protocol.h", ", &lines_protocol", "};\nstatic_assert")
    tree.add_key("""KEY(INITIAL, "initial", GROUP_MATCH, TYPE_TEXT, IN_RULE(match.initial),
        .unit = UNIT_LINE, SHORT_TEXT, .example = "t", .help = "the first letter of a line")""")
    tree.add_file("lines.c", "core/protocols")


@pytest.mark.timeout(600)
def test_an_effect_a_match_key_and_a_protocol_are_added(tmp_path, port):
    tree = Tree(tmp_path)
    for index in range(20):  # so that the new effect's bit lies past the 32nd
        tree.add_effect(f"X(arg, SPARE{index}, spare{index}, FRAMER, 0, 0, )")
        tree.add_key(f'KEY(SPARE{index}, "spare{index}", GROUP_HTTP, TYPE_BOOLEAN, NOWHERE, HTTP, '
                     f'EFFECT(SPARE{index}), .example = "yes", .help = "nothing")')
    tree.add_effect(SHOUT_ROW)
    tree.add_key(SHOUT_KEY)
    add_match_key(tree)
    add_protocol(tree)
    assert "undefined reference to `shout_effect'" in tree.build().stdout
    tree.add_file("shout.c", "core/effects/bytes")
    result = tree.build()
    assert result.returncode == 0, result.stdout
    binary, library = tmp_path / "build/snag", tmp_path / "build/libsnag.so"

    def talk(daemon, library):
        return run(PYTHON, "-Sc", TALK.replace("PORT", str(port)),
                   env={"LD_PRELOAD": str(library), "SNAG_SOCKET": daemon.socket}, check=True)

    with Daemon(binary=binary) as new:
        new.add("side=server client_port=1 stream=up shout=yes")
        new.add(f"side=server client_port={port} initial=t times=1 stream=up shout=yes")
        assert talk(new, library).stdout == "one TWO three\n"
        assert [event["effects"] for event in new.events()] == [["shout"]]
        assert new.stats()["faults_by_kind"] == {"shout": 1}
        assert {"name": "shout", "hue": 20}.items() <= next(
            key for key in new.request("GET", "/v1/keys")["keys"] if key["name"] == "shout").items()
        with pytest.raises(SnagError, match="shout has no bytes to act on"):
            new.add("shout=yes cut=reset")
        with pytest.raises(SnagError, match="acts before anything is sent"):
            new.add("initial=t connect=refuse")
    assert ", shout" in run(binary, "hunt", "--faults", "some", "--", "true").stderr


def test_a_library_of_another_layout_does_not_attach(tmp_path, snag):
    version = (LIBSNAG.parent / "core/layout.c").read_text().partition("0x")[2][:8]
    own = int(version, 16).to_bytes(4, "little")
    assert own in LIBSNAG.read_bytes()
    (tmp_path / "libsnag.so").write_bytes(LIBSNAG.read_bytes().replace(own, own[::-1]))
    snag.add("stream=up cut=reset")
    result = run(PYTHON, "-Sc", TALK.replace("PORT", "0"),
                 env={"LD_PRELOAD": str(tmp_path / "libsnag.so"), "SNAG_SOCKET": snag.socket})
    assert result.stdout == "one two three\n"
    assert "the daemon is of another version of snag" in result.stderr


def test_a_missing_piece_fails_to_compile(tmp_path):
    tree = Tree(tmp_path)
    tree.add_effect(SHOUT_ROW)
    assert "KEY_SHOUT" in tree.errors_in("control/rules/keys.c")
    tree.add_key(SHOUT_KEY)
    assert tree.errors_in("control/rules/keys.c") == ""
    tree.add_key('KEY(LOUD, "loud", GROUP_BYTES, TYPE_BOOLEAN, IN_STEP(is_loud), .help = "")')
    assert "is_loud" in tree.errors_in("control/rules/keys.c")
    tree.insert("core/rules/rule.h", "UNIT_LINE, ", "UNIT_KINDS }")
    assert "each kind of unit needs one" in tree.errors_in("core/stream/stack.c")
