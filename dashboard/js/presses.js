// A press acts once, and on what the user aimed at.

let aim = null; // the control or row under the pointer, and where that is in the window

function aimAt(target) {
  aim = target && { target, top: target.getBoundingClientRect().top };
}

/** For when the page is about to move because the user has asked for that. */
export const dropAim = () => aimAt(null);

// When something above the aim grows or shrinks, the page scrolls by as much. It does so at once:
// by the next frame, the pointer may have met the new layout.
new MutationObserver(() => {
  const shift = aim?.target.checkVisibility() && aim.target.getBoundingClientRect().top - aim.top;
  if (!shift) return;
  scrollBy(0, shift);
  aimAt(aim.target);
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });

const AIMS = "main :is(button, input, tbody tr, .rule):not(.feed-scroll *)";
addEventListener("pointermove", ({ target }) => aimAt(target.closest?.(AIMS)));
addEventListener("pointerout", ({ relatedTarget }) => relatedTarget || dropAim());
addEventListener("focusin", ({ target }) => target === aim?.target || dropAim());
addEventListener("scroll", () => aimAt(aim?.target), { capture: true });

// The first click of two, or a held Enter, would hand the next to whatever takes its place.
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", (event) => {
  const control = event.target.closest("button, .switch");
  const isRepeat = event.detail > 1 && control && !control.matches(".repeats");
  if (isRepeat || control?.getAttribute("aria-disabled") === "true") swallow(event);
}, { capture: true });

addEventListener("keydown", (event) => {
  dropAim();
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) swallow(event);
}, { capture: true });
