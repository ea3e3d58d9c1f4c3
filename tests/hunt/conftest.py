import pytest

pytest.register_assert_rewrite("hunt.helper")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
