// Buttons that each add one ready-made rule, and remove it when pressed again.

import { request, ruleRoute } from "./api.js";
import { button, byId } from "./dom.js";
import { removeRule } from "./rule-card.js";
import { attempt } from "./toast.js";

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

let rulesInForce = [];
const inForce = (preset) => rulesInForce.find((rule) => rule.id === preset.id);

async function toggle(preset) {
  if (inForce(preset)) await removeRule(inForce(preset));
  else await request("PUT", ruleRoute(preset.id), await preset.rule());
}

const buttons = PRESETS.map((preset) =>
  button(preset.label, () => attempt(() => toggle(preset)), {
    id: `preset-${preset.id}`,
    title: preset.hint,
  }),
);

export function showPresets(rules) {
  rulesInForce = rules;
  PRESETS.forEach((preset, index) =>
    buttons[index].setAttribute("aria-pressed", String(Boolean(inForce(preset)))),
  );
}

byId("presets").append(...buttons);
