// A rule's slider of probability.

import { oneAtATime } from "./api.js";
import { html, setText } from "./dom.js";
import * as format from "./format.js";

let onRelease = null; // of the slider that is being dragged

for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => onRelease?.());

/** `send(probability)` must not fail. `show(probability)` gives the slider the daemon's value. */
export function createSlider(label, send) {
  const output = html("b", { class: "percent" });
  const input = html("input", { type: "range", "aria-label": label });
  const sendLatest = oneAtATime(send);
  // The user's value stands only while it is dragged, or on its way to the daemon.
  let isDragged = false;
  let sending = 0;
  function write(probability) {
    setText(output, format.percent(probability));
    input.setAttribute("aria-valuetext", format.percent(probability));
    input.style.setProperty("--filled", `${probability * 100}%`);
  }
  async function submit() {
    sending++;
    await sendLatest(input.value / 100);
    sending--;
  }
  input.addEventListener("pointerdown", () => {
    const before = input.value;
    isDragged = true;
    onRelease = () => {
      onRelease = null;
      isDragged = false;
      if (input.value !== before) submit();
    };
  });
  input.addEventListener("input", () => {
    write(input.value / 100);
    if (!isDragged) submit();
  });
  function show(probability) {
    if (isDragged || sending > 0) return;
    input.value = probability * 100;
    write(probability);
  }
  const caption = html("span", {}, output, html("span", { class: "muted" }, " chance"));
  return { element: html("div", { class: "slider" }, input, caption), input, show };
}
