// Connects the daemon's events to the parts of the page, and shows the state of that link.

import { ApiError, open, setToken } from "./api.js";
import { showConnections } from "./connections.js";
import { showState } from "./controls.js";
import { byId, setText } from "./dom.js";
import { addEvent, clearFeed } from "./feed.js";
import { setKeys } from "./keys.js";
import { showProcesses } from "./processes.js";
import { forgetRules, showRules } from "./rules.js";
import { follow } from "./stream.js";
import { setHistory, showTraffic } from "./traffic.js";

const LINK_TEXTS = { live: "Live", disconnected: "Reconnecting", locked: "Locked" };

function showLink(state) {
  byId("link").dataset.state = state;
  setText(byId("link"), LINK_TEXTS[state]);
  byId("disconnected").hidden = state !== "disconnected";
  byId("locked").hidden = state !== "locked";
  byId("main").inert = byId("controls").inert = state !== "live";
}

async function onOpen(signal) {
  const read = async (route) => (await open(route, { signal })).json();
  const [table, history] = await Promise.all([read("v1/keys"), read("v1/history")]);
  setKeys(table.keys);
  setHistory(history);
  forgetRules();
  clearFeed();
}

function onEvent(event) {
  if (event.type !== "tick") return addEvent(event);
  showLink("live");
  showState(event.state);
  showTraffic(event);
  showProcesses(event);
  // The next tick tries these again, and the stream notices if the daemon has gone.
  Promise.all([showRules(event), showConnections(event)]).catch(console.warn);
}

function onLost(error) {
  if (error?.status === 401) return showLink("locked");
  if (error) console.warn(error);
  setText(byId("refusal"), error instanceof ApiError ? `It said: ${error.message}` : "");
  showLink("disconnected");
}

byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  event.target.reset();
});

follow({ onOpen, onEvent, onLost });
