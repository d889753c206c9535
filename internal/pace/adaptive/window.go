package adaptive

import (
	"math"
	"slices"
)

// A window chooses the load from what latency shows.
type window struct {
	gauge  gauge
	belief belief // empty until there is something to weigh

	cap        float64
	politeness Politeness
	blind      bool // latency is to be ignored
	quick      bool // a lone request is answered within the wobble

	size   float64 // the load to cruise at
	likely float64 // the room at even odds, where size is a careful guess
	reach  float64 // the highest load that has been tested, which size never passes
	tried  float64 // the load of the latest burst that was waited for
	gap    float64 // the least time between requests: it opens with one, and failures bring it back
	now    float64 // the time of the latest success

	ceiling  ceiling
	link     link
	debt     debt
	schedule schedule
}

func newWindow(s Settings) window {
	w := window{
		cap: min(float64(s.MaxConcurrency), mostLoad), politeness: s.Politeness,
		blind: s.IgnoreLatency || s.MaxConcurrency == 1, // one request has nothing to be compared with
	}
	w.gauge.spread = mean{priorSpread, priorAnswers}
	gap := s.StartDelay.Seconds()
	if gap == 0 && s.StartConcurrency <= 1 {
		gap = openingGap
	}
	w.open(opening, 0, float64(s.StartConcurrency), gap)
	return w
}

func (w *window) open(first step, now, load, gap float64) {
	load = min(max(load, 1), w.cap)
	w.size, w.reach, w.gap, w.ceiling, w.schedule = load, load, gap, ceiling{load: w.cap}, schedule{due: 1}
	w.debt = debt{repaidAt: max(now, clockStart)}
	w.schedule.doubtSince = w.debt.repaidAt
	w.gauge.restart(spell{step: first, load: load, since: now})
}

// observe takes a success. If limited, something else keeps the load below the window.
func (w *window) observe(s *sample, limited bool) {
	w.fadeGap(s.latency)
	w.charge(w.gauge.add(s, !w.quick && !w.blind))
	if w.now = s.at; w.quick || w.blind {
		w.reach = min(w.reach+1, w.cap)
	}
	w.learn()
	w.repay()
	if now := w.gauge.current(); w.isOver(now, s.at) {
		next, load := w.next(now, s.inFlight, limited)
		w.gauge.begin(spell{step: next, load: load, since: s.at + s.transfer}, s.inFlight-1)
		w.learn()
		w.repay()
	}
}

// receive takes a body that has ended.
func (w *window) receive(b body) {
	if w.blind {
		return
	}
	if w.link.add(b, w.gauge.usual()); !b.cached {
		w.gauge.stream.addBody(b)
	}
}

// round is the time in flight of one round.
func (w *window) round() float64 { return w.gauge.calm.value * max(w.size, 1) }

func (w *window) fadeGap(latency float64) {
	switch {
	case w.gap == 0, w.gauge.current().step == resuming:
	case w.gap > openingGap:
		w.gap = max(w.gap/2, openingGap)
	case w.gap < max(w.gauge.usual(), shortestGap):
		w.gap = 0
	case latency < wobble:
		w.gap *= quickOpeningStep
	default:
		w.gap *= openingStep
	}
}

// learn reads the spells that have all their answers.
func (w *window) learn() {
	learned := false
	for s, ok := w.gauge.finished(); ok; s, ok = w.gauge.finished() {
		if s.count == 0 {
			continue
		}
		r, cruisingOn := w.gauge.read(s), w.gauge.current().step == cruising
		if s.step == cruising {
			w.schedule.watch(&r, w.size == w.cap, cruisingOn)
		}
		switch {
		case w.quick || w.blind:
		case s.step == cruising && cruisingOn && w.schedule.cruised > 1.5:
			w.belief.loseTrack() // far from any probe, a reading has nothing to be compared with
		default:
			w.believed().weigh(&r)
			learned = true
		}
	}
	if learned && !w.gauge.spells[0].step.isHigh() {
		w.resize(&w.belief)
	}
}

func (w *window) believed() *belief {
	if w.belief.guesses == nil {
		w.belief = newBelief(w.cap)
	}
	return &w.belief
}

// glimpse returns a copy of the belief that has also weighed the unfinished spells, as they stand.
func (w *window) glimpse() *belief {
	g, b := w.gauge, *w.believed()
	b.guesses = slices.Clone(b.guesses)
	for i := range g.spells {
		if s := g.spells[i]; s.count > 0 {
			b.weigh(new(g.read(s)))
		}
	}
	return &b
}

// slowness runs from 0, for answers that cost no time, to 1.
func (w *window) slowness() float64 { return min(w.gauge.calm.value/slowAnswer, 1) }

