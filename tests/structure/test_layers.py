"""The shape of the code that docs/architecture.md describes, read from its objects and sources."""

import re
import shutil
from pathlib import Path

import pytest

from support.build import BUILD, ROOT
from support.processes import run

SHIM_LAYERS = ["runtime", "attach", "conn", "background", "wait", "io", "drive", "calls", "process",
               "hooks"]
CONTROL_LAYERS = ["util", "rules", "openapi", "usage", "tls", "dashboard", "daemon",
                  "launcher", "relay", "hunt", "cli"]


def sources(folder, pattern="*.[ch]"):
    return {path.relative_to(ROOT / folder): path.read_text()
            for path in (ROOT / folder).rglob(pattern)}


@pytest.fixture(scope="module")
def shim_calls():
    """For each module, the others whose functions or data it uses."""
    symbols = {}
    for path in (path for path in sources("shim", "*.c") if path.parts[0] != "clock"):
        listing = run("readelf", "--symbols", "--wide",
                      BUILD / f"shim/CMakeFiles/snag_shim.dir/{path}.o", check=True).stdout
        symbols[path] = re.findall(r"GLOBAL +\w+ +(\w+) (\w+)", listing)
    homes = {name: path for path, found in symbols.items() for section, name in found
             if section != "UND" and path.parts[0] != "hooks"}
    calls = {path: {homes[name] for section, name in found if section == "UND" and name in homes}
             for path, found in symbols.items()}
    assert Path("conn/conn.c") in calls[Path("drive/lifecycle.c")]
    return calls


def test_the_shim_never_calls_up_a_layer(shim_calls):
    assert [(caller, callee) for caller, callees in shim_calls.items() for callee in callees
            if SHIM_LAYERS.index(callee.parts[0]) > SHIM_LAYERS.index(caller.parts[0])] == []


def test_no_cycle_of_calls_spans_more_than_three_modules(shim_calls):
    reach = {module: set(callees) for module, callees in shim_calls.items()}
    for between in reach:
        for reached in reach.values():
            if between in reached:
                reached |= reach[between]
    cycles = {frozenset(other for other in reach[module] if module in reach[other])
              for module in reach}
    assert [sorted(map(str, cycle)) for cycle in cycles if len(cycle) > 3] == []


def test_the_control_side_never_includes_up_a_layer():
    assert [(path, folder) for path, text in sources("control").items() if len(path.parts) > 1
            for folder in re.findall(r'#include "control/(\w+)/', text)
            if CONTROL_LAYERS.index(folder) > CONTROL_LAYERS.index(path.parts[0])] == []


def test_each_part_of_a_link_is_written_by_its_owner_alone(tmp_path):
    """Each module is compiled with the parts that it does not own made constant."""
    header = (ROOT / "shim/conn/link.h").read_text()
    link = re.search(r"^struct link \{.*?^\};", header, re.MULTILINE | re.DOTALL)[0]
    part = r"(struct \w+_(?:state|progress) (\w+);)"
    owners = [name for _, name in re.findall(part, link)]
    assert {"input", "output", "dial", "readiness"} <= set(owners)
    (tmp_path / "shim/conn").mkdir(parents=True)

    def compiles(paths, owner):
        fenced = re.sub(part, lambda found: "const " * (found[2] != owner) + found[1], link)
        (tmp_path / "shim/conn/link.h").write_text(header.replace(link, fenced))
        return run("cc", "-fsyntax-only", "-Werror", "-D_GNU_SOURCE", f"-I{tmp_path}", f"-I{ROOT}",
                   *paths)

    modules = {path: path.stem for path in (ROOT / "shim").rglob("*.c")}
    assert compiles([path for path, name in modules.items() if name not in owners], "").stderr == ""
    for owner in owners:
        own = [path for path, name in modules.items() if name == owner]
        assert compiles(own, owner).stderr == ""
        assert "read-only" in compiles(own, "").stderr


def test_the_shim_keeps_out_of_the_flows_members():
    assert [path for path, text in sources("shim").items()
            if re.search(r"\bflow(\.|->)(?!h\b)\w", text)] == []


@pytest.mark.parametrize("folder", ["shim", "core/stream"])
def test_only_the_protocol_names_http(folder):
    assert [path for path, text in sources(folder).items() if "http" in text.lower()] == []


def test_any_change_to_a_shared_header_changes_the_layout(tmp_path):
    shutil.copytree(ROOT / "core", tmp_path / "core")

    def version():
        run("cmake", f"-DROOT={tmp_path}", f"-DOUTPUT={tmp_path}/layout.c", "-P",
            ROOT / "core/shared/layout.cmake", check=True)
        return (tmp_path / "layout.c").read_text()

    versions = [version()]
    assert versions == [(BUILD / "core/layout.c").read_text()]
    for header in ("shared/board.h", "shared/attach.h", "shared/roster.h", "rules/rule.h",
                   "rules/effect_table.h"):
        with open(tmp_path / "core" / header, "a") as file:
            file.write("\n")
        versions.append(version())
    assert len(set(versions)) == len(versions)
