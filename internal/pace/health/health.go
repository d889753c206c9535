// Package health says what a host's answers add up to, and so when the host, and
// each URL on it, is asked again. It has no clock and no lock.
//
// Here an answer is a response that is neither a refusal nor a failure. Requests that
// draw none, one after another, are a spell. Each attempt in a spell is followed by a
// longer pause, and any answer ends it. What the spell means is decided by what comes next:
//
//	a refused URL is served later       the host is limited
//	other URLs are served, and it isn't that URL is bad
//	nothing is served for a minute      the host has blocked us, or is down
//
// A policy hears of each refusal at once, and is told later if it was no limit.
//
// A suspect is a response that may or may not be a limit, such as a bare 403. A control
// is a request for a URL that was served before: if it fails too, the cause is the host.
package health

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// An Event is one request and what came of it.
type Event struct {
	Kind     outcome.Kind
	Path     string
	Sent, At time.Time
	Wait     time.Duration // that the server has ordered
	Redirect bool          // the answer only points elsewhere
	Err      error         // why no answer came
	// Declined says that the server did no work for the request, as with a 429.
	Declined bool
	// Awaited says that callers wait for this host, who need to know soon when it is back.
	Awaited bool
	// Crowded says that some are waiting now.
	Crowded bool
	// AtLimit says that the policy has learned a rate limit.
	AtLimit bool
}

// countsAs is what a policy should take an answer for, if nothing else is known of it.
func countsAs(k outcome.Kind) outcome.Kind {
	switch {
	case k.Refusal(), k == outcome.Challenged:
		return outcome.Refused
	case k == outcome.Served, k == outcome.Own, k == outcome.Forbidden:
		return outcome.Served
	}
	return outcome.Failed
}

// A State is what a host's answers add up to.
type State uint8

// The states.
const (
	Healthy State = iota
	Testing       // a pause will show whether a signal is a limit
	Limited       // it is refusing
	Blocked       // it turns away even what it used to serve
	Down
)

// A Host is the health of one slot. The zero value is healthy.
type Host struct {
	answers    int
	since      time.Time  // when the first answer came
	lastServed string     // the path of the latest page served; empty if there has been none
	served     patternSet // a sample of what callers have asked for
	*trouble              // nil until something goes wrong, which on most hosts is never
}

type trouble struct {
	spell   spell
	state   State
	silence time.Duration // the pause after which the host last reopened, which is tried sooner next time

	// density rises by one with each new URL that is turned away, and drains with each answer.
	density    float64
	unbroken   int          // suspects since the last answer
	runBegan   string       // the path of the first of those
	byRedirect outcome.Kind // what a redirect has led to since the last answer; Served if none led to a refusal

	upheldAt     time.Time // when a repeat that was served last proved a suspect to be a limit
	answeredFrom time.Time // when the latest request left that has been answered

	heard     bool      // the policy has been told of refusals, and not told to take them back
	proven    bool      // a refused URL was served later, so the host has a limit
	somePages bool      // a URL keeps being refused while others are served, so refusals are blamed on their URLs
	outageEnd time.Time // when the last spell ended that was taken for an outage, and not a limit

	// A server with a full queue fails new requests while it answers older ones. It
	// is not taken to be down before its next answer is due.
	busyUntil time.Time

	signals   [outcome.Stalled + 1]signal // by kind
	paths     map[string]*urlTrouble      // for events that come without a Request
	scratch   Request                     // stands in for the Request of those events
	endpoints endpoints

	lone         int     // spells in a row that were a single refusal
	retriesSpent float64 // from the reserve that callers share
}

const (
	// Signals are dense from three in a row, or about one answer in seven. Fewer
	// are the faults that every site has.
	dense, drain = 3, 0.17

	// A URL that is turned away again this often, each time after others were
	// served, is turned away for its own sake.
	ownRefusals = 2

	maxPaths = 64
)

// State returns what the answers so far add up to.
func (h *Host) State() State {
	if h.trouble == nil {
		return Healthy
	}
	return h.state
}

// Probing reports whether only one request at a time should be in flight.
func (h *Host) Probing() bool {
	return h.trouble != nil && (h.state == Testing || h.state == Down || h.unavailable() || h.spell.attempts > 0 && h.spell.kind.Suspect() && h.state != Healthy)
}

// Observe takes in an event, and says what to do about it. If r is not nil, the
// advice is also left in r. No pause is longer than maxPause.
func (h *Host) Observe(e *Event, r *Request, maxPause time.Duration) Advice {
	advice := Advice{Kind: e.Kind, CountsAs: countsAs(e.Kind), Wait: e.Wait}
	if r != nil && e.Redirect && !r.Redirected {
		r.began = e.Sent
	}
	if h.trouble == nil && (e.Kind == outcome.Served || e.Kind == outcome.Own) {
		h.count(e)
	} else {
		if h.trouble == nil {
			h.trouble = new(trouble)
		}
		c := advisor{Host: h, Event: *e, Advice: advice, r: r, maxPause: maxPause}
		if c.advise(); c.r.Unsafe {
			c.withhold(e)
		}
		if c.Do == Again {
			c.r.began = time.Time{} // a repeat of this hop alone is new
		}
		advice = c.Advice
	}
	if r != nil {
		r.Advice = advice
	}
	return advice
}

func (h *Host) count(e *Event) {
	if h.answers++; h.answers == 1 {
		h.since = e.At
	}
	if e.Kind == outcome.Served && !e.Redirect && e.Path != robotsPath {
		h.lastServed = e.Path
		if e.Awaited && (h.answers < 256 || h.answers%13 == 0) {
			h.served.add(e.Path)
		}
	}
}

