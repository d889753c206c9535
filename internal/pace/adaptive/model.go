package adaptive

import (
	"math"
	"sync"
)

// A kind is one way in which a server's latency may rise with our load.
type kind struct {
	// work is the share of a lone request's latency that is the server's work. Zero
	// stands for a single core or worker, whose room tells that share.
	work   float64
	inTurn bool // it serves in order of arrival, and not everything at once
	// busyRoom, if set, says that visitors take much of the server, so that it queues at a
	// lower load. It is the room that they usually leave, however large the server.
	busyRoom float64
	odds     float64 // before anything is seen, for each room
}

// Single and busy servers are common but fit only a few rooms, so each of those has high odds.
var kinds = [...]kind{
	{work: 0.95, odds: 1},
	{work: 0.6, odds: 1},
	{work: 0.25, odds: 0.5},
	{work: 0.95, inTurn: true, odds: 2},
	{work: 0.7, inTurn: true, odds: 3},
	{work: 0.85, busyRoom: 1, odds: 2},
	{work: 0.85, busyRoom: 2.2, inTurn: true, odds: 8},
	{odds: 10},
	{inTurn: true, odds: 7},
}

// A server is a kind with a room.
type server struct {
	kind
	room     float64
	crowding float64 // (1 / its free cores)^p, for the p-norm of stretch
}

// servers are all that a belief can guess at, by rising room.
var servers = sync.OnceValue(func() (all []server) {
	for room := lowestRoom; room < roomStep*mostLoad; room *= roomStep {
		if room >= meteredRoom && room < meteredRoom*roomStep {
			for _, work := range [...]float64{2.5, 4.5, 8, 16} {
				all = append(all, server{kind: kind{work: work, inTurn: true, odds: meteredOdds}, room: room})
			}
		}
		for _, k := range kinds {
			if s := k.with(room); s.odds > leastOdds {
				all = append(all, s)
			}
		}
	}
	return all
})

// with returns the server of this kind that has a room. Its odds are zero if there is none.
func (k kind) with(room float64) server {
	s, slack := server{kind: k, room: room}, 0.0
	if k.inTurn && k.busyRoom == 0 {
		slack = turnSlack
	}
	inServer := room*k.work - slack // of our requests, when a visitor is slowed by the harm
	switch {
	case k.work == 0:
		work := (harm + slack) / room
		if s.work, s.odds, inServer = min(work, 1), k.odds*work, harm; work > math.Sqrt(roomStep) {
			s.odds = 0
		}
	case k.busyRoom > 0:
		s.odds *= normal(math.Log(room/k.busyRoom), busySpread*busySpread)
	case inServer < 3*harm: // it would be a single core
		s.odds = 0
	}
	s.crowding = (s.power(1+harm) - 1) / (s.power(1+inServer) - 1)
	return s
}

// isMetered is true of a rate limiter that delays requests, and does not refuse them. It gives
// itself away by spacing them further apart than a lone one takes. Its queue holds up no visitor.
func (s *server) isMetered() bool { return s.work > 1 }

// suits is the likelihood of a variance in log latency. Distance is steady, so only a server with
// much work can vary much; and visitors come at random, so a busy one cannot be steady.
func (s *server) suits(spread float64) float64 {
	work := s.work
	if s.isMetered() {
		work = meteredWork
	}
	odds := 1 / (1 + square(spread/(mostWorkSpread*square(work))))
	if s.busyRoom > 0 {
		odds /= 1 + square(leastBusySpread/spread)
	}
	return odds + unsuited
}

// stretch is s(n): how much longer work takes among n requests. The max in it is
// smoothed to an 8-norm or, on a server with many visitors, a 2-norm.
func (s *server) stretch(n float64) float64 { return s.root(1 + s.crowding*(s.power(n)-1)) }

func (s *server) power(x float64) float64 {
	if s.busyRoom > 0 {
		return square(x)
	}
	return square(square(square(x)))
}

func (s *server) root(x float64) float64 {
	if s.busyRoom > 0 {
		return math.Sqrt(x)
	}
	return math.Sqrt(math.Sqrt(math.Sqrt(x)))
}

func square(x float64) float64 { return x * x }

// predict returns how far above a lone request's a reading's log latency should be and,
// for a burst, the variance that places in the queue add among its requests.
func (s *server) predict(r *reading) (rise, spread float64) {
	switch {
	case r.together == 0:
		return s.heldRise(r), 0
	case !s.inTurn:
		return s.burstRise(r, r.together, burstEffect), 0
	}
	// Requests may arrive in any order, so only the spread tells that they took turns.
	places := min(r.together, 4)
	for i := range int(places) {
		x := s.burstRise(r, 1+float64(i)*(r.together-1)/max(places-1, 1), 1)
		rise, spread = rise+x/places, spread+x*x/places
	}
	spread = max(spread-rise*rise, 0)
	return rise + spread/6, spread
}

// burstRise is the rise in log latency of a request that meets so many of its burst, itself included.
func (s *server) burstRise(r *reading, met, effect float64) float64 {
	earlier := r.load - r.together
	if s.isMetered() {
		return math.Log(s.work * (met + earlier))
	}
	if s.busyRoom > 0 {
		effect *= busyBurstEffect
	}
	return math.Log(1 + effect*s.work*(s.stretch(met+earlier*s.work)-1))
}

func (s *server) heldRise(r *reading) float64 {
	if s.isMetered() {
		return math.Log(max(s.work*r.load, 1))
	}
	// Once the server is full, more in flight only lengthens its queue.
	return math.Log(max(1+s.work*(s.stretch(1+max(r.load-1, 0)*s.work)-1), r.load*s.work*s.root(s.crowding)))
}
