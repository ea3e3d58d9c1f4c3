// The daemon's table of rule keys, in its order.

let table = new Map();

const hues = new CSSStyleSheet();
document.adoptedStyleSheets = [hues];

const hueRule = (key) => `[data-kind=${CSS.escape(key.name)}] { --hue: ${Number(key.hue)}; }`;

export function setKeys(keys) {
  hues.replaceSync(keys.filter((key) => key.effect).map(hueRule).join("\n"));
  table = new Map(keys.map((key) => [key.name, key]));
}

export const keyNamed = (name) => table.get(name);

/** The daemon reads no files, so a key that names one is left out. */
export function keysOfGroup(group) {
  return [...table.values()].filter((key) => key.group === group && key.type !== "file");
}
