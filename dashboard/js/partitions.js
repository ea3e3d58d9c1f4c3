// Partitions between two groups of nodes: the form that makes one, and those in force.

import { request } from "./api.js";
import { byId, html, KeyedList, setUsable } from "./dom.js";
import { settingOf } from "./rule.js";
import { inForce } from "./rulebook.js";
import { action } from "./toast.js";

const SIDES = [byId("partition-from"), byId("partition-to")];

const boxesOf = (side) => [...side.querySelectorAll("input")];

function createChoice(name) {
  /** A node is on one side at most. */
  function leaveOtherSide({ target }) {
    for (const box of SIDES.flatMap(boxesOf)) box.checked &&= box === target || box.value !== name;
  }
  const box = html("input", { type: "checkbox", value: name, onchange: leaveOtherSide });
  return { element: html("label", { class: "chip check" }, box, html("bdi", {}, name)) };
}

const choices = SIDES.map((side) => new KeyedList(side, String, createChoice));

export function showPartitionChoices(names) {
  byId("partition-form").hidden = names.length < 2;
  for (const list of choices) list.show(names);
}

const nameOf = (from, to, isOneWay) => `${from} from ${to}${isOneWay ? ", one way" : ""}`;

/** What one of a partition's two rules cuts off. Both give the same text. */
function describe(rule) {
  const groups = [settingOf(rule, "node"), settingOf(rule, "peer_node")];
  if (/^partition:(out|in):/.test(rule.id)) {
    return nameOf(groups.find((group) => !group?.startsWith("!")), "all others");
  }
  if (rule.id.startsWith("partition:up:")) return nameOf(...groups, true);
  if (rule.id.startsWith("partition:down:")) return nameOf(...groups.reverse(), true);
  return nameOf(...groups.sort());
}

const list = new KeyedList(byId("partitions"), String, (text) => ({
  element: html("li", { class: "tag", "data-kind": "cut" }, "Partitioned: ", html("bdi", {}, text)),
}));

/** `counters` has those of each rule, by its id. */
export function showPartitions(counters) {
  const rules = inForce().map(({ rule }) => rule).filter(({ id }) => id.startsWith("partition:"));
  const acting = rules.filter(({ id }) => counters.get(id)?.state === "on");
  list.show([...new Set(acting.map(describe))]);
  setUsable(byId("heal"), rules.length > 0);
}

async function partition() {
  const groups = SIDES.map((side) =>
    boxesOf(side).filter((box) => box.checked).map((box) => box.value).join(),
  );
  if (groups.includes("")) throw new Error("Choose a node for each side of the partition.");
  const isOneWay = byId("partition-one-way").checked;
  const duration = byId("partition-for").value.trim() || undefined;
  await request("POST", "v1/partitions", { groups, one_way: isOneWay, for: duration });
  return `Partitioned ${nameOf(...groups, isOneWay)}${duration ? `, for ${duration}` : ""}.`;
}

async function heal() {
  await request("DELETE", "v1/partitions");
  return "Healed every partition.";
}

byId("partition-form").addEventListener("submit", action(partition));
byId("heal").addEventListener("click", action(heal));
