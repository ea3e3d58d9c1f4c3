// The daemon's server-sent events, with reconnection. EventSource cannot send a token in a header.

import { open } from "./api.js";

const ROUTE = "v1/events?ticks=yes&backlog=200&per_type=yes";
const RETRY_MS = 1000;
const SILENCE_MS = 5000; // the daemon ticks every second

async function readOnce({ onOpen, onEvent }) {
  const controller = new AbortController();
  const { signal } = controller;
  const watch = () => setTimeout(() => controller.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await open(ROUTE, { signal });
    await onOpen(signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = (unfinished + piece.value).split("\n");
      unfinished = lines.pop();
      for (const line of lines) {
        if (line.startsWith("data:")) onEvent(JSON.parse(line.slice("data:".length)));
      }
    }
  } finally {
    clearTimeout(watchdog);
    controller.abort();
  }
}

/**
 * Follows events for ever. After each connection, `onOpen(signal)` is awaited, then `onEvent(event)`
 * is called until `onLost(error)`, whose error is undefined if the daemon ended the stream.
 */
export async function follow(handlers) {
  for (;;) {
    await readOnce(handlers).then(handlers.onLost, handlers.onLost);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
