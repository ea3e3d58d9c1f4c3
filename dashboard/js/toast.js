// A passing message at the foot of the page.

import { button, byId, html } from "./dom.js";

const SHOWN_MS = 10_000;
let timer;

const hide = () => byId("toast").replaceChildren();

/** With `undo`, the message has a button that calls it. */
export function toast(message, undo) {
  byId("toast").replaceChildren(html("span", {}, message));
  if (undo) {
    byId("toast").append(button("Undo", () => {
      hide();
      attempt(undo);
    }));
  }
  clearTimeout(timer);
  timer = setTimeout(hide, SHOWN_MS);
}

/** Runs something that the user asked for, and tells them if it fails. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message);
  }
}
