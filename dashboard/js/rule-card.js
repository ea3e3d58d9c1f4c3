// One rule in the list: its switch, keys, steps, slider and counters.

import { oneAtATime, request, ruleRoute } from "./api.js";
import { bindSwitch, button, html, setText } from "./dom.js";
import { openEditor } from "./editor.js";
import { showSkipped } from "./feed.js";
import * as format from "./format.js";
import { pairsOf } from "./keys.js";
import { attempt, toast } from "./toast.js";
import { showText } from "./viewer.js";

const COUNTERS = ["matched", "applied", "active", "skipped"];
const KEYS_WITH_CONTROLS = ["enabled", "probability"];
const SHOWN_VALUE_LENGTH = 60;
const SPIKE_PROBABILITY = 0.8;

export async function removeRule(rule) {
  await request("DELETE", ruleRoute(rule.id));
  toast(`Removed ${rule.id}`, () => request("POST", "v1/rules", rule));
}

async function showCommand(id) {
  const { command } = await request("GET", `${ruleRoute(id)}?format=words`);
  showText(`Command for ${id}`, command);
}

function word([key, value]) {
  let text = key.type === "probability" ? format.percent(value) : format.ruleValue(value);
  if (text.length > SHOWN_VALUE_LENGTH) text = `${text.slice(0, SHOWN_VALUE_LENGTH)}…`;
  return html(
    "span",
    { class: "word", "data-kind": key.effect ? key.name : undefined },
    `${key.name}=`,
    html("bdi", {}, text),
  );
}

function describe(rule) {
  const pairs = pairsOf(rule).filter(([key]) => !KEYS_WITH_CONTROLS.includes(key.name));
  const steps = rule.steps.map((step) => {
    const pass = step.pass && html("span", { class: "word" }, "pass");
    return html("span", { class: "step" }, pass, ...pairsOf(step).map(word));
  });
  const joint = rule.repeat === "random" ? "or" : "then";
  const joined = steps.flatMap((step) => [html("span", { class: "muted" }, joint), step]).slice(1);
  return { steps, children: [...pairs.map(word), ...joined] };
}

function statusOf(rule, counters, spike) {
  if (!counters) return "";
  if (counters.state !== "on") return counters.state;
  const spiked = spike && (rule.probability ?? 1) < SPIKE_PROBABILITY;
  const stepping = counters.steps > 1 && counters.step;
  return [stepping && `step ${counters.step} of ${counters.steps}`, spiked && "spiked to 80%"]
    .filter(Boolean)
    .join(" · ");
}

function createSlider(id, adjust) {
  const output = html("b", { class: "percent" });
  const input = html("input", { type: "range", "aria-label": `Probability of ${id}` });
  let held = false; // the user's value stands until the daemon has taken it
  const send = oneAtATime((probability) => attempt(() => adjust({ probability })));
  function write(probability) {
    setText(output, format.percent(probability));
    input.setAttribute("aria-valuetext", format.percent(probability));
    input.style.setProperty("--filled", `${probability * 100}%`);
  }
  input.addEventListener("input", () => {
    held = true;
    write(input.value / 100);
  });
  input.addEventListener("change", async () => {
    await send(input.value / 100);
    held = false;
  });
  input.addEventListener("blur", () => (held = false));
  function show(probability) {
    if (held) return;
    input.value = probability * 100;
    write(probability);
  }
  const caption = html("span", {}, output, html("span", { class: "muted" }, " chance"));
  return { element: html("div", { class: "slider" }, input, caption), show };
}

export function createRuleCard({ rule: { id } }) {
  let rule = null;
  let fetched = null;
  let steps = [];
  async function adjust(changes) {
    rule = await request("PATCH", ruleRoute(id), changes);
  }
  const action = (text, task) =>
    button(text, () => attempt(task), { class: "small quiet", "aria-label": `${text} ${id}` });

  const enabled = html("input", {
    type: "checkbox",
    role: "switch",
    class: "switch",
    "aria-label": `Enable ${id}`,
  });
  const showEnabled = bindSwitch(enabled, (on) => attempt(() => adjust({ enabled: on })));
  const status = html("span", { class: "rule-status" });
  const words = html("p", { class: "words" });
  const slider = createSlider(id, adjust);
  const figures = COUNTERS.map(() => html("b"));
  const counterItems = COUNTERS.map((name, index) =>
    html("li", { "data-counter": name }, figures[index], ` ${name}`),
  );
  const why = button("why?", () => showSkipped(id), {
    class: "why",
    "aria-label": `Why ${id} was skipped`,
  });
  counterItems.at(-1).append(why);
  const element = html(
    "li",
    { class: "rule", "data-id": id },
    html(
      "div",
      { class: "rule-head" },
      enabled,
      html("div", { class: "rule-title" }, html("h3", {}, html("bdi", {}, id)), status),
      html(
        "div",
        { class: "rule-actions" },
        action("Edit", () => openEditor(rule)),
        action("CLI", () => showCommand(id)),
        action("Remove", () => removeRule(rule)),
      ),
    ),
    words,
    html("div", { class: "rule-foot" }, slider.element, html("ul", {}, ...counterItems)),
  );

  function update({ rule: latest, counters, spike }) {
    if (latest !== fetched) {
      const changed = JSON.stringify(latest) !== JSON.stringify(fetched);
      rule = fetched = latest;
      if (changed) {
        const description = describe(rule);
        steps = description.steps;
        words.replaceChildren(...description.children);
      }
    }
    showEnabled(rule.enabled ?? true);
    slider.show(rule.probability ?? 1);
    element.dataset.state = counters?.state ?? "on";
    setText(status, statusOf(rule, counters, spike));
    steps.forEach((step, index) =>
      step.classList.toggle("current", steps.length > 1 && counters?.step === index + 1),
    );
    COUNTERS.forEach((name, index) => {
      setText(figures[index], format.count(counters?.[name] ?? 0));
      counterItems[index].classList.toggle("zero", !counters?.[name]);
    });
  }
  return { element, update };
}
