package adaptive

import (
	"math"

	"github.com/autothrottle/autothrottle/internal/pace/health"
)

// refusals learns a limit from refusals: on connections, or else on the rate.
type refusals struct {
	// At most one of these is set, and neither until the server refuses.
	connections *connections
	limit       *limit
	// suspected is the limit that the latest refusals would teach, until the next success.
	suspected *limit
	before    *refusals // as they were when refusals were last upheld

	served       tally // since the latest silence, or since a limit was forgotten
	strays       strays
	mostAdmitted int // in flight at once
}

// terms are what a limit needs to know of the rest of the policy.
type terms struct {
	politeness  Politeness
	lowestRate  float64 // the rate at MaxDelay
	refusedRate float64 // the one that drew the first refusal
}

// recount begins afresh after a silence: a run with one in it proves too little.
func (r *refusals) recount(now float64) {
	r.served = tally{since: now}
	if r.suspected == nil {
		r.strays.endTrial()
	}
	if r.limit != nil && r.limit.unbroken == 0 { // or the silence was our pause
		r.limit.recount(now)
	}
}

// review keeps or takes back what the latest refusals have taught.
func (r *refusals) review(s *sample, f *health.Advice) {
	if before := r.before; f.Retracted && before != nil {
		served := r.served
		r.forget(s.at)
		r.served, r.strays.score = served, 0
		if r.limit, r.connections = before.limit, before.connections; r.limit != nil {
			r.limit.reopen(s.at)
		}
	}
	if f.Retracted || f.Upheld {
		r.before = nil
	}
}

// refused learns from a refusal, unless it is a stray.
func (r *refusals) refused(s *sample, o *Outcome, t terms) bool {
	probing := r.limit != nil && r.limit.probe.begun() // if its refusals were excused, it would climb on
	if o.Shut && r.strays.known() {
		r.strays.score = 0 // this is something else, and they will go on after it
	} else if r.strays.count(s.at, o.Wait.Seconds()) && !probing {
		return false
	}
	if r.before == nil {
		r.before = &refusals{limit: clone(r.limit), connections: clone(r.connections)}
	}
	if r.suspected != nil {
		r.suspect(s, o, r.suspected)
		return true
	}
	if r.limit == nil {
		t.refusedRate = r.finalRate(s.sent, t.refusedRate)
		if r.connections == nil {
			r.connections = &connections{safe: max(r.mostAdmitted, 1), since: s.at, refusedRate: t.refusedRate}
		}
		if r.connections.explains(s) {
			return true
		}
		if r.served.count < fewServed { // that was a rate limit too, and met at a better pace
			t.refusedRate = r.connections.refusedRate
		}
		r.connections = nil
		r.suspect(s, o, &limit{terms: t, cycle: r.served})
		return true
	}
	r.limit.refused(s, o.Wait.Seconds(), o.Kind)
	return true
}

// suspect shows a refusal to l, which takes effect only if this is no stray. Kinds
// other than an outright refusal have had health's own trial.
func (r *refusals) suspect(s *sample, o *Outcome, l *limit) {
	l.refused(s, o.Wait.Seconds(), o.Kind)
	// An ordered wait spoils the trial's measure of the rate, the more so the harder we were pushing.
	ordered := o.Wait.Seconds() > longPause || o.Wait > 0 && !o.Unqueued && r.strays.refusals == 0
	if r.strays.dense() || r.strays.known() || ordered || !o.Kind.Refusal() {
		r.limit, r.suspected, l.strays = l, nil, r.strays.seen()
		r.strays.endTrial()
	} else if r.suspected == nil {
		r.suspected = l
		r.strays.try(s, l.refusedRate)
	}
}

// finalRate is the rate at the end of a run that may have been speeding up, and
// then had this much allowed.
func (r *refusals) finalRate(now, allowed float64) float64 {
	run := r.served.until(now)
	if run.count < leastRun {
		return guessedRate
	}
	// A short run shows only the burst, which is commonly about a second's worth.
	mean := run.count / run.length
	return min(mean*math.Sqrt(min(max(allowed/mean, 1), 4)), run.count)
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (r *refusals) succeeded(s *sample, maxConcurrency int, t terms) {
	if c := r.connections; c != nil && c.closed && s.sent >= c.incidentAt {
		r.served = tally{since: s.sent}
	}
	r.served.count++
	if !s.suspect {
		r.mostAdmitted = max(r.mostAdmitted, s.load)
	}
	if l := r.suspected; l != nil && s.sent < l.knownAt {
		l.succeeded(s)
	} else {
		r.suspected = nil
	}
	if rate := r.strays.succeeded(s); rate > 0 {
		r.connections, r.suspected, r.limit = nil, nil, resumeLimit(s.at, rate, t)
		r.limit.since, r.limit.strays, r.limit.onTrial = r.served.since, mostStrays-1, true // the quiet may have been luck
		r.limit.planProbe(s.at)
	}
	if c := r.connections; c != nil && !s.suspect {
		if c.succeeded(s); c.safe >= maxConcurrency {
			r.connections = nil
		}
	}
	switch l := r.limit; {
	case l == nil:
	case !l.succeeded(s):
		r.forget(s.at)
	case l.disproved():
		r.forget(s.at)
		r.strays.refusals, r.strays.served.count = l.between()
		r.before = nil
		r.strays.confirm(s.at)
	}
}

func (r *refusals) forget(now float64) {
	r.limit, r.suspected, r.connections, r.served = nil, nil, nil, tally{since: now}
	r.strays.endTrial()
}
