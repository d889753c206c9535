package adaptive

import (
	"math"
	"sort"
)

// A belief weighs guesses at which server this is.
type belief struct {
	guesses []guess // one for each of the first servers, and a last for one that never queues
	unsure  float64 // the variance of each guess's baseline
	spread  float64 // the variance of log latency that the weights allow for
}

type guess struct {
	weight   float32
	baseline float32 // the log latency of a lone request, if this guess is right
}

// newBelief has guesses at rooms up to just over the cap. One beyond that is as good as no queue.
func newBelief(most float64) belief {
	all := servers()
	b := belief{guesses: make([]guess, 1+sort.Search(len(all), func(i int) bool { return all[i].room > roomStep*most }))}
	b.spread = priorSpread
	b.forget(1)
	b.loseTrack()
	return b
}

// queueing returns the servers of all guesses but the last.
func (b *belief) queueing() []server { return servers()[:len(b.guesses)-1] }

func (b *belief) noQueue() *guess { return &b.guesses[len(b.guesses)-1] }

// forget gives a share of the weight back to the prior, since servers change.
func (b *belief) forget(share float64) {
	total := 0.0
	for _, s := range b.queueing() {
		total += s.odds * s.suits(b.spread)
	}
	for i, s := range b.queueing() {
		b.guesses[i].blend((1-noQueuePrior)*s.odds*s.suits(b.spread)/total, share)
	}
	b.noQueue().blend(noQueuePrior, share)
}

// excuse gives a share of the weight to "no queue".
func (b *belief) excuse(share float64) {
	for i := range b.queueing() {
		b.guesses[i].blend(0, share)
	}
	b.noQueue().blend(1, share)
}

func (g *guess) blend(weight, share float64) {
	g.weight += float32(share * (weight - float64(g.weight)))
}

// expect favours the rooms from low to high.
func (b *belief) expect(low, high float64) {
	const against = 50
	for i, s := range b.queueing() {
		if s.room < low || s.room > high {
			b.guesses[i].weight /= against
		}
	}
	if !math.IsInf(high, 1) {
		b.noQueue().weight /= against
	}
	b.normalize()
}

// loseTrack keeps the next reading from being compared with the last.
func (b *belief) loseTrack() { b.unsure = 100 }

// weigh applies Bayes' rule to the weights, and a Kalman filter to the baselines.
func (b *belief) weigh(r *reading) {
	b.allowFor(r.usualSpread)
	queueing, unsure, sum := b.queueing(), b.unsure+drift*drift+r.unlike, 0.0
	for i := range b.guesses {
		g, rise, spread := &b.guesses[i], 0.0, 0.0
		if i < len(queueing) {
			rise, spread = queueing[i].predict(r)
		}
		miss, noise := r.level-rise-float64(g.baseline), r.variance+square(misfit*min(rise, 1))
		near, far := unsure+noise, unsure+noise+jumpSize*jumpSize
		steady, jumped := (1-jumpChance)*normal(miss, near), jumpChance*normal(miss, far)+tiny
		gain := 1 - noise*(steady/near+jumped/far)/(steady+jumped)
		g.baseline += float32(gain * miss)
		g.weight *= float32(steady + jumped)
		if r.together > 1 { // waiting for others evens out each request's own noise
			g.weight *= float32(spreadOdds(r, spread+r.usualSpread*max(math.Exp(-rise), evening)))
		}
		sum += float64(g.weight) * gain * noise
	}
	b.unsure = sum / b.normalize()
}

// allowFor shifts weight, among the servers that queue, to those that suit a spread. It is
// one fact however often it is measured, so it takes the place of the last spread.
func (b *belief) allowFor(spread float64) {
	queueing, total := b.queueing(), float32(tiny)
	for i := range queueing {
		b.guesses[i].weight *= float32(queueing[i].suits(spread) / queueing[i].suits(b.spread))
		total += b.guesses[i].weight
	}
	b.spread = spread
	b.noQueue().weight *= total / max(1-b.noQueue().weight, tiny)
}

// spreadOdds is the likelihood of a burst's spread. It is the F distribution's, whose tail allows for a heavy page.
func spreadOdds(r *reading, expected float64) float64 {
	free := min(r.together-1, spreadFreedom)
	return max(math.Pow(expected/r.usualSpread, -free/2)*math.Pow(1+free*r.spread/expected/spreadFreedom, -(free+spreadFreedom)/2), tiny)
}

// tiny keeps weights and divisors from rounding to zero.
const tiny = 1e-12

// normal is the normal density, less its constant factor.
func normal(x, variance float64) float64 { return math.Exp(-x*x/(2*variance)) / math.Sqrt(variance) }

// normalize makes the weights add up to one, and returns what they did add up to.
func (b *belief) normalize() float64 {
	var total float32
	for _, g := range b.guesses {
		total += g.weight
	}
	for i, g := range b.guesses {
		b.guesses[i].weight = max(g.weight/total, tiny)
	}
	return float64(total)
}

// foresee returns how much a burst of n, read with some noise, would lower the variance
// of the log of the room, and the factor that it would put on latency.
func (b *belief) foresee(n, noise float64) (gain, stretch float64) {
	r, queueing := reading{load: n, together: n}, b.queueing()
	var rises, squares, rooms, products float64
	for i := range queueing {
		rise, _ := queueing[i].predict(&r)
		// Rooms beyond the largest such burst count as one, with "no queue".
		weight, room := float64(b.guesses[i].weight), min(math.Log(queueing[i].room/largestChoice), 0)
		rises, squares = rises+weight*rise, squares+weight*rise*rise
		rooms, products = rooms+weight*room, products+weight*rise*room
	}
	return square(products-rises*rooms) / (squares - rises*rises + noise + square(misfit*rises)), math.Exp(rises)
}

// room returns the room that the true one lies below with probability p. The weight of
// the servers of one room is spread over that step of the grid.
func (b *belief) room(p float64) float64 {
	queueing, weight := b.queueing(), 0.0
	for i := range queueing {
		room := queueing[i].room
		if weight += float64(b.guesses[i].weight); i+1 < len(queueing) && queueing[i+1].room == room {
			continue
		}
		if p < weight {
			return room * math.Pow(roomStep, p/weight-0.5)
		}
		p, weight = p-weight, 0
	}
	return math.Inf(1)
}
