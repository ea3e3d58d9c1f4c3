// Connects the daemon's events to the parts of the page.

import { showClock } from "./clock.js";
import { forgetConnections, showConnections } from "./connections.js";
import { showState } from "./controls.js";
import { addEvent, catchUp, noteRestart } from "./feed.js";
import { setKeys } from "./keys.js";
import { isLive, showLinked, showLost, showRestart } from "./link.js";
import { showNodes } from "./nodes.js";
import { showProcesses } from "./processes.js";
import { showRules } from "./rules.js";
import { follow } from "./stream.js";
import { setHistory, showTraffic } from "./traffic.js";

let latest = null; // tick

function showPanels() {
  // The next tick tries these again, and the stream notices if the daemon has gone.
  const panels = [showRules, showConnections, showNodes, showClock];
  Promise.all(panels.map((show) => show(latest))).catch(console.warn);
}

function onTick(tick) {
  latest = tick;
  showLinked(tick.state);
  showState(tick.state);
  showTraffic(tick);
  showProcesses(tick);
  showPanels();
}

function onOpen({ keys, history, tick, events }) {
  setKeys(keys);
  setHistory(history);
  if (latest && latest.state.started !== tick.state.started) {
    showRestart(tick.state);
    noteRestart(tick.state);
    forgetConnections();
  }
  catchUp(events);
  onTick(tick);
}

function onLost(error) {
  const wasLive = isLive();
  showLost(error);
  if (wasLive) showPanels();
}

follow({ onOpen, onEvent: (event) => (event.type === "tick" ? onTick : addEvent)(event), onLost });
