// Server-sent events. EventSource cannot send a token in a header, so fetch reads them.

/** The events in whole lines of a stream. */
export function eventsOf(lines) {
  return lines
    .filter((line) => line.startsWith("data:"))
    .map((line) => JSON.parse(line.slice("data:".length)));
}
