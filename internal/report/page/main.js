// @ts-check
// Connects the controls to the charts and the step view.

/** @type {Series[]} */
const allSeries = JSON.parse(byID("data").textContent ?? "");
const chooser = /** @type {HTMLSelectElement} */ (byID("series"));
const logarithmic = /** @type {HTMLInputElement} */ (byID("logarithmic"));
const position = /** @type {HTMLInputElement} */ (byID("position"));

const FORMULAS = [
  "target = latency ÷ target concurrency",
  "halfway = (delay + target) ÷ 2",
  "next = clamp(the larger, minimum, maximum)",
  "only a 200 may lower the delay",
];

let series = allSeries[0];
let stepIndex = 0;
let drawnWidth = 0;
/** @type {((x: number) => void)[]} */
let cursors = [];

function showCharts() {
  const card = byID("charts");
  drawnWidth = card.clientWidth;
  const width = Math.max(280, drawnWidth - 2 * parseFloat(getComputedStyle(card).paddingLeft));
  const runs = series.compared?.map((run) => ({ label: run.label, series: allSeries[run.series] }));
  const { axis, charts } = runs
    ? comparisonOf(runs, series.moments ?? [], logarithmic.checked)
    : { axis: axisOf(series), charts: chartsOf(series, logarithmic.checked) };
  const drawn = charts.map((chart) => drawChart(chart, axis, width, goNear));
  card.replaceChildren(...drawn.map((chart) => chart.node));
  cursors = drawn.map((chart) => chart.point);
  goTo(stepIndex);
}

/**
 * @param {Step} step
 * @param {number} skipped responses just before this one that the page does not hold
 */
function describe(step, skipped) {
  const working = (step.working ?? []).map(({ filled, decided }, i) =>
    html("li", decided ? "decided" : "", html("small", "", FORMULAS[i]), filled, ...(decided ? [html("em", "", " decides")] : [])));
  return [
    html("h3", "", `Response ${figure(step.n)} of ${figure(series.total)}`),
    html("dl", "", ...step.facts.flatMap(([name, value]) => [html("dt", "", name), html("dd", "", value)])),
    ...(working.length ? [html("ol", "working", ...working)] : []),
    html("p", "outcome", step.outcome),
    html("p", "reason", step.reason),
    ...(step.caveat ? [html("p", "caveat", step.caveat)] : []),
    ...(skipped ? [html("p", "hint", `Left out just before this one: ${figure(skipped)}.`)] : []),
  ];
}

/** @param {number} index */
function goTo(index) {
  const { steps } = series;
  if (!steps.length) return;
  stepIndex = Math.min(steps.length - 1, Math.max(0, index));
  const step = steps[stepIndex];
  byID("step").replaceChildren(...describe(step, stepIndex ? step.n - steps[stepIndex - 1].n - 1 : 0));
  position.max = String(steps.length - 1);
  position.value = String(stepIndex);
  position.setAttribute("aria-valuetext", `${step.n} of ${series.total}`);
  // A truly disabled button would drop the keyboard's focus.
  for (const id of ["first", "previous"]) byID(id).ariaDisabled = String(stepIndex === 0);
  for (const id of ["next", "last"]) byID(id).ariaDisabled = String(stepIndex === steps.length - 1);
  for (const point of cursors) point(step.x);
}

/** @param {number} x */
function goNear(x) {
  const distances = series.steps.map((step) => Math.abs(step.x - x));
  goTo(distances.indexOf(Math.min(...distances)));
}

// The address names the series, so that a link or a reload keeps the choice.
function showSeries() {
  const asked = Number(location.hash.slice(1));
  const index = allSeries[asked] ? asked : 0;
  series = allSeries[index];
  stepIndex = 0;
  chooser.selectedIndex = index;
  logarithmic.checked = !series.compared && needsLogarithm(series);
  document.querySelectorAll("tbody tr").forEach((row, i) => row.setAttribute("aria-current", String(i === index)));
  byID("notes").replaceChildren(...series.notes.map((note) => html("p", "note", note)));
  byID("stepper").hidden = !series.steps.length;
  showCharts();
}

chooser.addEventListener("change", () => { location.hash = String(chooser.selectedIndex); });
logarithmic.addEventListener("change", showCharts);
position.addEventListener("input", () => goTo(position.valueAsNumber));
byID("first").addEventListener("click", () => goTo(0));
byID("previous").addEventListener("click", () => goTo(stepIndex - 1));
byID("next").addEventListener("click", () => goTo(stepIndex + 1));
byID("last").addEventListener("click", () => goTo(Infinity));
new ResizeObserver(() => {
  // Drawing changes the card's height, so it must not happen inside the observer.
  if (byID("charts").clientWidth !== drawnWidth) requestAnimationFrame(showCharts);
}).observe(byID("charts"));
addEventListener("hashchange", () => {
  showSeries();
  chooser.scrollIntoView({ block: "nearest" });
});
addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  goTo(stepIndex + move);
});
showSeries();
