// Package quota keeps one slot within its quotas: those that a server states in
// its headers, and those that the user declares. It has no clock and no lock.
package quota

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// A Request is what quotas need to know of a request.
type Request struct {
	Cost float64 // zero unless the caller declared one
	Path string  // empty if it is unknown
	// Resource names the separate quota that it counts against: see [Ledger.Resource].
	Resource string
}

// A load is a sum of requests.
type load struct{ requests, cost, uncosted float64 }

func (r Request) load() load {
	if r.Cost == 0 {
		return load{requests: 1, uncosted: 1}
	}
	return load{requests: 1, cost: r.Cost}
}

func (l load) plus(other load, sign float64) load {
	return load{l.requests + sign*other.requests, l.cost + sign*other.cost, l.uncosted + sign*other.uncosted}
}

// maxStated bounds what a server can make a slot remember, well above real use.
const maxStated = 32

// A Ledger holds the quotas of one slot. The zero value holds none.
type Ledger struct {
	stated   []*allowance
	declared []*window
	routes   routes
	heard    bool // an answer has come, and with it any quota that the server states
	lastSent time.Time

	// Requests that have left and are not answered: all of them, and those of each resource.
	unanswered load
	byResource map[string]load
}

// Take records a request that leaves. [Ledger.Settle] must follow.
func (l *Ledger) Take(r Request, now time.Time) {
	l.count(r, 1)
	l.lastSent = now
	for _, a := range l.stated {
		if a.covers(r) {
			a.lastSent = now
			a.record(r.load(), now)
		}
	}
	for _, w := range l.declared {
		w.take(w.amount(r), now)
	}
}

// Settle records that a request is answered or abandoned.
func (l *Ledger) Settle(r Request) { l.count(r, -1) }

func (l *Ledger) count(r Request, sign float64) {
	l.unanswered = l.unanswered.plus(r.load(), sign)
	if r.Resource == "" {
		return
	}
	sum := l.byResource[r.Resource].plus(r.load(), sign)
	if sum.requests == 0 {
		delete(l.byResource, r.Resource)
		return
	}
	if l.byResource == nil {
		l.byResource = map[string]load{}
	}
	l.byResource[r.Resource] = sum
}

// owed is the load in flight, which the server's latest statement of a may not include.
func (l *Ledger) owed(a *allowance) load {
	sum := l.unanswered
	for resource, other := range l.byResource {
		if a.Resource != "" && resource != a.Resource {
			sum = sum.plus(other, -1)
		}
	}
	return sum
}

// Correct adds change to the cost of a request that left at sent.
func (l *Ledger) Correct(sent time.Time, change float64) {
	for _, w := range l.declared {
		if w.Cost {
			w.correct(sent, change)
		}
	}
	for _, a := range l.stated {
		if a.Unit == ratelimit.Cost {
			a.history.change(sent, load{cost: change})
		}
		// A lower cost frees nothing until the server says so. A higher one is charged
		// here, unless the answer to a later request has already shown it.
		if a.Unit == ratelimit.Cost && change > 0 && !a.sent.After(sent) {
			a.Remaining -= change
		}
	}
}

// Pacing says how a stated quota is spent.
type Pacing struct {
	AtOnce bool          // do not spread one with a distant reset
	MaxGap time.Duration // the widest that it is spread
	// Patience is how long to wait for an answer that would show what is left. Zero means until it comes.
	Patience time.Duration
}

// blindGap spaces requests with a cost until the first answer. A few dozen at
// once could overdraw a quota that is not yet known several times over.
const blindGap = 100 * time.Millisecond

// A Turn says when quotas let a request leave.
type Turn struct {
	At   time.Time // zero means at once
	Full bool      // it must also wait for other requests to be answered
	// Unsure says that the answers which are still to come may bring At forward.
	Unsure bool
}

// Turn returns r's turn under the quotas that all requests share, and under its resource's own.
func (l *Ledger) Turn(r Request, p Pacing) (shared, own Turn) {
	for _, a := range l.stated {
		if !a.covers(r) {
			continue
		}
		turn, owed := &shared, l.owed(a)
		if a.Resource != "" {
			turn = &own
		}
		need, pending := a.need(r), a.amount(owed)
		at, alone := a.turn(need, pending, p)
		mayFit := a.Remaining >= need // the answers may show that it fits after all
		switch {
		case !alone || owed.requests == 0:
		case p.Patience > 0: // those in flight may hang, but what they spent comes back in time
			ask := a.lastSent.Add(max(p.Patience, a.timeFor(min(need+pending, a.size))))
			at, turn.Unsure = later(at, ask), turn.Unsure || mayFit || ask.After(at)
		case mayFit:
			turn.Full = true
			continue
		default:
			turn.Full = true
		}
		turn.Unsure = turn.Unsure || owed.requests > 0 && a.Remaining-pending < need && a.usesHistory()
		turn.At = later(turn.At, at)
	}
	blind := !l.heard && r.Cost > 0 && l.unanswered.cost > 0
	for _, w := range l.declared {
		shared.At, blind = later(shared.At, w.turn(w.amount(r))), blind && !w.Cost
	}
	if blind {
		shared.At = later(shared.At, l.lastSent.Add(blindGap))
	}
	return shared, own
}

