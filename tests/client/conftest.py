import shutil

import pytest

from support import processes
from support.build import PYTHON, ROOT


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """The interpreter of a virtual environment that has the package."""
    folder = tmp_path_factory.mktemp("package")
    source = shutil.copytree(ROOT / "control/python", folder / "source")
    processes.run(PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv",
                  check=True)
    interpreter = folder / "venv/bin/python"
    result = processes.run(interpreter, "-m", "pip", "--disable-pip-version-check", "install",
                           "--no-index", "--no-build-isolation", source)
    assert result.returncode == 0, result.stdout + result.stderr
    shutil.rmtree(source)
    return interpreter
