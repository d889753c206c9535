package quota

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// An allowance follows one quota that a server states. Headers do not say how a
// quota comes back, so it is told from successive statements:
//
//   - All at once, at the reset. This is assumed: spend what remains, then wait.
//   - Gradually, as in a sliding window. Sleeping until the reset would waste
//     it, so requests slow as it runs low, and their answers show what returned.
//   - Evenly until the reset, as in a bucket. Only then is more spent than was stated.
type allowance struct {
	ratelimit.Allowance // what the server last stated, less the requests since whose answers stated nothing

	sent, statedAt time.Time // when the request left that brought the statement, and when it was answered
	resetAt        time.Time
	retryAt        time.Time // from Retry-After, which beats the reset
	lastSent       time.Time

	size   float64       // the limit, or else the most ever stated
	window time.Duration // the longest reset ever stated
	// margin is added to each reset, once the server has been caught rounding it down.
	margin time.Duration
	// typical stands in for a cost that is not declared. It is the largest recent fall in the count for one request.
	typical float64

	served    bool // the latest answer that stated it was no refusal
	partial   bool // it counts only some requests, and nothing says which
	gradual   bool // it comes back bit by bit
	seeps     bool // some has come back well before the reset, and nothing has been refused since
	overdrawn bool // a request has been refused for want of it
	tested    bool // a request has been held back, to see whether any returns early
	// A reset of "1 s" may be a window of 100 ms, rounded up. haste is how often we have halved it for that reason.
	haste   int
	bucket  bucketTest
	history history
}

const (
	// Times in headers are mostly whole seconds.
	rounding = time.Second
	// A window this short is mostly rounding, and may hide a bucket.
	shortWindow = 2 * rounding
	maxHaste    = 6
	// A reset further off than this is approached evenly rather than with a
	// burst and a long silence.
	distantReset = time.Minute + shortWindow
	// Requests that leave closer together than this may reach the server in either order.
	raceTime = time.Second
	// With one request left of a gradual quota, we wait for this many to come back, so that it never runs out.
	lastGap = 1.5
	// A cost that is not declared is never taken for more of a quota than this.
	largestShare = 0.25
	// These shares of a quota are left unspent, for rounding and for other clients.
	gradualReserve, bucketReserve = 1.0 / 16, 1.0 / 50
)

func (a *allowance) is(s ratelimit.Allowance) bool {
	return a.Name == s.Name && a.Resource == s.Resource
}

func (a *allowance) covers(r Request) bool { return a.Resource == "" || a.Resource == r.Resource }

func (a *allowance) amount(l load) float64 {
	switch a.Unit {
	case ratelimit.Requests:
		return l.requests
	case ratelimit.Cost:
		return l.cost + l.uncosted*max(a.typical, 1)
	default:
		return l.requests * max(a.typical, 1)
	}
}

func (a *allowance) need(r Request) float64 { return a.amount(r.load()) }

// record adds requests to the history, where one is worth keeping.
func (a *allowance) record(l load, sent time.Time) {
	// A quota on requests needs no history unless its window slides. If it has refused
	// us, other clients may be spending it too, and only the statements show that.
	if a.window > distantReset || a.Unit == ratelimit.Requests && (!a.gradual || a.overdrawn || a.isBucket()) {
		a.history = nil
	} else {
		a.history.add(l, sent, a.span())
	}
}

func (a *allowance) isBucket() bool { return a.Bucket || a.bucket.proven }

// level is how much is thought to be left at a time.
func (a *allowance) level(at time.Time) float64 {
	if !a.isBucket() {
		return a.Remaining
	}
	filled := float64(at.Sub(a.statedAt)) / float64(a.resetAt.Sub(a.statedAt))
	return a.Remaining + (a.size-a.Remaining)*min(max(filled, 0), 1)
}

