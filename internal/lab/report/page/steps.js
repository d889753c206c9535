// @ts-check
// Words a step, and finds the steps that the buttons jump to.

const FORMULAS = [
  "target = latency ÷ target concurrency",
  "halfway = (delay + target) ÷ 2",
  "next = clamp(the larger, minimum, maximum)",
  "only a 200 may lower the delay",
];

/** How many of a run's changes of delay count as its largest. */
const LARGEST_CHANGES = 20;

/**
 * @param {Series} series
 * @param {number} index
 */
function describeStep({ steps, total }, index) {
  const step = steps[index];
  const skipped = index ? step.n - steps[index - 1].n - 1 : 0;
  const working = (step.working ?? []).map(({ filled, decided }, i) =>
    html("li", decided ? "decided" : "", html("small", "", FORMULAS[i]), html("span", "", filled), ...(decided ? [html("em", "", "decides")] : [])));
  return [
    html("h3", "", `Response ${figure(step.n)} of ${figure(total)}`),
    html("p", "outcome", step.outcome),
    html("p", "reason", step.reason),
    ...(step.caveat ? [html("p", "caveat", step.caveat)] : []),
    html("dl", "", ...step.facts.flatMap(([name, value]) => [html("dt", "", name), html("dd", "", value)])),
    ...(working.length ? [html("ol", "working", ...working)] : []),
    ...(skipped ? [html("p", "hint", `Left out just before this one: ${figure(skipped)}.`)] : []),
  ];
}

/**
 * The indexes of the steps that each jump button visits, by the button's id.
 * @param {Step[]} steps
 * @returns {Record<string, number[]>}
 */
function jumpsOf(steps) {
  const where = (/** @type {(step: Step) => boolean} */ wanted) => steps.flatMap((step, i) => (wanted(step) ? [i] : []));
  const change = (/** @type {Step} */ { delay }) => Math.abs(delay[1] - delay[0]);
  const largest = steps.toSorted((a, b) => change(b) - change(a)).slice(0, LARGEST_CHANGES);
  return {
    "next-refusal": where(({ kind }) => kind === REFUSAL),
    "next-error": where(({ kind }) => kind >= CLIENT_ERROR && kind !== REFUSAL),
    "next-change": where((step) => largest.includes(step) && change(step) > step.delay[0] / 10),
  };
}
