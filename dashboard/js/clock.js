// The clock of a daemon with --clock: the common one, or one node's.

import { oneAtATime, request } from "./api.js";
import { byId, html, KeyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { action } from "./toast.js";

const EXAMPLES = { advance: "2h", skew: "-5m", set: "2030-01-31T12:00:00Z" };

let clocks = []; // the common one first

const chosenNode = () => byId("clock-node").value || null;
const chosenClock = () => clocks.find(({ node }) => node === chosenNode()) ?? clocks[0];

function describe({ time, frozen, offset_s: offset }) {
  const distance = offset === 0 ? "real time" : format.offset(offset);
  const [day, timeOfDay] = time.split(/[T.]/);
  return `${day} ${timeOfDay} UTC, ${frozen ? "frozen" : distance}`;
}

const choices = new KeyedList(byId("clock-node"), String, (name) => ({
  element: html("option", { value: name }, name || "all nodes"),
}));

const times = new KeyedList(byId("clocks"), ({ node }) => node, ({ node }) => {
  const time = html("span");
  const element = html("li", {}, node && html("b", {}, `${node} `), time);
  return { element, update: (clock) => setText(time, describe(clock)) };
});

export function showClockChoices(names) {
  choices.show(["", ...names]);
  byId("clock-node").hidden = names.length === 0;
}

function draw() {
  times.show(clocks);
  setText(byId("clock-freeze"), chosenClock()?.frozen ? "Resume" : "Freeze");
}

const refresh = oneAtATime(async () => {
  ({ clocks } = await request("GET", "v1/clock"));
  draw();
});

export function showClock({ state }) {
  byId("clock-form").hidden = byId("clocks").hidden = !state.clock;
  if (state.clock && isLive()) return refresh();
}

async function change(wanted, value) {
  const node = chosenNode();
  await request("POST", "v1/clock", { action: wanted, value, node });
  await refresh();
  return `The clock${node ? ` of ${node}` : ""} shows ${describe(chosenClock())}.`;
}

const move = () => change(byId("clock-action").value, byId("clock-value").value.trim());
const toggle = () => change(chosenClock().frozen ? "resume" : "freeze");

byId("clock-form").addEventListener("submit", action(move));
byId("clock-freeze").addEventListener("click", action(toggle));
byId("clock-reset").addEventListener("click", action(() => change("reset")));
byId("clock-node").addEventListener("change", draw);
byId("clock-action").addEventListener("change", ({ target }) => {
  byId("clock-value").placeholder = EXAMPLES[target.value];
});
