// This tab's share of the daemon's events, with reconnection.

import { ApiError, authorization, request, token } from "./api.js";
import { eventsOf } from "./sse.js";

export const BACKLOG = 200; // of each type of event
const PAST_ROUTE = `v1/events?ticks=yes&backlog=${BACKLOG}&per_type=yes&follow=no`;
const RETRY_MS = 1000;
const PATIENCE_MS = 5000;

let worker = null;
let wake = () => {};

async function readPast() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const [{ keys }, history, text] = await Promise.all(
    ["v1/keys", "v1/history", PAST_ROUTE].map((route) => request("GET", route, undefined, { signal })),
  );
  const events = eventsOf(text.split("\n"));
  return { keys, history, tick: events.pop(), events };
}

function readOnce({ onOpen, onEvent }) {
  return new Promise((resolve, reject) => {
    let isOpen = false;
    async function handle({ open, events, lost, status, error }) {
      if (status) throw new ApiError(status, { error });
      if (lost) resolve();
      if (open) onOpen(await readPast());
      isOpen ||= open;
      if (isOpen) events?.forEach(onEvent);
    }
    worker ??= new SharedWorker("js/stream-worker.js", { type: "module" });
    worker.onerror = () => {
      worker = null;
      resolve();
    };
    let turn = Promise.resolve(); // events wait while the past is read
    worker.port.onmessage = ({ data }) => (turn = turn.then(() => handle(data))).catch(reject);
    worker.port.postMessage(authorization());
  });
}

/**
 * Follows events for ever. Each connection begins with `onOpen({keys, history, tick, events})`,
 * then calls `onEvent(event)`, and ends with `onLost(error)`, whose error may be undefined.
 */
export async function follow(handlers) {
  for (;;) {
    const tried = token();
    const error = await readOnce(handlers).catch((failure) => failure);
    if (token() !== tried) continue;
    handlers.onLost(error);
    await new Promise((resolve) => setTimeout((wake = resolve), RETRY_MS));
  }
}

export const retryNow = () => wake();

addEventListener("pagehide", () => worker?.port.postMessage(null));
