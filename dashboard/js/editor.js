// The dialog that adds or replaces a rule. The daemon does all the checking.

import { request, ruleRoute } from "./api.js";
import { button, byId, setError } from "./dom.js";
import { Section } from "./editor-section.js";
import { keyNamed, pairsOf } from "./keys.js";

const MATCH = {
  title: "Match",
  groups: ["match"],
  prompt: "Add a condition",
  hint: "Without one, every TCP connection matches.",
};
const WHEN = {
  title: "When",
  groups: ["when"],
  prompt: "Add a setting",
  hint: "Without one, the rule fires on every match.",
};
const STEP = {
  groups: ["bytes", "http", "step"],
  prompt: "Add an effect",
  hint: "What happens to the traffic. A step without one passes.",
};

let original = null; // the rule being replaced
let ruleSections = [];
let stepSections = [];

function numberSteps() {
  stepSections.forEach((section, index) => {
    section.legend.textContent = stepSections.length > 1 ? `Step ${index + 1}` : "Effects";
    section.foot.querySelector("button").hidden = stepSections.length === 1;
  });
}

function addStep(step) {
  const section = new Section(STEP, pairsOf(step));
  function remove() {
    stepSections.splice(stepSections.indexOf(section), 1);
    section.element.remove();
    numberSteps();
    byId("add-step").focus();
  }
  section.foot.append(button("Remove step", remove, { class: "small quiet" }));
  stepSections.push(section);
  byId("editor-sections").append(section.element);
  numberSteps();
  return section;
}

function readRule() {
  // What has no field, such as `metadata`, is kept.
  const kept = Object.entries(original ?? {}).filter(([name]) => !keyNamed(name));
  const rule = Object.assign(Object.fromEntries(kept), ...ruleSections.map((part) => part.read()));
  rule.id = original?.id ?? (byId("editor-id").value.trim() || undefined);
  // An empty step means `pass`, but a new rule with nothing else is more likely a slip.
  const mayPass = original !== null || stepSections.length > 1;
  rule.steps = stepSections.map((section) => {
    const acts = section.fields.some(({ key }) => key.name !== "count");
    return mayPass && !acts ? { ...section.read(), pass: true } : section.read();
  });
  return rule;
}

const fieldsOf = (sections) => sections.flatMap((section) => section.fields);

function clearErrors() {
  byId("editor-error").textContent = "";
  setError(byId("editor-id"), byId("editor-id-error"), "");
  for (const field of fieldsOf([...ruleSections, ...stepSections])) field.showError("");
}

function showError({ message, reason, status, key, step }) {
  const steps = step ? stepSections.slice(step - 1, step) : stepSections;
  const named = fieldsOf([...ruleSections, ...steps]).filter((field) => field.key.name === key);
  // Of a key that repeats, the message gives the value at fault.
  const field = named.find(({ input }) => message.includes(`${key}=${input.value}:`)) ?? named[0];
  if (field) field.showError(reason);
  else if (status === 409 || key === "id") {
    setError(byId("editor-id"), byId("editor-id-error"), message);
  } else byId("editor-error").textContent = message;
}

async function save(event) {
  event.preventDefault();
  clearErrors();
  try {
    if (original) await request("PUT", ruleRoute(original.id), readRule());
    else await request("POST", "v1/rules", readRule());
    byId("editor").close();
  } catch (error) {
    showError(error);
  }
}

/** Edits a canonical rule, or with none starts a new one. */
export function openEditor(rule = null) {
  original = rule;
  byId("editor-title").textContent = rule ? "Edit rule" : "New rule";
  byId("editor-id").value = rule?.id ?? "";
  byId("editor-id").disabled = rule !== null;
  const pairs = pairsOf(rule ?? {});
  ruleSections = [MATCH, WHEN].map(
    (part) => new Section(part, pairs.filter(([key]) => part.groups.includes(key.group))),
  );
  byId("editor-sections").replaceChildren(...ruleSections.map((section) => section.element));
  stepSections = [];
  for (const step of rule?.steps ?? [{}]) addStep(step);
  clearErrors();
  byId("editor").showModal();
}

byId("editor-form").addEventListener("submit", save);
byId("editor-cancel").addEventListener("click", () => byId("editor").close());
byId("add-step").addEventListener("click", () => addStep({}).foot.querySelector("select").focus());
