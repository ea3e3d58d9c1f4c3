// A list whose rows have buttons, and so must not move while the user aims at one.

import { KeyedList } from "./dom.js";
import { dropAim } from "./presses.js";

const SPARE_ROWS = 20; // for items that have gone: the pointer may rest on a list for hours

/**
 * While it is held, by the pointer, the keyboard's focus or `isPinned`, rows keep their places. An
 * item that has gone stays, with `isGone`, and new ones go last, up to `limit` rows. `note` is
 * shown for as long as that makes a difference.
 */
export class SteadyList extends KeyedList {
  isPinned = false;
  shown = [];
  #isPointedAt = false;
  #wanted = [];
  #others = [];

  constructor(parent, keyOf, create, { refuge, note, limit, onDrawn }) {
    super(parent, keyOf, create, refuge);
    Object.assign(this, { note, limit, onDrawn });
    parent.addEventListener("pointerenter", () => (this.#isPointedAt = true));
    parent.addEventListener("pointerleave", () => {
      this.#isPointedAt = false;
      this.draw();
    });
    // The focus has yet to arrive anywhere, and the row may be in the middle of its removal.
    parent.addEventListener("focusout", () => setTimeout(() => this.draw()));
  }

  get isHeld() {
    return this.isPinned || this.#isPointedAt || this.parent.matches(":has(:focus-visible)");
  }

  /** `others` are items that still exist, but are shown only if they are held. */
  show(items, others = []) {
    this.#wanted = items;
    this.#others = others;
    this.draw();
  }

  /** Lets the next drawing move rows, since the user has asked for that. */
  loosen() {
    this.shown = [];
    dropAim();
  }

  draw() {
    const { keyOf } = this;
    const held = this.isHeld ? this.shown : [];
    const heldKeys = new Set(held.map(keyOf));
    const current = new Map([...this.#others, ...this.#wanted].map((item) => [keyOf(item), item]));
    this.shown = [
      ...held.map((item) => current.get(keyOf(item)) ?? { ...item, isGone: true }),
      ...this.#wanted.filter((item) => !heldKeys.has(keyOf(item))),
    ].slice(0, this.limit ?? Math.max(held.length, this.#wanted.length + SPARE_ROWS));
    super.show(this.shown);
    this.note.hidden = this.shown.every((item, index) => item === this.#wanted[index]);
    this.onDrawn?.();
  }

  /** Scrolls to an item's row, and marks it for a moment. */
  reveal(item) {
    if (!this.viewOf(item)) {
      this.loosen();
      this.draw();
    }
    const { element } = this.viewOf(item);
    dropAim();
    element.scrollIntoView({ block: "nearest" });
    element.animate({ backgroundColor: ["var(--flash)", "transparent"] }, 1500);
  }
}
