// @ts-check
// The page's data, and the only two ways in which text enters the document.
// The scripts in this folder are joined into one and share a scope.
"use strict";

/**
 * The lowest, mean, highest and last of some values.
 * @typedef {[number, number, number, number]} Spread
 *
 * Columns of equal length, one row for each stretch of the axis that saw a response.
 * Durations are milliseconds; null is a value that was not recorded.
 * @typedef {object} Points
 * @property {number} width how much of the axis one row may cover
 * @property {number} warmUpRows how many of the first rows the totals leave out
 * @property {number[]} x
 * @property {number[][]} kinds how many responses were of each of KINDS
 * @property {(Spread|null)[]} pages their latency
 * @property {(Spread|null)[]} others the latency of the other responses
 * @property {(Spread|null)[]} delay
 * @property {(Spread|null)[]} allowed
 * @property {(number|null)[]} inFlight
 * @property {(number|null)[]} pausedUntil
 *
 * @typedef {object} Step
 * @property {number} n
 * @property {number} x
 * @property {number} kind its place in KINDS
 * @property {number} nth of its kind since the warm-up
 * @property {number} latency
 * @property {[number, number]} delay before and after
 * @property {[string, string][]} facts
 * @property {{filled: string, decided?: boolean}[]} [working]
 * @property {string} outcome
 * @property {string} reason
 * @property {string} [caveat]
 *
 * @typedef {{x: number, label: string}} Moment
 *
 * @typedef {object} Series
 * @property {string} name
 * @property {string} [settled] a sentence on the pace that it came to
 * @property {string[]} notes
 * @property {boolean} timed whether x is seconds, or else the number of the response
 * @property {boolean} statuses whether statuses were recorded
 * @property {number} [targetConcurrency] under Scrapy's rule only
 * @property {number} warmUp in seconds
 * @property {number} length in seconds, or zero if the run ends with its last response
 * @property {number} total
 * @property {Points} points
 * @property {Step[]} steps
 * @property {{label: string, series: number}[]} [compared] other series to draw together, in place of points
 * @property {Moment[]} [moments] when their server changed
 * @property {{title: string, values: number[], labels: string[]}[]} [bars] their figures
 * @property {string} [span] what the bars cover
 * @property {string} [legend] what they mean
 */

const [LOW, MEAN, HIGH, LAST] = [0, 1, 2, 3];

/** The kinds of response, in the order of trace.Kind. */
const KINDS = [
  { label: "pages", colour: "sky" },
  { label: "redirects", colour: "grey" },
  { label: "4xx errors", colour: "slate" },
  { label: "5xx errors", colour: "orange" },
  { label: "refused", colour: "red" },
  { label: "failed: no response", colour: "purple" },
];
const [PAGE, CLIENT_ERROR, REFUSAL, FAILURE] = [0, 2, 4, 5];

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node|string)[]} children strings become text, never markup
 */
function html(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {(Node|string)[]} children strings become text, never markup
 */
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {number} value */
const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 7 });
