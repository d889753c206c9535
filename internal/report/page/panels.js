// @ts-check
// Decides which charts a series gets, and what each one shows.

/**
 * @param {Series} series
 * @returns {Axis}
 */
function axisOf({ timed, points }) {
  const end = stretchAt(points, points.x[points.x.length - 1]).x2;
  if (!timed) return { end, per: 1, whole: true, label: "response" };
  if (end > 3 * 3600) return { end, per: 3600, whole: false, label: "hours" };
  if (end > 300) return { end, per: 60, whole: false, label: "minutes" };
  return { end, per: 1, whole: false, label: "seconds" };
}

/**
 * @param {Points} points
 * @param {(number|null)[]} column
 * @param {number} per
 * @returns {Mark[]}
 */
const marksOf = (points, column, per = 1) =>
  column.flatMap((y, i) => (y === null ? [] : [{ x: points.x[i], y: y / per }]));

/**
 * The part of the axis that the row at x covers.
 * @param {Points} points
 * @param {number} x
 */
function stretchAt({ width }, x) {
  const start = Math.floor(x / width + 1e-9) * width;
  return { x: start, x2: start + width };
}

/**
 * Sums a run's rows over stretches of about equal length.
 * @param {Points} points
 * @param {number} rough the length wanted
 */
function stretchesOf(points, rough) {
  const latest = points.x[points.x.length - 1];
  const { x2: end } = stretchAt(points, latest);
  const width = Math.ceil(rough / points.width) * points.width;
  const stretches = Array.from({ length: Math.max(1, Math.round(end / width)) }, (_, i) =>
    ({ x: i * width, x2: (i + 1) * width, all: 0, refused: 0, failed: 0, latencySum: 0 }));
  // Time after the run's end would show as a dip in its rate.
  const last = stretches[stretches.length - 1];
  last.x2 = latest - last.x >= width / 2 ? latest : end;
  points.x.forEach((x, i) => {
    const stretch = stretches[Math.min(stretches.length - 1, Math.floor(x / width + 1e-9))];
    stretch.all += points.count[i];
    stretch.refused += points.refused[i];
    stretch.failed += points.failed[i];
    stretch.latencySum += (points.latency[i] ?? 0) * (points.count[i] - points.failed[i]);
  });
  return stretches;
}

/**
 * Whether a long start delay or a back-off would flatten the rest of a linear chart.
 * @param {Series} series
 */
function needsLogarithm({ points }) {
  const delays = marksOf(points, points.delay).map(({ y }) => y).sort((a, b) => a - b);
  const usual = delays[Math.floor(delays.length / 2)];
  return usual > 0 && delays[delays.length - 1] > 20 * usual;
}

/**
 * Milliseconds, unless seconds make shorter labels.
 * @param {(number|null)[]} column
 */
const unitOf = (column) => (column.some((ms) => (ms ?? 0) >= 10000) ? { unit: "s", per: 1000 } : { unit: "ms", per: 1 });

/**
 * @param {Series} series
 * @returns {Chart}
 */
function rateChart(series) {
  // A bar covers enough responses that its height is more than noise.
  const bars = stretchesOf(series.points, axisOf(series).end / Math.min(80, Math.ceil(series.total / 6)));
  /** @type {Layer[]} */
  const layers = [
    { label: series.statuses ? "answered" : "responses", kind: "bars", colour: "sky", marks: [] },
    { label: "refused", kind: "bars", colour: "red", marks: [] },
    { label: "failed", kind: "bars", colour: "purple", marks: [] },
  ];
  bars.forEach(({ x, x2, all, refused, failed }) => {
    let y = 0;
    [all - refused - failed, refused, failed].forEach((count, layer) => {
      const y2 = y + count / (x2 - x);
      if (count) layers[layer].marks.push({ x, y, x2, y2 });
      y = y2;
    });
  });
  return { title: "Rate", unit: "responses a second", layers };
}

