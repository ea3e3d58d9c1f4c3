// The feed of events. Its memory and its drawing are bounded, however fast they come.

import { byId, html, KeyedList, setText } from "./dom.js";
import * as format from "./format.js";

const KEPT_OF_EACH_TYPE = 1000; // so that a flood of faults does not push out a rare notice
const SHOWN = 100;
const DRAW_INTERVAL_MS = 250;
const BUSY_DRAW_INTERVAL_MS = 1000; // a list that is new at every drawing cannot be read any faster
const BUSY_EVENTS = 25;

const kept = new Map();
let paused = null; // while paused, the events as they stood
let leftOut = 0;
let timer = null;
let undrawn = 0;
let busy = false;

const kindsOf = (event) => (event.type === "fault" ? event.effects ?? ["pass"] : [event.type]);

function subjectOf({ method, path, command, host, peer, unix, process }) {
  return method ? `${method} ${path ?? ""}` : command ?? host ?? peer ?? unix ?? process ?? "";
}

function detailOf(event) {
  const process = event.process && `${event.process} ${event.pid}`;
  return [process, event.method && event.host, (event.method ?? event.command) && event.peer].filter(Boolean).join(" · ");
}

function createRow(event) {
  const element = html(
    "li",
    { "data-type": event.type, title: detailOf(event) },
    html("time", {}, format.time(event.time)),
    html(
      "span",
      { class: "where" },
      html("bdi", { class: "subject" }, subjectOf(event)),
      subjectOf(event) !== event.process && html("bdi", { class: "muted" }, event.process),
    ),
    html("bdi", { class: "muted rule-name" }, event.rule),
    html(
      "span",
      { class: "kinds" },
      ...kindsOf(event).map((kind) => html("span", { class: "tag", "data-kind": kind }, kind)),
    ),
    event.reason && html("bdi", { class: "reason" }, event.reason),
  );
  return { element };
}

const list = new KeyedList(byId("feed"), (event) => event, createRow);

const newestFirst = () => [...kept.values()].flat().sort((a, b) => b.sequence - a.sequence);

function matches(event, words) {
  const text = [subjectOf(event), detailOf(event), event.rule, event.reason, ...kindsOf(event)]
    .join(" ")
    .toLowerCase();
  return words.every((word) => text.includes(word));
}

function draw() {
  const type = byId("feed-type").value;
  const words = byId("feed-filter").value.toLowerCase().match(/\S+/g);
  const events = paused ?? newestFirst();
  const shown = events
    .filter((event) => (!type || event.type === type) && (!words || matches(event, words)))
    .slice(0, SHOWN);
  list.show(shown);
  byId("no-events").hidden = shown.length > 0;
  setText(
    byId("no-events"),
    events.length > 0 ? "Nothing matches the filter." : "Faults appear here as they fire.",
  );
  byId("feed-dropped").hidden = leftOut === 0;
  setText(
    byId("feed-dropped"),
    `Sampled: ${format.count(leftOut)} events were left out. The counters are exact.`,
  );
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
  paused = wanted ? newestFirst() : null;
  byId("feed-pause").setAttribute("aria-pressed", String(wanted));
  draw();
}

export function clearFeed() {
  kept.clear();
  leftOut = 0;
  draw();
}

export function addEvent(event) {
  if (event.type === "dropped") {
    leftOut += event.count;
  } else {
    if (!kept.has(event.type)) kept.set(event.type, []);
    const events = kept.get(event.type);
    if (events.push(event) > KEPT_OF_EACH_TYPE) events.shift();
  }
  drawSoon();
}

/** Turns the feed to the skipped faults of one rule, which give their reasons. */
export function showSkipped(ruleId) {
  byId("feed-filter").value = ruleId;
  byId("feed-type").value = "skipped";
  byId("feed-filter").focus();
  setPaused(false);
}

byId("feed-filter").addEventListener("input", draw);
byId("feed-type").addEventListener("change", draw);
byId("feed-pause").addEventListener("click", () => setPaused(paused === null));
