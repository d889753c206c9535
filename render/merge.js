// Merges the copies of a page that is scrolled or clicked, so that the rows that
// have left it are kept, each once and in order.
//
// Children of one element are first matched by their content. Of the rest, an old
// one is either an earlier state of a new one, and the two are merged in turn, or
// a row that has gone. A Change tells which: after a scroll by where they lie, and
// after a click by what they hold.

/**
 * @typedef {object} Change
 * @property {(old: Part[], fresh: Part[]) => Map<Part, Part>} match pairs the parts that are the same
 * @property {(old: Part[], left: Part[], come: Part[]) => Fate} fates is given the old parts, those of them that have no match,
 *   and the fresh ones that have none
 * @property {(part: Part) => Change} within
 */

/**
 * A Fate gives the later state of an old part that has no match; undefined drops it.
 * leads says that it came before all the parts of its shape that remain.
 * @typedef {(part: Part, leads: boolean) => Part | 'gone' | undefined} Fate
 */

/** @type {WeakSet<Node>} elements whose text changes by itself */
const clocks = new WeakSet();

/** Returns the texts, links and images that a part has, or had when it left. @param {Part} part @returns {string[]} */
function contentOf(part) {
  const {copy, node, live, control, parts} = part;
  if (live) return contentOf(live);
  if (part.content) return part.content;
  if (copy.nodeType === TEXT) return part.content = /\S/.test(copy.data) ? [copy.data.trim()] : [];
  if (copy.nodeType !== ELEMENT || control || clocks.has(node) || NEVER_DRAWN.has(copy.localName)) return part.content = [];
  const address = copy.getAttribute(copy.localName === 'a' ? 'href' : 'src');
  return part.content = (address ? [address] : []).concat(parts.flatMap(contentOf));
}

/** Leaves out images, which are often swapped for sharper ones. @param {Part} part @returns {string[]} */
const textsOf = part => part.copy.nodeType === TEXT ? contentOf(part) : matters(part) ? (part.live ?? part).parts.flatMap(textsOf) : [];
/** @param {Part} part @returns {string} */
const keyOf = part => part.key ??= contentOf(part).join('\0');
/** @param {Part} part @returns {boolean} */
const matters = part => contentOf(part).length > 0 || Boolean(part.live);
/** Rows of one list have one shape. @param {Part} part @returns {string} */
const shapeOf = part => part.shape ??= `${part.copy.nodeName} ${part.copy.getAttribute?.('class')?.replace(/\d+/g, '') ?? ''}`;
/** @param {Part} a @param {Part} b @returns {boolean} */
const alike = (a, b) => shapeOf(a) === shapeOf(b);
/** @param {Part} part @returns {boolean} */
const isMarkedRow = part => Boolean(part.copy.matches?.('li, tr, article, [role=row], [role=listitem], [role=article]'));

/**
 * Adds to pairs the parts with the same content that accept allows.
 * @param {Map<Part, Part>} pairs
 * @param {Part[]} old
 * @param {Part[]} fresh
 * @param {(old: Part, fresh: Part) => boolean} accept
 * @returns {Map<Part, Part>}
 */
function pairEqual(pairs, old, fresh, accept) {
  const taken = new Set(pairs.values()), byKey = Map.groupBy(fresh.filter(part => !taken.has(part)), keyOf);
  for (const part of old) {
    const equals = !pairs.has(part) && byKey.get(keyOf(part)) || [];
    const i = equals.findIndex(equal => equal.copy.nodeName === part.copy.nodeName && accept(part, equal));
    if (i >= 0) pairs.set(part, equals.splice(i, 1)[0]);
  }
  return pairs;
}

/**
 * A list that reuses its elements leaves them in any order, and parks those that it does not need.
 * @param {Part[]} parts
 * @returns {Part[]}
 */
function asShown(parts) {
  const rows = parts.filter(part => matters(part) && part.bottom > 0);
  const placed = (/** @type {Part} */ {node}) => node.isConnected && getComputedStyle(node).position === 'absolute';
  if (rows.length < 2 || !placed(rows[0]) || !placed(rows.at(-1))) return parts;
  rows.sort((a, b) => Math.round(a.top - b.top) || a.left - b.left);
  return [...rows, ...parts.filter(part => !matters(part) || !(part.bottom > 0) && !alike(part, rows[0]))];
}

