// Building and updating elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

/** An element. An attribute such as `onclick` takes a function; empty children are left out. */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

/** Leaves equal text alone, which keeps the user's selection in it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Unlike `disabled`, this leaves the focus on the button. */
export function setUsable(element, isUsable) {
  const value = isUsable ? null : "true";
  if (element.ariaDisabled !== value) element.ariaDisabled = value;
}

/**
 * Makes a checkbox call `send(checked)`, and returns the function that shows the daemon's value.
 * The user's value stands until `send` is done, so that an older update does not flip it back.
 */
export function bindSwitch(input, send) {
  let sending = 0;
  input.addEventListener("change", async () => {
    sending++;
    await send(input.checked);
    sending--;
  });
  return (checked) => {
    if (sending === 0) input.checked = checked;
  };
}

/** Shows `message` in `errorElement` and marks `input` as its cause. "" clears both. */
export function setError(input, errorElement, message) {
  errorElement.textContent = message;
  input.setAttribute("aria-invalid", String(message !== ""));
  if (!message) return;
  input.focus();
  errorElement.scrollIntoView({ block: "nearest" });
}

/**
 * Keeps one child of `parent` for each item, so that focus and selection outlive an update.
 * `create(item)` returns `{element, update?(item)}`. If the focused child goes, `refuge` is focused.
 */
export class KeyedList {
  #views = new Map();

  constructor(parent, keyOf, create, refuge) {
    Object.assign(this, { parent, keyOf, create, refuge });
  }

  viewOf(item) {
    return this.#views.get(this.keyOf(item));
  }

  show(items) {
    const focused = document.activeElement;
    const keys = new Set(items.map(this.keyOf));
    for (const [key, view] of this.#views) {
      if (keys.has(key)) continue;
      if (view.element.contains(focused)) this.refuge?.focus({ preventScroll: true });
      view.element.remove();
      this.#views.delete(key);
    }
    let next = this.parent.firstElementChild;
    for (const item of items) {
      const key = this.keyOf(item);
      if (!this.#views.has(key)) this.#views.set(key, this.create(item));
      const view = this.#views.get(key);
      view.update?.(item);
      if (view.element === next) next = next.nextElementSibling;
      else this.parent.insertBefore(view.element, next);
    }
    // A child that is moved loses the focus.
    if (document.activeElement !== focused && this.parent.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
  }
}
