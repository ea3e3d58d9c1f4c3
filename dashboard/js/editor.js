// The dialog that adds or replaces a rule. The daemon checks the values.

import { nullOn, request, ruleRoute } from "./api.js";
import { button, byId, setError, setText } from "./dom.js";
import { Section } from "./editor-section.js";
import * as format from "./format.js";
import { readRule } from "./rule.js";
import { action } from "./toast.js";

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
  hint: "What happens to the traffic. To leave it alone, choose pass.",
};

const SHOWN_WORDS_LENGTH = 300;

let original = null; // the rule being replaced, with its tag
let rival = null; // what has become of that rule elsewhere, or null if it was removed
let onSaved = null;
let untouched = "";
let ruleSections = [];
let stepSections = [];

function numberSteps() {
  stepSections.forEach((section, index) => {
    section.legend.textContent = stepSections.length > 1 ? `Step ${index + 1}` : "Effects";
    section.foot.querySelector("button").hidden = stepSections.length === 1;
  });
}

function addStep(step) {
  const section = new Section(STEP, step);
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

const fieldsOf = (sections) => sections.flatMap((section) => section.fields);

function readWords(leftOut = []) {
  const wordsOf = (sections) =>
    fieldsOf(sections).filter((field) => !leftOut.includes(field)).map((field) => field.read());
  const steps = stepSections.flatMap((section) => ["then", ...wordsOf([section])]);
  return [...wordsOf(ruleSections), ...steps.slice(1)];
}

const readForm = () => JSON.stringify([byId("editor-id").value, readWords()]);

function clearErrors() {
  byId("editor-error").textContent = "";
  byId("editor-conflict").hidden = true;
  setError(byId("editor-id"), byId("editor-id-error"), "");
  for (const section of [...ruleSections, ...stepSections]) section.clearErrors();
}

/** A key may repeat, and an error names only the key. The field at fault gives it by itself too. */
async function findCulprit(fields, reason) {
  for (const field of fields.slice(0, -1)) {
    const words = readWords(fields.filter((other) => other !== field));
    const answer = await request("POST", "v1/rules?dry_run=yes", { words }).catch((error) => error);
    if (answer.reason === reason) return field;
  }
  return fields.at(-1);
}

async function showConflict() {
  const { id } = original;
  rival = await readRule(id).catch(nullOn(404));
  const change = rival ? "was changed elsewhere, and is now:" : "was removed elsewhere.";
  const words = rival?.words ?? "";
  setText(byId("conflict-text"), `Nothing is saved: ${id} ${change}`);
  setText(byId("conflict-words"), format.shortened(words, SHOWN_WORDS_LENGTH));
  setText(byId("conflict-overrule"), rival ? "Replace it with mine" : "Add it again");
  byId("conflict-yield").hidden = !rival;
  byId("editor-conflict").hidden = false;
}

async function showError({ message, reason, status, key, step }) {
  if (original && [409, 412].includes(status)) return showConflict();
  if (status === 409 || key === "id") {
    return setError(byId("editor-id"), byId("editor-id-error"), reason);
  }
  const steps = step ? stepSections.slice(step - 1, step) : stepSections;
  const named = fieldsOf([...ruleSections, ...steps]).filter((field) => field.key.name === key);
  const field = await findCulprit(named, reason);
  if (field) field.showError(reason);
  else if (step) steps[0].showError(reason);
  else byId("editor-error").textContent = message;
}

/** Whether the form can be sent. If not, it shows what is missing. */
function isComplete() {
  if ([...ruleSections, ...stepSections].some((section) => section.takeChoice())) return false;
  const acts = ({ key }) => key.effect || key.name === "pass";
  const idle = stepSections.find((section) => !section.fields.some(acts));
  idle?.showError("Add an effect, or choose pass to leave the traffic alone.");
  return !idle;
}

/** Replaces the rule that has this tag, and without one adds a rule. */
async function save(tag) {
  clearErrors();
  if (!isComplete()) return;
  const body = { id: original?.id ?? (byId("editor-id").value.trim() || null), words: readWords() };
  const sent = ruleSections;
  const isOnShow = () => byId("editor").open && ruleSections === sent; // the answer may be slow
  let saved;
  try {
    saved = await (tag
      ? request("PUT", ruleRoute(original.id), body, { tag })
      : request("POST", "v1/rules", body));
  } catch (error) {
    if (!isOnShow()) throw error;
    return showError(error).catch(showError);
  }
  if (isOnShow()) byId("editor").close();
  return onSaved(tag ? "Saved" : "Added", saved.id);
}

function fill(rule) {
  original = rule;
  byId("editor-title").textContent = rule ? "Edit rule" : "New rule";
  byId("editor-id").value = rule?.id ?? "";
  byId("editor-id").disabled = rule !== null;
  const pairs = rule?.settings ?? [];
  ruleSections = [MATCH, WHEN].map(
    (part) => new Section(part, pairs.filter(([key]) => part.groups.includes(key.group))),
  );
  byId("editor-sections").replaceChildren(...ruleSections.map((section) => section.element));
  stepSections = [];
  for (const step of rule?.steps ?? [[]]) addStep(step);
  clearErrors();
  untouched = readForm();
}

/**
 * Edits a rule from `readRule`, or with null starts a new one. Once that is saved,
 * `present(verb, id)` is called, and gives the message.
 */
export function openEditor(rule, present) {
  if (byId("editor").open) return;
  onSaved = present;
  fill(rule);
  byId("editor").showModal();
}

function keepWork(event) {
  if (readForm() === untouched) return;
  event.preventDefault();
  byId("editor-error").textContent = "This rule is not saved. Press Cancel to discard it.";
}

// Browsers let a page refuse `cancel` only once, so the key itself is refused too.
byId("editor").addEventListener("cancel", keepWork);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && byId("editor").open) keepWork(event);
});
byId("editor-form").addEventListener("submit", action(() => save(original?.tag)));
byId("editor-cancel").addEventListener("click", () => byId("editor").close());
byId("conflict-overrule").addEventListener("click", action(() => save(rival?.tag)));
byId("conflict-yield").addEventListener("click", () => fill(rival));
byId("add-step").addEventListener("click", () => addStep([]).foot.querySelector("select").focus());
