// One event in the feed, and the texts by which it is found.

import { html } from "./dom.js";
import * as format from "./format.js";

/** A member of the event, with a mark if the daemon has only its start. */
const marked = (event, name) => (event.truncated?.includes(name) ? `${event[name]}…` : event[name]);

function subjectOf(event) {
  const { method, grpc, command, peer, process } = event;
  if (method) return `${grpc ? "gRPC" : method} ${marked(event, "path") ?? ""}`;
  return command ?? marked(event, "host") ?? peer ?? process ?? "";
}

/** The tags as [kind, text]. A skipped fault has those of the effects that it would have had. */
function tagsOf({ type, effects = [], status, grpc_status: grpcStatus }) {
  const values = { status, set_status: status, rate_limit: status, grpc_status: grpcStatus };
  const tags = effects.map((kind) => [kind, values[kind] ? `${kind} ${values[kind]}` : kind]);
  return type === "fault" ? tags : [[type, type], ...tags];
}

function detailsOf(event) {
  const { node, process, pid, peer, local, sni, protocol, engine } = event;
  const host = marked(event, "host");
  return [node, process && `${process} ${pid}`, host, sni, peer, local, protocol, engine];
}

/** A connection's id is found only as `#17`, or it would be taken for a status or a port. */
export function textsOf(event, withConnection) {
  const { method, rule, reason, connection } = event;
  const tags = tagsOf(event).map(([, text]) => text);
  const id = withConnection && connection && `#${connection}`;
  return [subjectOf(event), method, rule, reason, id, ...tags, ...detailsOf(event)];
}

const createTag = ([kind, text]) => html("span", { class: "tag", "data-kind": kind }, text);

export function createFeedRow(event) {
  const { type, time, node, process, protocol, command, connection, rule, reason } = event;
  const subject = subjectOf(event);
  const source = [command && protocol, node ?? (subject !== process && process)];
  const details = [...detailsOf(event), connection && `connection #${connection}`];
  const element = html(
    "li",
    { "data-type": type, title: details.filter(Boolean).join(" · ") },
    html("time", {}, format.time(time)),
    html(
      "span",
      { class: "where" },
      html("bdi", { class: "subject" }, subject),
      html("bdi", { class: "muted source" }, source.filter(Boolean).join(" · ")),
    ),
    html("bdi", { class: "muted rule-name", title: rule }, rule),
    html("span", { class: "kinds" }, ...tagsOf(event).map(createTag)),
    reason && html("bdi", { class: "reason" }, reason),
  );
  return { element };
}
