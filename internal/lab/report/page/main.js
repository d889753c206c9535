// @ts-check
// Connects the controls and the address to the charts and the step view.

/** @type {Series[]} */
const allSeries = JSON.parse(byID("data").textContent ?? "");
const chooser = /** @type {HTMLSelectElement} */ (byID("series"));
const logarithmic = /** @type {HTMLInputElement} */ (byID("logarithmic"));
const position = /** @type {HTMLInputElement} */ (byID("position"));
const stepper = byID("stepper");

let series = allSeries[0];
let stepIndex = 0;
/** "log" or "linear" once the reader has chosen one. */
let scale = "";
let drawnWidth = 0;
/** @type {((x: number) => void)[]} */
let cursors = [];

function showCharts() {
  const card = byID("charts");
  if (card.contains(stepper)) card.after(stepper);
  drawnWidth = card.clientWidth;
  const width = Math.max(240, drawnWidth - 2 * parseFloat(getComputedStyle(card).paddingLeft));
  const runs = series.compared?.map((run) => ({ label: run.label, series: allSeries[run.series] }));
  const { axis, charts } = runs
    ? comparisonOf(runs, series.moments ?? [], logarithmic.checked)
    : { axis: axisOf(series), charts: chartsOf(series, logarithmic.checked) };
  const drawn = charts.map((chart) => drawChart(chart, axis, width, showPicked));
  card.replaceChildren(...drawn.map((chart) => chart.node));
  cursors = drawn.map((chart) => chart.point);
  showStep(stepIndex);
}

/** @param {number} index */
function showStep(index) {
  const { steps } = series;
  if (!steps.length) return;
  stepIndex = Math.min(steps.length - 1, Math.max(0, index));
  const step = steps[stepIndex];
  byID("step").replaceChildren(...describeStep(series, stepIndex));
  position.max = String(steps.length - 1);
  position.value = String(stepIndex);
  position.setAttribute("aria-valuetext", `${step.n} of ${series.total}`);
  // A truly disabled button would drop the keyboard's focus.
  for (const id of ["first", "previous"]) byID(id).ariaDisabled = String(stepIndex === 0);
  for (const id of ["next", "last"]) byID(id).ariaDisabled = String(stepIndex === steps.length - 1);
  for (const point of cursors) point(step.x);
}

// Browsers limit how often the address may change, so a held key or a dragged slider calls this only at its end.
function rememberStep() {
  const parts = [allSeries.indexOf(series), series.steps[stepIndex]?.n ?? "", ...(scale ? [scale] : [])];
  history.replaceState(null, "", `#${parts.join("/")}`);
}

/** @param {number} index */
function goTo(index) {
  showStep(index);
  rememberStep();
}

/**
 * Where there is no room beside the charts, the step moves to just below the one that was clicked.
 * @param {number} index
 * @param {HTMLElement} chart
 */
function showPicked(index, chart) {
  goTo(index);
  if (getComputedStyle(stepper).position !== "sticky") chart.after(stepper);
  byID("step").scrollIntoView({ block: "nearest" });
}

// An address such as #3/120/log names a series, a response and a scale, so that a link or a reload returns there.
function showAddress() {
  const parts = location.hash.slice(1).split("/");
  const [asked, response] = parts.map(Number);
  scale = ["log", "linear"].includes(parts[2]) ? parts[2] : "";
  const index = allSeries[asked] ? asked : 0;
  series = allSeries[index];
  stepIndex = Math.max(0, series.steps.findLastIndex(({ n }) => n <= response));
  chooser.selectedIndex = index;
  logarithmic.checked = scale ? scale === "log" : !series.compared && needsLogarithm(series);
  for (const row of document.querySelectorAll("tbody tr")) {
    row.ariaCurrent = String(row.querySelector("a")?.hash === `#${index}`);
  }
  byID("settled").textContent = series.settled ?? "";
  byID("settled").hidden = !series.settled;
  byID("notes").replaceChildren(...series.notes.map((note) => html("p", "note", note)));
  byID("bars").replaceChildren(...barsOf(series));
  byID("bars").hidden = !series.bars;
  stepper.hidden = !series.steps.length;
  for (const [id, stops] of Object.entries(jumpsOf(series.steps))) {
    byID(id).hidden = !stops.length;
    byID(id).onclick = () => goTo(stops.find((stop) => stop > stepIndex) ?? stops[0]);
  }
  showCharts();
}

/** @param {KeyboardEvent} event */
const moveOf = (event) => (event.altKey || event.ctrlKey || event.metaKey ? 0 : { ArrowLeft: -1, ArrowRight: 1 }[event.key]);

chooser.addEventListener("change", () => { location.hash = String(chooser.selectedIndex); });
logarithmic.addEventListener("change", () => {
  scale = logarithmic.checked ? "log" : "linear";
  rememberStep();
  showCharts();
});
position.addEventListener("input", () => showStep(position.valueAsNumber));
position.addEventListener("change", rememberStep);
byID("first").addEventListener("click", () => goTo(0));
byID("previous").addEventListener("click", () => goTo(stepIndex - 1));
byID("next").addEventListener("click", () => goTo(stepIndex + 1));
byID("last").addEventListener("click", () => goTo(Infinity));
new ResizeObserver(() => {
  // Drawing changes the card's height, so it must not happen inside the observer.
  if (byID("charts").clientWidth !== drawnWidth) requestAnimationFrame(showCharts);
}).observe(byID("charts"));
addEventListener("hashchange", () => {
  showAddress();
  chooser.scrollIntoView({ block: "nearest" });
});
addEventListener("keydown", (event) => {
  const move = moveOf(event);
  if (!move) return;
  event.preventDefault();
  showStep(stepIndex + move);
});
addEventListener("keyup", (event) => moveOf(event) && rememberStep());
showAddress();
