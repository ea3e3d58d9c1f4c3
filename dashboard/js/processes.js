// The attached processes, or what to run if there are none.

import { byId, html, KeyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { copyOnClick } from "./viewer.js";

const EXAMPLE = "python3 -m http.server -b 127.0.0.1 8000";

function createGroup([name]) {
  const detail = html("span", { class: "muted" });
  const element = html("li", { class: "chip" }, html("bdi", {}, name), detail);
  function update([, pids]) {
    setText(detail, pids.length === 1 ? String(pids[0]) : `× ${format.count(pids.length)}`);
    element.title = `pid ${pids.join(", ")}`;
  }
  return { element, update };
}

const list = new KeyedList(byId("processes"), ([name]) => name, createGroup);

export function showProcesses({ state, stats }) {
  byId("welcome").hidden = stats.processes.length > 0 || state.stopping;
  if (state.stopping) return; // the record keeps those that were last seen
  const pidsByName = new Map();
  for (const { name, pid } of stats.processes) {
    if (!pidsByName.has(name)) pidsByName.set(name, []);
    pidsByName.get(name).push(pid);
  }
  list.show([...pidsByName]);
  setText(
    byId("welcome-command"),
    `snag run --attach --socket ${format.shellWord(state.socket)} -- ${EXAMPLE}`,
  );
}

copyOnClick(byId("welcome-copy"), byId("welcome-command"));
