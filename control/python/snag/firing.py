"""Whether the rules that a test has added ever fired."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .errors import NeverFired


@dataclass
class Policy:
    """What becomes of a rule that says nothing of `must_fire`. The pytest plugin sets this."""

    lists: bool = False
    is_strict: bool = False
    listed: list[str] = field(default_factory=list)


policy = Policy()


def _has_fired(rule: dict[str, Any], counters: dict[str, Any]) -> bool:
    only_passes = all(step.get("pass") for step in rule["steps"])
    return bool(counters["matched" if only_passes else "applied"])


def _explain(rule_id: str, stats: dict[str, Any]) -> str:
    counters = stats["rules"].get(rule_id, {})
    if counters.get("skipped"):
        why = "its faults were skipped, and events() has the reason"
    elif counters.get("matched"):
        why = f"it matched {counters['matched']} times"
    elif not stats["connections"]["total"] and not stats["processes"]:
        why = "no process is under snag; for the test's own, use --snag-preload"
    else:
        why = "nothing matched it"
    return f"rule {rule_id} never fired: {why}"


class Watch:
    """The rules of one client that have yet to fire."""

    def __init__(self, read_stats: Callable[[], dict[str, Any]]) -> None:
        self._read_stats = read_stats
        self._rules: dict[str, tuple[dict[str, Any], bool]] = {}

    def add(self, rule: dict[str, Any], must_fire: bool | None) -> None:
        if must_fire or (must_fire is None and rule.get("enabled", True)
                         and (policy.lists or policy.is_strict)):
            self._rules[rule["id"]] = (rule, must_fire or policy.is_strict)

    def forget(self, rule_id: str) -> None:
        self._rules.pop(rule_id, None)

    def look(self) -> dict[str, Any]:
        """Forgets those that have fired. Call it before their counters go."""
        stats = self._read_stats() if self._rules else {}
        for rule_id, (rule, _) in list(self._rules.items()):
            if rule_id in stats["rules"] and _has_fired(rule, stats["rules"][rule_id]):
                self.forget(rule_id)
        return stats

    def end(self, rule_ids: Iterable[str] | None = None) -> NeverFired | None:
        """Judges those rules, or all. Returns what to raise once they have been removed."""
        ending = [rule_id for rule_id in (list(self._rules) if rule_ids is None else rule_ids)
                  if rule_id in self._rules]
        stats = self.look() if ending else {}
        failures: list[str] = []
        for rule_id in ending:
            if (watched := self._rules.pop(rule_id, None)) is not None:
                (failures if watched[1] else policy.listed).append(_explain(rule_id, stats))
        return NeverFired("; ".join(failures)) if failures else None
