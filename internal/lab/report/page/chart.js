// @ts-check
// Draws one chart as SVG. It knows nothing of throttling.

/**
 * @typedef {object} Layer
 * @property {string} label
 * @property {"line"|"dashes"|"dots"|"bars"|"band"} kind lines hold each value until the next
 * @property {string} colour
 * @property {Mark[]} marks
 *
 * A point (x, y), or for bars and bands the box from there to (x2, y2).
 * @typedef {{x: number, y: number, x2?: number, y2?: number, afterGap?: boolean}} Mark
 *
 * What a click may choose: the upright stroke from (x, from) to (x, y), or else that whole column.
 * @typedef {{id: number, x: number, y?: number, from?: number}} Target
 *
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} unit
 * @property {Layer[]} layers
 * @property {Target[]} [targets]
 * @property {boolean} [whole] values are counts
 * @property {boolean} [logarithmic]
 * @property {boolean} [firstOnTop] whether earlier layers cover later ones
 * @property {Moment[]} [moments]
 * @property {string} [instead] shown in place of the chart
 *
 * @typedef {object} Axis
 * @property {number} end
 * @property {number} warmUp shaded from zero to here
 * @property {number} per the size of one labelled unit
 * @property {boolean} whole
 * @property {string} label
 *
 * @typedef {{ticks: number[], clipped?: boolean, place: (value: number) => number}} Scale
 */

const MARGIN = { left: 58, right: 16, top: 18, bottom: 22 };
const PLOT_HEIGHT = 104;
const LETTER_WIDTH = 7.5;
/** How many pixels to one side a click may land of what it meant. */
const REACH = 10;

/**
 * The smallest of 1, 2 and 5 times a power of ten that is at least rough.
 * @param {number} rough
 */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * @param {number} step
 * @param {number} count
 */
const multiples = (step, count) => Array.from({ length: count + 1 }, (_, i) => i * step);

/**
 * @param {Chart} chart
 * @returns {Scale} from a value to its share of the height
 */
function verticalScale(chart) {
  const values = chart.layers.flatMap((layer) => layer.marks.flatMap((mark) => [mark.y, mark.y2 ?? 0]))
    .filter((value) => value > 0 && value < Infinity);
  const highest = values.length ? Math.max(...values) : 1;
  if (chart.logarithmic) {
    // A few instant refusals would take up most of the height, so they sit on the floor.
    const lowest = Math.min(highest, ...values);
    const low = Math.floor(Math.log10(Math.max(lowest, (median(values) ?? 1) / 10)));
    const decades = Math.max(1, Math.ceil(Math.log10(highest)) - low);
    const stride = Math.ceil(decades / 5);
    return {
      ticks: multiples(stride, Math.floor(decades / stride)).map((decade) => 10 ** (low + decade)),
      clipped: lowest < 10 ** low,
      place: (value) => (Math.log10(value) - low) / decades,
    };
  }
  const step = Math.max(roundStep(highest / 5), chart.whole ? 1 : 0);
  const count = Math.ceil(highest / step);
  return { ticks: multiples(step, count), place: (value) => value / (step * count) };
}

/**
 * @param {Layer} layer
 * @param {(x: number) => number} across
 * @param {(y: number) => number} up
 */
function outline(layer, across, up) {
  return layer.marks.map(({ x, y, x2 = x, y2 = 0, afterGap }, i) => {
    if (layer.kind === "dots") return `M${across(x)},${up(y)}h0`;
    if (layer.kind === "line" || layer.kind === "dashes") {
      return i === 0 || afterGap ? `M${across(x)},${up(y)}h1` : `H${across(x)}V${up(y)}`;
    }
    const width = across(x2) - across(x);
    const gap = layer.kind === "bars" && width > 4 ? 1 : 0;
    return `M${across(x)},${up(y)}h${Math.max(width - gap, 1.5)}V${up(y2)}H${across(x)}Z`;
  }).join("");
}

/**
 * The target that a click at (x, y) meant. A pixel may hold hundreds, so the height decides among neighbours.
 * @param {Target[]} targets in pixels
 * @param {number} x
 * @param {number} y
 */
function nearestTarget(targets, x, y) {
  const closest = Math.min(...targets.map((target) => Math.abs(target.x - x)));
  const distances = targets.map(({ x: at, y: tip = y, from = tip }) => {
    if (Math.abs(at - x) > closest + REACH) return Infinity;
    const beyond = Math.max(0, Math.min(from, tip) - y, y - Math.max(from, tip));
    return Math.hypot(at - x, beyond) + Math.abs(tip - y) / 100;
  });
  return targets[distances.indexOf(Math.min(...distances))];
}

