package adaptive

import (
	"cmp"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A limit learns, from refusals, the rate that a server admits. It holds just
// below that, and tests it ever more rarely with a probe.
//
// A token bucket admits at most burst + rate×T requests in T seconds, and so does
// a fixed window, with its quota as the burst. So N successes in T seconds prove
//
//	rate ≥ (N − burst) / T
//
// and, if they run from one reopening of the server to the next, rate ≥ N / T.
// At a refusal one such bound is tight, and the estimate is the greatest of them.
// Climbing from below costs one refusal, and guessing from above costs many.
type limit struct {
	terms
	rate, pace float64 // the estimate, and what is now allowed, in requests a second
	since      float64 // the rate has stood, more or less, since then
	window     bool    // the server has stayed closed, as a window does and a bucket does not
	largest    run     // the one that has shown the largest burst
	proof      run     // the one that last raised the rate

	cycle     tally    // successes since the server last reopened
	steps     [3]tally // and since each of the latest changes of pace, the newest first
	lastCycle run
	probe     probe

	closure
	strays  int  // refusals that have come alone, each after a cut
	doubted bool // the rate may be far too low, and a bold probe is testing it
	onTrial bool // it was found by a trial, so a few more strays disprove it without a bold probe
	eased   bool // a refusal that ordered a wait has had a small cut
	// recent holds the latest short cycles that ended in a refusal or two, the newest first.
	recent [4]run
}

// A closure is the refusals since the last success.
type closure struct {
	unbroken       int
	began, knownAt float64 // when the first was sent, and the latest answered
	opensAt        float64 // the earliest that the server may have let requests in again
	first          bool    // nothing was known before it
	kind           outcome.Kind
	stated         bool // the server has said how long it lasts
}

func (c *closure) closedFor() float64 { return c.opensAt - c.began }

// A tally counts successes from a point in time, and a run is what it came to.
type (
	tally struct{ since, count float64 }
	run   struct{ count, length float64 }
)

func (t tally) until(now float64) run { return run{t.count, max(now-t.since, 1e-3)} }

// excess is what the run got beyond a steady rate.
func (r run) excess(rate float64) float64 { return r.count - rate*r.length }

const (
	// The first cut is mild, because a pace just above the limit measures it best.
	// But a server that stays closed may be banning us, and that is dear to repeat.
	firstCut, firstCutIfClosed = 0.75, 0.5
	// It is closed, and not just short of a token, after this many refusals in a row.
	closedAfter = 3
	// A wait that is longer than this is for a window, which loses nothing meanwhile.
	longPause = 4
	// A cycle is added to the one before if it has few successes, and that was shorter than this.
	fewServed, shortCycle = 30, 20
	// A burst is seen only in part at first, so a short run proves nothing beyond this one.
	usualBurst = 5
	// An estimate that moves by this factor is of a new limit, which has not stood long.
	newLimit = 1.25
	// Once it has stood for so many requests, a smaller rise is news too.
	wellKnown = 500
	// Fewer successes than the first say nothing of a rate, and the second stands in for it.
	leastRun, guessedRate = 3, 2
	// A limit is disproved by more lone refusals than this, each after a cut.
	mostStrays = 4
	// A cycle with more successes than this shows that the pace is about right.
	longCycle = 100
)

// shareOfLimit is held to at each politeness. Arrivals wobble, so none is the whole.
var shareOfLimit = [...]float64{0.85, 0.97, 0.98}

func resumeLimit(now, rate float64, t terms) *limit {
	const assumedAge = 60
	l := &limit{terms: t, largest: run{count: 1 + rate}}
	l.rate, l.since = max(rate, t.lowestRate), now-assumedAge
	l.opensAt = now
	l.reopen(now)
	return l
}

func (l *limit) burst() float64 { return max(l.largest.excess(l.rate), 1) }

// refused takes a refusal that ordered a wait of so many seconds.
func (l *limit) refused(s *sample, ordered float64, kind outcome.Kind) {
	if s.sent < l.knownAt {
		return // it was already on its way: the same news
	}
	if l.unbroken == 0 {
		l.closure = closure{began: s.sent, first: l.rate == 0, kind: kind}
	}
	l.unbroken, l.knownAt, l.opensAt, l.stated = l.unbroken+1, s.at, s.sent+ordered, ordered > 0
	if l.rate == 0 {
		l.largest = l.cycle.until(s.sent)
		l.rate, l.since = max(firstCut*l.refusedRate, l.lowestRate), s.at
		l.pace = l.rate
	}
}

// succeeded returns false once the limit is gone.
func (l *limit) succeeded(s *sample) bool {
	if l.unbroken > 0 && s.sent >= l.knownAt {
		l.learn(s.sent)
	}
	stands := l.unbroken > 0 || s.at < l.probe.at || l.advanceProbe(s)
	l.cycle.count++
	for i := range l.steps {
		if s.sent >= l.steps[i].since {
			l.steps[i].count++
		}
	}
	return stands
}

// learn sets the rate when a closure ends. A window refuses early and reopens on
// time, so only now is its rate known.
func (l *limit) learn(now float64) {
	closed := l.unbroken >= closedAfter || l.kind.Suspect() && l.unbroken > 1 && now-l.began > longPause
	switch {
	case l.stated:
	case l.window && !closed:
		l.opensAt = now
	case closed, l.unbroken > 1 && l.strays == 0:
		l.opensAt += min(now-l.opensAt, l.opensAt-l.cycle.since) / 2 // between the last two knocks
	}
	cycle := l.cycle.until(l.opensAt)
	copy(l.recent[1:], l.recent[:])
	if l.recent[0] = cycle; closed || l.first || !l.kind.Refusal() || cycle.count > longCycle {
		clear(l.recent[:])
	}
	// A sliding window reopens while it is still full, and then admits only a few.
	// And a window that we entered late reopens early, so its quota seems to come quickly.
	few := cycle.count < fewServed
	early := !few && l.window && cycle.count <= 1.1*l.lastCycle.count && cycle.length < l.lastCycle.length/2
	if early || few && l.lastCycle.length < shortCycle {
		cycle = run{cycle.count + l.lastCycle.count, cycle.length + l.lastCycle.length}
	}
	rate, before := cycle.count/cycle.length, cmp.Or(l.probe.from, l.rate)
	switch {
	case l.first && closed:
		rate = min(max(rate, firstCutIfClosed*l.refusedRate), l.rate)
	case l.first:
		rate, cycle = l.rate, run{}
	case l.probe.begun():
		if l.stated && rate*l.lastCycle.length < 0.95*l.lastCycle.count && cycle.count >= trialServed {
			l.strays++ // a limit that a probe meets has served its full rate
		}
		rate = l.afterProbe(rate)
	case early:
		rate, l.largest = min(rate, l.pace), run{count: l.lastCycle.count}
	default:
		rate = l.afterHold(rate, closed)
		if closed && cycle.length < 20*l.closedFor() {
			l.largest = run{count: max(cycle.count, l.burst())} // a window's whole quota
		}
	}
	rise := newLimit
	if (now-l.since)*before > wellKnown {
		rise = firstStride // a probe that latency held back proves only part of a rise
	}
	if l.rate = max(rate, l.lowestRate); l.rate < before/newLimit || l.rate > before*rise {
		l.since = now
	}
	l.reconsider(closed, l.rate > provenRise*before)
	l.lastCycle, l.window = cycle, l.window || closed && !l.stated
	if l.reopen(now); l.window {
		l.cycle.since = now // a window saves nothing up while we rest
	}
}

// reconsider decides whether a bold probe comes next. Cuts cannot tell a limit from strays for
// minutes, but a limit refuses twice its rate at once. A host that closes may ban us for trying.
func (l *limit) reconsider(closed, risen bool) {
	switch {
	case closed, l.stated && l.closedFor() > longPause:
		l.doubted = false
	case l.first && l.refusedRate == guessedRate:
		l.doubted = true
	case !l.doubted:
		l.doubted = l.strays > 1 && !l.onTrial && l.kind.Refusal()
	case !risen: // the probe has met a limit, whatever else is refused
		l.doubted, l.strays = false, min(l.strays, 1)
		clear(l.recent[:])
	}
}

// proves returns the rate that r proves, if there may have been so large a burst in it.
// The lower the rate, the more of the largest run was burst, so the two are solved together.
func (l *limit) proves(r run, leastBurst float64) float64 {
	if r.length <= 1.25*l.largest.length {
		return 0
	}
	return min((r.count-l.largest.count)/(r.length-l.largest.length), (r.count-leastBurst)/r.length)
}

// afterHold lowers a rate that has been refused.
func (l *limit) afterHold(cycleRate float64, closed bool) float64 {
	held := l.steps[0].until(l.began)
	rate := cycleRate
	switch long := l.closedFor() > longPause; {
	case !l.stated && (closed || long):
		rate = max(rate, l.pace/4) // a ban, or a pause of our own, says little about the rate
	case !long: // a bucket may have overflowed in the pause
		rate = max(rate, l.proves(held, usualBurst), l.pace/2)
	}
	if l.window && held.count < fewServed {
		rate = min(rate, 0.6*l.pace) // so few say no more than "slower", and each closure costs several knocks
	}
	if l.proof.excess(rate) > l.burst() && held.length < 8*l.proof.length {
		l.largest = l.proof // a proof that fails this soon was a burst
	}
	l.proof = run{}
	return min(l.doubt(rate, cycleRate, held), l.pace)
}

// doubt tests whether lone refusals come from a limit at all. The pace falls
// by a step each time, neither more nor less, and a real limit is soon met.
func (l *limit) doubt(rate, cycleRate float64, held run) float64 {
	const quietRun = 2000 // shows that the pace made a difference
	switch {
	case l.unbroken >= closedAfter || held.count > quietRun:
		l.strays = 0
	case l.stated && l.strays == 0 && held.count >= trialServed && !l.eased:
		// The cycle's rate includes the wait, so the first cut is kept small.
		l.strays, l.eased = 1, true
		return max(rate, 0.85*l.pace)
	case l.kind == outcome.Refused && (held.count < 10 || cycleRate*l.lastCycle.length > l.lastCycle.count):
		// A 429 is believed while we are served no less than before the last one.
	case held.count >= 3 && cycleRate > l.pace/2: // or the bucket was plainly short
		if l.strays++; l.strays > 1 {
			rate = min(rate, 0.85*l.pace)
		}
		return max(rate, 0.65*l.pace)
	}
	return rate
}

// disproved reports that refusals have gone on through several cuts, or have kept their
// share while we were served ever more slowly. A limit serves its rate however we ask.
func (l *limit) disproved() bool {
	const fewest, fall, sameShare = 9, 0.7, 6
	newer, older := sum(l.recent[:2]), sum(l.recent[2:])
	slower := newer.count*older.length < fall*older.count*newer.length
	fewer, more := min(newer.count, older.count), max(newer.count, older.count)
	return l.strays > mostStrays || slower && l.recent[3].length > 0 && fewer >= fewest && more < sameShare*fewer
}

// between returns how many refusals the recent cycles ended in, and their successes.
func (l *limit) between() (refusals, successes float64) {
	for _, r := range l.recent {
		if r.length > 0 {
			refusals, successes = refusals+1, successes+r.count
		}
	}
	return refusals, successes
}

func sum(runs []run) (all run) {
	for _, r := range runs {
		all = run{all.count + r.count, all.length + r.length}
	}
	return all
}

// reopen holds just below the rate.
func (l *limit) reopen(now float64) {
	l.pace, l.cycle = l.rate*shareOfLimit[l.politeness-Gentle], tally{since: min(l.opensAt, now)}
	l.planProbe(now)
	l.closure = closure{knownAt: l.knownAt}
	l.recount(now)
}

func (l *limit) recount(now float64) { l.steps = [3]tally{{since: now}, {since: now}, {since: now}} }

// delay is the gap that the limit asks for. After a refusal it lets the bucket
// refill a little, which loses nothing and spares a closed window some knocks.
func (l *limit) delay() float64 {
	const longestRest = 8
	if (l.strays > 0 || l.doubted) && l.unbroken == 1 || l.kind != outcome.Refused && (l.kind != outcome.Unavailable || l.unbroken == 1) {
		return 1 / l.pace // it may be no limit, and package health is finding out
	}
	return max(1/l.pace, min(l.burst()/l.pace/4*float64(min(l.unbroken, 2)), longestRest))
}

func (l *limit) why() why {
	if l.probe.begun() && l.unbroken == 0 {
		return why{cause: probing, a: float32(l.pace), b: float32(l.probe.from)}
	}
	return why{cause: holding, a: float32(l.pace), b: float32(l.rate)}
}