// EmptyUntil returns the end of the wait, if a quota that the server states has too little left for r.
func (l *Ledger) EmptyUntil(r Request) (until time.Time) {
	for _, a := range l.stated {
		if need := a.need(r); a.covers(r) && a.Remaining < need {
			at, _ := a.turn(need, 0, Pacing{})
			until = later(until, at)
		}
	}
	return until
}

// SpentUntil returns the end of the wait, if a declared quota has too little left for r.
func (l *Ledger) SpentUntil(r Request) (until time.Time) {
	for _, w := range l.declared {
		until = later(until, w.turn(w.amount(r)))
	}
	return until
}

// A limit that was stated longer ago than this, after its reset, may have been raised.
const limitLife = time.Minute

// Exceeds returns a limit that r's cost alone is above, if there is one.
func (l *Ledger) Exceeds(r Request, now time.Time) (limit float64, exceeds bool) {
	for _, w := range l.declared {
		if w.Cost && r.Cost > float64(w.Limit) {
			return float64(w.Limit), true
		}
	}
	for _, a := range l.stated {
		if a.Unit == ratelimit.Cost && a.Limit > 0 && r.Cost > a.Limit && now.Sub(a.resetAt) < limitLife {
			return a.Limit, true
		}
	}
	return 0, false
}

// Remaining returns the fewest requests that the server allows, or -1 if it
// states none. Of separate quotas, only the main one counts.
func (l *Ledger) Remaining() int {
	fewest, main := -1, Request{Resource: cmp.Or(l.Resource(""), ratelimit.DefaultResource)}
	for _, a := range l.stated {
		n := int(min(max(a.Remaining, 0), 1<<31-1))
		if a.Unit == ratelimit.Requests && a.covers(main) && (fewest < 0 || n < fewest) {
			fewest = n
		}
	}
	return fewest
}

// CountsTokens reports whether the server states a quota on cost.
func (l *Ledger) CountsTokens() bool {
	return slices.ContainsFunc(l.stated, func(a *allowance) bool { return a.Unit == ratelimit.Cost })
}

// Holds reports whether forgetting the ledger at now could overspend a quota.
func (l *Ledger) Holds(now time.Time) bool {
	return slices.ContainsFunc(l.stated, func(a *allowance) bool { return a.resetAt.After(now) }) ||
		slices.ContainsFunc(l.declared, func(w *window) bool { return w.turn(float64(w.Limit)).After(now) })
}

// An Answer is a response to a request that has been settled.
type Answer struct {
	Request
	Sent, Time      time.Time
	Header          http.Header
	Served, Refused bool          // an error of another kind is neither
	Wait            time.Duration // what Retry-After orders
}

// An Effect is what quotas make of an answer.
type Effect struct {
	// Stated says that the answer stated an allowance.
	Stated bool
	// Explained says that it was refused because a quota ran out: one that we already keep
	// to, or one that other requests may not need. The host's pace was not the cause.
	Explained bool
	// Separate says that this quota is a resource's own, and so is any ordered wait.
	Separate bool
}

// Observe takes up the allowances that an answer states.
func (l *Ledger) Observe(o *Answer) (f Effect) {
	l.heard = true
	if o.Header == nil || ratelimit.Aged(o.Header) {
		return f
	}
	var room [4]ratelimit.Allowance
	statements := ratelimit.AppendAllowances(room[:0], o.Header, o.Time)
	for _, s := range statements {
		if s.Resource != "" {
			l.routes.learn(o.Path, s.Resource)
			o.Resource = s.Resource
		}
	}
	// A quota that goes unmentioned lapses at its reset.
	l.stated = slices.DeleteFunc(l.stated, func(a *allowance) bool {
		if !a.covers(o.Request) || slices.ContainsFunc(statements, a.is) {
			return false
		}
		a.omitted(o)
		return !o.Sent.Before(a.resetAt)
	})
	for _, s := range statements {
		a := l.allowance(s)
		followed := a.served
		a.state(s, o, a.amount(l.owed(a)))
		if a.history == nil { // the history is new, so it lacks the requests that have already left
			a.record(o.load(), o.Sent)
			a.record(l.owed(a), l.lastSent)
		}
		f.Stated, a.served = true, !o.Refused
		if o.Refused && s.Remaining < a.need(o.Request) {
			f.Separate = f.Separate || s.Resource != ""
			f.Explained = f.Explained || f.Separate || s.Unit != ratelimit.Requests || followed
		}
	}
	return f
}

func (l *Ledger) allowance(s ratelimit.Allowance) *allowance {
	for _, a := range l.stated {
		if a.is(s) {
			return a
		}
	}
	if len(l.stated) == maxStated {
		l.stated = slices.Delete(l.stated, 0, 1)
	}
	a := &allowance{Allowance: s}
	l.stated = append(l.stated, a)
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
