// Requests to the control API, with the daemon's token.

// The token moves from the address bar to this tab's storage, so that a shared screen omits it.
const tokenInUrl = new URLSearchParams(location.search).get("token");
if (tokenInUrl !== null) {
  sessionStorage.setItem("token", tokenInUrl);
  history.replaceState(null, "", location.pathname);
}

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

function authorization() {
  const token = sessionStorage.getItem("token") ?? "";
  if (!/^[ -~]+$/.test(token)) throw new ApiError(401, { error: "missing or wrong token" });
  return { Authorization: `Bearer ${token}` };
}

const isJson = (response) => response.headers.get("Content-Type")?.startsWith("application/json");

/** A successful response, unread. */
export async function open(route, options) {
  const response = await fetch(route, { headers: authorization(), cache: "no-store", ...options });
  if (response.ok) return response;
  const answer = isJson(response) ? await response.json() : { error: response.statusText };
  throw new ApiError(response.status, answer);
}

/** The answer's JSON or text. */
export async function request(method, route, body) {
  const response = await open(route, { method, body: JSON.stringify(body) }).catch((error) => {
    throw error instanceof ApiError ? error : new Error("The daemon cannot be reached.");
  });
  return isJson(response) && response.status !== 204 ? response.json() : response.text();
}

export const ruleRoute = (id) => `v1/rules/${encodeURIComponent(id)}`;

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
