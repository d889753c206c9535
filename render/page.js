// Tells when the page has come to rest, marks polling, and scrolls and clicks.
(() => {
  // Times are in milliseconds. A page without text is given longer, since it is hardly done.
  const TICK = 50, QUIET_TICKS = 3, QUIET_TICKS_EMPTY = 20, WATCH_TICKS = 25;
  const LONGEST_TIMER = 2000, LONGEST_TIMER_EMPTY = 10000;
  const SHORTEST_POLL = 20; // a shorter timer only yields
  const SHORTEST_DEADLINE = 1000;
  const SHORTEST_HELD = 250; // word of a wait would come too late for a shorter timer
  const RECURRING = 2; // what has happened this often is expected to go on for ever
  const LONGEST_CLOCK = 60; // characters
  const POLL_MARK = '#autothrottle-poll';

  // The page may replace any of these.
  const {setTimeout, requestAnimationFrame, queueMicrotask, Promise, URL, Request} = window;

  /** @type {Map<unknown, number>} how often each timer has fired, endpoint been polled or node changed */
  const counts = new Map();
  /** @type {Map<number, number>} the delay of each timer that is worth waiting for */
  const timers = new Map();
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  let stirred = false;
  let timerDelay = 0; // of the timer that is running, if one is
  let timerRepeats = false;
  /** @type {Map<number, string>} the key of each waiting timer that another has set */
  const chained = new Map();

  /** Counts key, and reports whether it had recurred before. @param {unknown} key @returns {boolean} */
  function recurs(key) {
    const count = counts.get(key) ?? 0;
    counts.set(key, count + 1);
    return count >= RECURRING;
  }

  /** Lets a scroll or a click repeat anything, apart from the timers that keep setting themselves. */
  function startCounting() {
    const endless = [...chained.values()].map(key => [key, counts.get(key) ?? 0]);
    counts.clear();
    for (const [key, count] of endless) counts.set(key, count);
  }

  /** Ends timerDelay once the promises that a timer has resolved have run. @param {number} depth */
  function leaveTimer(depth) {
    if (depth > 0) queueMicrotask(() => leaveTimer(depth - 1));
    else timerDelay = 0;
  }

  /** @type {Set<number>} the timers that are due, but for the time that the page was held */
  const overdue = new Set();
  for (const [set, clear] of [['setTimeout', 'clearTimeout'], ['setInterval', 'clearInterval']]) {
    const start = window[set], stop = window[clear];
    window[set] = (callback, delay, ...args) => {
      if (typeof callback !== 'function') return start(callback, delay, ...args);
      const key = `${delay} ${Function.prototype.toString.call(callback)}`;
      let repaid = timeHeld();
      const fire = () => {
        const owed = catchUp() - repaid;
        repaid += owed;
        if (owed > 0 && delay >= SHORTEST_HELD) {
          // An interval only skips its turn.
          if (set === 'setTimeout' && overdue.add(id)) setTimeout(() => overdue.delete(id) && fire(), Math.min(Math.max(owed, TICK), delay));
          return;
        }
        stirred = timers.delete(id) || stirred;
        chained.delete(id);
        timerRepeats = counts.has(key);
        recurs(key);
        timerDelay = delay >= SHORTEST_POLL ? delay : 0;
        try {
          callback.apply(window, args);
        } finally {
          if (timerDelay) leaveTimer(16);
        }
      };
      const id = start(fire, delay);
      if ((counts.get(key) ?? 0) < RECURRING) timers.set(id, Number(delay) || 0);
      if (timerDelay) chained.set(id, key);
      return id;
    };
    window[clear] = id => {
      timers.delete(id);
      overdue.delete(id);
      chained.delete(id);
      stop(id);
    };
  }

  /** Returns url with the mark if timers keep asking for it, whatever its query and numbers. @param {unknown} url @returns {string | undefined} */
  function asPoll(url) {
    if (!timerDelay || !URL.canParse(url, document.baseURI)) return undefined;
    const parsed = new URL(url, document.baseURI);
    parsed.hash = POLL_MARK;
    return recurs(parsed.host + parsed.pathname.replace(/\d+/g, '0')) ? parsed.href : undefined;
  }

  const {fetch} = window, {open} = XMLHttpRequest.prototype;
  window.fetch = (input, init) => {
    if (!(input instanceof Request)) return fetch(asPoll(input) ?? input, init);
    const poll = !input.body && asPoll(input.url);
    return fetch(poll ? new Request(poll, input) : input, init);
  };
  XMLHttpRequest.prototype.open = function (method, url, ...rest) {
    return open.call(this, method, asPoll(url) ?? url, ...rest);
  };

  // The browser's own deadlines cannot be held, so they are switched off, and with
  // them a timer's. The crawl has a timeout of its own.
  const {abort} = AbortController.prototype, never = new AbortController().signal;
  AbortController.prototype.abort = function (reason) {
    if (timerDelay < SHORTEST_DEADLINE) abort.call(this, reason);
  };
  AbortSignal.timeout = () => never;
  Object.defineProperty(XMLHttpRequest.prototype, 'timeout', {get: () => 0, set() {}});

  // The tab's history is that of other pages.
  History.prototype.back = History.prototype.go = () => {};

  // A router that loops would swamp the browser. This is Chromium's own limit, which is
  // switched off because it counts for the whole tab, and so would hit the next page too.
  const MOST_MOVES = 200, MOVES_WINDOW = 10000;
  let moves = 0, movesSince = 0;
  window.navigation?.addEventListener('navigate', event => {
    if (event.timeStamp - movesSince > MOVES_WINDOW) [moves, movesSince] = [0, event.timeStamp];
    if (++moves > MOST_MOVES) event.preventDefault();
  });

  if (window !== top) return;

  /** @type {Part | undefined} all that the page has shown, once it is scrolled or clicked */
  let gathered;

  // A node that keeps changing without gaining elements is a clock or a carousel.
  const observer = new MutationObserver(records => {
    /** @type {Map<Node, number>} */
    const gains = new Map();
    const elements = (/** @type {NodeList} */ nodes) => [...nodes].filter(node => node.nodeType === ELEMENT).length;
    for (const {target, addedNodes, removedNodes} of records) {
      gains.set(target, (gains.get(target) ?? 0) + elements(addedNodes) - elements(removedNodes));
    }
    for (const [node, gain] of gains) {
      stirred = !recurs(node) || gain > 0 || stirred;
      if (!gathered && timerDelay && timerRepeats && gain === 0 && node.textContent.length < LONGEST_CLOCK) {
        clocks.add(node.nodeType === TEXT ? node.parentNode ?? node : node);
      }
    }
  });
  document.addEventListener('DOMContentLoaded', () => observer.observe(document, OBSERVED));

  const {attachShadow} = Element.prototype;
  Element.prototype.attachShadow = function (init) {
    const root = attachShadow.call(this, init);
    observer.observe(root, OBSERVED);
    if (root.mode === 'open') roots.push(root);
    return root;
  };

  /** @param {string} selector @returns {Element[]} */
  const select = selector => roots.flatMap(root => [...root.querySelectorAll(selector)]);
  /** @param {number} delay @returns {Promise<void>} */
  const sleep = delay => new Promise(resolve => setTimeout(resolve, delay));
  /** Scroll events and intersection observers wait for a frame. @returns {Promise<void>} */
  const frame = () => new Promise(resolve => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, LONGEST_TIMER); // there is none while a style sheet is on its way
  });
  /** @returns {boolean} */
  const hasText = () => /\S/.test(document.body?.innerText ?? '') || roots.slice(1).some(root => /\S/.test(root.textContent));

  /**
   * Reports on the page once it is quiet, or after WATCH_TICKS.
   * @param {string} selector
   * @param {boolean} brief one quiet tick will do, since the page is to be scrolled further
   * @returns {Promise<{quiet: boolean, matched: boolean, hasText: boolean, watched: number}>}
   */
  async function watch(selector, brief) {
    let quiet = false, text = false, tick = 0;
    // With slow frames the ticks would add up to what passes for a hang.
    for (let calm = 0, until = realNow() + LONGEST_TIMER; tick < WATCH_TICKS && !quiet && (calm > 0 || realNow() < until); tick++) {
      stirred = false;
      await Promise.all([sleep(TICK), calm === 0 && frame()]);
      text ||= hasText();
      const longest = text ? LONGEST_TIMER : LONGEST_TIMER_EMPTY;
      const busy = stirred || document.readyState !== 'complete' || [...timers.values()].some(delay => delay <= longest);
      calm = busy ? 0 : calm + 1;
      quiet = calm >= (brief ? 1 : text ? QUIET_TICKS : QUIET_TICKS_EMPTY);
    }
    return {quiet, matched: !selector || select(selector).length > 0, hasText: text, watched: tick * TICK};
  }

  /** Returns the large boxes in view that scroll, and last the window. @returns {Element[]} */
  function scrollers() {
    const SMALLEST = 100; // pixels
    const inView = (/** @type {DOMRect} */ box) => box.bottom > 0 && box.top < innerHeight;
    const page = document.scrollingElement ?? document.documentElement;
    return select('*').filter(box => box !== page && box.clientHeight >= SMALLEST && box.scrollHeight > box.clientHeight &&
      /auto|scroll/.test(getComputedStyle(box).overflowY) && inView(box.getBoundingClientRect())).concat(page);
  }

  /** @type {{box: Element, top: number, height: number}[]} the boxes of the last scroll, as it left them */
  let moved = [];

  /**
   * Scrolls the boxes in view by nearly a screen or, if they are at their end, the window.
   * @returns {{moved: boolean, nearEnd: boolean}}
   */
  function scroll() {
    const OVERLAP = 0.15; // by which one screen's rows are joined to the next one's
    startCounting();
    const advance = (/** @type {Element} */ box) => {
      const from = box.scrollTop;
      box.scrollBy({top: Math.min(box.clientHeight, innerHeight) * (1 - OVERLAP), behavior: 'instant'});
      return box.scrollTop > from;
    };
    const boxes = scrollers(), page = boxes.pop(), inner = boxes.filter(advance);
    moved = (inner.length > 0 ? inner : [page].filter(advance)).map(box => ({box, top: box.scrollTop, height: box.scrollHeight}));
    return {moved: moved.length > 0, nearEnd: moved.some(({box, top, height}) => height - top < 2 * box.clientHeight)};
  }

  /** Clicks the first match that can be clicked, and reports whether there is one. @param {string} selector @returns {boolean} */
  function click(selector) {
    startCounting();
    moved = [];
    const button = select(selector).find(match => match.checkVisibility() && !match.disabled && match.ariaDisabled !== 'true');
    button?.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, composed: true, view: window}));
    return Boolean(button);
  }

  /** @param {string} selector of what is clicked @returns {Part} */
  const copyWithControls = selector => copyPage(new Set(selector ? select(selector).map(match => match.closest('nav, ul[class*=pagin]') ?? match) : []));

  /** Goes back to the top if a click has brought a new page, and reports whether it did. @param {string} selector @returns {boolean} */
  function rewind(selector) {
    const had = contentOf(gathered), has = new Set(contentOf(copyWithControls(selector)));
    const lost = had.filter(text => !has.has(text)).length, gained = has.difference(new Set(had)).size;
    const boxes = gained > 0 && 2 * lost > gained ? scrollers().filter(box => box.scrollTop > 0) : [];
    for (const box of boxes) box.scrollTo({top: 0, behavior: 'instant'});
    return boxes.length > 0;
  }

  /** @type {Set<string>} each text, link and image that has been gathered */
  const met = new Set();
  /** @type {Set<string>} the content of the page before each click, since new rows may consist of old values */
  const clickedAt = new Set();
  /** @type {Part | undefined} */
  let latest;

  /**
   * Adds what the page now shows to what it has shown.
   * @param {string} selector of what is clicked
   * @param {boolean} clicked
   * @returns {{novel: boolean, lengthened: boolean}} whether any of it is new, and whether a box has grown near its end
   */
  function gather(selector, clicked) {
    const known = met.size + revealed, size = gathered ? contentOf(gathered).length : 0, page = copyWithControls(selector);
    for (const text of contentOf(page)) met.add(text);
    const rearranged = clicked && !clickedAt.add(keyOf(latest)).has(keyOf(page));
    const novel = met.size + revealed > known || contentOf(page).length > size || rearranged;
    latest = page;
    const jumped = moved.some(({box, top}) => !box.isConnected || box.scrollTop < top - box.clientHeight / 2);
    // A click that brings nothing new may have led back to the first page.
    if (!gathered) gathered = page;
    else if (novel || !clicked) gathered = merge(gathered, page, clicked || jumped ? turned(gathered, page) : scrolled(scrollY));
    return {novel, lengthened: jumped || moved.some(({box, top, height}) => box.scrollHeight > height && height - top < 4 * box.clientHeight)};
  }

  /** Returns the page, without its markup if that is longer than limit. @param {number} limit @returns {{url: string, html: string}} */
  function take(limit) {
    observer.disconnect();
    const html = markupOf(gathered ?? copyWithControls(''));
    return {url: location.href, html: html.length > limit ? '' : html.toWellFormed()};
  }

  Object.defineProperty(window, '__autothrottle', {value: Object.freeze({hold, watch, scroll, click, rewind, gather, take})});
})();
