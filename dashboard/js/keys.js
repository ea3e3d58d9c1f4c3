// The daemon's table of rule keys, in its order.

// No field is offered for these: the daemon reads no files, and a step without effects is `pass`.
const FIELDLESS = ["body_file", "metadata", "pass"];

let table = new Map();

const hues = new CSSStyleSheet();
document.adoptedStyleSheets = [hues];

const hueRule = (key) => `[data-kind=${CSS.escape(key.name)}] { --hue: ${Number(key.hue)}; }`;

export function setKeys(keys) {
  hues.replaceSync(keys.filter((key) => key.effect).map(hueRule).join("\n"));
  table = new Map(
    keys.filter((key) => !FIELDLESS.includes(key.name)).map((key) => [key.name, key]),
  );
}

export const keyNamed = (name) => table.get(name);

export function keysOfGroup(group) {
  return [...table.values()].filter((key) => key.group === group);
}

/** The members of a canonical rule or step as [key, value], with a pair for each repetition. */
export function pairsOf(members) {
  return Object.entries(members).flatMap(([name, value]) => {
    const key = table.get(name);
    if (!key) return [];
    return (key.repeats ? [value].flat() : [value]).map((item) => [key, item]);
  });
}
