"""Each test has a runtime folder of its own, so that the default socket is nobody else's."""

import shutil
import struct
import tempfile
from pathlib import Path

import pytest

from cli.serving import HOSTS, RUN_OPTIONS, Serving, write_program
from support import servers
from support.go import THIRTY_TWO_BIT, build_go
from support.processes import run


@pytest.fixture(autouse=True)
def runtime(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="snag-cli-") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.delenv("NO_COLOR", raising=False)
        yield Path(folder)


@pytest.fixture(params=[[], ["--relay"]], ids=["shim", "relay"])
def each_engine(request):
    RUN_OPTIONS[:] = request.param
    yield
    RUN_OPTIONS.clear()


@pytest.fixture
def default_socket(runtime):
    return runtime / "snag" / "snag.sock"


@pytest.fixture
def serve(cleanup, runtime):
    """`serve("daemon", ...)` starts a command that stays, and gives a Serving."""
    return lambda *arguments, **options: cleanup.enter_context(
        Serving(runtime, *arguments, **options))


@pytest.fixture(scope="session")
def go_server(tmp_path_factory):
    return build_go(servers.HOSTS / "go_server.go", tmp_path_factory.mktemp("go") / "go-server",
                    CGO_ENABLED="1")


def with_header(image, elf_class, byte_order, machine):
    identity = image[:4] + bytes([elf_class, {"<": 1, ">": 2}[byte_order]]) + image[6:18]
    return identity + struct.pack(byte_order + "H", machine) + image[20:]


@pytest.fixture(scope="session")
def zoo(tmp_path_factory, go_server):
    folder = tmp_path_factory.mktemp("zoo")
    for name, compiler in [("plain", ["gcc"]), ("static", ["gcc", "-static"]),
                           ("static-pie", ["gcc", "-static-pie"]), ("musl", ["musl-gcc"])]:
        run(*compiler, "-o", folder / name, HOSTS / "answer.c", check=True)
    for name, mode in [("setuid", 0o4755), ("setgid", 0o2755)]:
        shutil.copy(folder / "plain", folder / name)
        (folder / name).chmod(mode)
    image = (folder / "plain").read_bytes()
    write_program(folder / "mips", with_header(image, 1, ">", 8))
    write_program(folder / "riscv", with_header(image, 2, "<", 243))
    shutil.copy(go_server, folder / "go-dynamic")
    (folder / "empty.go").write_text("package main\nfunc main() {}\n")
    build_go(folder / "empty.go", folder / "go")
    build_go(folder / "empty.go", folder / "32-bit", **THIRTY_TWO_BIT)
    return folder
