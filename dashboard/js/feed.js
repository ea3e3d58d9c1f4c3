// The feed of events. Its memory and its drawing are bounded, however fast they come.

import { byId, KeyedList, setText } from "./dom.js";
import { createFeedRow, textsOf } from "./feed-row.js";
import * as format from "./format.js";
import { finderOf } from "./search.js";
import { BACKLOG } from "./stream.js";

const KEPT_OF_EACH_TYPE = 1000; // so that a flood of faults does not push out a rare notice
const PAGE_SIZE = 100;
const DRAW_INTERVAL_MS = 250;
const BUSY_DRAW_INTERVAL_MS = 1000; // a list that is new at every drawing cannot be read any faster
const BUSY_EVENTS = 25;

const list = new KeyedList(byId("feed"), (event) => event, createFeedRow);
const kept = new Map();
let arrivals = 0; // they order the events, since a restarted daemon numbers its own from 1 again
let lastSequence = null;
let paused = null; // while paused, the events as they stood
let onlyRule = null;
let shownCount = PAGE_SIZE;
let leftOut = 0;
let hasForgotten = false;
let timer = null;
let undrawn = 0;
let busy = false;

const newestFirst = () => [...kept.values()].flat().sort((a, b) => b.arrival - a.arrival);

function filtered(events) {
  const type = byId("feed-type").value;
  const search = byId("feed-filter").value.trim();
  const finds = finderOf(search);
  return events.filter(
    (event) =>
      (!type || event.type === type) &&
      (onlyRule === null || event.rule === onlyRule) &&
      (!search || finds(textsOf(event, search.includes("#")))),
  );
}

function draw() {
  const events = paused ?? newestFirst();
  const found = filtered(events);
  list.show(found.slice(0, shownCount));
  byId("feed-older").hidden = found.length <= shownCount;
  byId("feed-rule").hidden = onlyRule === null;
  setText(byId("feed-rule-name"), onlyRule ?? "");
  byId("no-events").hidden = found.length > 0;
  setText(
    byId("no-events"),
    events.length > 0 ? "Nothing matches the filter." : "Faults appear here as they fire.",
  );
  const notes = [
    leftOut > 0 && `Sampled: ${format.count(leftOut)} events were left out.`,
    hasForgotten && `The page keeps the latest ${format.count(KEPT_OF_EACH_TYPE)} of each type.`,
  ].filter(Boolean);
  byId("feed-dropped").hidden = notes.length === 0;
  setText(byId("feed-dropped"), [...notes, "The counters are exact."].join(" "));
}

function drawSoon() {
  undrawn++;
  timer ??= setTimeout(() => {
    busy = undrawn > BUSY_EVENTS;
    undrawn = 0;
    timer = null;
    draw();
  }, busy ? BUSY_DRAW_INTERVAL_MS : DRAW_INTERVAL_MS);
}

function setPaused(wanted) {
  paused = wanted ? paused ?? newestFirst() : null;
  if (!wanted) shownCount = PAGE_SIZE;
  byId("feed-pause").setAttribute("aria-pressed", String(wanted));
  draw();
}

function keep(event) {
  if (!kept.has(event.type)) kept.set(event.type, []);
  const events = kept.get(event.type);
  event.arrival = ++arrivals;
  if (events.push(event) > KEPT_OF_EACH_TYPE) {
    events.shift();
    hasForgotten = true;
  }
}

export function addEvent(event) {
  if (event.type === "dropped") {
    leftOut += event.count;
  } else if (event.sequence > lastSequence) {
    lastSequence = event.sequence;
    keep(event);
  }
  drawSoon();
}

export function noteRestart({ started }) {
  const reason = "snag started again; older events are of its last run";
  keep({ type: "notice", time: started, reason });
  lastSequence = null;
}

/** Adds those of the daemon's recent events that the page does not have. */
export function catchUp(events) {
  const missed = events.filter(({ sequence }) => sequence > lastSequence);
  const byType = Object.values(Object.groupBy(missed, ({ type }) => type));
  if (lastSequence !== null && byType.some(({ length }) => length === BACKLOG)) {
    const reason = "events may be missing here, from while the page was disconnected";
    keep({ type: "notice", time: missed[0].time, reason });
  }
  lastSequence ??= 0;
  missed.forEach(addEvent);
  draw();
}

/** Turns the feed to the skipped faults of one rule, which give their reasons. With null, to all. */
export function showSkipped(ruleId) {
  onlyRule = ruleId;
  byId("feed-filter").value = "";
  byId("feed-type").value = ruleId === null ? "" : "skipped";
  setPaused(false);
  byId("feed-scroll").focus();
}

function showOlder() {
  shownCount += PAGE_SIZE;
  setPaused(true);
}

byId("feed-filter").addEventListener("input", draw);
byId("feed-type").addEventListener("change", draw);
byId("feed-pause").addEventListener("click", () => setPaused(paused === null));
byId("feed-older").addEventListener("click", showOlder);
byId("feed-all").addEventListener("click", () => showSkipped(null));
