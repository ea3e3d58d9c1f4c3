// The daemon's table of rule keys, in its order.

let table = new Map();

export function setKeys(keys) {
  table = new Map(keys.map((key) => [key.name, key]));
}

export const keyNamed = (name) => table.get(name);

/** Those that a page can use: the daemon reads no files. */
export function keysOfGroup(group) {
  return [...table.values()].filter((key) => key.group === group && key.type !== "file");
}

/** The members of a canonical rule or step as [key, value], with a pair for each repetition. */
export function pairsOf(members) {
  return Object.entries(members).flatMap(([name, value]) => {
    const key = table.get(name);
    if (!key) return [];
    return (key.repeats ? [value].flat() : [value]).map((item) => [key, item]);
  });
}
