// @ts-check
// The charts that lay several runs over one another, and their figures as bars.

const COMPARED_COLOURS = ["blue", "orange", "purple", "green", "slate", "red"];

/** @param {number} run */
const colourOf = (run) => COMPARED_COLOURS[run % COMPARED_COLOURS.length];

/**
 * @param {{label: string, series: Series}[]} runs
 * @param {Moment[]} moments
 * @param {boolean} logarithmic
 * @returns {{axis: Axis, charts: Chart[]}}
 */
function comparisonOf(runs, moments, logarithmic) {
  const axis = runs.map(({ series }) => axisOf(series)).reduce((a, b) => (b.end > a.end ? b : a));
  const { unit, per } = unitOf(runs.flatMap(({ series }) => column(series.points.pages, MEAN)));
  /**
   * @param {(series: Series) => Mark[]} marksOfRun
   * @returns {Layer[]}
   */
  const lines = (marksOfRun) => runs.map(({ label, series }, i) =>
    ({ label, kind: i < COMPARED_COLOURS.length ? "line" : "dashes", colour: colourOf(i), marks: marksOfRun(series) }));
  /** @param {(stretch: Stretch) => number} value NaN leaves a gap */
  const levels = (value) => lines((series) => stretchesOf(series, 90).flatMap((stretch, i, all) => {
    const y = value(stretch);
    return Number.isNaN(y) ? [] : [{ x: stretch.x, y, afterGap: i > 0 && Number.isNaN(value(all[i - 1])) }, { x: stretch.x2, y }];
  }));
  const rate = levels(({ kinds, x, x2 }) => kinds[PAGE] / (x2 - x));
  const latency = levels(({ kinds, latencySum }) => latencySum / kinds[PAGE] / per);
  const lost = lines((series) => totalSoFar(series, (kinds) => sum(kinds) - kinds[PAGE]));
  const { series: first } = runs[0];
  const charts = [
    { title: "Rate", unit: "pages a second", layers: rate },
    { title: "Mean latency of pages", unit, logarithmic, layers: latency, instead: anyAboveZero(latency) ? undefined : "no page arrived" },
    totalsChart(first, lost),
  ];
  return { axis, charts: charts.map((chart) => ({ ...chart, moments, firstOnTop: true })) };
}

/** @param {Series} comparison */
function barsOf({ bars = [], compared = [], span = "", legend = "" }) {
  const lists = bars.flatMap(({ title, values, labels }) => [
    html("h3", "", title),
    html("div", "ranking", ...compared.flatMap(({ label, series }, i) => {
      const link = html("a", "", label);
      link.setAttribute("href", `#${series}`);
      const bar = svg("rect", { class: `bars ${colourOf(i)}`, width: `${(100 * values[i]) / (Math.max(...values) || 1)}%`, height: 10 });
      return [link, svg("svg", { height: 10, "aria-hidden": "true" }, bar), html("span", "", labels[i])];
    })),
  ]);
  return [html("h2", "", "Speed and harm"), html("p", "hint", `Over ${span}.`), ...lists, html("p", "hint", legend)];
}
