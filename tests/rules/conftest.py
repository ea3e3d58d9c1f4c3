import pytest

from rules.checking import Checker


@pytest.fixture
def check(tmp_path):
    return Checker(tmp_path)