// state takes up what an answer states. owed is the amount of the requests still in flight.
func (a *allowance) state(s ratelimit.Allowance, o *Answer, owed float64) {
	if s.Limit != a.Limit { // another plan, or another endpoint's quota
		*a = allowance{Allowance: s, lastSent: a.lastSent, margin: a.margin}
	}
	a.bucket.add(s)
	if s.Reset == 0 {
		s.Reset = rounding // "now" in whole seconds is any time within one
	}
	if o.Refused && o.Cost == 0 && a.Unit != ratelimit.Requests && s.Remaining < s.Limit*largestShare/2 {
		a.underestimated(s, o)
	}
	need := a.need(o.Request)
	refused := o.Refused && s.Remaining < need
	a.overdrawn, a.seeps = a.overdrawn || refused, a.seeps && !refused
	if refused && !a.resetAt.IsZero() && !o.Sent.Before(a.resetAt) {
		// It was refused after the stated reset, so that was rounded down, or the window slides.
		// A margin on later resets helps, but would waste most of a short window.
		if a.gradual || a.window > shortWindow {
			a.margin = rounding
		}
		a.gradual = true
	}
	// Some servers name the same short wait however many tokens are lacking. Once it has proved too short, the reset is used.
	tooSoon := a.Unit != ratelimit.Requests && a.window <= distantReset && !a.retryAt.IsZero() && !o.Sent.Before(a.retryAt)
	if !a.isStale(s, o) {
		if !a.statedAt.IsZero() {
			a.compare(s, o, need+owed)
		}
		a.resetAt = a.nextReset(s, o)
		a.Allowance, a.sent, a.statedAt, a.retryAt = s, o.Sent, o.Time, time.Time{}
		a.size, a.window = max(a.size, s.Limit, s.Remaining), max(a.window, s.Reset)
		a.lastSent = later(a.lastSent, o.Sent)
	}
	if refused && o.Wait > 0 && !tooSoon {
		a.retryAt = later(a.retryAt, o.Time.Add(o.Wait))
	}
}

// underestimated takes up the refusal of a request without a cost. It cost more
// than what is left, and the dearest may cost twice the mean.
func (a *allowance) underestimated(s ratelimit.Allowance, o *Answer) {
	a.history.change(o.Sent, load{requests: -1, uncosted: -1})
	a.typical = max(a.typical, s.Remaining+1)
	if n := a.history.between(o.Time.Add(-a.span()), o.Time).requests; n >= 2/largestShare {
		a.typical = max(a.typical, 2*s.Limit/n)
	}
}

// omitted takes up an answer that does not mention the quota. A short one is
// assumed to have been charged. A long one is too dear to guess at: Docker Hub
// counts only manifests, and X's daily caps only some endpoints.
func (a *allowance) omitted(o *Answer) {
	if a.window > distantReset {
		a.partial = a.partial || o.Served
	} else {
		a.Remaining -= a.need(o.Request)
	}
}

// isStale reports whether the server made s before the statement in hand.
// Answers arrive in any order; of two that raced, the lower count is the later.
func (a *allowance) isStale(s ratelimit.Allowance, o *Answer) bool {
	switch lead := o.Sent.Sub(a.sent); {
	case !o.Sent.Before(a.statedAt), lead > raceTime:
		return false
	case lead < -raceTime:
		return true
	}
	return s.Remaining >= a.level(o.Time)
}

// compare learns from how s differs from the statement before. Since that one,
// at most spent may have been charged.
func (a *allowance) compare(s ratelimit.Allowance, o *Answer, spent float64) {
	const fading = 0.98
	fall := (a.level(o.Time) - s.Remaining) / max(a.history.between(a.sent, o.Sent).requests, 1)
	a.typical = min(max(a.typical*fading, fall), a.size*largestShare)

	early := o.Time.Before(a.resetAt)
	if a.window <= shortWindow && early && !o.Sent.Before(a.statedAt) {
		a.tested = a.tested || o.Sent.Sub(a.sent) >= a.timeFor(1)
		a.gradual = a.gradual || s.Remaining >= a.Remaining // although this request was charged
	}
	switch {
	case !a.gradual || a.window > shortWindow, s.Remaining < 1:
		a.haste = max(a.haste-1, 0)
	case a.Remaining <= a.size/2 && s.Remaining+spent >= a.size: // it was slowed, and filled up meanwhile
		a.haste = min(a.haste+1, maxHaste)
	}
	// A fixed window is full after its reset. So a count that has risen only partly comes back gradually.
	if s.Remaining > a.Remaining && s.Remaining+spent < a.size*3/4 {
		a.gradual = true
		a.seeps = a.seeps || !o.Refused && a.sent.Add(a.Reset).Sub(o.Time) > shortWindow
	}
}

