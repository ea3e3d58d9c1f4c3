"""Where the sources and the programs under test are."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SNAG_BUILD", ROOT / "build")).resolve()
TSAN_BUILD = Path(os.environ.get("SNAG_TSAN_BUILD", ROOT / "build-tsan")).resolve()

SNAG = Path(os.environ.get("SNAG_BINARY", BUILD / "snag"))
LIBSNAG = BUILD / "libsnag.so"
PYTHON = sys.executable
NODE = os.environ.get("SNAG_NODE", "node")


def program(name):
    """The program built from tests/programs/NAME.c or tests/drivers/NAME.c."""
    return BUILD / "tests" / name


def copy_snag(folder):
    """For a user who cannot enter the build's folder."""
    shutil.copy(LIBSNAG, folder)
    return shutil.copy(SNAG, folder)
