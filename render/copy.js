// Copies the page as it is shown, with the place of each element.

/**
 * A Part is the copy of one node. It does not change, apart from the values that are worked out on demand.
 * @typedef {object} Part
 * @property {Node} node the original, which may have changed since
 * @property {Node} copy without its children
 * @property {Part[]} parts
 * @property {number} top with bottom, left and right: its extent if nothing were scrolled; NaN if it is not drawn
 * @property {number} bottom
 * @property {number} left
 * @property {number} right
 * @property {number} [at] the top of its own box, which its children may overflow
 * @property {boolean} [control] it is what gets clicked
 * @property {boolean} [gone] it has left the page
 * @property {Part} [live] the same element without the gone parts that it holds, if it holds any
 * @property {string[]} [content]
 * @property {string} [key]
 * @property {string} [shape]
 */

const {Map, Set, WeakMap, WeakSet, MutationObserver, getComputedStyle} = window;
const ELEMENT = 1, TEXT = 3;
const NEVER_DRAWN = new Set(['head', 'script', 'style', 'template', 'link', 'meta', 'title', 'desc', 'source', 'track', 'rp', 'area', 'input', 'datalist']);
const OBSERVED = {childList: true, characterData: true, subtree: true};

/** @type {WeakMap<Node, Part>} the last copy of each element that has not changed since */
const copies = new WeakMap();
/** @type {WeakMap<Node, Element>} the copy of each element from when it was last shown */
const everShown = new WeakMap();
/** @type {Document | undefined} runs no script and loads nothing */
let inert;
let revealed = 0; // how many elements that were hidden have been shown
/** @type {WeakSet<Node>} */
const hidden = new WeakSet();

/** @param {MutationRecord[]} records */
function forgetCopies(records) {
  for (const {target} of records) {
    for (let node = target; node; node = node.assignedSlot ?? node.parentNode ?? node.host) copies.delete(node);
  }
}
const copyWatcher = new MutationObserver(forgetCopies);

/**
 * Copies the page. It is quick for what has not changed since the last time.
 * @param {Set<Element>} controls
 * @returns {Part}
 */
function copyPage(controls) {
  inert ??= document.implementation.createHTMLDocument();
  forgetCopies(copyWatcher.takeRecords());
  copyWatcher.observe(document, {...OBSERVED, attributes: true});
  return copyNode(document.documentElement ?? inert.createElement('html'), scrollY, controls, true);
}

/** Returns a shadow root's children in place of its host's, and those in their slots. @param {Node} node @returns {Node[]} */
function shownChildren(node) {
  if (node.shadowRoot) copyWatcher.observe(node.shadowRoot, {...OBSERVED, attributes: true});
  return [...(node.shadowRoot ?? node).childNodes].flatMap(child => {
    if (child.localName === 'slot' && child.getRootNode() !== document) return child.assignedNodes({flatten: true});
    return child.localName === 'noscript' ? [] : [child];
  });
}

/**
 * @param {Node} node
 * @param {number} scrolled how far its ancestors are, in all
 * @param {Set<Element>} controls
 * @param {boolean} drawn its parent is
 * @returns {Part}
 */
function copyNode(node, scrolled, controls, drawn) {
  const part = {node, parts: [], top: NaN, bottom: NaN, left: NaN, right: NaN};
  if (node.nodeType !== ELEMENT) return {...part, copy: inert.importNode(node, false)};
  drawn &&= !NEVER_DRAWN.has(node.localName);
  const box = drawn ? node.getBoundingClientRect() : undefined;
  if (box?.width || box?.height) {
    Object.assign(part, {at: Math.round(box.top + scrolled), top: box.top + scrolled, bottom: box.bottom + scrolled, left: box.left, right: box.right});
  }
  const last = copies.get(node);
  if (last && part.at !== undefined && last.at === part.at) return last;

  part.copy = inert.importNode(node, node.localName === 'template');
  part.control = controls.has(node);
  if (drawn) drawn = markStyle(node, part.copy, box);
  if (drawn && node !== document.scrollingElement) scrolled += node.scrollTop;
  part.parts = shownChildren(node).map(child => copyNode(child, scrolled, controls, drawn));
  for (const child of part.parts) {
    if (Number.isNaN(child.top)) continue;
    for (const side of ['top', 'left']) if (!(part[side] <= child[side])) part[side] = child[side];
    for (const side of ['bottom', 'right']) if (!(part[side] >= child[side])) part[side] = child[side];
  }
  copies.set(node, part);
  return part;
}

/**
 * Marks on copy what only style sheets say, for Markdown, and reports whether element is drawn.
 * @param {Element} element
 * @param {Element} copy
 * @param {DOMRect} box
 * @returns {boolean}
 */
function markStyle(element, copy, box) {
  const style = getComputedStyle(element);
  // Further down, an invisible block usually waits to fade in when it is scrolled to.
  const invisible = style.visibility !== 'visible' && (box.top + scrollY < innerHeight || /absolute|fixed/.test(style.position)) &&
    ![...element.querySelectorAll('*')].some(inner => inner.checkVisibility({visibilityProperty: true}));
  if (style.display === 'none' || invisible) {
    if (!everShown.has(element)) {
      copy.setAttribute('data-unshown', '');
      hidden.add(element);
    } else { // as a pager hides the rows of its other pages
      for (const name of ['class', 'style', 'hidden', 'aria-hidden']) {
        const value = everShown.get(element).getAttribute(name);
        if (value === null) copy.removeAttribute(name);
        else copy.setAttribute(name, value);
      }
    }
    return false;
  }
  if (hidden.delete(element)) revealed++;
  everShown.set(element, copy);
  if (style.textDecorationLine.includes('line-through') && !/^(s|del|strike)$/.test(element.localName)) copy.setAttribute('data-struck', '');
  return true;
}

/** Returns the markup of a page's copy, which says that it is UTF-8. It uses the copy up. @param {Part} page @returns {string} */
function markupOf(page) {
  /** @param {Part} part @returns {Node} */
  const build = ({copy, parts}) => {
    if (copy.parentNode) copy = copy.cloneNode(copy.localName === 'template'); // a row and the one that took its place may share it
    for (const part of parts) copy.appendChild(build(part));
    return copy;
  };
  const root = build(page), charset = inert.createElement('meta');
  for (const old of root.querySelectorAll('meta[charset], meta[http-equiv="content-type" i]')) old.remove();
  charset.setAttribute('charset', 'utf-8');
  (root.querySelector('head') ?? root).prepend(charset);
  return (document.doctype ? '<!DOCTYPE html>' : '') + root.outerHTML;
}
