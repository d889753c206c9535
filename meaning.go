package autothrottle

import (
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// A Meaning overrules what an outcome's status, header or error would say.
type Meaning int

// The meanings.
const (
	// ByDefault leaves it to the built-in rules.
	ByDefault Meaning = iota
	// Ordinary is an answer like any other. It causes no pause and no repeat.
	Ordinary
	// Refusal is taken as a 429 is.
	Refusal
	// Challenge is a firewall's test in place of the page.
	Challenge
	// Final is an error that waiting cannot cure, such as an account that is out of
	// credit. It is never repeated and slows nothing, though a Retry-After is obeyed.
	Final
)

// Refused reports whether the server turned the request away: with a 429, 430,
// 503 or 529, a challenge, HTTP/2's ENHANCE_YOUR_CALM, another error with
// Retry-After, or a 403 with a rate limit that is used up. In a [Decision], it is
// also true of a bare 403 or a dropped connection that the slot took for a refusal.
func (o Outcome) Refused() bool {
	kind := o.kind()
	return kind.Refusal() || kind == outcome.Challenged
}

func (o *Outcome) kind() outcome.Kind {
	switch {
	case o.Meaning == Refusal:
		return outcome.Refused
	case o.Meaning == Challenge:
		return outcome.Challenged
	case o.Meaning == Final, o.Meaning == Ordinary && (o.Err != nil || o.Status >= http.StatusBadRequest):
		return outcome.Own
	case o.Meaning == Ordinary, o.Status < http.StatusBadRequest && o.Err == nil && len(o.Header) == 0 && o.RetryAfter <= 0:
		return outcome.Served
	}
	ordered := o.RetryAfter > 0 || ratelimit.Lagged(o.Header) || o.Status == http.StatusForbidden && ratelimit.UsedUp(o.Header, o.Time)
	return outcome.Classify(outcome.Answer{Status: o.Status, Header: o.Header, Err: o.Err, Latency: o.Latency, Ordered: ordered})
}

// readBody turns what an error's body says into Meaning and RetryAfter, and lets the body go.
func (o *Outcome) readBody() {
	if o.Status >= http.StatusBadRequest && o.Meaning != Ordinary {
		o.RetryAfter = max(o.RetryAfter, ratelimit.WaitInBody(o.Status, o.Header, o.Body, o.Time))
		if o.Meaning == ByDefault && ratelimit.Final(o.Status, o.Header, o.Body) {
			o.Meaning = Final
		}
	}
	o.Body = nil
}

// declined reports whether the server has said that it did no work for the request.
func (o *Outcome) declined() bool {
	return o.Status == http.StatusTooManyRequests || o.Meaning == Refusal
}

// wait is how long the outcome tells its client to leave the host alone.
func (o *Outcome) wait() time.Duration {
	wait := min(o.RetryAfter, forever)
	switch {
	case o.Meaning == Refusal:
		named, _ := ratelimit.RetryAfter(o.Header, o.Time)
		wait = max(wait, named)
		fallthrough
	case o.Meaning != Ordinary:
		wait = max(wait, ratelimit.Wait(o.Status, o.Header, o.Time))
	}
	return wait
}

func (o *Observation) event() health.Event {
	e := health.Event{Kind: o.kind(), Path: o.Path, Sent: o.Sent, At: o.Time}
	if e.Kind == outcome.Served {
		e.Redirect = o.Status > http.StatusMultipleChoices && o.Status != http.StatusNotModified
	} else {
		e.Wait, e.Err, e.Declined = o.wait(), o.Err, o.declined()
	}
	return e
}

var pauseReasons = [...]string{
	health.Testing: "paused: to see whether this is a limit",
	health.Limited: "paused: backing off after a refusal",
	health.Down:    "paused: no answer, so one probe at a time",
}

// An asker is what a slot knows of who made a request.
type asker struct {
	tries   *health.Request // set by one who may ask again
	awaited bool            // a caller blocked for it, unlike a scheduler
	hurried bool            // its caller's own deadline ended it, which says nothing if that came sooner than answers do
}

// hear shows o to the slot's health, and begins the pause that this calls for.
func (s *slot) hear(o *Observation, by asker) health.Advice {
	e := o.event()
	e.Awaited, e.Crowded, e.AtLimit = by.awaited, s.waiting > 0, s.pace.Limit > 0
	if by.hurried && o.Latency < answerMargin*s.usual || o.Exempt && by.tries == nil && (e.Kind == outcome.Unreachable || e.Kind == outcome.Dropped) {
		return health.Advice{CountsAs: outcome.Ignored}
	}
	advice := s.health.Observe(&e, by.tries, min(s.settings.MaxDelay, s.settings.MaxWait))
	advice.Unqueued = by.awaited && o.Waited == 0
	if advice.Pause > 0 {
		s.orders.pause(o.Time.Add(advice.Pause), pauseReasons[s.health.State()])
	}
	if advice.Refused && e.Kind.Suspect() {
		o.Meaning = Refusal
	}
	return advice
}

// teach shows o to the policy.
func (s *slot) teach(o *Observation, advice *health.Advice) {
	switch inner := s.adaptive; {
	case s.following:
	case o.Exempt:
		if inner != nil && (advice.Upheld || advice.Retracted) {
			advice.CountsAs = outcome.Ignored
			inner.learn(o, advice)
			s.setPace(s.policy.Pace())
		}
	case inner == nil:
		s.setPace(s.policy.Observe(*o))
	case s.policy == Policy(inner):
		s.setPace(inner.learn(o, advice))
	default:
		inner.advise(o, advice)
		s.setPace(s.policy.Observe(*o))
		inner.slot.advised = false
	}
}
