package adaptive

// connections is a limit on requests at once. It shows itself by refusing the
// first request that goes beyond it, where a rate limit would let many through.
type connections struct {
	safe    int // the most in flight that the server is known to admit
	passed  int // successes at one more than that
	beside  int // successes that were in flight at the latest incident
	probing bool
	closed  bool // nothing sent since the latest incident has succeeded

	since, probeAt, incidentAt float64
	refusedRate                float64 // at the first incident, in case that proves to be a rate limit
}

const (
	// A refusal after this many successes at the same load is not about the load.
	passedByChance = 8
	passedForSure  = 24
	// An answer that follows a refusal by less than this share of its latency may have left the server first.
	nearlyDone = 0.05
)

// explains reports whether a refusal fits a limit on connections, and if so holds below it.
func (c *connections) explains(s *sample) bool {
	if s.sent < c.incidentAt {
		return true // the same news
	}
	// Requests that leave together arrive in any order, so one of the first to leave may be the one too many.
	if max(s.load, s.inFlight) <= c.safe || c.passed >= passedByChance {
		return false
	}
	c.beside = 0
	c.incidentAt, c.passed, c.probing, c.closed = s.at, 0, false, true
	c.probeAt = s.at + max(holdShare*(s.at-c.since), shortestHold/2)
	return true
}

func (c *connections) succeeded(s *sample) {
	c.probing, c.closed = s.at >= c.probeAt, c.closed && s.sent < c.incidentAt
	if s.sent < c.incidentAt { // it was under way beside the one refused
		if s.at-c.incidentAt > nearlyDone*s.latency {
			c.beside++
			c.safe = max(c.safe, c.beside)
		}
		return
	}
	if s.load <= c.safe {
		return
	}
	if c.passed++; c.passed == passedForSure {
		c.safe, c.passed = c.safe+1, 0
	}
}

func (c *connections) allowed() int {
	switch {
	case c.closed && c.incidentAt == c.since:
		return 1 // it may be a window that has closed, which would refuse them all
	case c.probing:
		return c.safe + 1
	}
	return c.safe
}
