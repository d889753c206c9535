// @ts-check
// Decides which charts a series gets, and what each one shows.

/**
 * @param {Series} series
 * @returns {Axis}
 */
function axisOf({ timed, points, warmUp, length }) {
  const end = Math.max(length, stretchAt(points, points.x[points.x.length - 1]).x2);
  if (!timed) return { end, warmUp, per: 1, whole: true, label: "response" };
  if (end > 3 * 3600) return { end, warmUp, per: 3600, whole: false, label: "hours" };
  if (end > 300) return { end, warmUp, per: 60, whole: false, label: "minutes" };
  return { end, warmUp, per: 1, whole: false, label: "seconds" };
}

/**
 * @param {(Spread|null)[]} spreads
 * @param {number} part
 */
const column = (spreads, part) => spreads.map((spread) => spread && spread[part]);

/** @param {Layer[]} layers */
const anyAboveZero = (layers) => layers.some(({ marks }) => marks.some(({ y }) => y > 0));

/**
 * A line that reaches the extremes of each row, however briefly they held.
 * @param {Points} points
 * @param {(Spread|null)[]} spreads
 * @param {number} per
 * @returns {Mark[]}
 */
const throughExtremes = (points, spreads, per = 1) => spreads.flatMap((spread, i) =>
  (spread ? [...new Set([spread[LOW], spread[HIGH]]), spread[LAST]] : []).map((y) => ({ x: points.x[i], y: y / per })));

/**
 * @param {Points} points
 * @param {(number|null)[]} values
 * @param {number} per
 * @returns {Mark[]}
 */
const marksOf = (points, values, per = 1) =>
  values.flatMap((y, i) => (y === null ? [] : [{ x: points.x[i], y: y / per }]));

/**
 * The part of the axis that the row at x covers.
 * @param {Points} points
 * @param {number} x
 */
function stretchAt({ width }, x) {
  const start = Math.floor(x / width + 1e-9) * width;
  return { x: start, x2: start + width };
}

/** @typedef {{x: number, x2: number, kinds: number[], latencySum: number}} Stretch */

/**
 * Sums a run's rows over stretches of about equal length.
 * @param {Series} series
 * @param {number} most about how many stretches there may be
 * @returns {Stretch[]}
 */
function stretchesOf(series, most) {
  const { points } = series;
  const latest = Math.max(series.length, points.x[points.x.length - 1]);
  const { end } = axisOf(series);
  // A stretch covers enough responses that its rate is more than noise, unless that would blur when trouble came.
  const troubled = points.kinds.some((kinds) => sum(kinds.slice(CLIENT_ERROR + 1)));
  const count = troubled ? most : Math.min(most, Math.ceil(series.total / 6));
  const width = Math.ceil(end / count / points.width) * points.width;
  const stretches = Array.from({ length: Math.max(1, Math.round(end / width)) }, (_, i) =>
    ({ x: i * width, x2: (i + 1) * width, kinds: KINDS.map(() => 0), latencySum: 0 }));
  // Time after the run's end would show as a dip in its rate.
  const last = stretches[stretches.length - 1];
  last.x2 = latest - last.x >= width / 2 ? latest : end;
  points.x.forEach((x, i) => {
    const stretch = stretches[Math.min(stretches.length - 1, Math.floor(x / width + 1e-9))];
    points.kinds[i].forEach((n, kind) => { stretch.kinds[kind] += n; });
    stretch.latencySum += (points.pages[i]?.[MEAN] ?? 0) * points.kinds[i][PAGE];
  });
  return stretches;
}

/**
 * Whether a long start delay or a back-off would flatten the rest of a linear chart.
 * @param {Series} series
 */
function needsLogarithm({ points }) {
  const delays = (/** @type {number} */ part) => marksOf(points, column(points.delay, part)).map(({ y }) => y);
  const usual = median(delays(LAST));
  return usual > 0 && Math.max(...delays(HIGH)) > 20 * usual;
}

/**
 * Milliseconds, unless seconds make shorter labels.
 * @param {(number|null)[]} values
 */
const unitOf = (values) => (values.some((ms) => (ms ?? 0) >= 10000) ? { unit: "s", per: 1000 } : { unit: "ms", per: 1 });

/**
 * @param {Series} series
 * @returns {Chart}
 */
function rateChart(series) {
  /** @type {Layer[]} */
  const layers = KINDS.map(({ label, colour }) => ({ label: series.statuses ? label : "responses", kind: "bars", colour, marks: [] }));
  for (const { x, x2, kinds } of stretchesOf(series, 80)) {
    let y = 0;
    kinds.forEach((count, kind) => {
      const y2 = y + count / (x2 - x);
      if (count) layers[kind].marks.push({ x, y, x2, y2 });
      y = y2;
    });
  }
  const targets = series.steps.map(({ x, kind }, id) => {
    const bar = layers[kind].marks.findLast((mark) => mark.x <= x);
    return { id, x, from: bar?.y, y: bar?.y2 };
  });
  return { title: "Rate", unit: "responses a second", layers, targets };
}

/**
 * @param {Series} series
 * @param {boolean} logarithmic
 * @returns {Chart}
 */
