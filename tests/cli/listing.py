"""The commands that users are promised, and the options that each one's help shows."""

import re

from support.processes import run_snag

COMMANDS = ("run daemon env ca proxy doctor add rm clear rules load check on off spike stats conns "
            "cut wait events capabilities hunt replay partition heal service clock nodes").split()


def options_of(command):
    return re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", run_snag(command, "--help").stdout, re.M)
