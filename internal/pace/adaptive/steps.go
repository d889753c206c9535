package adaptive

import "math"

// A step is what a spell is for. The window goes through them in this order, and then
// from cruising back to dipping.
type step uint8

const (
	opening  step = iota
	resuming      // in place of opening, from a saved pace
	dipping       // a low load, to compare the burst with
	bursting      // sends several requests at once, and ends at their first answer
	awaiting      // sends no more until the rest of the burst is answered
	pressing      // holds a high load, and climbs while there seems to be room
	cruising
)

var stepCauses = [...]cause{opening: starting, resuming: resumed, dipping: easing, bursting: trying, awaiting: trying, pressing: trying, cruising: atRoom}

func (s step) isHigh() bool { return s == bursting || s == pressing }

func (w *window) isOver(s *spell, now float64) bool {
	enough := func(answers float64) bool {
		return s.count >= answers || s.count >= max(s.load, 2) && now-s.firstSent > patience
	}
	if w.gauge.calm.value > verySlow && (s.step == opening && w.gap == 0 || s.step == pressing) {
		return s.count >= s.load/3
	}
	switch s.step {
	case opening:
		return w.gap == 0 && (enough(openingAnswers) || w.blind && s.count > 0)
	case resuming:
		return enough(max(cruiseRounds*s.load, leastAnswers)) || w.gauge.cache.answersAll()
	case dipping:
		return enough(max(dipRounds*s.load, leastAnswers))
	case bursting: // hits are replaced until the origin answers
		return s.count > 0
	case awaiting: // a single straggler may be a heavy page, and is not waited for
		return len(w.gauge.spells) == 1 || w.tried > 3 && w.gauge.spells[len(w.gauge.spells)-2].owed <= 1
	case pressing:
		// Where a round is long, a climb that has clearly gone too far does not wait for its end.
		return enough(s.load) || s.count > 0 && s.load > climbStep && now-s.since > patience && w.hope(w.glimpse()) < s.load/2
	default:
		return enough(max(cruiseRounds*s.load, leastAnswers))
	}
}

// hope is the highest load that is worth a try.
func (w *window) hope(b *belief) float64 {
	if w.schedule.bold {
		return w.allowed(b, doubtOdds)
	}
	_, standing := w.stage()
	return w.allowed(b, climbOdds+(slowClimbOdds-climbOdds)*w.slowness()*(1-standing))
}

// highest is the most that a probe may have in flight.
func (w *window) highest() float64 { return max(math.Floor(w.ceiling.load), 1) }

// next chooses what follows a spell that is over.
func (w *window) next(s *spell, inFlight int, limited bool) (step, float64) {
	switch {
	case s.step.isHigh(), s.count == 0:
	case s.latency() <= wobble:
		w.quick = true
	case w.quick && s.step == dipping && s.latency() > 2*wobble:
		w.quick, w.size, w.schedule = false, 1, schedule{due: 1, doubtSince: w.now}
	}
	switch {
	case s.step == resuming:
		return w.afterResuming(s)
	case s.step == cruising:
		return w.afterCruising(s, limited)
	case w.quick || w.blind:
		return w.cruise(&w.belief)
	case s.step == opening:
		return w.burst()
	case s.step == dipping:
		return w.afterDipping(s)
	case s.step == awaiting:
		return w.afterAwaiting()
	case s.step == pressing:
		return w.afterPressing(s)
	default:
		return w.afterBursting(s, inFlight)
	}
}

func (w *window) cruise(b *belief) (step, float64) {
	w.resize(b)
	return cruising, w.size
}

// burst chooses a burst somewhat above the size. Where that leaves a choice, it takes the
// one that tells most for its cost: a large one finds a queue, and a pair tells one core from two.
func (w *window) burst() (step, float64) {
	best, bestWorth := math.Ceil(overshoot*w.size+1), 0.0
	for n := best; n <= largestChoice-2*w.slowness(); n++ {
		noise := correlation*w.gauge.spread.value*(1/n+1/leastAnswers) + square(leastError)
		gain, stretch := w.believed().foresee(n, noise)
		if worth := gain / (burstOverhead + n*stretch); worth > bestWorth {
			best, bestWorth = n, worth
		}
	}
	return bursting, min(best, w.highest())
}

// afterResuming takes the load that the saved pace came to for the likely room.
func (w *window) afterResuming(s *spell) (step, float64) {
	if s.count < 2 { // a cache has given nearly every answer
		w.size, w.reach, w.gap = 1, 1, 0
		return opening, 1
	}
	load := min(s.load/w.gauge.dilution(), w.gauge.calm.value*w.gauge.cache.misses()/w.gap)
	if s.load == w.cap && w.gap == 0 && load > leastPressed {
		load = w.cap
	}
	w.reach, w.gap = max(load, lowestRoom), 0
	high := w.reach * roomStep * roomStep
	if w.reach == w.cap {
		high = math.Inf(1)
	}
	w.belief = newBelief(w.cap)
	w.belief.expect(w.reach/roomStep, high)
	return w.cruise(&w.belief)
}

