package autothrottle

import (
	"cmp"
	"time"
)

// A stall is a slot's record of requests that are stuck: so late that callers no longer wait
// for their answers. A slot often waits for one answer, as at the start or after a refusal,
// and a dead connection would then hold up every caller for as long as it hangs.
//
// The server may only be slow, so single requests follow, ever further apart, until one is
// served. A stuck request still counts against every cap but that of [Adaptive].
type stall struct {
	stuck  int
	upTo   uint64 // the number of the latest request that was taken for stuck
	rounds int    // how often that has happened since one was served
}

const (
	// A request is stuck after so many usual latencies, and no sooner than soonestStuck.
	stuckLatencies, soonestStuck = 10, 2 * time.Second
	// unknownLatency stands in for the usual one until something has been served.
	unknownLatency = time.Second
)

// awaited counts the requests whose answers are still expected.
func (s *slot) awaited() int { return s.inFlight - s.open - s.stall.stuck }

// patience is how long an answer is waited for, or zero for as long as it takes.
func (s *slot) patience() time.Duration {
	if s.gated { // a request may not have left yet
		return 0
	}
	// The latest latency covers errors that come slowly, as from a tarpit.
	return max(soonestStuck, stuckLatencies*cmp.Or(s.usual, unknownLatency), answerMargin*s.latency)
}

// stuckAt is when all that are awaited are stuck, or zero if that would make no room.
func (s *slot) stuckAt() time.Time {
	patience := s.patience()
	if patience == 0 || s.awaited() == 0 || s.inFlight >= s.settings.MaxConcurrency {
		return time.Time{}
	}
	return s.lastSent.Add(seconds(patience.Seconds() * float64(int(1)<<min(s.stall.rounds, 20))))
}

// passStuck stops waiting for requests that are stuck, if they leave no room for another.
func (s *slot) passStuck(now time.Time) {
	if at := s.stuckAt(); !at.IsZero() && !now.Before(at) && !s.hasRoom() {
		s.stall = stall{stuck: s.inFlight - s.open, upTo: s.sent, rounds: s.stall.rounds + 1}
	}
}

// settle notes that p's request is no longer waited for, and whether it had an answer other than a refusal.
func (p *Permit) settle(served bool) {
	p.slot.orders.quotas.Settle(p.request)
	stall := &p.slot.stall
	if p.number <= stall.upTo {
		stall.stuck--
	}
	if served || stall.stuck == 0 {
		stall.rounds = 0
	}
}
