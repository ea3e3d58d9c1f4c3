// The daemon's rules, and among them those that this page has removed and can put back.

import { nullOn, request, ruleRoute } from "./api.js";
import { parseRule, readRule } from "./rule.js";

/** Each is `{key, rule, isRemoved}`. An entry keeps its key through changes, removal and Undo. */
export let entries = [];
let lastKey = 0;
let turn = Promise.resolve();

export const inForce = () => entries.filter((entry) => !entry.isRemoved);
export const entryNamed = (id) => inForce().find((entry) => entry.rule.id === id);

/** Takes the daemon's order. A removed rule stays behind the nearest entry before it that is left. */
function merge(answers) {
  const known = new Map(inForce().map((entry) => [entry.rule.id, entry]));
  const runs = new Map();
  for (const answer of answers) {
    const entry = known.get(answer.id) ?? { key: ++lastKey };
    if (entry.rule?.command !== answer.command) entry.rule = parseRule(answer);
    runs.set(entry, [entry]);
  }
  const first = [];
  let run = first;
  for (const entry of entries) {
    if (entry.isRemoved) run.push(entry);
    else run = runs.get(entry) ?? run;
  }
  entries = [first, ...runs.values()].flat();
}

const load = async () => merge((await request("GET", "v1/rules?format=words")).rules);

/** Tasks run one by one, so that no older list of rules lands on top of a change. */
function inTurn(task) {
  const result = turn.then(task);
  turn = result.catch(() => {});
  return result;
}

export const reload = () => inTurn(load);

/** False if somebody else has removed it. */
export function remove(entry) {
  return inTurn(async () => {
    const rule = await readRule(entry.rule.id).catch(nullOn(404));
    if (!rule) return false;
    await request("DELETE", ruleRoute(rule.id), undefined, { tag: rule.tag });
    Object.assign(entry, { rule, isRemoved: true });
    return true;
  });
}

function freeName(id) {
  let name = id;
  for (let number = 2; entryNamed(name); number++) name = `${id.slice(0, 48)}-${number}`;
  return name;
}

/** Puts a removed rule back in its place, under another name if its own has been taken. */
export function restore(entry) {
  return inTurn(async () => {
    await load();
    const next = entries.slice(entries.indexOf(entry)).find(({ isRemoved }) => !isRemoved);
    const query = new URLSearchParams(next && { before: next.rule.id });
    const id = freeName(entry.rule.id);
    await request("POST", `v1/rules?${query}`, { id, words: entry.rule.words });
    Object.assign(entry, { rule: { ...entry.rule, id }, isRemoved: false });
    await load();
  });
}

export function forget(entry) {
  entries = entries.filter((other) => other !== entry);
}

/** Moves a rule past its neighbour, whose entry it gives. `offset` is -1 or 1. */
export function move(entry, offset) {
  return inTurn(async () => {
    const rules = inForce();
    const place = rules.indexOf(entry) + offset;
    const before = rules[offset < 0 ? place : place + 1]?.rule.id ?? null;
    await request("PATCH", ruleRoute(entry.rule.id), { before });
    await load();
    return rules[place];
  });
}