/** Returns fresh, with what old held and has lost. @param {Part} old @param {Part} fresh @param {Change} change @returns {Part} */
function merge(old, fresh, change) {
  if ((old.live ?? old) === fresh) return old;
  if (!old.live && keyOf(old) === keyOf(fresh)) return fresh;
  change = change.within(fresh);
  const before = old.parts.some(part => part.gone) ? old.parts : asShown(old.parts), after = asShown(fresh.parts);
  const all = after.filter(matters), pairs = change.match(before.filter(matters), all), taken = new Set(pairs.values());
  const left = before.filter(part => matters(part) && !pairs.has(part)), come = all.filter(part => !taken.has(part));
  const fateOf = change.fates(before.filter(matters), left, come);

  /** @type {Part[]} */
  const kept = [];
  /** @type {Map<Part, Part>} what stands for each fresh part in kept */
  const merged = new Map();
  for (const part of before) {
    const space = part.copy.nodeType === TEXT && !matters(part) && kept.at(-1)?.gone; // it may part two words
    const leads = (first = all.find(other => alike(part, other))) => taken.has(first) && !merged.has(first);
    const fate = pairs.get(part) ?? (part.gone || space ? 'gone' : matters(part) && fateOf(part, leads()));
    if (fate === 'gone') {
      kept.push(part.gone ? part : {...part, gone: true});
    } else if (fate) {
      if (!pairs.has(part)) come.splice(come.indexOf(fate), 1);
      merged.set(fate, merge(part.gone ? {...part, gone: false} : part, fate, change));
      kept.push(merged.get(fate));
    }
  }
  if (!kept.some(part => part.gone || part.live)) return fresh;
  return {...fresh, live: fresh, parts: kept.some(part => part.gone) ? interleave(kept, after, merged) : fresh.parts.map(part => merged.get(part) ?? part)};
}

/**
 * Puts each new part after its forerunner and the gone parts that follow that, and a new row after all the gone ones.
 * @param {Part[]} kept
 * @param {Part[]} fresh
 * @param {Map<Part, Part>} merged
 * @returns {Part[]}
 */
function interleave(kept, fresh, merged) {
  const places = new Map(kept.map((part, i) => [part, i + 1]));
  const ends = new Map(kept.filter(part => part.gone).map(part => [shapeOf(part), places.get(part)]));
  // Some lists empty a row that is out of sight, and leave its element.
  const husks = new Set(kept.filter(part => part.gone).map(part => part.node));
  const out = [];
  let next = 0;
  for (const part of fresh.filter(part => matters(part) || !husks.has(part.node))) {
    let until = places.get(merged.get(part)) ?? next;
    if (!merged.has(part) && matters(part)) {
      for (until = Math.max(until, ends.get(shapeOf(part)) ?? 0); kept[until]?.gone;) until++;
    }
    while (next < until) out.push(kept[next++]);
    if (!merged.has(part)) out.push(part);
  }
  return out.concat(kept.slice(next));
}

/**
 * After a scroll, what has left by the top is kept. What has changed in its place, as a placeholder does,
 * is not, unless its whole list has been rewritten.
 * @param {number} edge the top of what is in view
 * @param {boolean} [pinned] the parts lie in an element that stays in view
 * @returns {Change}
 */