func (w *window) afterCruising(s *spell, limited bool) (step, float64) {
	plan := &w.schedule
	if w.ceiling.lift(w.cap); w.gauge.calm.value > verySlow && w.reach <= 2 && !w.blind {
		w.believed().excuse(verySlowExcuse) // the caller has never sent enough to fill a probe
	}
	if w.isRepaid() { // the wait for the next probe begins once the last is paid for
		// Easing off from the cap of a slow server costs much time, so there it is up to three times as long.
		plan.cruised += min(s.count/(cruiseRounds*s.load), 1) / (1 + 2*w.slowness()*w.size/w.cap)
	}
	wanted := plan.surprised || !limited && (plan.cruised >= plan.due || plan.cruised >= doubtCruise && w.isInDoubt())
	urgent := plan.surprised && w.size > 1.5
	if w.blind || s.latency() <= wobble || !urgent && (!wanted || !w.isRepaid()) {
		return w.cruise(&w.belief)
	}
	share := forgetting * plan.cruised
	if plan.surprised {
		share, w.gauge.calm.count = surpriseForgetting, 0
	}
	doubtful := !plan.surprised && w.isInDoubt()
	if plan.bold = doubtful && w.now-plan.doubtSince > longestDoubt; plan.bold || !doubtful {
		plan.doubtSince = w.now
	}
	plan.cruised, plan.due, plan.surprised = 0, min(plan.due*cruiseGrowth, longestCruise), false
	if w.quick {
		return dipping, 1
	}
	if w.believed().forget(share); w.size <= 1 { // which is a dip already
		return w.burst()
	}
	return dipping, max(math.Floor(w.size/dipDepth), 1)
}

func (w *window) isInDoubt() bool {
	return w.size*w.gauge.dilution() < w.ceiling.load && w.allowed(&w.belief, doubtOdds) > doubtFactor*w.size
}

func (w *window) afterDipping(s *spell) (step, float64) {
	if w.resize(w.glimpse()); s.load > 1 && w.size < s.load {
		// The server has shrunk. The debt is forgiven, since its load was right when it was chosen.
		w.schedule.due, w.debt = 1, debt{repaidAt: w.now}
		return dipping, 1
	}
	return w.burst()
}

// afterBursting waits for the whole burst where the server may be small, and otherwise presses on.
func (w *window) afterBursting(s *spell, inFlight int) (step, float64) {
	filled := float64(inFlight) >= s.load
	if w.size < leastPressed && filled && w.gauge.calm.value <= verySlow {
		w.tried, w.reach = s.load, max(w.reach, s.load-1) // one of the burst stands for a visitor
		return awaiting, 1
	}
	return pressing, s.load
}

// afterAwaiting climbs at once if the burst has shown no queue.
func (w *window) afterAwaiting() (step, float64) {
	b := w.glimpse()
	hope := w.hope(b)
	if up, ok := w.climb(hope, w.tried); ok {
		return bursting, up
	}
	if hope >= w.tried && w.tried > 2 { // a queue behind a few workers shows only under a lasting load
		return pressing, w.tried
	}
	return w.cruise(b)
}

// climb returns the next load to try after one, and whether it is worth a try.
func (w *window) climb(hope, from float64) (float64, bool) {
	up := math.Floor(min(hope, climbStep*from, w.highest()))
	return up, up > from && up >= min(roomStep*from, w.highest())
}

func (w *window) afterPressing(s *spell) (step, float64) {
	w.reach = max(w.reach, min(s.load, 2*s.meanLoad()))
	filled := s.meanLoad() > (min(s.load, w.cap/w.gauge.dilution())+0.5)/2
	if !filled {
		w.believed().excuse(untestedForgetting)
	}
	b := w.glimpse()
	if up, ok := w.climb(w.hope(b), s.load); ok && filled {
		return pressing, up
	}
	return w.cruise(b)
}

// A schedule says when the next probe is wanted.
type schedule struct {
	cruised, due float64 // spells since the last one, and until the next
	doubtSince   float64 // when a probe last began without doubt, or was bold
	bold         bool    // the latest one may climb to any room that has a fair chance
	size         float64 // the load when it last changed much
	usual        mean    // the log latency while cruising at that size
	surprised    bool    // the latency has moved away from usual
}

// follow forgets the usual latency once the size has moved.
func (p *schedule) follow(size float64) {
	if size > p.size*moved || size < p.size/moved {
		p.size, p.usual = size, mean{}
	}
}

// watch looks for a surprise. A fall in latency may mean more room, which is of no use at the cap.
func (p *schedule) watch(r *reading, atCap, betweenProbes bool) {
	change := r.level - p.usual.value
	if change < 0 && !atCap {
		change = -change
	}
	if p.usual.count > 0 && change > surpriseChange+surpriseErrors*math.Sqrt(r.variance+r.unlike) {
		p.surprised, p.usual = betweenProbes, mean{}
	}
	p.usual.add(r.level, 1, 8)
}
