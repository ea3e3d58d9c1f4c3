"""Running `snag check` on text, and building fault models."""

import json

from support.processes import run_snag

SCHEMA = "wp-codebox/transport-fault-model/v1"


def model(*sequence, match=None, **fields):
    """A model with the one rule `m`."""
    return {"schema": SCHEMA,
            "rules": [{"id": "m", "match": match or {}, "sequence": list(sequence), **fields}]}


class Checker:
    """Saves text, bytes or JSON as a rules file, and has snag read it."""

    def __init__(self, folder):
        self.path = folder / "faults.ini"

    def save(self, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.path

    def document(self, content):
        return json.loads(run_snag("check", "--json", self.save(content)).stdout)

    def rule(self, content):
        [rule] = self.document(content)["rules"]
        return rule

    def ini(self, content):
        return run_snag("check", "--ini", self.save(content)).stdout

    def refusal(self, content):
        result = run_snag("check", self.save(content), status=2)
        assert result.stdout == ""
        return result.stderr
