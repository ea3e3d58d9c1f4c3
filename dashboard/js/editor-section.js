// One part of the editor: a field for each key in use, and a menu of the keys that can be added.

import { button, html, setError } from "./dom.js";
import { keyNamed, keysOfGroup } from "./keys.js";

const GROUP_LABELS = {
  match: "Match",
  when: "When",
  step: "Step",
  bytes: "Byte effects",
  http: "HTTP effects",
};
const ESCAPES_HELP = ". It takes the escapes \\r \\n \\t \\xHH and \\\\";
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

/** A text area can show a line feed as one. Other escapes stay. */
const withLines = (text) => text.replace(/\\[\\n]/g, (escape) => (escape === "\\n" ? "\n" : escape));

function createField(key, text, onRemove) {
  const id = `field-${++fieldCount}`;
  const input = createInput(key, id);
  if (text !== undefined) input.value = input.matches("textarea") ? withLines(text) : text;
  const initialText = input.value;
  const error = html("p", { id: `${id}-error`, class: "error", role: "alert" });
  const element = html(
    "div",
    { class: "field" },
    html("label", { for: id, class: "mono" }, key.name),
    input,
    button("×", onRemove, { class: "quiet", "aria-label": `Remove ${key.name}` }),
    error,
    html("p", { id: `${id}-help`, class: "help" }, key.help, key.type === "text" && ESCAPES_HELP),
  );
  function read() {
    const keepsSpaces = key.type === "text" || input.value === initialText;
    return `${key.name}=${keepsSpaces ? input.value : input.value.trim()}`;
  }
  return { key, element, input, read, showError: (message) => setError(input, error, message) };
}

export class Section {
  fields = [];
  legend = html("legend");
  #list = html("div");
  #menu = html("select", { class: "add-key" });
  #error = html("p", { class: "error", role: "alert" });

  /** Offers the keys of `groups`, and starts with `pairs` of [key, text]. */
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
    this.element = html("fieldset", {}, this.legend, this.#list, this.foot, this.#error);
    this.foot.append(html("span", { class: "help hint" }, hint));
    for (const [key, text] of pairs) this.#add(key, text);
  }

  /**
   * Keys change a closed menu at every press, so a choice made that way waits for Enter or Tab.
   * Such a change comes while its key is handled; any later one is a choice from the open menu.
   */
  #watchMenu() {
    let isBrowsing = false;
    const onKey = (event) => {
      if (["Enter", "Tab"].includes(event.key) && !event.shiftKey && this.takeChoice()) {
        event.preventDefault();
      }
      isBrowsing = !["Enter", " "].includes(event.key);
      setTimeout(() => (isBrowsing = false));
    };
    this.#menu.addEventListener("keydown", onKey);
    this.#menu.addEventListener("keypress", onKey);
    this.#menu.addEventListener("change", () => isBrowsing || this.takeChoice());
  }

  /** Goes to the field of the key that the menu shows. False if it shows none. */
  takeChoice() {
    const key = keyNamed(this.#menu.value);
    if (!key) return false;
    this.#menu.value = "";
    this.showError("");
    const existing = !key.repeats && this.fields.find((field) => field.key.name === key.name);
    (existing || this.#add(key)).input.focus();
    return true;
  }

  #add(key, text) {
    const field = createField(key, text, () => {
      this.fields.splice(this.fields.indexOf(field), 1);
      field.element.remove();
      this.#menu.focus();
    });
    this.fields.push(field);
    this.#list.append(field.element);
    return field;
  }

  showError(message) {
    setError(this.#menu, this.#error, message);
  }

  clearErrors() {
    for (const part of [this, ...this.fields]) part.showError("");
  }
}
