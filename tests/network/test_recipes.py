"""The recipes for names and stubs in docs/recipes.md do what the page says."""

import pytest

from support.processes import run
from support.recipes import recipe


@pytest.mark.parametrize("name, answers", [("dns-blip", ["AGAIN", "AGAIN", ["127.0.0.9"]]),
                                           ("dns-gone", ["NONAME"] * 3),
                                           ("dns-moved", [["127.0.0.2"]] * 3)])
def test_a_failure_of_dns(cli, snag, puppet, name, answers):
    cli(*recipe(f"add {name}"))
    snag.add("dns=127.0.0.9")  # in place of a name server
    assert [puppet("resolve('db.internal')") for _ in answers] == answers


def test_a_stub(cli, preload):
    for name in "no-payments", "paid":
        cli(*recipe(f"add {name}"))
    result = run("curl", "-sSw", " %{http_code}", "http://pay.test/charge", env=preload)
    assert result.stdout == '{"paid":true} 201'
