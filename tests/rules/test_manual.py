"""docs/rules.md and docs/models.md agree with the program.

With SNAG_UPDATE_DOCS=1, the tables between their `generated` marks are written afresh.
"""

import os
import re
import shlex

import pytest

from support.build import ROOT

RULES = ROOT / "docs" / "rules.md"
MODELS = ROOT / "docs" / "models.md"


def table(*rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def key_row(key):
    takes = ", ".join(f"`{choice}`" for choice in key.get("choices", []))
    if "minimum" in key and key["name"] not in ("skip", "times", "count"):
        takes = f"{key['minimum']} to {key['maximum']}"
    notes = [takes, key["list"] and "a list", key["repeats"] and "may repeat",
             "default" in key and f"default `{key['default']}`"]
    return [f"`{key['name']}`", f"`{key['example']}`", key["help"], "; ".join(filter(None, notes))]


def assert_current(page, name, wanted):
    before, mark, rest = page.read_text().partition(f"<!-- generated: {name} -->\n")
    found, end, after = rest.partition("<!-- end -->")
    if os.environ.get("SNAG_UPDATE_DOCS") and mark:
        found = wanted + "\n"
        page.write_text(before + mark + found + end + after)
    assert found == wanted + "\n", "run this test with SNAG_UPDATE_DOCS=1"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_key_reference_is_current(snag):
    keys = snag.request("GET", "/v1/keys")["keys"]
    for group in {key["group"] for key in keys}:
        rows = [key_row(key) for key in keys if key["group"] == group]
        assert_current(RULES, group, table(["Key", "Example", "Meaning", "Takes"], *rows))


@pytest.mark.parametrize("page, name, heading", [
    (MODELS, "capabilities", "On the wire"), (ROOT / "docs" / "clock.md", "clock", "Meaning")])
def test_the_capabilities_are_current(snag, page, name, heading):
    rows = [[f"`{claim['semantic']}`", claim["fidelity"], claim["reason"]]
            for claim in snag.request("GET", "/v1/capabilities")[name]]
    assert_current(page, name, table(["Semantic", "Fidelity", heading], *rows))


@pytest.mark.parametrize("page", [RULES, MODELS], ids=["rules", "models"])
def test_the_first_json_and_ini_examples_are_the_same_rules(check, page):
    assert check.ini(blocks(page, "json")[0]) == blocks(page, "ini")[0]


def test_the_commands_add_rules(cli, snag):
    commands = re.findall(r"^snag (add .*)", "".join(blocks(RULES, "sh")), re.MULTILINE)
    for command in commands:
        cli(*shlex.split(command, comments=True))
    assert len(snag.rules()) == len(commands) > 0


def test_the_chaos_rule_is_as_shown(check, snag):
    assert check.ini([snag.request("GET", "/v1/chaos", probability="20%")]) in blocks(RULES, "ini")
