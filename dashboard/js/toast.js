// Passing messages at the foot of the page: one of what was done, and one of what went wrong.

import { byId } from "./dom.js";

function messagesIn(element, shownMs) {
  let timer;
  const clear = () => (element.textContent = "");
  element.addEventListener("click", () => getSelection().isCollapsed && clear());
  return (message) => {
    element.textContent = message;
    clearTimeout(timer);
    timer = setTimeout(clear, shownMs);
  };
}

export const toast = messagesIn(byId("toast"), 6000);
export const warn = messagesIn(byId("warning"), 12_000);

/** Runs something that the user asked for, and shows the text that it returns, or its failure. */
export async function attempt(task) {
  try {
    const message = await task();
    if (typeof message === "string") toast(message);
  } catch (error) {
    warn(error.message);
  }
}

/** A listener for a button or a form that attempts `task`, and ignores presses until it is done. */
export function action(task) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await attempt(task);
    isBusy = false;
  };
}
