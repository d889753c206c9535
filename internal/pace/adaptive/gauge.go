package adaptive

import (
	"cmp"
	"math"
	"slices"
)

// A gauge sorts answers into the spells in which their requests left, and reads
// a spell once all its answers are in. Reading it sooner would miss the slow ones.
type gauge struct {
	spells []spell // the oldest first; the last is under way

	calm   mean // the latency outside bursts and presses
	spread mean // the variance of log latency within a spell
	cache  cache
	pages  pages
	stream stream
}

// A mean is a running mean that forgets what came long before.
type mean struct{ value, count float64 }

func (m *mean) add(x, count, span float64) {
	m.count = min(m.count+count, span)
	m.value += (x - m.value) * min(count/m.count, 1)
}

// tally makes it the share of times that something has been so.
func (m *mean) tally(so bool, span float64) {
	x := tiny // a mean that sinks to zero passes through numbers that a CPU is very slow at
	if so {
		x = 1
	}
	m.add(x, 1, span)
}

// bound keeps an answer that may have been stuck from counting for too much.
func (m *mean) bound(latency float64) float64 {
	if m.count == 0 {
		return max(latency, 1e-6)
	}
	return min(max(latency, 1e-6), outlier*m.value+wobble)
}

// A spell is a stretch of time at one load.
type spell struct {
	step        step
	load, since float64
	ahead       float64 // requests at the origin as it began

	// These sum the cube roots of latencies. A plain mean would be ruled by one heavy
	// page, and a mean of logarithms by the fastest answers, which meet no queue.
	count, sum, squares float64
	largest             float64
	loads               float64 // the sum of the requests in flight as each left
	firstSent, lastSent float64
	mix                 pageMix
	owed                int // once it has ended, the answers still to come
}

func (s *spell) latency() float64  { return square(s.sum/s.count) * s.sum / s.count }
func (s *spell) meanLoad() float64 { return s.loads / s.count }

// trim keeps the slowest answer from counting for much more than the others: it may be a heavy page.
func (s *spell) trim() {
	if most := math.Cbrt(heavyPage) * (s.sum - s.largest) / (s.count - 1); s.count > 2 && s.largest > most {
		s.sum, s.squares = s.sum+most-s.largest, s.squares+most*most-s.largest*s.largest
	}
}

// A reading is what one spell showed.
type reading struct {
	load, together      float64 // requests in flight, and in a burst how many of them left at once
	level, variance     float64 // their log latency, and its variance
	unlike              float64 // the variance of its difference from the last reading, due to other kinds of page
	spread, usualSpread float64 // the variance among their log latencies, and in other spells
}

func (g *gauge) current() *spell { return &g.spells[len(g.spells)-1] }

// restart drops the spells that have not been read.
func (g *gauge) restart(first spell) { g.spells = append(g.spells[:0], first) }

// begin ends the present spell, with so many requests in flight.
func (g *gauge) begin(next spell, inFlight int) {
	next.ahead = float64(inFlight) / g.dilution()
	for i := range g.spells {
		inFlight -= g.spells[i].owed
	}
	g.current().owed = max(inFlight, 0)
	g.spells = append(g.spells, next)
}

// settle notes that a request has ended, and returns its spell unless that has been read.
func (g *gauge) settle(s *sample) (own *spell) {
	const rounding = 1e-7
	for i := range g.spells {
		if s.sent+rounding >= g.spells[i].since {
			own = &g.spells[i]
		}
		if s.inFlight == 1 {
			g.spells[i].owed = 0
		}
	}
	if own != nil {
		own.owed = max(own.owed-1, 0)
	}
	return own
}

// add takes a success. It returns its latency within bounds, and whether it may have met a queue of our making.
func (g *gauge) add(s *sample, byKind bool) (latency float64, crowded bool) {
	own := g.settle(s)
	if g.cache.add(s); s.cached {
		return 0, false
	}
	if latency = g.calm.bound(s.latency); own == nil {
		return latency, false
	}
	if g.cache.overlaps(s) && own.load <= 1 {
		return latency, true // it was meant to be alone, among hits
	}
	if own == g.current() && !own.step.isHigh() {
		g.calm.add(latency, 1, 16)
	}
	if g.cache.suspects(latency) {
		return latency, false
	}
	if own.step.isHigh() {
		g.stream.addHeader(s.at, latency-g.calm.value)
	}
	if byKind {
		kind := g.pages.find(s.path)
		if own.mix[kind]++; !own.step.isHigh() {
			g.pages.kinds[kind].add(latency)
		}
	}
	if own.count == 0 {
		own.firstSent = s.sent
	}
	own.firstSent, own.lastSent = min(own.firstSent, s.sent), max(own.lastSent, s.sent)
	root := math.Cbrt(latency)
	own.largest = max(own.largest, root)
	own.count, own.sum, own.squares, own.loads = own.count+1, own.sum+root, own.squares+root*root, own.loads+1+float64(s.load-1)/g.dilution()
	return latency, own.step.isHigh()
}

func (g *gauge) work() float64 { return g.stream.work(g.calm.value + tiny) }

func (g *gauge) dilution() float64 { return g.cache.dilution(g.calm.value) }

// usual is the latency of the origin or, until that has been seen, of its cache.
func (g *gauge) usual() float64 { return cmp.Or(g.calm.value, g.cache.latency.value) }

// finished removes and returns the oldest spell, if it can be read. An answer that
// never reaches the policy holds it up only until a whole probe has followed.
func (g *gauge) finished() (spell, bool) {
	const mostSpells = 5
	if len(g.spells) < 2 || g.spells[0].owed > 0 && len(g.spells) < mostSpells {
		return spell{}, false
	}
	oldest := g.spells[0]
	if g.spells = slices.Delete(g.spells, 0, 1); len(g.spells) == 1 && cap(g.spells) > 2 {
		g.spells = slices.Clone(g.spells) // a slot may now be idle for long
	}
	return oldest, true
}

// read returns what a spell with some answers showed.
func (g *gauge) read(s spell) reading {
	s.trim()
	latency := s.latency()
	r := reading{load: min(s.load, s.meanLoad())}
	if s.step == bursting {
		r.load = min(r.load, s.ahead+s.count)
	}
	if s.step == bursting && s.lastSent-s.firstSent < max(g.calm.value, latency)/3 {
		r.load, r.together = s.ahead+s.count, s.count
	}
	if s.count > 1 {
		// The cube root divides the variance of a logarithm by nine.
		r.spread = max(9*(s.squares*square(s.count/s.sum)-s.count)/(s.count-1), 0)
		if r.together == 0 { // a spell that straddles a change overstates it, so it may only treble
			g.spread.add(min(r.spread, 3*g.spread.value+0.02), s.count-1, 100)
		}
	}
	noise, least := g.spread.value/s.count, square(leastError+wobble/4/latency)
	r.unlike = g.pages.compare(&s.mix, math.Log(g.calm.value+tiny), g.spread.value)
	r.level = math.Log(latency) - g.pages.shift + noise/6 // the log of a mean of few runs low
	r.variance, r.usualSpread = correlation*noise+least, g.spread.value+least
	return r
}
