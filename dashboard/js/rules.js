// The panel of rules. They are fetched again whenever the daemon's `rules_version` moves.

import { oneAtATime, request } from "./api.js";
import { byId, KeyedList, setError, setText } from "./dom.js";
import { openEditor } from "./editor.js";
import * as format from "./format.js";
import { showPresets } from "./presets.js";
import { createRuleCard } from "./rule-card.js";
import { attempt } from "./toast.js";
import { showText } from "./viewer.js";

const list = new KeyedList(
  byId("rules"),
  ({ rule }) => rule.id,
  createRuleCard,
  byId("rules-title"),
);
let rules = [];
let version = null;

export function forgetRules() {
  version = null;
}

export const showRules = oneAtATime(async ({ state, stats }) => {
  if (version !== state.rules_version) {
    ({ rules } = await request("GET", "v1/rules"));
    version = state.rules_version;
  }
  const counters = new Map(Object.entries(stats.rules));
  list.show(rules.map((rule) => ({ rule, counters: counters.get(rule.id), spike: state.spike })));
  showPresets(rules);
  setText(byId("rule-count"), format.count(rules.length));
  byId("no-rules").hidden = rules.length > 0;
});

async function addWords(event) {
  event.preventDefault();
  try {
    await request("POST", "v1/rules", { words: byId("quick").value });
    event.target.reset();
  } catch (error) {
    setError(byId("quick"), byId("quick-error"), error.message);
  }
}

async function exportRules() {
  showText("Rules file, for snag run -c", await request("GET", "v1/rules?format=ini"), "rules.ini");
}

byId("quick-form").addEventListener("submit", addWords);
byId("quick").addEventListener("input", ({ target }) => setError(target, byId("quick-error"), ""));
byId("new-rule").addEventListener("click", () => openEditor());
byId("export").addEventListener("click", () => attempt(exportRules));