function delayChart({ points, steps, targetConcurrency }, logarithmic) {
  const { unit, per } = unitOf(column(points.delay, HIGH));
  const pauses = marksOf(points, points.pausedUntil).map(({ x, y }) => ({ x, y: 0, x2: y, y2: Infinity }));
  const aims = targetConcurrency
    ? [points.pages, points.others].flatMap((latency) => marksOf(points, column(latency, MEAN), per * targetConcurrency))
    : [];
  return {
    title: "Delay between requests", unit, logarithmic,
    layers: [
      { label: "paused", kind: "band", colour: "red", marks: pauses },
      { label: `target: latency ÷ ${targetConcurrency}`, kind: "dots", colour: "orange", marks: aims },
      { label: "delay", kind: "line", colour: "blue", marks: throughExtremes(points, points.delay, per) },
    ],
    // A spike belongs to the response that raised the delay, not to those that bring it down again.
    targets: steps.map(({ x, delay }, id) => ({ id, x, from: Math.min(...delay) / per, y: delay[1] / per })),
  };
}

/**
 * @param {Series} series
 * @param {boolean} logarithmic
 * @returns {Chart}
 */
function latencyChart({ points, steps, statuses }, logarithmic) {
  const { unit, per } = unitOf(column([...points.pages, ...points.others], HIGH));
  /**
   * @param {string} name
   * @param {string} colour
   * @param {(Spread|null)[]} spreads
   * @returns {Layer[]}
   */
  const layersOf = (name, colour, spreads) => {
    const ranges = spreads.flatMap((spread, i) =>
      (spread && spread[LOW] < spread[HIGH] ? [{ ...stretchAt(points, points.x[i]), y: spread[LOW] / per, y2: spread[HIGH] / per }] : []));
    return [
      { label: ranges.length ? `mean of ${name}` : name, kind: "dots", colour, marks: marksOf(points, column(spreads, MEAN), per) },
      { label: "fastest to slowest", kind: "band", colour, marks: ranges },
    ];
  };
  const layers = [...layersOf(statuses ? "pages" : "responses", "green", points.pages), ...layersOf("other responses", "red", points.others)];
  const usual = median(steps.map(({ latency }) => latency));
  return {
    title: "Latency", unit, logarithmic, layers,
    instead: layers.some(({ marks }) => marks.length) ? undefined : "no response arrived",
    targets: steps.flatMap(({ x, kind, latency }, id) => (kind === FAILURE ? [] : [{ id, x, from: Math.min(usual, latency) / per, y: latency / per }])),
  };
}

/**
 * @param {Series} series
 * @returns {Chart}
 */
function inFlightChart({ points, steps, timed }) {
  // Bars, since the count is known only at the moments when responses arrive.
  const centring = !timed && points.width === 1 ? 0.5 : 0;
  const marks = marksOf(points, points.inFlight).map((mark) => {
    const { x, x2 } = stretchAt(points, mark.x);
    return { x: x - centring, x2: x2 - centring, y: 0, y2: mark.y };
  });
  const merged = points.kinds.some((kinds) => sum(kinds) > 1);
  return {
    title: "In flight", unit: "requests", whole: true,
    instead: marks.length ? undefined : "not recorded",
    layers: [
      { label: merged ? "peak" : "when a response arrived", kind: "bars", colour: "grey", marks },
      { label: "allowed", kind: "line", colour: "blue", marks: throughExtremes(points, points.allowed) },
    ],
    targets: steps.map(({ x }, id) => ({ id, x })),
  };
}

/**
 * A running total from the end of the warm-up to the end of the run.
 * @param {Series} series
 * @param {(kinds: number[]) => number} count
 * @returns {Mark[]}
 */
function totalSoFar(series, count) {
  const { points, warmUp } = series;
  let y = 0;
  const rises = points.kinds.flatMap((kinds, i) => (i >= points.warmUpRows && count(kinds) ? [{ x: points.x[i], y: (y += count(kinds)) }] : []));
  return [{ x: warmUp, y: 0 }, ...rises, { x: axisOf(series).end, y }];
}

/**
 * @param {Series} series
 * @param {Layer[]} layers
 * @returns {Chart}
 */
function totalsChart({ statuses, warmUp }, layers) {
  const none = statuses ? "none" : "not recorded";
  return {
    title: "Refusals and errors", unit: warmUp ? "total since the warm-up" : "total so far", whole: true, layers,
    instead: anyAboveZero(layers) ? undefined : none,
  };
}

/**
 * @param {Series} series
 * @returns {Chart}
 */
function troubleChart(series) {
  /** @type {Layer[]} */
  const layers = KINDS.map(({ label, colour }, kind) =>
    ({ label, colour, kind: kind === FAILURE ? "dashes" : "line", marks: totalSoFar(series, (kinds) => kinds[kind]) }));
  return {
    ...totalsChart(series, layers.slice(CLIENT_ERROR).filter((layer) => anyAboveZero([layer]))),
    targets: series.steps.flatMap(({ x, kind, nth }, id) => (kind >= CLIENT_ERROR && nth ? [{ id, x, from: nth - 1, y: nth }] : [])),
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
    troubleChart(series),
  ];
}