// stage gives the crawl's age as two shares: young falls from 1 to 0, and later standing rises from 0 to 1.
func (w *window) stage() (young, standing float64) {
	age, learning := max(w.now-clockStart, 0), min(youthRounds*w.gauge.calm.value, longestYouth)
	return max(1-age/(youth+learning), 0), min(max(age/(standingAfter+learning)-1, 0), 1)
}

// odds is the chance that the room is less than the window cruises at.
func (w *window) odds() float64 {
	first := firstOdds + (slowFirstOdds-firstOdds)*w.slowness()
	young, standing := w.stage()
	settled := cruiseOdds + (standingOdds-cruiseOdds)*standing
	return settled + (first-settled)*young
}

// allowed is the load that politeness allows, taking the given chance that the room is less.
func (w *window) allowed(b *belief, odds float64) float64 {
	if w.quick || w.blind || b.guesses == nil {
		return math.Inf(1)
	}
	// The last fraction of a request is kept by a gap, which must allow for the work in a
	// body. Whole requests need no such care: they stay in flight until their bodies end.
	room := b.room(odds)
	room -= min(room, 1) * (1 - 1/w.gauge.work())
	switch w.politeness {
	case Gentle:
		return room / 2
	case Brisk:
		return (1+harm)*room + 1 // the place that was left for a visitor
	default:
		return room
	}
}

func (w *window) resize(b *belief) {
	room := w.allowed(b, w.odds()) / min(1+unevenness*square(w.gauge.spread.value), mostUneven)
	w.size = min(room, w.reach, w.ceiling.load)
	w.likely = max(min(w.allowed(b, 0.5), w.cap), w.size)
	if now := w.gauge.current(); now.step == cruising {
		now.load = w.size
	}
	w.schedule.follow(w.size)
}

// cut halves the load after a burst of failures or, once that is small, spaces requests out.
func (w *window) cut(now float64) {
	const longestGap = 1
	if w.size < 1 {
		w.gap = min(max(2*w.gap, openingGap), max(w.gap, longestGap))
	}
	w.ceiling.cut(w.gauge.current().load)
	w.gauge.restart(spell{step: cruising, since: now})
	w.resize(&w.belief)
}

// pace turns the load on the origin into a whole number in flight and a gap.
func (w *window) pace() (concurrency int, gap float64, because why) {
	s, dilution := w.gauge.current(), w.gauge.dilution()
	because = why{cause: stepCauses[s.step], a: float32(s.load)}
	load := s.load
	switch {
	case s.step == awaiting:
		because.a = float32(w.tried)
		return 1, w.gap, because
	case s.step == opening || s.step == dipping:
		dilution = max(dilution/sparseness, 1) // so that misses seldom overlap
	case s.step == resuming: // the saved pace allows for hits already
		dilution = 1
	case s.step != cruising:
	case s.load == w.cap:
		return int(w.cap), w.gap, why{cause: atCap, a: float32(w.cap)}
	default:
		// The debt also turns a load such as 2.4 into 2 in flight at some times, and 3 at others.
		load = w.repaying(load)
		if gap = w.gauge.usual() * w.gauge.cache.misses() / load; load > 1 {
			gap *= evenness
		} else { // the gap alone sets the pace
			load = math.Ceil(min(load, s.load)*dilution) / dilution
		}
		if s.load == w.ceiling.load {
			because.cause = overloaded
		}
	}
	inFlight := min(max(math.Round(load*dilution), 1), math.Ceil(s.load*dilution-0.01), w.cap)
	if w.ceiling.load < w.cap { // failures may be the cache's
		inFlight = min(inFlight, math.Ceil(w.ceiling.load))
	}
	if inFlight == w.cap && w.gauge.cache.answersAll() && gap*w.cap < w.gauge.cache.latency.value {
		because = why{cause: fromCache, a: float32(w.cap)}
	}
	return max(int(inFlight), 1), max(gap, w.gap), because
}

// A ceiling bounds the load after bursts of failures.
type ceiling struct{ load, failedAt, cuts float64 }

func (c *ceiling) cut(load float64) {
	c.failedAt, c.cuts, c.load = load, min(c.cuts+1, 4), max(load/2, 0.5)
}

// lift raises the ceiling: quickly to near the load that failed, then slowly, and more slowly after each cut.
func (c *ceiling) lift(most float64) {
	switch {
	case c.load >= most:
		c.cuts = 0
	case c.load < 0.8*c.failedAt:
		c.load *= 1.1
	default:
		c.load *= 1 + 0.02/c.cuts
	}
	c.load = min(c.load, most)
}
