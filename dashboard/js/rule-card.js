// One rule in the list: its switch, keys, steps, slider and counters.

import { request, ruleRoute } from "./api.js";
import { bindSwitch, button, html, setText, setUsable } from "./dom.js";
import { showSkipped } from "./feed.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { isEnabled, probabilityOf, settingOf } from "./rule.js";
import { reload } from "./rulebook.js";
import { createSlider } from "./slider.js";
import { action, attempt } from "./toast.js";
import { showText } from "./viewer.js";

const COUNTERS = ["matched", "applied", "active", "skipped"];
const KEYS_NOT_LISTED = ["enabled", "probability", "metadata", "step_metadata"];
const SHOWN_VALUE_LENGTH = 60;
const SPIKE_PROBABILITY = 0.8;

function word([key, text]) {
  if (key.name === "pass") return html("span", { class: "word" }, "pass");
  const shown = format.shortened(text, SHOWN_VALUE_LENGTH);
  return html(
    "span",
    { class: "word", "data-kind": key.effect ? key.name : undefined },
    `${key.name}=`,
    html("bdi", {}, shown),
  );
}

const wordsOf = (pairs) => pairs.filter(([key]) => !KEYS_NOT_LISTED.includes(key.name)).map(word);

function describe(rule) {
  const steps = rule.steps.map((step) => html("span", { class: "step" }, ...wordsOf(step)));
  const joint = settingOf(rule, "repeat") === "random" ? "or" : "then";
  const joined = steps.flatMap((step) => [html("span", { class: "muted" }, joint), step]).slice(1);
  return { steps, children: [...wordsOf(rule.settings), ...joined] };
}

function statusOf({ rule, counters, spike, isGone }) {
  if (isGone) return "removed elsewhere";
  if (!counters) return "";
  if (counters.state !== "on") return counters.state;
  const spiked = spike && probabilityOf(rule) < SPIKE_PROBABILITY;
  const stepping = counters.steps > 1 && counters.step;
  return [stepping && `step ${counters.step} of ${counters.steps}`, spiked && "spiked to 80%"]
    .filter(Boolean)
    .join(" · ");
}

function createCounters(id) {
  const figures = COUNTERS.map(() => html("b"));
  const items = COUNTERS.map((name, index) =>
    html("li", { "data-counter": name }, figures[index], ` ${name}`),
  );
  items.at(-1).append(
    button("why?", () => showSkipped(id), { class: "why", "aria-label": `Why ${id} was skipped` }),
  );
  function show(counters) {
    COUNTERS.forEach((name, index) => {
      setText(figures[index], format.count(counters?.[name] ?? 0));
      items[index].classList.toggle("zero", !counters?.[name]);
    });
  }
  return { element: html("ul", {}, ...items), show };
}

export function createRuleCard(id, { edit, remove, move }) {
  let described = null;
  let steps = [];
  const adjust = (changes) => attempt(() => request("PATCH", ruleRoute(id), changes).then(reload));
  const tool = (text, task, label = `${text} ${id}`) =>
    button(text, action(task), { class: "small quiet", "aria-label": label });

  const enabled = html("input", {
    type: "checkbox",
    role: "switch",
    class: "switch",
    "aria-label": `Enable ${id}`,
  });
  const showEnabled = bindSwitch(enabled, (on) => adjust({ enabled: on }));
  const status = html("span", { class: "rule-status" });
  const words = html("p", { class: "words" });
  const slider = createSlider(`Probability of ${id}`, (probability) => adjust({ probability }));
  const counterList = createCounters(id);
  const up = tool("↑", () => move(-1), `Move ${id} up`);
  const down = tool("↓", () => move(1), `Move ${id} down`);
  const editButton = tool("Edit", edit);
  const removeButton = tool("Remove", remove);
  const cli = tool("CLI", () => showText(`Command for ${id}`, described.command));
  const element = html(
    "div",
    { class: "rule", "data-id": id },
    html(
      "div",
      { class: "rule-head" },
      enabled,
      html("div", { class: "rule-title" }, html("h3", {}, html("bdi", {}, id)), status),
      html("div", { class: "rule-actions" }, up, down, editButton, cli, removeButton),
    ),
    words,
    html("div", { class: "rule-foot" }, slider.element, counterList.element),
  );

  function update(item) {
    const { rule, counters, isFirst, isLast, isGone } = item;
    if (rule !== described) {
      const description = describe(rule);
      described = rule;
      steps = description.steps;
      words.replaceChildren(...description.children);
    }
    showEnabled(isEnabled(rule));
    slider.show(probabilityOf(rule));
    counterList.show(counters);
    element.dataset.state = isGone ? "gone" : counters?.state ?? "on";
    setText(status, statusOf(item));
    steps.forEach((step, index) =>
      step.classList.toggle("current", steps.length > 1 && counters?.step === index + 1),
    );
    const acts = isLive() && !isGone;
    enabled.disabled = slider.input.disabled = !acts;
    up.hidden = down.hidden = isFirst && isLast;
    setUsable(up, acts && !isFirst);
    setUsable(down, acts && !isLast);
    setUsable(editButton, acts);
    setUsable(removeButton, acts);
  }
  return { element, update, focus: () => enabled.focus() };
}
