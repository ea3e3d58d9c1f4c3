"""A brief soak, and proof that the soak notices each kind of failure."""

import os
import signal

import pytest

from soak.load import SoakFailure, run_load
from soak.main import Soak
from soak.usage import MEMORY_ALLOWANCE_KIB, Usage, growth, usage_of
from support.build import PYTHON, ROOT
from support.processes import family, run

both_servers = pytest.mark.parametrize("name", ["nginx", "redis"])


def test_a_brief_soak():
    result = run(PYTHON, "-m", "soak.main", 10, timeout=110,
                 env={"PYTHONPATH": f"{ROOT}/tests:{ROOT}/control/python"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("soak: passed\n")


@both_servers
def test_a_wrong_byte_fails(snag, servers, name):
    server = servers.start(name)
    snag.add("corrupt=1% after=500B")
    with pytest.raises(SoakFailure, match="wrong byte"):
        run_load(name, server.address, 1, seed=1)


@both_servers
def test_a_cut_of_a_sheltered_client_fails(snag, servers, name):
    server = servers.start(name)
    snag.add("cut=close cut_after=1B")
    with pytest.raises(SoakFailure, match="client at 127.0.0.1"):
        run_load(name, server.address, 1, seed=1)


def test_a_worker_that_dies_fails_though_it_is_replaced(snag, servers):
    soak = Soak(snag, servers, seed=1)
    worker = family(soak.processes["nginx"].pid)[1]
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(SoakFailure, match=f"nginx {worker} died"):
        soak.run_round(0.5)


def test_an_open_descriptor_is_counted():
    before = usage_of(os.getpid())
    with open(os.devnull):
        assert usage_of(os.getpid()).descriptors == before.descriptors + 1


def test_a_descriptor_that_closes_between_looks_is_not_counted(monkeypatch):
    before = usage_of(os.getpid())
    with open(os.devnull) as file:
        monkeypatch.setattr("time.sleep", lambda pause_s: pause_s and file.close())
        assert usage_of(os.getpid()).descriptors == before.descriptors


def test_growth_is_named():
    before = {"host": Usage(descriptors=9, mappings=50, memory_kib=0)}
    assert growth(before, {"host": Usage(9, 50, MEMORY_ALLOWANCE_KIB)}) == []
    assert growth(before, {"host": Usage(10, 99, 9000)}) == [
        "host: descriptors grew from 9 to 10", "host: mappings grew from 50 to 99",
        "host: memory_kib grew from 0 to 9000"]