/**
 * @param {Series} series
 * @param {boolean} logarithmic
 * @returns {Chart}
 */
function delayChart({ points, targetConcurrency }, logarithmic) {
  const { unit, per } = unitOf(points.delay);
  const pauses = marksOf(points, points.pausedUntil).map(({ x, y }) => ({ x, y: 0, x2: y, y2: Infinity }));
  const targets = targetConcurrency ? marksOf(points, points.latency, per * targetConcurrency) : [];
  return {
    title: "Delay between requests", unit, logarithmic,
    layers: [
      { label: "paused", kind: "band", colour: "red", marks: pauses },
      { label: `target: latency ÷ ${targetConcurrency}`, kind: "dots", colour: "orange", marks: targets },
      { label: "delay", kind: "line", colour: "blue", marks: marksOf(points, points.delay, per) },
    ],
  };
}

/**
 * @param {Series} series
 * @param {boolean} logarithmic
 * @returns {Chart}
 */
function latencyChart({ points }, logarithmic) {
  const { unit, per } = unitOf(points.slowest);
  const ranges = points.x.flatMap((x, i) => {
    const [fastest, slowest] = [points.fastest[i] ?? 0, points.slowest[i] ?? 0];
    return fastest < slowest ? [{ ...stretchAt(points, x), y: fastest / per, y2: slowest / per }] : [];
  });
  const marks = marksOf(points, points.latency, per);
  return {
    title: "Latency", unit, logarithmic,
    instead: marks.length ? undefined : "no response arrived",
    layers: [
      { label: "fastest to slowest", kind: "band", colour: "green", marks: ranges },
      { label: ranges.length ? "mean" : "one response", kind: "dots", colour: "green", marks },
    ],
  };
}

/**
 * @param {Series} series
 * @returns {Chart}
 */
function inFlightChart({ points, timed }) {
  // Bars, since the count is known only at the moments when responses arrive.
  const centring = !timed && points.width === 1 ? 0.5 : 0;
  const marks = marksOf(points, points.inFlight).map((mark) => {
    const { x, x2 } = stretchAt(points, mark.x);
    return { x: x - centring, x2: x2 - centring, y: 0, y2: mark.y };
  });
  const merged = points.count.some((count) => count > 1);
  return {
    title: "In flight", unit: "requests", whole: true,
    instead: marks.length ? undefined : "not recorded",
    layers: [
      { label: merged ? "peak" : "when a response arrived", kind: "bars", colour: "grey", marks },
      { label: "allowed", kind: "line", colour: "blue", marks: marksOf(points, points.allowed) },
    ],
  };
}

/**
 * @param {Series} series
 * @returns {Chart}
 */
function refusalChart({ points, statuses }) {
  /** @param {number[]} column */
  const soFar = (column) => {
    let sum = 0;
    const marks = marksOf(points, column.map((count) => (sum += count)));
    return sum ? [{ x: 0, y: 0 }, ...marks] : [];
  };
  const [refused, failed] = [soFar(points.refused), soFar(points.failed)];
  const none = statuses ? "none" : "not recorded";
  return {
    title: "Refusals and failures", unit: "total so far", whole: true,
    instead: refused.length || failed.length ? undefined : none,
    layers: [
      { label: "refused, as with 429", kind: "line", colour: "red", marks: refused },
      { label: "failed: no response", kind: "dashes", colour: "purple", marks: failed },
    ],
  };
}

/**
 * @param {Series} series
 * @param {boolean} logarithmic
 */
function chartsOf(series, logarithmic) {
  // Several hosts together have no one delay, and no steps.
  const oneHost = series.steps.length > 0;
  return [
    ...(oneHost ? [delayChart(series, logarithmic)] : []),
    latencyChart(series, logarithmic),
    ...(series.timed ? [rateChart(series)] : []),
    ...(oneHost ? [inFlightChart(series)] : []),
    refusalChart(series),
  ];
}