// nextReset dates the reset of s. The server counted from some time between the
// request and the answer, and probably rounded up. So while one window lasts,
// the earliest date that all its statements allow is the best.
func (a *allowance) nextReset(s ratelimit.Allowance, o *Answer) time.Time {
	latest, earliest := o.Time.Add(s.Reset+a.margin), o.Sent.Add(s.Reset+a.margin-rounding)
	sameWindow := !a.gradual && !a.isBucket() && s.Remaining < a.Remaining && a.resetAt.After(earliest)
	if sameWindow && a.resetAt.After(o.Time) && a.resetAt.Before(latest) {
		return a.resetAt
	}
	return latest
}

// timeFor is how long an even pace takes to spend an amount.
func (a *allowance) timeFor(amount float64) time.Duration {
	return ratelimit.Seconds((a.window >> a.haste).Seconds() * amount / max(a.size, 1))
}

// turn returns when a request may leave. If alone, what is left by then is
// unknown, and it must go alone to ask.
func (a *allowance) turn(need, owed float64, p Pacing) (at time.Time, alone bool) {
	at, alone = a.statedTurn(need, owed, p)
	if at.IsZero() || !a.usesHistory() || need+owed > a.size {
		return at, alone
	}
	// A lone request to ask what is left must wait for all those in flight. And in a sliding
	// log only the oldest charge is back by the reset. In both cases the history knows better.
	askingIsWorse := alone && (owed > 0 || a.gradual && a.overdrawn && !a.seeps)
	if lapse, found := a.lapseFor(need); found && (lapse.Before(at) || askingIsWorse) {
		return lapse, false
	}
	return at, alone
}

// statedTurn goes by the latest statement alone.
func (a *allowance) statedTurn(need, owed float64, p Pacing) (at time.Time, alone bool) {
	left := a.Remaining - owed
	switch {
	case left < need && !a.retryAt.IsZero():
		return a.retryAt, true
	case a.isBucket() && need+owed <= a.size:
		want := min(need+owed+a.size*bucketReserve, a.size)
		if want <= a.Remaining {
			return time.Time{}, false
		}
		share := (want - a.Remaining) / (a.size - a.Remaining)
		return a.statedAt.Add(time.Duration(share * float64(a.resetAt.Sub(a.statedAt)))), false
	case left < need && a.haste > 1:
		return a.statedAt.Add(a.timeFor(a.size)), true
	case left < need && a.gradual && !a.isBucket():
		at = a.statedAt.Add(a.timeFor(2 * (need - left)))
		if !a.seeps { // the reset may only be when some begins to return
			at = later(at, a.resetAt.Add(min(a.timeFor(2*need), shortWindow)))
		}
		return at, true
	case left < need:
		return a.resetAt, true
	case left > a.size/2: // the first half is free, so that a short job is not slowed for nothing
		return time.Time{}, false
	}
	if gap := min(a.gap(need, left, p), p.MaxGap); gap > 0 {
		return a.lastSent.Add(gap), false
	}
	return time.Time{}, false
}

// gap spaces the second half of the quota.
func (a *allowance) gap(need, left float64, p Pacing) time.Duration {
	rest := a.resetAt.Sub(a.lastSent)
	switch {
	case rest > distantReset && a.Reset > distantReset:
		if p.AtOnce || a.partial {
			return 0
		}
		return time.Duration(float64(rest) * need / (left + need))
	case a.gradual: // the pace is even when just the reserve is left, slower with less and faster with more
		return min(a.timeFor(need*max(a.size*gradualReserve, lastGap*need)/left), max(rest, 0))
	case a.window <= shortWindow && !a.tested && left < 2*need:
		return a.timeFor(1)
	}
	return 0
}
