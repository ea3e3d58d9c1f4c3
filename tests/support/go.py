"""Building Go programs. All share one cache, so the standard library is compiled once."""

import os

from support.build import BUILD
from support.processes import run

ENVIRONMENT = {"GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0",
               "GOCACHE": str(BUILD / "go-cache")}
THIRTY_TWO_BIT = {"GOARCH": "386" if os.uname().machine == "x86_64" else "arm"}


def build_go(source, binary, **env):
    """Stripped and static. With CGO_ENABLED=1, it is dynamically linked if it imports `net`."""
    run("go", "build", "-ldflags=-s -w", "-o", binary, source, check=True, timeout=300,
        env={**ENVIRONMENT, **env})
    return binary
