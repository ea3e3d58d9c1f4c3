// Follows the daemon's events once for all tabs: a browser opens only six connections to a server.
//
// A tab posts its Authorization header to join, and null to leave. It gets `{open}`, then
// `{events}` as they come, and at last `{lost}`, with the `status` and `error` of any refusal.

import { eventsOf } from "./sse.js";

const SILENCE_MS = 5000; // the daemon ticks every second

const streams = new Map(); // by header, so that a tab gets only what its own token opens

function tell(stream, message) {
  for (const port of stream.ports) port.postMessage(message);
}

async function read(stream, authorization, signal, onSign) {
  const response = await fetch("../v1/events?ticks=yes", {
    headers: { Authorization: authorization },
    cache: "no-store",
    signal,
  });
  if (!response.ok) return { status: response.status, error: (await response.json()).error };
  stream.isOpen = true;
  tell(stream, { open: true });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    onSign();
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    tell(stream, { events: eventsOf(lines) });
  }
}

async function follow(stream, authorization) {
  const controller = new AbortController();
  let watchdog;
  function watch() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => controller.abort(), SILENCE_MS);
  }
  watch();
  const refusal = await read(stream, authorization, controller.signal, watch).catch(() => null);
  clearTimeout(watchdog);
  controller.abort();
  streams.delete(authorization);
  tell(stream, { lost: true, ...refusal });
}

function join(port, authorization) {
  for (const stream of streams.values()) stream.ports.delete(port);
  if (authorization === null) return port.postMessage({ lost: true });
  if (!streams.has(authorization)) {
    streams.set(authorization, { ports: new Set(), isOpen: false });
    follow(streams.get(authorization), authorization);
  }
  const stream = streams.get(authorization);
  stream.ports.add(port);
  if (stream.isOpen) port.postMessage({ open: true });
}

addEventListener("connect", ({ ports: [port] }) => {
  port.onmessage = ({ data }) => join(port, data);
});
