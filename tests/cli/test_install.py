"""Installed outside the checkout, snag does the main job."""

import os
import shutil

import pytest

from support.build import BUILD, PYTHON, ROOT
from support.processes import run
from support.waiting import assert_took, wait_for_listener


def must_run(*command, **options):
    result = run(*command, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def do_main_job(serve, connect, port, tmp_path):
    def with_prefix(prefix, page="snag.1"):
        snag = prefix / "bin/snag"
        (tmp_path / "file").write_bytes(b"x" * 5000)
        server = serve("run", "--rule", "delay=300ms", "--", PYTHON, "-m", "http.server", "-b",
                       "127.0.0.1", port, binary=snag, cwd=tmp_path)
        wait_for_listener(port, server.process)
        must_run(snag, "add", "cut-off", "cut=reset", "cut_after=1kB")
        peer = connect(port)
        sent_at = peer.send(b"GET /file HTTP/1.0\r\n\r\n")
        assert (peer.wait_for_end(), peer.size) == ("reset", 1000)
        assert_took(peer.time_of(1) - sent_at, 0.3)
        assert "cut-off" in must_run(snag, "stats")
        assert f"LD_PRELOAD={prefix}/lib" in must_run(snag, "env")
        for file in (f"man/man1/{page}", "bash-completion/completions/snag",
                     "doc/snag/docs/commands.md"):
            assert (prefix / "share" / file).is_file()
    return with_prefix


def test_a_prefix_can_be_moved(do_main_job, tmp_path):
    must_run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    do_main_job((tmp_path / "first").rename(tmp_path / "moved"))


def test_from_the_package(do_main_job, tmp_path):
    must_run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "package")
    package, = (tmp_path / "package").glob("snag_*.deb")
    depends = must_run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6", "libevent", "libjansson", "libinih", "libmd"))
    must_run("dpkg-deb", "--extract", package, tmp_path / "root")
    do_main_job(tmp_path / "root/usr", page="snag.1.gz")
    notes = tmp_path / "root/usr/share/doc/snag"
    assert "Serge Zaitsev" in (notes / "copyright").read_text()
    assert (notes / "changelog.gz").is_file()
    must_run("lintian", "--fail-on", "error", package)


@pytest.mark.timeout(900)
def test_from_a_clone(do_main_job, tmp_path):
    origin = tmp_path / "origin"
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost",
           "-c", "commit.gpgsign=false"]
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        must_run(*git, *step)

    clone = tmp_path / "a clone"
    must_run("git", "clone", f"file://{origin}", clone)
    # Without optimization, to be quick.
    must_run("cmake", "-S", clone, "-B", clone / "build", "-DCMAKE_BUILD_TYPE=None",
             f"-DCMAKE_INSTALL_PREFIX={tmp_path}/prefix")
    must_run("cmake", "--build", clone / "build", "--parallel", os.cpu_count())
    must_run("cmake", "--install", clone / "build")
    shutil.rmtree(clone)
    do_main_job(tmp_path / "prefix")


def test_the_man_page_renders_cleanly():
    result = run("man", "--warnings", "-l", BUILD / "control/snag.1")
    assert (result.returncode, result.stderr) == (0, "")
    assert "EXIT STATUS" in result.stdout and "@" not in result.stdout
