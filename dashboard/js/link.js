// The state of the page's link to the daemon, and the banners that explain it.

import { ApiError, setToken, token } from "./api.js";
import { byId, setText } from "./dom.js";
import * as format from "./format.js";
import { retryNow } from "./stream.js";

const TEXTS = { live: "Live", disconnected: "Reconnecting", ended: "Ended", locked: "Locked" };

let link = "connecting";
let acceptedToken = null;

/** Otherwise the page is a record: it can be read and searched, but changes nothing. */
export const isLive = () => link === "live";

function show(state) {
  link = byId("link").dataset.state = state;
  setText(byId("link"), TEXTS[state]);
  for (const banner of ["disconnected", "ended", "locked"]) byId(banner).hidden = state !== banner;
  for (const fieldset of document.querySelectorAll(".acts")) fieldset.disabled = !isLive();
}

export function showLinked({ stopping }) {
  if (stopping) setText(byId("ended-time"), format.time(Date.now() / 1000));
  else if (isLive()) return;
  acceptedToken = token();
  byId("token-form").reset();
  byId("main").hidden = byId("controls").hidden = false;
  byId("restarted").hidden ||= stopping;
  show(stopping ? "ended" : "live");
}

function explainLock() {
  if (token() === acceptedToken) return "snag has started again, with a new token.";
  return token() && "The daemon refused that token.";
}

export function showLost(error) {
  if (error?.status === 401) {
    setText(byId("token-error"), explainLock());
    return show("locked");
  }
  if (error) console.warn(error);
  setText(byId("refusal"), error instanceof ApiError ? `It said: ${error.message}` : "");
  if (link !== "ended") show("disconnected");
}

export function showRestart({ started }) {
  setText(byId("restarted-time"), format.time(started));
  byId("restarted").hidden = false;
}

byId("restarted-close").addEventListener("click", () => (byId("restarted").hidden = true));
byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  setText(byId("token-error"), "");
  retryNow();
});
