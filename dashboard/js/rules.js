// The panel of rules. They are fetched again whenever the daemon's `rules_version` moves.

import { oneAtATime, request } from "./api.js";
import { button, byId, html, setError, setText, setUsable } from "./dom.js";
import { openEditor } from "./editor.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { showPartitions } from "./partitions.js";
import { addPresets, showPresets } from "./presets.js";
import { readRule } from "./rule.js";
import { createRuleCard } from "./rule-card.js";
import * as rulebook from "./rulebook.js";
import { SteadyList } from "./steady-list.js";
import { action } from "./toast.js";
import { showText } from "./viewer.js";

const LINE_LENGTH = 200; // more than a row can show

let latest = null; // tick
let edition = null; // of the rules that were fetched
let exported = ""; // kept for when the daemon has gone

const editionOf = (state) => `${state.started} ${state.rules_version} ${state.seed}`;

function draw() {
  const { state, stats } = latest;
  const counters = new Map(Object.entries(stats.rules));
  const inForce = rulebook.inForce();
  list.show(rulebook.entries.map((entry) => ({
    entry,
    counters: counters.get(entry.rule.id),
    spike: state.spike,
    isFirst: entry === inForce[0],
    isLast: entry === inForce.at(-1),
  })));
  showPresets();
  showPartitions(counters);
  const isStale = !isLive() && edition !== editionOf(state);
  setText(byId("rule-count"), format.count(inForce.length) + (isStale ? " as last seen" : ""));
  byId("no-rules").hidden = inForce.length > 0 || edition === null || isStale;
}

async function remove(entry) {
  const { id } = entry.rule;
  if (!(await rulebook.remove(entry))) return `${id} had been removed already.`;
  draw();
  list.viewOf({ entry }).focus();
  return `Removed ${id}.`;
}

async function restore(entry) {
  const { id } = entry.rule;
  await rulebook.restore(entry);
  draw();
  list.viewOf({ entry }).focus();
  if (entry.rule.id === id) return `Put ${id} back in its place.`;
  return `Put ${id} back in its place as ${entry.rule.id}, since a newer rule has its name.`;
}

function forget(entry) {
  rulebook.forget(entry);
  list.loosen();
  draw();
}

async function move(entry, offset) {
  const neighbour = await rulebook.move(entry, offset);
  list.loosen();
  draw();
  list.reveal({ entry });
  return `Moved ${entry.rule.id} ${offset < 0 ? "before" : "after"} ${neighbour.rule.id}.`;
}

/** Shows a rule that the user has added or changed, and gives the message. */
async function present(verb, id) {
  await rulebook.reload().catch(console.warn); // it is saved all the same
  draw();
  const entry = rulebook.entryNamed(id);
  if (entry) list.reveal({ entry });
  return `${verb} ${id}.`;
}

/** What stands in the place of a removed rule. */
function createRemovedLine(entry) {
  const { id, words } = entry.rule;
  const start = words.slice(0, LINE_LENGTH);
  const undo = button("Undo", action(() => restore(entry)), {
    class: "small",
    "aria-label": `Undo the removal of ${id}`,
  });
  const element = html(
    "div",
    { class: "removed" },
    undo,
    button("Forget", () => forget(entry), { class: "small quiet", "aria-label": `Forget ${id}` }),
    html("span", { class: "muted" }, "Removed ", html("bdi", {}, id), " ", html("code", {}, start)),
  );
  return { element, update: () => setUsable(undo, isLive()), focus: () => undo.focus() };
}

function createRow({ entry }) {
  const element = html("li");
  const actions = {
    edit: async () => openEditor(await readRule(entry.rule.id), present),
    remove: () => remove(entry),
    move: (offset) => move(entry, offset),
  };
  let view;
  let showsRemoved;
  function update(item) {
    if (!view || showsRemoved !== entry.isRemoved) {
      showsRemoved = entry.isRemoved;
      view = entry.isRemoved ? createRemovedLine(entry) : createRuleCard(entry.rule.id, actions);
      element.replaceChildren(view.element);
    }
    view.update({ ...item, rule: entry.rule });
  }
  return { element, update, focus: () => view.focus() };
}

const list = new SteadyList(byId("rules"), ({ entry }) => entry.key, createRow, {
  refuge: byId("rules-title"),
  note: byId("rules-held"),
});

const readFile = async () => (exported = await request("GET", "v1/rules?format=ini"));

const refresh = oneAtATime(async () => {
  const wanted = editionOf(latest.state);
  if (isLive() && edition !== wanted) {
    await Promise.all([rulebook.reload(), readFile()]);
    edition = wanted;
  }
  draw();
});

export function showRules(tick) {
  latest = tick;
  if (!isLive()) draw(); // a fetch that is under way may never end
  return refresh();
}

async function addWords() {
  const words = byId("quick").value;
  try {
    const { id } = await request("POST", "v1/rules", { words });
    if (byId("quick").value === words) byId("quick").value = "";
    return await present("Added", id);
  } catch (error) {
    setError(byId("quick"), byId("quick-error"), error.message);
  }
}

async function exportRules() {
  showText("Rules file, for snag run -c", isLive() ? await readFile() : exported, "rules.ini");
}

addPresets(present);
byId("quick-form").addEventListener("submit", action(addWords));
byId("quick").addEventListener("input", ({ target }) => setError(target, byId("quick-error"), ""));
byId("new-rule").addEventListener("click", () => openEditor(null, present));
byId("export").addEventListener("click", action(exportRules));