function scrolled(edge, pinned = false) {
  const SLACK = 2; // pixels
  /** @type {(a: Part, b: Part) => boolean} */
  const samePlace = (a, b) => Math.abs(a.top - b.top) < (a.bottom - a.top) / 2 && Math.abs(a.left - b.left) <= (a.right - a.left) / 2;
  /** @type {(a: Part, b: Part) => boolean} */
  const overlap = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > SLACK && Math.min(a.right, b.right) - Math.max(a.left, b.left) > SLACK;
  /** @type {(part: Part, siblings: Part[]) => boolean} */
  const isRow = (part, siblings) => siblings.some(other => alike(part, other) && Math.abs(part.top - other.top) > SLACK);

  const FEWEST = 3; // rows that make a list, whatever they hold
  const CARD = 100; // pixels in height
  /** @type {(part: Part) => boolean} */
  const isCard = part => part.bottom - part.top >= CARD && textsOf(part).length > 0;
  /** @type {(text: string) => boolean} such as "12 likes" */
  const isFigure = text => /^\P{L}*\d\P{L}*\p{L}*$/u.test(text);
  /** @type {(part: Part) => boolean} of a table */
  const isHeading = ({copy, parts}) => copy.localName === 'tr' && !parts.some(cell => cell.copy.localName === 'td');
  /** @type {(part: Part, siblings: Part[]) => Part[]} the rows of its list */
  const listOf = (part, siblings) => siblings.filter(other => !other.gone && alike(part, other) && !isHeading(other));
  /** @type {(part: Part) => boolean} */
  const holdsList = ({parts}) => parts.some(child => child.copy.nodeType === ELEMENT && matters(child) &&
    (isMarkedRow(child) || child.copy.localName !== 'td' && listOf(child, parts).length >= FEWEST || holdsList(child)));

  /** Tells one of fewer rows from the figures on a card, and from a box around rows. @param {Part} part @param {Part[]} old @returns {boolean} */
  function isRowOfShortList(part, old) {
    const worded = !textsOf(part).every(isFigure);
    if (listOf(part, old).length > 1) return isMarkedRow(part) || worded && (isRow(part, old) || isCard(part));
    return !holdsList(part) && (isMarkedRow(part) || worded && isCard(part) && !part.parts.some(isCard));
  }

  /**
   * Returns the shapes of the rows that others have replaced where they stood. A placeholder is filled before it is passed, and a row
   * that is brought up to date keeps some text of its own. A lone row, whose labels are all its own, keeps most of its words.
   * @param {Part[]} old @param {Part[]} left @param {Part[]} come @returns {Set<string>}
   */
  function rewritten(old, left, come) {
    const rows = left.filter(part => !part.gone && !part.live);
    const passed = rows.filter(part => part.top < edge && come.some(other => alike(part, other) && (pinned || overlap(part, other))));
    if (passed.length === 0) return new Set();
    const times = Map.groupBy(old.filter(part => !part.gone).flatMap(textsOf), text => text), remaining = new Set(come.flatMap(textsOf));
    const lost = new Set(rows.filter(part => {
      const own = textsOf(part).filter(text => times.get(text).length === 1), kept = own.filter(text => remaining.has(text));
      if (kept.length === 0) return own.length > 0;
      return own.filter(text => !remaining.has(text) && !isFigure(text)).join('').length > kept.join('').length && listOf(part, old).length === 1;
    }));
    const byShape = Map.groupBy(lost, shapeOf);
    /** @type {(part: Part, count: number) => boolean} */
    const inList = (part, count) => count >= FEWEST ? isRow(part, old) : count === listOf(part, old).length && isRowOfShortList(part, old);
    return new Set(passed.filter(part => lost.has(part) && inList(part, byShape.get(shapeOf(part)).length)).map(shapeOf));
  }

  return {
    within: ({node, at}) => node.scrollTop && node !== document.scrollingElement ?
      scrolled(Math.max(edge, at) + node.scrollTop) : scrolled(edge, pinned || isPinned(node)),
    // A part may have been pushed along, but one that has passed another is a second row with the same text.
    match(old, fresh) {
      const pairs = pairEqual(new Map(), old, fresh, samePlace), fixed = new Set([...pairs].flat());
      /** @param {Part[]} parts @returns {Map<Part, number>} how many fixed parts come before each */
      const ranks = (parts, n = 0) => new Map(parts.map(part => [part, n += fixed.has(part)]));
      const was = ranks(old), is = ranks(fresh), unchanged = new Set(fresh);
      const afloat = (/** @type {Part} */ part) => !(part.top < edge) || unchanged.has(part) || isPinned(part.node);
      return pairEqual(pairs, old.filter(part => !part.gone), fresh, (a, b) => was.get(a) === is.get(b) || a.node === b.node && afloat(a));
    },
    fates: (old, left, come, replaced = rewritten(old, left, come)) => (part, leads) => {
      const self = come.find(other => other.node === part.node), drawn = !Number.isNaN(part.top), row = drawn && isRow(part, old);
      if (drawn && !part.live && !isPinned(part.node) && (row && leads || replaced.has(shapeOf(part)))) return 'gone';
      const follows = pinned && !row; // it has moved with the view, so its place says nothing
      if (self && (!drawn || part.live || follows || overlap(part, self) || isPinned(part.node))) return self;
      const successor = come.find(other => other.copy.nodeName === part.copy.nodeName && overlap(part, other)) ??
        ((part.live || follows) && come.find(other => alike(part, other)));
      return successor || (part.live || (part.top < edge || leads) && !isPinned(part.node) ? 'gone' : undefined);
    },
  };
}

/** @param {Node} node @returns {boolean} */
const isPinned = node => node.nodeType === ELEMENT && node.isConnected && /fixed|sticky/.test(getComputedStyle(node).position);

/**
 * After a click, rows that others have replaced are kept. A counter above a list that has only grown is not.
 * @param {Part} oldPage
 * @param {Part} freshPage
 * @returns {Change}
 */
