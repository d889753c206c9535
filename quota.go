package autothrottle

import "time"

// A quota spends what rate-limit headers allow, and nothing more.
type quota struct {
	remaining int       // as last stated, less the answers since that stated nothing
	largest   int       // the most ever stated, which stands in for the limit
	statedAt  time.Time // when remaining was stated
	resetAt   time.Time
	// margin is added to each reset, once the server has been caught rounding it down.
	margin time.Duration
}

// A reset further off than this is approached evenly rather than with a burst
// and a long silence.
const distantReset = time.Minute

func (q *quota) state(o *Observation, a allowance) {
	if a.remaining == 0 && refused(&o.Outcome) && !q.resetAt.IsZero() && !o.Sent.Before(q.resetAt) {
		q.margin = time.Second
	}
	// Answers to overlapping requests arrive in any order; the lowest count is the latest.
	if o.Sent.Before(q.statedAt) && a.remaining >= q.remaining {
		return
	}
	if a.reset == 0 {
		a.reset = time.Second // "now" in whole seconds is any time within one
	}
	q.remaining, q.largest = a.remaining, max(q.largest, a.remaining)
	q.statedAt, q.resetAt = o.Time, o.Time.Add(a.reset+q.margin)
}

// due returns when the quota lets the next request leave. If probing, the
// allowance after that time is unknown, and one request must go alone to ask.
func (q *quota) due(lastSent time.Time, unanswered int, maxGap time.Duration) (at time.Time, probing bool) {
	left := q.remaining - unanswered
	if left <= 0 {
		return q.resetAt, true
	}
	// The first half is free, so that a short job is not slowed for nothing.
	if rest := q.resetAt.Sub(lastSent); rest > distantReset && left <= q.largest/2 {
		return lastSent.Add(min(rest/time.Duration(left+1), maxGap)), false
	}
	return time.Time{}, false
}
