package quota

import (
	"net/http"
	"strconv"
	"testing"
	"time"
)

// A step is a request that leaves at its turn, and is answered at once.
type step struct {
	path string
	cost float64
	// waits is how long it must wait for that turn.
	waits time.Duration
	// What its answer states, unless limit is zero.
	left, limit int
	reset       time.Duration
	resource    string
	retryAfter  time.Duration // if set, it is refused
	explained   bool
}

const s = time.Second

func TestTurns(t *testing.T) {
	for _, c := range []struct {
		name     string
		declared []Declared
		atOnce   bool
		steps    []step
	}{
		{name: "what is left is spent, and then the reset is awaited", steps: []step{
			{left: 1, limit: 3, reset: 30 * s},
			{left: 0, limit: 3, reset: 30 * s},
			{waits: 30 * s, left: 2, limit: 3, reset: 30 * s},
			{},
		}},
		{name: "the second half of a long quota is spread until its reset", steps: []step{
			{left: 60, limit: 100, reset: 1000 * s},
			{left: 49, limit: 100, reset: 1000 * s},
			{waits: 20 * s},
		}},
		{name: "unless it is to be spent at once", atOnce: true, steps: []step{
			{left: 49, limit: 100, reset: 1000 * s},
			{},
		}},
		{name: "Retry-After beats the reset", steps: []step{
			{left: 1, limit: 3, reset: 30 * s},
			{left: 0, limit: 3, reset: 30 * s, retryAfter: 4 * s, explained: true},
			{waits: 4 * s},
		}},
		{name: "a refusal with quota to spare is not the quota's doing", steps: []step{
			{left: 9, limit: 10, reset: 30 * s},
			{left: 8, limit: 10, reset: 30 * s, retryAfter: s},
		}},
		{name: "an empty resource holds only its own paths", steps: []step{
			{path: "/repos/a", left: 4000, limit: 5000, reset: 3000 * s, resource: "core"},
			{path: "/search/issues", left: 0, limit: 30, reset: 40 * s, resource: "search"},
			{path: "/repos/b", left: 3999, limit: 5000, reset: 3000 * s, resource: "core"},
			{path: "/search/users", waits: 40 * s},
		}},
		{name: "a declared quota holds in every stretch, with a margin", declared: []Declared{{Limit: 2, Per: 32 * s}}, steps: []step{
			{}, {}, {waits: 33 * s}, {}, {waits: 33 * s},
		}},
		{name: "a request waits until its cost fits", declared: []Declared{{Limit: 100, Per: 32 * s, Cost: true}}, steps: []step{
			{cost: 60}, {cost: 40}, {cost: 1, waits: 33 * s}, {cost: 99},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var l Ledger
			l.Declare(c.declared)
			now := time.Unix(1e9, 0)
			for i, step := range c.steps {
				r := Request{Path: step.path, Cost: step.cost, Resource: l.Resource(step.path)}
				shared, own := l.Turn(r, Pacing{AtOnce: c.atOnce, MaxGap: time.Minute})
				turn := later(now, later(shared.At, own.At))
				if got := turn.Sub(now); got != step.waits || shared.Full || own.Full {
					t.Fatalf("request %d waits %v, not %v", i, got, step.waits)
				}
				now = turn
				l.Take(r, now)
				l.Settle(r)
				refused := step.retryAfter > 0
				found := l.Observe(&Answer{Request: r, Sent: now, Time: now, Header: step.header(), Served: !refused, Refused: refused, Wait: step.retryAfter})
				if found.Explained != step.explained {
					t.Errorf("request %d: %+v", i, found)
				}
			}
		})
	}
}

func (s step) header() http.Header {
	if s.limit == 0 {
		return nil
	}
	return http.Header{
		"X-Ratelimit-Remaining": {strconv.Itoa(s.left)}, "X-Ratelimit-Limit": {strconv.Itoa(s.limit)},
		"X-Ratelimit-Reset": {s.reset.String()}, "X-Ratelimit-Resource": {s.resource},
	}
}

func TestRequestsInFlightCountAgainstWhatIsLeft(t *testing.T) {
	var l Ledger
	now := time.Unix(1e9, 0)
	l.Observe(&Answer{Sent: now, Time: now, Served: true, Header: step{left: 2, limit: 3, reset: 30 * s}.header()})
	for i, full := range []bool{false, false, true} {
		if turn, _ := l.Turn(Request{}, Pacing{}); turn.Full != full {
			t.Errorf("request %d: %+v", i, turn)
		}
		l.Take(Request{}, now)
	}
}

func TestACostThatCanNeverFitAndOneThatIsCorrected(t *testing.T) {
	var l Ledger
	now := time.Unix(1e9, 0)
	l.Declare([]Declared{{Limit: 100, Per: time.Minute, Cost: true}})
	if limit, exceeds := l.Exceeds(Request{Cost: 101}, now); !exceeds || limit != 100 {
		t.Errorf("a limit of %v; exceeded: %v", limit, exceeds)
	}
	l.Take(Request{Cost: 100}, now)
	l.Correct(now, -30)
	if !l.SpentUntil(Request{Cost: 30}).IsZero() || l.SpentUntil(Request{Cost: 31}).IsZero() {
		t.Error("a correction of 30 did not free just that")
	}
}