function turned(oldPage, freshPage) {
  const times = Map.groupBy(contentOf(oldPage), text => text), remaining = new Set(contentOf(freshPage));
  /** @type {(text: string) => boolean} it was on the old page, and is no label that many rows have */
  const isOwn = text => times.get(text)?.length === 1;
  /** @type {(part: Part) => boolean} */
  const hasLost = part => contentOf(part).some(text => !remaining.has(text));
  /** @type {(part: Part) => boolean} all that it has lost lies in one element within it */
  const isWrapper = part => part.parts.filter(hasLost).map(child => child.copy.nodeType).join() === `${ELEMENT}`;
  /** @type {(part: Part) => boolean} */
  const hasControl = part => part.control || part.parts.some(hasControl);
  /** @type {(part: Part, siblings: Part[]) => boolean} */
  const isRow = (part, siblings) => part.copy.nodeType === ELEMENT && !/^t[dh]$/.test(part.copy.localName) &&
    (isMarkedRow(part) || siblings.some(other => other !== part && alike(part, other)));
  /** @type {(part: Part) => boolean} */
  const hasRows = part => part.parts.filter(hasLost).some((child, _, lost) => isRow(child, lost) || hasRows(child));

  /** @param {Part} old @param {Part} fresh @returns {{lost: number, stayed: number, grown: boolean}} */
  function compare(old, fresh) {
    const has = new Set(contentOf(fresh)), had = contentOf(old);
    const lost = had.filter(text => !has.has(text)).length, gained = contentOf(fresh).length - had.length + lost;
    const stayed = had.filter(text => has.has(text) && isOwn(text)).length;
    return {lost, stayed, grown: stayed >= lost && gained >= 2 * lost};
  }
  const pageGrown = compare(oldPage, freshPage).grown;

  /** Returns the first of others that has most of part's own content. @param {Part} part @param {Part[]} others @returns {Part | undefined} */
  function likest(part, others) {
    const own = new Set(contentOf(part).filter(text => isOwn(text) && remaining.has(text)));
    const shares = others.map(other => own.size && contentOf(other).filter(text => own.has(text)).length);
    return others[shares.indexOf(Math.max(...shares))];
  }

  /**
   * Takes out of pairs the rows that only have the same content, in a list whose other rows are new. A row is the
   * same one if it has kept its element or its place, or if the new page begins with the old one's last rows.
   * @param {Map<Part, Part>} pairs @param {Part[]} present @param {Part[]} fresh @returns {Map<Part, Part>}
   */
  function withoutTwins(pairs, present, fresh) {
    const earlier = new Map([...pairs].map(([a, b]) => [b, a])), lists = Map.groupBy(present, shapeOf);
    for (const [shape, rows] of Map.groupBy(fresh.filter(part => part.copy.nodeType === ELEMENT), shapeOf)) {
      const old = lists.get(shape) ?? [];
      const moved = rows.filter((row, i) => !earlier.has(row) || ![old[i], old.at(i - rows.length)].includes(earlier.get(row)));
      const shared = old.indexOf(earlier.get(moved[0])), overlaps = shared >= 0 && old.slice(shared).every(row => pairs.has(row));
      const twins = moved.slice(overlaps ? old.length - shared : 0).filter(row => earlier.has(row) && earlier.get(row).node !== row.node);
      if (2 * twins.length > moved.length || 2 * old.filter(row => !pairs.has(row) && hasLost(row)).length < old.length) continue;
      for (const row of twins) pairs.delete(earlier.get(row));
    }
    return pairs;
  }

  /** @type {Change} */
  const change = {
    within: () => change,
    match(old, fresh) {
      const present = old.filter(part => !part.gone);
      const pairs = pairEqual(pairEqual(new Map(), present, fresh, (a, b) => a.node === b.node), present, fresh, () => true);
      return withoutTwins(pairEqual(pairs, old, fresh, () => true), present, fresh);
    },
    fates: (_, left, come) => part => {
      const successor = come.find(other => other.node === part.node) ?? likest(part, come.filter(other => alike(part, other))) ??
        likest(part, come.filter(other => other.copy.nodeName === part.copy.nodeName));
      const row = isRow(part, left.filter(hasLost)) ||
        Boolean(successor) && alike(part, successor) && isRow(successor, come.filter(other => !contentOf(other).some(isOwn)));
      if (!successor || part.copy.nodeType === TEXT) return part.live || hasLost(part) && (row || !pageGrown) ? 'gone' : undefined;
      const {lost, stayed, grown} = compare(part, successor);
      const longer = contentOf(successor).length > contentOf(part).length;
      if (part.copy.localName === 'body' || grown && (stayed > 0 && longer || !row) || hasControl(part) && hasRows(part)) return successor;
      if (row) return 'gone';
      if (pageGrown && !hasRows(part)) return successor;
      const whole = hasRows(part) ? stayed === 0 && left.length > 1 : lost >= stayed && !isWrapper(part);
      return whole ? 'gone' : successor;
    },
  };
  return change;
}
