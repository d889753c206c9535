package autothrottle

import (
	"cmp"
	"time"
)

// A stall is a slot's record of requests that are stuck: so late that callers no longer wait
// for their answers. A slot often waits for one answer, as after a refusal or a spent quota,
// and a dead connection would then hold up every caller for as long as it hangs.
//
// The server may only be slow, so single requests follow, ever further apart, until one is
// answered. A stuck request still counts against every cap but that of [Adaptive].
type stall struct {
	stuck  int
	upTo   uint64 // the number of the latest request that was taken for stuck
	rounds int    // how often that has happened since a later one was answered
}

const (
	// A request is stuck after so many usual latencies, and no sooner than soonestStuck.
	stuckLatencies, soonestStuck = 10, 2 * time.Second
	// unknownLatency stands in for the usual one until something has been served.
	unknownLatency = time.Second
)

// awaited counts the requests whose answers are still expected.
func (s *slot) awaited() int { return s.inFlight - s.open - s.stall.stuck }

// stuckAt is when all that are awaited are stuck, or zero if that would make no room.
func (s *slot) stuckAt() time.Time {
	// Behind a gate, a request may not have left yet.
	if s.awaited() == 0 || s.inFlight >= s.settings.MaxConcurrency || s.gated {
		return time.Time{}
	}
	// The latest latency covers errors that come slowly, as from a tarpit.
	patience := max(soonestStuck, stuckLatencies*cmp.Or(s.usual, unknownLatency), answerMargin*s.latency)
	return s.lastSent.Add(seconds(patience.Seconds() * float64(int(1)<<min(s.stall.rounds, 20))))
}

// passStuck stops waiting for requests that are stuck, if r would have to.
func (r *request) passStuck(now time.Time) {
	s := r.slot
	if at := s.stuckAt(); !at.IsZero() && !now.Before(at) && both(s.turn(r.Request)).Full {
		s.stall = stall{stuck: s.inFlight - s.open, upTo: s.sent, rounds: s.stall.rounds + 1}
		s.orders.quotas.WriteOff()
	}
}

// settle notes that p's request is no longer waited for, and whether the server answered it.
func (p *Permit) settle(answered bool) {
	stall := &p.slot.stall
	if p.number > stall.upTo {
		if p.slot.orders.quotas.Settle(p.request); answered {
			stall.rounds = 0
		}
	} else if stall.stuck--; stall.stuck == 0 {
		stall.rounds = 0
	}
}
