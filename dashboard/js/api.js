// Requests to the control API, with the daemon's token.

import { warn } from "./toast.js";

// The token moves from the address bar to this tab's storage, so that a shared screen omits it.
const tokenInUrl = new URLSearchParams(location.search).get("token");
if (tokenInUrl !== null) {
  sessionStorage.setItem("token", tokenInUrl);
  history.replaceState(null, "", location.pathname);
}

export const token = () => sessionStorage.getItem("token") ?? "";

/** Takes a token, or a URL that carries one. */
export function setToken(text) {
  const inUrl = new URLSearchParams(text.split("?")[1]).get("token");
  sessionStorage.setItem("token", inUrl ?? text);
}

/** A refusal by the daemon. For a bad rule, `rule`, `key` and `step` (from 1) may place it. */
export class ApiError extends Error {
  constructor(status, { error, rule, key, step }) {
    super(error);
    Object.assign(this, { status, key, step });
    /** The message without the rule and step, for where those are plain to see. */
    this.reason = [`rule ${rule}: `, `step ${step}: `].reduce(
      (text, place) => (text.startsWith(place) ? text.slice(place.length) : text),
      this.message,
    );
  }
}

export function authorization() {
  if (!/^[ -~]+$/.test(token())) throw new ApiError(401, { error: "missing or wrong token" });
  return `Bearer ${token()}`;
}

const isJson = (response) => response.headers.get("Content-Type")?.startsWith("application/json");

/** A successful response, unread. With the `tag` of a rule, it is refused if that has changed. */
export async function send(method, route, body, { tag, signal } = {}) {
  const headers = { Authorization: authorization(), ...(tag && { "If-Match": tag }) };
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store", signal };
  const response = await fetch(route, options).catch(() => {
    throw new Error("The daemon cannot be reached.");
  });
  if (!response.ok) {
    const answer = isJson(response) ? await response.json() : { error: response.statusText };
    throw new ApiError(response.status, answer);
  }
  const warning = response.headers.get("Snag-Warning"); // browsers read a header as Latin-1
  if (warning) warn(new TextDecoder().decode(Uint8Array.from(warning, (c) => c.charCodeAt(0))));
  return response;
}

/** The same, but gives the answer's JSON or text. */
export async function request(...parameters) {
  const response = await send(...parameters);
  return isJson(response) && response.status !== 204 ? response.json() : response.text();
}

export const ruleRoute = (id) => `v1/rules/${encodeURIComponent(id)}`;

/** For `catch`: a refusal with that status gives null, and any other failure stays one. */
export const nullOn = (status) => (error) => (error.status === status ? null : Promise.reject(error));

/**
 * Wraps an async `task` so that one call runs at a time. Calls that come meanwhile merge into one
 * more run, with the latest arguments: answers keep their order, and a slow daemon gets no pile-up.
 */
export function oneAtATime(task) {
  let running = null;
  let waiting = null;
  async function drain() {
    try {
      while (waiting) {
        const parameters = waiting;
        waiting = null;
        await task(...parameters);
      }
    } finally {
      running = null;
    }
  }
  return (...parameters) => {
    waiting = parameters;
    return (running ??= drain());
  };
}