// An advisor gathers what is needed to work out the advice on one event.
type advisor struct {
	*Host
	Event
	Advice
	r        *Request
	m        *urlTrouble
	followed bool // somebody will act on r's advice
	maxPause time.Duration
}

func (c *advisor) advise() {
	kind := c.Event.Kind
	if c.followed = c.r != nil; !c.followed {
		c.scratch = Request{}
		c.r = &c.scratch
	}
	if kind == outcome.Served || kind == outcome.Own {
		c.answered()
		return
	}
	c.recall()
	if c.onOwnEndpoint() {
		return
	}
	defer c.waitOut(c.m.failures)
	if c.r.Redirected && (kind.Refusal() || kind == outcome.Forbidden || kind == outcome.Challenged) {
		c.byRedirect = kind
	}
	if c.r.Redirected && !c.r.began.IsZero() && c.r.began.Before(c.spell.latest) {
		// The refusal dates from the redirect that led here, and the pause for that time has been taken.
		c.Sent = c.r.began
		defer func() { c.CountsAs = outcome.Ignored }()
	}
	switch s := &c.signals[kind]; {
	case kind.Refusal(), kind == outcome.Challenged && !c.followed:
		c.refused()
	case kind == outcome.Challenged, kind.Suspect() && c.followed && !c.r.AtFaceValue:
		c.suspect(s)
	case kind == outcome.Forbidden && s.belief == aLimit:
		c.CountsAs = outcome.Refused
		c.refused()
		c.Do = Accept
	default:
		c.faceValue()
	}
}

// recall finds what is known of the URL, and notes that it is in trouble again.
func (c *advisor) recall() {
	if c.m = &c.r.urlTrouble; !c.followed && c.Path != "" {
		if known := c.paths[c.Path]; known != nil {
			c.m = known
		} else {
			if c.paths == nil || len(c.paths) == maxPaths {
				c.paths = map[string]*urlTrouble{}
			}
			c.m = new(urlTrouble)
			c.paths[c.Path] = c.m
		}
	}
	if c.m.troubles++; c.m.troubles == 1 {
		c.m.first = c.At
	} else if c.answers > c.m.answersBefore {
		c.m.passedOver++
	}
	c.m.answersBefore = c.answers
}

func (c *advisor) answered() {
	if c.Redirect && c.byRedirect != outcome.Served { // redirects have led to refusals here, so this one is no sign of health
		if c.CountsAs = outcome.Ignored; c.r.Control && !c.byRedirect.Refusal() && !c.signals[c.byRedirect].rested {
			c.uphold(&c.signals[c.byRedirect]) // the control used to be served with no redirect, so we are being turned away
		}
		return
	}
	if c.servesOnlyControl() {
		c.CountsAs, c.Failing = outcome.Ignored, c.spell.manyURLs
		return
	}
	if c.density = max(c.density-drain, 0); c.Sent.After(c.answeredFrom) {
		c.answeredFrom = c.Sent
	}
	c.retriesSpent = max(c.retriesSpent-retriesPerAnswer, 0)
	c.endpoints.answered(c.Path)
	if c.Sent.Before(c.spell.latest) {
		c.shortenSpell()
		c.busyUntil = c.At.Add(min(c.At.Sub(c.Sent), firstProbe))
		return
	}
	c.count(&c.Event)
	c.unbroken, c.byRedirect = 0, outcome.Served
	if c.r.Control {
		c.controlServed()
	}
	c.endSpell()
	if c.m = &c.r.urlTrouble; !c.followed {
		if c.m = c.paths[c.Path]; c.m == nil {
			return
		}
		delete(c.paths, c.Path)
	}
	if c.Redirect || !c.m.first.After(c.outageEnd) {
		return
	}
	if c.m.refusals > 0 {
		c.proven, c.somePages, c.Upheld = true, false, c.m.doubted == outcome.Served
	}
	// A 403 or a challenge that has gone away was a limit. A dropped connection or a late 500
	// goes away by itself, so it counts only if there were enough to be taken for refusals.
	if k := c.m.doubted; k == outcome.Forbidden || k == outcome.Challenged || k != outcome.Served && c.m.refusals > 0 {
		// Only a URL that was turned away after the last such proof is new proof. An older one
		// would also confirm the cuts made since, which pages that are always forbidden may have caused.
		if c.Upheld = c.m.first.After(c.upheldAt); c.Upheld {
			c.upheldAt = c.At
		}
		c.uphold(&c.signals[k])
	}
}

// refused takes a refusal that the server has made outright.
func (c *advisor) refused() {
	if c.m.refusals++; c.m.refusals == 1 {
		if c.density++; c.density >= dense {
			c.somePages = false
		}
	}
	if c.m.passedOver >= ownRefusals && !c.proven && !c.somePages {
		c.somePages = true
		c.retract()
	}
	if c.somePages || c.m.passedOver > 0 && !c.spell.manyURLs {
		c.CountsAs = outcome.Ignored // if the host has a limit, the refusals of other URLs will show it
	}
	if c.attempt() {
		c.pause(Limited, c.backoff())
	}
	c.adviseRefused()
	c.spareOthers()
}

// faceValue takes an error for what it seems to be.
func (c *advisor) faceValue() {
	switch c.Event.Kind {
	case outcome.Unreachable, outcome.Dropped:
		c.unreachable()
	case outcome.Forbidden:
		return
	default:
		if !c.Sent.Before(c.spell.latest) {
			c.endSpell() // the server is there
		}
	}
	if c.m.passedOver > 0 && !c.spell.manyURLs {
		c.CountsAs = outcome.Ignored
	}
	c.retry()
}

// retract tells the policy to take back what it has learned from the latest refusals.
func (c *advisor) retract() { c.Retracted, c.heard = true, c.proven }
