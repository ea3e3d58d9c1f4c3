// A rule as the page has it: in words. They spell every value as a user would type it, and unlike
// JSON they pass through JavaScript unchanged, whatever bytes or numbers they hold.

import { ruleRoute, send } from "./api.js";
import { keyNamed } from "./keys.js";

const SHELL_WORD = /(?:'[^']*'|\\'|[^ '\\]+)+/g;
const unquote = (word) => word.replace(/'([^']*)'|\\(')/g, "$1$2");

/** Adds `settings` and `steps` to an answer of `?format=words`. Each is a list of [key, text]. */
export function parseRule({ id, words, command }) {
  const rule = { id, words, command, settings: [], steps: [[]] };
  for (const word of command.match(SHELL_WORD).slice(["snag", "add", id].length).map(unquote)) {
    if (word === "then") {
      rule.steps.push([]);
      continue;
    }
    const [name] = word.split("=", 1);
    const key = keyNamed(name);
    const text = name === word ? "yes" : word.slice(`${name}=`.length);
    (key.scope === "rule" ? rule.settings : rule.steps.at(-1)).push([key, text]);
  }
  return rule;
}

/** The rule as it is now, with its `tag`. */
export async function readRule(id) {
  const response = await send("GET", `${ruleRoute(id)}?format=words`);
  return { ...parseRule(await response.json()), tag: response.headers.get("ETag") };
}

export const settingOf = (rule, name) => rule.settings.find(([key]) => key.name === name)?.[1];
export const isEnabled = (rule) => settingOf(rule, "enabled") !== "no";
export const probabilityOf = (rule) => parseFloat(settingOf(rule, "probability") ?? "100%") / 100;
