// The live connections. Only the page on show is ever fetched.

import { oneAtATime, request } from "./api.js";
import { button, byId, html, KeyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { attempt } from "./toast.js";

const PAGE_SIZE = 20;
let offset = 0;

function cut(id) {
  attempt(async () => {
    await request("DELETE", `v1/connections/${id}`);
    await refresh();
  });
}

function createRow({ id, peer, unix, port, side, process, pid }) {
  const number = (label) => html("td", { class: "number", "data-label": label });
  const [up, down, age] = ["up", "down", "age"].map(number);
  const faults = html("td", { class: "faults" });
  const tags = new KeyedList(faults, String, (rule) => ({
    element: html("bdi", { class: "tag" }, rule),
  }));
  const name = peer ?? unix;
  const element = html(
    "tr",
    { "data-id": id },
    html("td", { class: "mono peer" }, html("bdi", {}, name)),
    html("td", {}, html("bdi", {}, process), html("span", { class: "muted" }, ` ${pid}`)),
    html("td", {}, side, port && html("span", { class: "muted" }, ` :${port}`)),
    up,
    down,
    age,
    faults,
    html(
      "td",
      { class: "action" },
      button("Cut", () => cut(id), { class: "small danger", "aria-label": `Cut ${name}` }),
    ),
  );
  function update(connection) {
    setText(up, format.bytes(connection.bytes.up));
    setText(down, format.bytes(connection.bytes.down));
    setText(age, format.age(connection.age_s));
    tags.show(connection.rules);
  }
  return { element, update };
}

const list = new KeyedList(
  byId("connections"),
  ({ id, pid, peer }) => `${id} ${pid} ${peer}`, // a restarted daemon gives out the same ids again
  createRow,
  byId("connections-title"),
);

function showPage({ total, offset: first, connections }) {
  list.show(connections);
  setText(byId("connection-count"), format.count(total));
  byId("connection-table").hidden = total === 0;
  byId("no-connections").hidden = total > 0;
  byId("pager").hidden = total <= PAGE_SIZE;
  const last = first + connections.length;
  setText(byId("page-range"), `${format.count(first + 1)}–${format.count(last)}`);
  byId("previous-page").setAttribute("aria-disabled", String(first === 0));
  byId("next-page").setAttribute("aria-disabled", String(last >= total));
}

const refresh = oneAtATime(async () => {
  for (;;) {
    const order = byId("connection-order").value;
    const query = new URLSearchParams({ limit: PAGE_SIZE, offset, order });
    if (byId("only-faulted").checked) query.set("faulted", "yes");
    const page = await request("GET", `v1/connections?${query}`);
    const lastOffset = Math.max(0, Math.ceil(page.total / PAGE_SIZE) - 1) * PAGE_SIZE;
    if (page.offset <= lastOffset) return showPage(page);
    offset = lastOffset;
  }
});

export function showConnections({ stats }) {
  const { untracked } = stats.connections;
  byId("untracked").hidden = untracked === 0;
  setText(
    byId("untracked"),
    `${format.count(untracked)} connections passed untouched, for want of memory or a slot.`,
  );
  return refresh();
}

function turnTo(newOffset) {
  offset = Math.max(0, newOffset);
  attempt(refresh);
}

byId("previous-page").addEventListener("click", () => turnTo(offset - PAGE_SIZE));
byId("next-page").addEventListener("click", () => turnTo(offset + PAGE_SIZE));
byId("only-faulted").addEventListener("change", () => turnTo(0));
byId("connection-order").addEventListener("change", () => turnTo(0));
