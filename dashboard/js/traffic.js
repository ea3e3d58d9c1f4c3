// The four charts, fed by the daemon's history and then by its ticks.

import { Chart } from "./chart.js";
import { byId } from "./dom.js";
import * as format from "./format.js";

const KEPT_SAMPLES = 600;

const charts = [
  {
    id: "connections",
    title: "Connections",
    unit: "open",
    write: format.compact,
    series: (sample) => ({ open: sample.open, new: sample.connections }),
    figure: (sample) => sample.open,
    total: (stats) => format.count(stats.connections.total),
  },
  {
    id: "requests",
    title: "HTTP requests",
    unit: "a second",
    write: format.compact,
    series: (sample) => ({ requests: sample.requests }),
    figure: (sample) => sample.requests,
    total: (stats) => format.count(stats.requests),
    hint: "Counted where an HTTP rule could match",
  },
  {
    id: "faults",
    title: "Faults",
    unit: "a second",
    write: format.compact,
    // A fault with several effects counts under each, so the kinds do not add up to the whole.
    series: (sample) => ({ all: sample.faults, ...sample.faults_by_kind }),
    figure: (sample) => sample.faults,
    total: (stats) => format.count(stats.faults),
  },
  {
    id: "throughput",
    title: "Throughput",
    unit: "a second",
    write: format.bytes,
    series: (sample) => sample.bytes,
    figure: (sample) => sample.bytes.up + sample.bytes.down,
    total: (stats) => format.bytes(stats.bytes.up + stats.bytes.down),
  },
].map((options) => new Chart(options));

let samples = [];
let latestStats = null;

function draw() {
  const rangeSeconds = Number(byId("range").querySelector(":checked").value);
  for (const chart of charts) chart.show(samples, rangeSeconds, latestStats);
}

export function setHistory(history) {
  samples = history.samples;
}

export function showTraffic({ stats, sample }) {
  latestStats = stats;
  if (sample && sample.time > (samples.at(-1)?.time ?? 0)) {
    samples = [...samples.slice(1 - KEPT_SAMPLES), sample];
  }
  draw();
}

byId("charts").append(...charts.map((chart) => chart.element));
byId("range").addEventListener("change", draw);
