// @ts-check
// The page's data, and the only two ways in which text enters the document.
// The scripts in this folder are joined into one and share a scope.
"use strict";

/**
 * Columns of equal length, one row for each stretch of the axis that saw a response.
 * Durations are milliseconds; null is a value that was not recorded.
 * @typedef {object} Points
 * @property {number} width how much of the axis one row may cover
 * @property {number[]} x
 * @property {number[]} count
 * @property {number[]} refused
 * @property {number[]} failed
 * @property {(number|null)[]} fastest
 * @property {(number|null)[]} latency
 * @property {(number|null)[]} slowest
 * @property {(number|null)[]} delay
 * @property {(number|null)[]} inFlight
 * @property {(number|null)[]} allowed
 * @property {(number|null)[]} pausedUntil
 *
 * @typedef {object} Step
 * @property {number} n
 * @property {number} x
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
 * @property {string[]} notes
 * @property {boolean} timed whether x is seconds, or else the number of the response
 * @property {boolean} statuses whether statuses were recorded
 * @property {number} [targetConcurrency] under Scrapy's rule only
 * @property {number} total
 * @property {Points} points
 * @property {Step[]} steps
 * @property {{label: string, series: number}[]} [compared] other series to draw together, in place of points
 * @property {Moment[]} [moments] when their server changed
 */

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
