// Buttons that each add one ready-made rule, and then switch it off and on.

import { request, ruleRoute } from "./api.js";
import { button, byId } from "./dom.js";
import { isEnabled } from "./rule.js";
import { entryNamed } from "./rulebook.js";
import { action } from "./toast.js";

const PRESETS = [
  {
    id: "slow-network",
    label: "Slow network",
    hint: "Every connection gets 200 to 300 ms of delay, and 100 kB/s",
    rule: () => ({ delay: "200ms", jitter: "100ms", bandwidth: "100kB/s" }),
  },
  {
    id: "flaky-api",
    label: "Flaky API",
    hint: "One HTTP request in five gets a 500, 502 or 503",
    rule: () => ({ probability: 0.2, status: "500,502,503" }),
  },
  {
    id: "dead-dependency",
    label: "Dead dependency",
    hint: "Every connection that the program dials is refused",
    rule: () => ({ side: "client", connect: "refuse" }),
  },
  {
    id: "chaos",
    label: "Chaos",
    hint: "One HTTP request in ten gets a random fault",
    rule: () => request("GET", "v1/chaos"),
  },
];

function isOn({ id }) {
  const entry = entryNamed(id);
  return entry !== undefined && isEnabled(entry.rule);
}

/** Gives the verb for what it did. A rule that is switched off keeps its edits and its place. */
async function toggle(preset) {
  if (!entryNamed(preset.id)) {
    await request("POST", "v1/rules", { ...(await preset.rule()), id: preset.id });
    return "Added";
  }
  const enabled = !isOn(preset);
  await request("PATCH", ruleRoute(preset.id), { enabled });
  return enabled ? "Switched on" : "Switched off";
}

/** `present(verb, id)` is called after each press, and gives the message. */
export function addPresets(present) {
  for (const preset of PRESETS) {
    const press = action(async () => present(await toggle(preset), preset.id));
    const attributes = { id: `preset-${preset.id}`, title: preset.hint };
    byId("presets").append(button(preset.label, press, attributes));
  }
}

export function showPresets() {
  for (const preset of PRESETS) byId(`preset-${preset.id}`).ariaPressed = String(isOn(preset));
}
