// One part of the editor: a field for each key in use, and a menu of the keys that can be added.

import { button, html, setError } from "./dom.js";
import { ruleValue } from "./format.js";
import { keyNamed, keysOfGroup } from "./keys.js";

const GROUP_LABELS = {
  match: "Match",
  when: "When",
  step: "Step",
  bytes: "Byte effects",
  http: "HTTP effects",
};
let fieldCount = 0;

function createInput(key, id) {
  const attributes = { id, name: key.name, "aria-describedby": `${id}-error ${id}-help` };
  const choices = key.type === "boolean" ? ["yes", "no"] : !key.list && key.choices;
  if (choices && ["boolean", "choice"].includes(key.type)) {
    return html("select", attributes, ...choices.map((choice) => html("option", {}, choice)));
  }
  return html(key.name === "body" ? "textarea" : "input", {
    ...attributes,
    class: "mono",
    placeholder: key.example,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
}

function createField(key, value, onRemove) {
  const id = `field-${++fieldCount}`;
  const input = createInput(key, id);
  if (value !== undefined) input.value = ruleValue(value);
  const initialText = input.value;
  const error = html("p", { id: `${id}-error`, class: "error", role: "alert" });
  const element = html(
    "div",
    { class: "field" },
    html("label", { for: id, class: "mono" }, key.name),
    input,
    button("×", onRemove, { class: "quiet", "aria-label": `Remove ${key.name}` }),
    error,
    html("p", { id: `${id}-help`, class: "help" }, key.help),
  );
  function read() {
    // A field cannot hold every byte, so a value that was not touched goes back as it came.
    if (value !== undefined && input.value === initialText) return value;
    return key.type === "text" ? input.value : input.value.trim();
  }
  return { key, element, input, read, showError: (text) => setError(input, error, text) };
}

export class Section {
  fields = [];
  legend = html("legend");
  #list = html("div");
  #menu = html("select", { class: "add-key" });

  /** Offers the keys of `groups`, and starts with `pairs` of [key, value]. */
  constructor({ title, hint, groups, prompt }, pairs) {
    this.legend.textContent = title;
    this.#menu.setAttribute("aria-label", prompt);
    const options = (group) =>
      keysOfGroup(group).map(({ name, help }) => html("option", { title: help }, name));
    this.#menu.append(
      html("option", { value: "" }, `${prompt}…`),
      ...groups.map((group) => html("optgroup", { label: GROUP_LABELS[group] }, ...options(group))),
    );
    this.#watchMenu();
    this.foot = html("div", { class: "section-foot" }, this.#menu);
    this.element = html("fieldset", {}, this.legend, this.#list, this.foot);
    this.foot.append(html("span", { class: "help hint" }, hint));
    for (const [key, value] of pairs) this.#add(key, value);
  }

  /** Keys change a closed menu at every press, so a choice made that way waits for Enter or Tab. */
  #watchMenu() {
    let browsing = false;
    const choose = () => {
      const key = keyNamed(this.#menu.value);
      this.#menu.value = "";
      const existing = !key.repeats && this.fields.find((field) => field.key.name === key.name);
      (existing || this.#add(key)).input.focus();
    };
    this.#menu.addEventListener("keydown", (event) => {
      if (this.#menu.value && ["Enter", "Tab"].includes(event.key) && !event.shiftKey) {
        event.preventDefault();
        choose();
      } else {
        browsing = event.key !== "Enter";
      }
    });
    for (const type of ["keyup", "pointerdown", "blur"]) {
      this.#menu.addEventListener(type, () => (browsing = false));
    }
    this.#menu.addEventListener("change", () => {
      if (this.#menu.value && !browsing) choose();
    });
  }

  #add(key, value) {
    const field = createField(key, value, () => {
      this.fields.splice(this.fields.indexOf(field), 1);
      field.element.remove();
      this.#menu.focus();
    });
    this.fields.push(field);
    this.#list.append(field.element);
    return field;
  }

  /** Its keys as the API takes them. */
  read() {
    const members = {};
    for (const { key, read } of this.fields) {
      members[key.name] = key.repeats ? [...(members[key.name] ?? []), read()] : read();
    }
    return members;
  }
}
