// Stops the page's time while the crawl keeps one of its requests waiting, so that
// the page cannot time itself out.

const realNow = performance.now.bind(performance);
let heldFor = 0, heldSince = NaN;
// How far behind the page's clocks are. It grows only between scripts, so that a loop that waits for the time still ends.
let lag = 0;

/** @returns {number} milliseconds, in all */
const timeHeld = () => heldFor + (realNow() - heldSince || 0);
/** Brings lag up to date, and returns it. @returns {number} */
const catchUp = () => lag = timeHeld();

/** Says whether a request is waiting for its turn. @param {boolean} held */
function hold(held) {
  heldFor = catchUp();
  heldSince = held ? realNow() : NaN;
}

/** Returns a clock that lags behind real, and never goes back. @param {() => number} real @returns {() => number} */
function lagging(real) {
  let last = -Infinity;
  return () => last = Math.max(last, real() - lag);
}

{
  const date = lagging(Date.now), now = () => Math.floor(date());
  performance.now = lagging(realNow);
  Date.now = now;
  window.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (type, args, derived) => Reflect.construct(type, args.length > 0 ? args : [now()], derived),
  });
}
