// @ts-check
// The charts that lay several runs over one another.

const COMPARED_COLOURS = ["blue", "orange", "purple", "green", "slate", "red"];

/**
 * @param {{label: string, series: Series}[]} runs
 * @param {Moment[]} moments
 * @param {boolean} logarithmic
 * @returns {{axis: Axis, charts: Chart[]}}
 */
function comparisonOf(runs, moments, logarithmic) {
  const axis = runs.map(({ series }) => axisOf(series)).reduce((a, b) => (b.end > a.end ? b : a));
  const { unit, per } = unitOf(runs.flatMap(({ series }) => series.points.latency));
  /**
   * @param {(stretches: ReturnType<typeof stretchesOf>) => (number|null)[]} values
   * @returns {Layer[]}
   */
  const lines = (values) => runs.map(({ label, series }, i) => {
    const stretches = stretchesOf(series.points, axis.end / Math.min(90, Math.ceil(series.total / 6)));
    const marks = values(stretches).flatMap((y, j) => (y === null ? [] : [{ x: stretches[j].x, y }, { x: stretches[j].x2, y }]));
    const kind = i < COMPARED_COLOURS.length ? "line" : "dashes";
    return { label, kind, colour: COMPARED_COLOURS[i % COMPARED_COLOURS.length], marks };
  });
  const served = lines((all) => all.map((s) => (s.all - s.refused - s.failed) / (s.x2 - s.x)));
  const latency = lines((all) => all.map((s) => (s.all > s.failed ? s.latencySum / (s.all - s.failed) / per : null)));
  const lost = lines((all) => {
    let sum = 0;
    return all.map((s) => (sum += s.refused + s.failed));
  });
  const anyLost = lost.some(({ marks }) => marks.some(({ y }) => y > 0));
  const charts = [
    { title: "Rate", unit: "answers a second", layers: served },
    { title: "Mean latency", unit, logarithmic, layers: latency },
    { title: "Refusals and failures", unit: "total so far", whole: true, layers: lost, instead: anyLost ? undefined : "none" },
  ];
  return { axis, charts: charts.map((chart) => ({ ...chart, moments, firstOnTop: true })) };
}
