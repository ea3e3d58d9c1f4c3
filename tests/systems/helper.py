"""Scripted nodes, and commands in namespaces of their own."""

import ast
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from support.build import BUILD, PYTHON, ROOT, copy_snag

HOSTS = Path(__file__).parent / "hosts"
PUPPET = [PYTHON, "-SB", str(HOSTS / "puppet.py")]
IS_ROOT = os.geteuid() == 0

# `unshare` needs this where the tests do not run as root.
AS_OWNER = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]


class Puppet:
    """`puppet("dial", port)` calls that function of hosts/puppet.py. An error comes as its name."""

    PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def __init__(self, process):
        self.process = process

    def order(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def answer(self):
        return ast.literal_eval(self.process.stdout.readline())

    def __call__(self, function, *arguments):
        self.order(f"{function}(*{arguments!r})")
        return self.answer()


def join(client, server, host="127.0.0.1"):
    """Opens a connection, and gives its number at each end."""
    return client("dial", server("listen", 0, host), host), server("accept")


def node_of(snag, name):
    return next(node for node in snag.nodes() if node["name"] == name)


def as_user(user, groups=(), capabilities=None):
    """What goes in front of a command. Only root can have another user."""
    bounds = [] if capabilities is None else [
        "--bounding-set", ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])]
    who = ["--reuid", user, "--regid", user,
           *(["--groups", ",".join(map(str, groups))] if groups else ["--clear-groups"])]
    return ["setpriv", *who * IS_ROOT, "--inh-caps", "-all", *bounds]


def with_own_network(*command):
    return ["unshare", *AS_OWNER, "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "-",
            *command]


def copy_programs(folder):
    """For a user who cannot enter the build's folder."""
    shutil.copy(BUILD / "libsnag-clock.so", folder)
    return copy_snag(folder)


def block_under(page, heading, language="sh"):
    text = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2]
    return re.search(rf"^```{language}\n(.*?)^```", text, re.M | re.S)[1]


def service(name, *command):
    return f"--service={name}={shlex.join(map(str, command))}"
