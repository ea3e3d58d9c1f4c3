// The panel of named nodes. It is there only if there are any, or a clock to move.

import { oneAtATime, request } from "./api.js";
import { showClockChoices } from "./clock.js";
import { button, byId, html, KeyedList, setText, setUsable } from "./dom.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { showPartitionChoices } from "./partitions.js";
import { action, toast } from "./toast.js";

// Each action's label, and the words for when it is under way and done.
const ACTIONS = {
  pause: ["Pause", "Pausing", "Paused"],
  resume: ["Resume", "Resuming", "Resumed"],
  restart: ["Restart", "Restarting", "Restarted"],
  start: ["Start", "Starting", "Started"],
  stop: ["Stop", "Stopping", "Stopped"],
  kill: ["Kill", "Killing", "Killed"],
  disconnect: ["Disconnect", "Disconnecting", "Disconnected"],
  reconnect: ["Reconnect", "Reconnecting", "Reconnected"],
};

/** The action of each of a row's buttons, and whether it can be taken. */
function offersOf({ state, kind, disconnected }) {
  const isDown = state === "stopped" || state === "exited";
  const isOurs = kind !== "name"; // snag is its parent
  return [
    [state === "paused" ? "resume" : "pause", isOurs && !isDown],
    [isDown ? "start" : "restart", isOurs],
    ["stop", isOurs && !isDown],
    ["kill", isOurs && !isDown],
    [disconnected ? "reconnect" : "disconnect", true],
  ];
}

async function steer(name, wanted) {
  const [, during, done] = ACTIONS[wanted];
  toast(`${during} ${name}…`);
  await request("POST", `v1/services/${encodeURIComponent(name)}`, { action: wanted }).finally(() =>
    toast(""),
  );
  await refresh();
  return `${done} ${name}.`;
}

function describe({ kind, processes, ports }) {
  const names = [...new Set(processes.map(({ name }) => name))].join(", ");
  return [
    processes.length > 1 ? `${names} (${format.count(processes.length)} processes)` : names,
    ports.map((port) => `:${port}`).join(" "),
    kind === "name" && "not started by snag",
  ].filter(Boolean).join(" · ");
}

function createRow(first) {
  const { name } = first;
  let offers = offersOf(first);
  const state = html("span", { class: "node-state" });
  const detail = html("bdi", { class: "muted node-detail" });
  const buttons = offers.map((_, index) =>
    button("", action(() => steer(name, offers[index][0])), { class: "small" }),
  );
  const element = html(
    "li",
    { "data-node": name },
    html("h3", {}, html("bdi", {}, name)),
    state,
    detail,
    html("div", { class: "node-actions" }, ...buttons),
  );
  function update(node) {
    offers = offersOf(node);
    state.dataset.state = node.disconnected ? "disconnected" : node.state;
    setText(state, node.disconnected ? `${node.state}, disconnected` : node.state);
    setText(detail, describe(node));
    detail.title = detail.textContent;
    offers.forEach(([wanted, isPossible], index) => {
      const [label] = ACTIONS[wanted];
      setText(buttons[index], label);
      buttons[index].ariaLabel = `${label} ${name}`;
      setUsable(buttons[index], isPossible);
    });
  }
  return { element, update };
}

const list = new KeyedList(byId("nodes"), ({ name }) => name, createRow);
let hasClock = false;

const refresh = oneAtATime(async () => {
  const { nodes } = await request("GET", "v1/nodes");
  const names = nodes.map(({ name }) => name);
  list.show(nodes);
  showPartitionChoices(names);
  showClockChoices(names);
  byId("system").hidden = nodes.length === 0 && !hasClock;
  setText(byId("system-name"), nodes.length > 0 ? "Nodes" : "Clock");
  setText(byId("node-count"), nodes.length > 0 ? format.count(nodes.length) : "");
});

export function showNodes({ state }) {
  hasClock = state.clock;
  setText(byId("system-note"), isLive() ? "" : "as last seen");
  if (isLive()) return refresh();
}
