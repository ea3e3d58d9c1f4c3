// One connection in the table, and the texts by which it is found.

import { button, html, KeyedList, setText, setUsable } from "./dom.js";
import * as format from "./format.js";
import { isLive } from "./link.js";
import { action } from "./toast.js";

export const nameOf = ({ peer, unix }) => peer ?? unix;

export function textsOf(connection) {
  const names = "pid process node peer_node side engine protocol peer local unix sni".split(" ");
  return [`#${connection.id}`, ...names.map((name) => connection[name]), ...connection.rules];
}

/** A cell of one text, and a fainter one after it. */
function createCell(className, label) {
  const main = html("bdi", { class: className });
  const aside = html("bdi", { class: "muted" });
  const element = html("td", { "data-label": label }, main, " ", aside);
  function show(text, more) {
    setText(main, text ?? "");
    setText(aside, String(more || ""));
    element.title = element.textContent.trim(); // the column may be too narrow for it
  }
  return { element, show };
}

export function createConnectionRow(first, cut) {
  const peer = createCell("mono peer");
  const local = createCell("mono local", "local");
  const process = createCell("process");
  const protocol = createCell("protocol");
  const number = (label) => html("td", { class: "number", "data-label": label });
  const [up, down, age] = ["up", "down", "age"].map(number);
  const faults = html("td", { class: "faults" });
  const tags = new KeyedList(faults, String, (rule) => ({
    element: html("bdi", { class: "tag", title: rule }, rule),
  }));
  const cutButton = button("Cut", action(() => cut(first)), {
    class: "small danger",
    "aria-label": `Cut ${nameOf(first)}`,
  });
  const element = html(
    "tr",
    { "data-id": first.id },
    html("td", { class: "muted id" }, `#${first.id}`),
    ...[peer, local, process, protocol].map((cell) => cell.element),
    up,
    down,
    age,
    faults,
    html("td", { class: "action" }, cutButton),
  );
  function update(connection) {
    const { node, pid, decrypted, isGone } = connection;
    peer.show(nameOf(connection), connection.peer_node ?? connection.sni);
    local.show(connection.local, connection.side);
    process.show(node ?? connection.process, node ? `${connection.process} ${pid}` : pid);
    protocol.show(connection.protocol + (decrypted ? " in TLS" : ""), connection.engine);
    setText(up, format.bytes(connection.bytes.up));
    setText(down, format.bytes(connection.bytes.down));
    setText(age, isGone ? "closed" : format.age(connection.age_s));
    tags.show(isGone ? [] : connection.rules);
    element.classList.toggle("gone", Boolean(isGone));
    setUsable(cutButton, isLive() && !isGone);
  }
  return { element, update };
}
