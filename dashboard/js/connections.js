// The open connections. Only the page on show is ever fetched, so the daemon does the searching.

import { nullOn, oneAtATime, request } from "./api.js";
import { createConnectionRow, nameOf, textsOf } from "./connection-row.js";
import { byId, setText, setUsable } from "./dom.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { finderOf } from "./search.js";
import { SteadyList } from "./steady-list.js";
import { attempt } from "./toast.js";

const PAGE_SIZE = 20;

let offset = 0;
let openCount = 0;
let lastPage = { total: 0, offset: 0, connections: [] };
let isTurning = false; // the user has asked for other rows

const search = () => byId("connection-search").value.trim();
const onlyFaulted = () => byId("only-faulted").checked;

async function cut(connection) {
  const { id, process } = connection;
  const answer = await request("DELETE", `v1/connections/${id}`).catch(nullOn(404));
  refresh().catch(console.warn);
  const name = `#${id}, between ${process} and ${nameOf(connection)}`;
  return answer === null ? `Connection ${name}, had closed already.` : `Cut connection ${name}.`;
}

function explainEmpty() {
  if (!isLive()) return lastPage.total > 0 ? "None of these matches." : "No connection was on show.";
  if (openCount === 0 || !(search() || onlyFaulted())) return "No open connections.";
  const condition = search() ? "matches" : "is under a fault";
  return `Of ${format.count(openCount)} open, none ${condition}.`;
}

function showEmptiness() {
  byId("connection-table").hidden = list.shown.length === 0;
  byId("no-connections").hidden = list.shown.length > 0;
  setText(byId("no-connections"), explainEmpty());
}

const createRow = (connection) => createConnectionRow(connection, cut);

const list = new SteadyList(byId("connections"), ({ id }) => id, createRow, {
  refuge: byId("connections-title"),
  note: byId("connections-held"),
  limit: PAGE_SIZE,
  onDrawn: showEmptiness,
});

function showPage(others) {
  const { total, offset: first, connections } = lastPage;
  list.show(connections, others);
  const all = search() || onlyFaulted() ? ` of ${format.count(Math.max(openCount, total))}` : "";
  setText(byId("connection-count"), format.count(total) + all);
  byId("pager").hidden = total <= PAGE_SIZE;
  const last = first + connections.length;
  setText(byId("page-range"), `${format.count(first + 1)}–${format.count(last)}`);
  setUsable(byId("previous-page"), first > 0);
  setUsable(byId("next-page"), last < total);
}

/** Without the daemon, there are only the rows that were last fetched. */
function showRecord() {
  const finds = finderOf(search());
  const passes = (row) => finds(textsOf(row)) && (!onlyFaulted() || row.rules.length > 0);
  list.loosen();
  list.show(lastPage.connections.filter(passes));
  setText(byId("connection-count"), "as last seen");
}

const fetchList = (query) => request("GET", `v1/connections?${new URLSearchParams(query)}`);

/** A row that has left the page may be open all the same. */
async function fetchOthers(page) {
  const onPage = new Set(page.connections.map(({ id }) => id));
  const ids = list.shown.filter(({ id, isGone }) => !isGone && !onPage.has(id)).map(({ id }) => id);
  return ids.length > 0 ? (await fetchList({ ids })).connections : [];
}

const refresh = oneAtATime(async () => {
  const isTurn = isTurning;
  isTurning = false;
  while (isLive()) {
    const query = {
      limit: PAGE_SIZE,
      offset,
      order: byId("connection-order").value,
      faulted: onlyFaulted() ? "yes" : "no",
      search: search(),
    };
    const page = await fetchList(query);
    const lastOffset = Math.max(0, Math.ceil(page.total / PAGE_SIZE) - 1) * PAGE_SIZE;
    if (page.offset > lastOffset) {
      offset = lastOffset;
      continue;
    }
    const others = await fetchOthers(page);
    lastPage = page;
    if (isTurn) list.loosen();
    return isLive() ? showPage(others) : showRecord();
  }
});

export function showConnections({ stats }) {
  const { open, untracked } = stats.connections;
  openCount = open;
  byId("untracked").hidden = untracked === 0;
  setText(
    byId("untracked"),
    `${format.count(untracked)} connections passed untouched, for want of memory or a slot.`,
  );
  return isLive() ? refresh() : showRecord();
}

/** A restarted daemon gives out the same ids again. */
export function forgetConnections() {
  list.loosen();
  list.show([]);
}

function turnTo(newOffset) {
  offset = Math.max(0, newOffset);
  isTurning = true;
  if (isLive()) attempt(refresh);
  else showRecord();
}

function setPinned(isPinned) {
  list.isPinned = isPinned;
  byId("connections-pin").ariaPressed = String(isPinned);
  list.draw();
}

byId("previous-page").addEventListener("click", () => turnTo(offset - PAGE_SIZE));
byId("next-page").addEventListener("click", () => turnTo(offset + PAGE_SIZE));
byId("connection-search").addEventListener("input", () => turnTo(0));
byId("only-faulted").addEventListener("change", () => turnTo(0));
byId("connection-order").addEventListener("change", () => turnTo(0));
byId("connections-pin").addEventListener("click", () => setPinned(!list.isPinned));
