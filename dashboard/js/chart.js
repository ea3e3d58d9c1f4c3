// One card: a figure, a total, and a chart of samples over time that the pointer can read.

import { html, KeyedList, setText, svg } from "./dom.js";
import * as format from "./format.js";

const WIDTH = 600;
const HEIGHT = 100;

/** The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is at least `value`. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

function createBand({ name }) {
  const area = svg("path", { class: "area" });
  const line = svg("path", { class: "line" });
  function update({ corners }) {
    const path = `M${corners.join("L")}`;
    line.setAttribute("d", path);
    area.setAttribute("d", `${path}V${HEIGHT}H${corners[0][0]}Z`);
  }
  return { element: svg("g", { "data-kind": name }, area, line), update };
}

function createLegendItem([name]) {
  const value = html("b");
  const element = html("li", { "data-kind": name }, `${name} `, value);
  return { element, update: ([, text]) => setText(value, text) };
}

export class Chart {
  #figure = html("strong");
  #note = html("span", { class: "chart-note" });
  #scale = html("span", { class: "chart-scale" });
  #cursor = svg("line", { class: "cursor", y2: HEIGHT, visibility: "hidden" });
  #plot = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
  });
  #bands;
  #legend;
  #pointer = null; // from 0 at the left edge to 1
  #view = null;
  #names = [];

  /**
   * `series(sample)` gives values by name, `figure(sample)` the large number, and `total(stats)`
   * the text beside the title. `write(value)` formats a value. A `hint` stands in place of the
   * legend.
   */
  constructor(options) {
    this.options = options;
    const bands = svg("g");
    const legend = html("ul", { class: "legend" });
    const grid = svg("path", { class: "grid", d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}` });
    this.#bands = new KeyedList(bands, ({ name }) => name, createBand);
    this.#legend = new KeyedList(legend, ([name]) => name, createLegendItem);
    this.#plot.append(grid, bands, this.#cursor);
    this.#plot.addEventListener("pointermove", ({ clientX }) => {
      const { left, width } = this.#plot.getBoundingClientRect();
      this.#point((clientX - left) / width);
    });
    this.#plot.addEventListener("pointerleave", () => this.#point(null));
    this.element = html(
      "article",
      { id: `chart-${options.id}`, class: "chart" },
      html("div", { class: "chart-head" }, html("h3", {}, options.title), this.#note),
      html("p", { class: "figure" }, this.#figure, ` ${options.unit}`),
      html("div", { class: "plot" }, this.#plot, this.#scale),
      options.hint ? html("p", { class: "legend" }, options.hint) : legend,
    );
  }

  /** `samples` is oldest first, and the last `rangeSeconds` of it are drawn. */
  show(samples, rangeSeconds, stats) {
    const start = (samples.at(-1)?.time ?? 0) - rangeSeconds;
    const points = samples
      .filter(({ time }) => time >= start)
      .map((sample) => ({
        sample,
        x: (sample.time - start) / rangeSeconds,
        values: this.options.series(sample),
      }));
    this.#view = { points, stats };
    this.#draw(points);
    this.#describe();
  }

  #draw(points) {
    const { title, write } = this.options;
    const peak = Math.max(0, ...points.flatMap(({ values }) => Object.values(values)));
    const ceiling = roundUp(Math.max(peak, 1));
    const cornersOf = (name) =>
      points.map(({ x, values }) =>
        [x * WIDTH, (1 - (values[name] ?? 0) / ceiling) * HEIGHT].map((n) => n.toFixed(1)),
      );
    this.#names = [...new Set(points.flatMap(({ values }) => Object.keys(values)))].sort();
    this.#bands.show(this.#names.map((name) => ({ name, corners: cornersOf(name) })));
    setText(this.#scale, peak > 0 ? write(ceiling) : "");
    this.#plot.setAttribute("aria-label", `${title} over time, at most ${write(peak)}`);
  }

  #point(position) {
    this.#pointer = position;
    if (this.#view) this.#describe();
  }

  /** The texts: about the sample under the pointer, or else about the latest. */
  #describe() {
    const { points, stats } = this.#view;
    const { write, figure, total, hint } = this.options;
    const pointed = this.#pointer !== null && points.find(({ x }) => x >= this.#pointer);
    const point = pointed || points.at(-1);
    setText(this.#figure, write(point ? figure(point.sample) : 0));
    setText(this.#note, pointed ? `at ${format.time(point.sample.time)}` : `${total(stats)} in all`);
    if (!hint) this.#legend.show(this.#names.map((name) => [name, write(point.values[name] ?? 0)]));
    this.#cursor.setAttribute("visibility", pointed ? "visible" : "hidden");
    if (pointed) this.#cursor.setAttribute("transform", `translate(${pointed.x * WIDTH})`);
  }
}
