"""The manual's recipes, run as they are written, as an ordinary user with a network of its own."""

import os

import pytest

from support.postgres import PROGRAMS, unprivileged_folder
from support.processes import run
from systems.helper import as_user, block_under, copy_programs, with_own_network

NOBODY = 65534


@pytest.mark.parametrize("page, heading, printed", [
    ("systems.md", "Whole systems", ["PONG\nPONG\nNODE", "6379", "fault rule-1 [delay]"]),
    ("recipes.md", "What does a crash of Redis lose?", ["after a crash: 0 keys"]),
    ("recipes.md", "Does a login to a stalled PostgreSQL time out?",
     ["paused: the login timed out\n42\n"]),
    ("recipes.md", "Does MariaDB keep a COMMIT whose answer is lost?",
     ["Lost connection", "1 order is stored"]),
    ("recipes.md", "Is a mail sent twice?", ["Thank you", "END MESSAGE", "Thank you"]),
    ("recipes.md", "Can a service be replaced by a stub?",
     ["paid"]),
    ("recipes.md", "Does Redis Sentinel fail over?", ["roles: master master"]),
    ("recipes.md", "Does etcd fail over?", ["OK\nthe old leader cannot answer\ngreen\n"]),
    ("clock.md", "The clock", ["sessions left: 0"]),
])
def test_a_recipe(plain_servers, page, heading, printed):
    home = unprivileged_folder(plain_servers)
    copy_programs(home)
    result = run(*with_own_network(*as_user(NOBODY), "bash", "-ec", block_under(page, heading)),
                 cwd=home, timeout=100,
                 env={"PATH": f"{home}:{PROGRAMS}:/usr/bin:/usr/sbin:{os.environ['PATH']}",
                      "SNAG_SOCKET": str(home / "snag.sock"), "HOME": str(home)})
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    for text in printed:
        assert output.count(text) >= printed.count(text), output