/** @param {Layer} layer */
function legendEntry(layer) {
  const d = { line: "M0,5H18", dashes: "M0,5H18", dots: "M12,5h0", bars: "M6,0h12v10H6Z", band: "M6,0h12v10H6Z" }[layer.kind];
  const swatch = svg("path", { class: `${layer.kind} ${layer.colour}`, d });
  return html("span", "", svg("svg", { width: 18, height: 10, "aria-hidden": "true" }, swatch), layer.label);
}

/**
 * @param {Chart} chart
 * @param {Axis} axis
 * @param {number} width in pixels
 * @param {(id: number, chart: HTMLElement) => void} onPick
 * @returns {{node: HTMLElement, point: (x: number) => void}} point moves the cursor
 */
function drawChart(chart, axis, width, onPick) {
  const caption = html("figcaption", "", html("strong", "", `${chart.title} (${chart.unit}${chart.logarithmic ? ", log scale" : ""})`));
  if (chart.instead) {
    caption.append(chart.instead);
    return { node: html("figure", "empty", caption), point: () => {} };
  }
  const layers = chart.layers.filter((layer) => layer.marks.length);
  caption.append(...layers.map(legendEntry));

  const scale = verticalScale(chart);
  const plotWidth = width - MARGIN.left - MARGIN.right;
  const floor = MARGIN.top + PLOT_HEIGHT;
  const within = (/** @type {number} */ share) => Math.min(1, Math.max(0, share));
  const across = (/** @type {number} */ x) => +(MARGIN.left + within(x / axis.end) * plotWidth).toFixed(1);
  const up = (/** @type {number} */ y) => +(floor - within(scale.place(y)) * PLOT_HEIGHT).toFixed(1);

  const plot = svg("svg", {
    viewBox: `0 0 ${width} ${floor + MARGIN.bottom}`,
    role: "img",
    "aria-label": `${chart.title} in ${chart.unit}, by ${axis.label}: ${layers.map((layer) => layer.label).join(", ")}`,
  });
  if (axis.warmUp) {
    const shade = { label: "warm-up", kind: /** @type {const} */ ("band"), colour: "grey", marks: [{ x: 0, y: 0, x2: axis.warmUp, y2: Infinity }] };
    plot.append(svg("path", { class: "band grey", d: outline(shade, across, up) }));
    caption.append(legendEntry(shade));
  }
  for (const tick of scale.ticks) {
    const label = (scale.clipped && tick === scale.ticks[0] ? "≤ " : "") + figure(tick);
    plot.append(
      svg("path", { class: "grid", d: `M${MARGIN.left},${up(tick)}h${plotWidth}` }),
      svg("text", { x: MARGIN.left - 8, y: up(tick) + 4, "text-anchor": "end" }, label));
  }
  const span = axis.end / axis.per;
  const step = Math.max(roundStep(span / Math.max(2, plotWidth / 55)), axis.whole ? 1 : 0);
  for (const tick of multiples(step, Math.floor(span / step))) {
    const x = across(tick * axis.per);
    const label = tick === 0 ? axis.label : figure(tick);
    plot.append(
      svg("path", { class: "grid", d: `M${x},${floor}v4` }),
      svg("text", { x: tick === 0 ? 0 : x, y: floor + 17, "text-anchor": tick === 0 ? "start" : "middle" }, label));
  }
  chart.moments?.forEach(({ x, label }, i, all) => {
    plot.append(svg("path", { class: "moment", d: `M${across(x)},4V${floor}` }));
    const room = Math.floor((across(all[i + 1]?.x ?? axis.end) - across(x) - 8) / LETTER_WIDTH);
    const fitting = label.length <= room ? label : `${label.slice(0, room - 1)}…`;
    if (room > 3) plot.append(svg("text", { x: across(x) + 5, y: MARGIN.top - 5 }, fitting));
  });
  for (const layer of chart.firstOnTop ? layers.toReversed() : layers) {
    const crowded = layer.marks.length > plotWidth / 5 ? " crowded" : "";
    plot.append(svg("path", { class: `${layer.kind} ${layer.colour}${crowded}`, d: outline(layer, across, up) }));
  }
  const cursor = svg("path", { class: "cursor" });
  plot.append(cursor);
  const node = html("figure", chart.targets?.length ? "pickable" : "", caption, plot);
  plot.addEventListener("click", (event) => {
    const box = plot.getBoundingClientRect();
    const height = (/** @type {number|undefined} */ y) => (y === undefined ? y : up(y));
    const targets = (chart.targets ?? []).map(({ id, x, y, from }) => ({ id, x: across(x), y: height(y), from: height(from) }));
    const picked = nearestTarget(targets, (event.clientX - box.left) * width / box.width, (event.clientY - box.top) * width / box.width);
    if (picked) onPick(picked.id, node);
  });
  return {
    node,
    point: (x) => cursor.setAttribute("d", `M${across(x)},${MARGIN.top}V${floor}`),
  };
}
