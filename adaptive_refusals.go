package autothrottle

import "net/http"

// refusals works out what a server's refusals mean: a limit on connections or
// on the rate, an outage, one broken URL, or nothing at all.
type refusals struct {
	// At most one of these is set, and neither until the server refuses.
	connections *connections
	limit       *limit

	served       tally   // since the latest silence, or since a limit was forgotten
	straysUntil  float32 // until then, a bare 503 is an error like any other
	outageUntil  float32 // until then, a second spell of 503s is not an outage
	mostAdmitted int32   // in flight at once
}

// terms are what a limit needs to know of the rest of the policy.
type terms struct {
	politeness Politeness
	lowestRate float64 // the rate at MaxDelay
	lastRate   float64 // of the latest few responses
}

// A tally counts successes from a point in time.
type tally struct{ since, count float64 }

func (t tally) rate(now float64) float64 { return t.count / max(now-t.since, 1e-3) }

// A finding that 503s were no limit is trusted for so many seconds.
const strayTime, outageTime = 600, 900

// recount begins afresh after a silence: a run with one in it proves too little.
func (r *refusals) recount(now float64) {
	r.served = tally{since: now}
	if r.limit != nil {
		r.limit.recount(now)
	}
}

func isBare503(o *Observation) bool {
	return o.Status == http.StatusServiceUnavailable && o.RetryAfter <= 0 && o.Header["Retry-After"] == nil
}

func (r *refusals) counts(s sample, o *Observation) bool {
	return refused(&o.Outcome) && (!isBare503(o) || s.at >= float64(r.straysUntil))
}

// refused learns from a refusal. If again, its path failed last time too.
func (r *refusals) refused(s sample, o *Observation, again bool, t terms) {
	path := hashText(s.path)
	closed := r.limit != nil && r.limit.unbroken > 0 || r.connections != nil && r.connections.closed
	if again && !closed {
		// Others have succeeded since, so this is one broken URL.
		if r.limit != nil && r.limit.onlyPath == path {
			r.forget(s.at)
		}
		return
	}
	if r.limit == nil {
		if r.connections == nil {
			r.connections = &connections{safe: max(int(r.mostAdmitted), 1), since: s.at}
		}
		if r.connections.explains(s) {
			return
		}
		r.connections, r.limit = nil, &limit{terms: t, onlyPath: path}
	}
	if r.limit.onlyPath != path {
		r.limit.onlyPath = 0
	}
	ordered := max(o.RetryAfter, readRetryAfter(o.Header, o.Time))
	r.limit.refused(s, r.served, ordered.Seconds(), isBare503(o))
	if r.limit.disproved() {
		r.forget(s.at)
		r.straysUntil = float32(s.at + strayTime)
	}
}

func (r *refusals) succeeded(s sample, maxConcurrency int) {
	r.served.count++
	r.mostAdmitted = max(r.mostAdmitted, int32(s.load))
	if c := r.connections; c != nil {
		if c.succeeded(s); c.safe >= maxConcurrency {
			r.connections = nil
		}
	}
	if r.limit != nil && !r.limit.succeeded(s) {
		r.forget(s.at)
	}
}

// wasOutage drops a limit that rests on nothing but a spell of 503s, when the
// success s ends it. A second spell soon after is taken for a fixed window.
func (r *refusals) wasOutage(s sample) bool {
	if r.limit == nil || !r.limit.looksLikeOutage() || s.sent < r.limit.incidentAt || s.at < float64(r.outageUntil) {
		return false
	}
	r.outageUntil = float32(s.at + outageTime)
	r.forget(s.at)
	return true
}

func (r *refusals) forget(now float64) {
	r.limit, r.connections, r.served = nil, nil, tally{since: now}
}
