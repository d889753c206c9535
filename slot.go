package autothrottle

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// A slot decides when the next request for one key may leave. It has no clock
// and no lock: its Throttle supplies both.
type slot struct {
	key       string
	home      string // the host whose settings it takes, if that is not its key
	settings  *Settings
	policy    Policy
	adaptive  *adaptivePolicy // the policy, or the one that it wraps; nil for any other
	pace      Pace
	following bool // the pace is another process's
	gated     bool // its requests also pass a [Gate]
	start     Pace // the policy's, before it had learned anything
	orders    orders
	health    health.Host
	burst     burst
	stall     stall

	inFlight int
	open     int // in flight and reported: their bodies have not been closed
	parked   int // in flight, but counted only against MaxConcurrency
	sent     uint64
	latency  time.Duration // of the latest answer
	usual    time.Duration // the mean latency of recent answers

	lastSent   time.Time
	connecting time.Duration // how long after lastSent the server saw a request
	jitter     float64       // the factor on the next gap, drawn once
	late       time.Duration // how far a coarse timer overshot the last gap
	askedAt    time.Time     // when TryAcquire first turned the next request away

	queue    queue
	waiting  int     // callers who need this slot, in its queue or another's
	ceilings []*slot // those that its requests have had to pass

	usedAt       time.Time
	older, newer *slot
}

// Timers fire up to about a millisecond late. Making that up on the next gap
// keeps delays of that order honest; a longer silence earns no credit.
const timerSlack = 2 * time.Millisecond

func newSlot(key string, settings *Settings) *slot {
	s := &slot{key: key, jitter: 1}
	s.configure(settings)
	return s
}

// configure gives the slot its settings. What it has learned under earlier ones carries over.
func (s *slot) configure(settings *Settings) {
	old, learned := s.policy, s.policy != nil && s.policy.Pace() != s.start
	was, given := s.adaptive, *settings
	given.made = new(*adaptivePolicy)
	s.settings, s.policy = settings, settings.Policy(given)
	if s.adaptive = *given.made; s.adaptive == nil {
		s.adaptive, _ = s.policy.(*adaptivePolicy)
	}
	s.start = s.policy.Pace()
	s.noticeModel()
	if s.adaptive != nil && was != nil && s.adaptive != was {
		s.adaptive.policy.Inherit(s.usedAt, was.policy)
	} else if learned {
		s.resume(s.usedAt, old.Pace())
	}
	if s.following {
		s.setPace(s.pace)
	} else {
		s.setPace(s.policy.Pace())
	}
	declared := make([]quota.Declared, len(settings.Quotas))
	for i, q := range settings.Quotas {
		declared[i] = quota.Declared(q)
	}
	s.orders.quotas.Declare(declared)
}

// resume has the policy carry on from a pace, if it can.
func (s *slot) resume(now time.Time, saved Pace) {
	if policy, ok := s.policy.(Resumer); ok {
		policy.Resume(now, saved)
	} else if s.adaptive != nil {
		s.adaptive.Resume(now, saved)
	}
}

// noticeModel stops Adaptive from steering by latency once the server states a
// token quota. A language model's latency follows the length of its answer, and
// that noise would sooner or later be taken for a queue.
func (s *slot) noticeModel() {
	if s.adaptive != nil && s.orders.quotas.CountsTokens() {
		s.adaptive.policy.IgnoreLatency()
	}
}

func (s *slot) setPace(p Pace) {
	p.Delay = min(max(p.Delay, s.settings.MinDelay), forever)
	if p.Concurrency <= 0 || p.Concurrency > s.settings.MaxConcurrency {
		p.Concurrency = s.settings.MaxConcurrency
	}
	s.pace = p
}

// floor is the gap that nothing undercuts, and who set it.
func (s *slot) floor() (gap time.Duration, reason string) {
	if s.settings.MaxRate > 0 {
		gap, reason = seconds(1/s.settings.MaxRate), "held at the maximum rate"
	}
	if s.orders.rate.Gap > gap {
		gap, reason = s.orders.rate.Gap, "held at the rate that the server states"
	}
	if d := max(s.orders.crawlDelay, s.settings.MinDelay); s.orders.crawlDelay > 0 && d > gap {
		gap, reason = d, "held by Crawl-delay"
	}
	return gap, reason
}

func (s *slot) jitteredDelay() time.Duration {
	return time.Duration(float64(s.pace.Delay) * s.jitter)
}

// active counts the requests in flight that are a load on the server.
func (s *slot) active() int { return s.inFlight - s.parked - s.stall.stuck }

// due returns the earliest time for the next request, quotas aside, and whether
// there is room for it in flight. The zero time means at once.
func (s *slot) due() (at time.Time, room bool) {
	at = s.orders.pausedUntil
	gap, _ := s.floor()
	if s.orders.crawlDelay > 0 {
		gap += s.connecting
	}
	delay := s.jitteredDelay()
	if gap = max(gap, delay-s.late, min(delay, s.settings.MinDelay)); gap > 0 && !s.lastSent.IsZero() {
		at = later(at, s.lastSent.Add(gap))
	}
	return at, s.hasRoom()
}

// hasRoom reports whether one more request may be in flight.
func (s *slot) hasRoom() bool {
	switch withStuck, stated := s.inFlight-s.parked, s.orders.rate.InFlight; {
	case s.inFlight >= s.settings.MaxConcurrency, stated > 0 && withStuck >= stated, s.active() >= s.pace.Concurrency:
		return false
	case withStuck >= s.pace.Concurrency && s.policy != Policy(s.adaptive): // another policy's number may be a cap
		return false
	}
	return (s.active() == 0 || !s.health.Probing()) && (s.awaited() == 0 || s.stall.rounds == 0)
}

// turn returns r's turn among all of the slot's requests, and under what holds only its resource or path.
func (s *slot) turn(r quota.Request) (shared, own quota.Turn) {
	shared, own = s.orders.quotas.Turn(r, quota.Pacing{AtOnce: s.settings.SpendAtOnce, MaxGap: s.settings.MaxDelay, Patience: s.patience()})
	if _, until := s.health.Held(r.Path); until.After(own.At) {
		own.At = until
	}
	at, room := s.due()
	return both(shared, quota.Turn{At: at, Full: !room}), own
}

func both(a, b quota.Turn) quota.Turn {
	return quota.Turn{At: later(a.At, b.At), Full: a.Full || b.Full, Unsure: a.Unsure || b.Unsure}
}

// turnAway returns an error if r can never fit, or must wait beyond MaxWait.
func (s *slot) turnAway(r quota.Request, now time.Time) error {
	if limit, exceeds := s.orders.quotas.Exceeds(r, now); exceeds {
		return &CostError{Key: s.key, Cost: int(r.Cost), Limit: int(limit)}
	}
	until, reason := s.orders.silentFor(r)
	if spent := s.orders.quotas.SpentUntil(r); spent.After(until) {
		until, reason = spent, "a declared quota is used up"
	}
	if _, held := s.health.Held(r.Path); held.After(until) {
		until, reason = held, "Retry-After for this path"
	}
	if gap := max(s.orders.crawlDelay, s.orders.rate.Gap); gap > s.settings.MaxWait && s.lastSent.Add(gap).After(until) {
		_, reason = s.floor()
		until = s.lastSent.Add(gap)
	}
	if until.IsZero() || until.Sub(now) <= s.settings.MaxWait {
		return nil
	}
	return &PausedError{Key: s.key, Until: until, Reason: strings.TrimPrefix(reason, "paused: ")}
}

// failFast returns an error if a caller should not wait for a host that is unavailable.
// Whoever comes when a probe is due is that probe, and the others wait briefly for its answer.
func (s *slot) failFast(path string, now time.Time) error {
	outage, known := s.health.Outage(path, now)
	if !known {
		return nil
	}
	next, _ := s.due()
	if s.active() > 0 && !next.After(now) && !now.Before(s.probeOverdue()) {
		next = now.Add(probeGrace)
	}
	if !next.After(now) || s.active() > 0 && now.Before(s.probeOverdue()) && !s.orders.pausedUntil.After(now) {
		return nil
	}
	return &UnavailableError{Key: s.key, Refusing: outage.Refusing, Since: outage.Since, RetryAt: next, Err: outage.Err}
}

const probeGrace = time.Second

// probeOverdue is when callers stop waiting for the answer to the probe in flight.
func (s *slot) probeOverdue() time.Time { return s.lastSent.Add(max(probeGrace, answerMargin*s.usual)) }

// send lets r leave; jitter is the factor for the gap after it.
func (s *slot) send(r quota.Request, now time.Time, jitter float64) {
	late := time.Duration(0)
	if delay := s.jitteredDelay(); delay > 0 && !s.lastSent.IsZero() {
		late = now.Sub(s.lastSent) - delay + s.late
	}
	if late < 0 || late > timerSlack {
		late = 0
	}
	s.lastSent, s.late, s.connecting, s.jitter = now, late, 0, jitter
	s.inFlight++
	s.sent++
	s.orders.quotas.Take(r, now)
}

// observe learns from the answer to r.
func (s *slot) observe(o *Observation, r quota.Request, by asker) {
	wait, explained := s.orders.observe(o, r)
	s.noticeModel()
	if o.Err == nil {
		// A new connection delays one arrival, which would shorten the gap that the server sees next.
		// A Crawl-delay is learned only after such a request, so this is kept without one too.
		s.connecting = max(s.connecting, o.Time.Sub(s.lastSent)-o.Latency)
	}
	if o.Err == nil && o.Status < http.StatusBadRequest { // errors come quickly
		s.usual = cmp.Or(s.usual, o.Latency)
		s.usual += (o.Latency - s.usual) / 8
	}
	s.latency = o.Latency
	if explained {
		by.tries.Repeat(o.declined())
	} else {
		advice := s.hear(o, by)
		if advice.PathOnly && r.Path != "" { // a request that comes with no path cannot be held by it
			wait = 0
		}
		s.teach(o, &advice)
	}
	if wait > 0 {
		s.orders.pause(o.Time.Add(wait), "paused: Retry-After")
	}
}

// explain names the strictest of the things that set the pace. A gate holds
// every request for a pause, so a separate quota must not be shown to it as one.
func (s *slot) explain(now time.Time) (pausedUntil time.Time, reason string) {
	if until, why := s.orders.silentUntil(!s.gated); !until.IsZero() && until.After(now) {
		return until, why
	}
	r := s.orders.anyRequest()
	if s.orders.quotas.SpentUntil(r).After(now) {
		return time.Time{}, "held by a declared quota"
	}
	if due, _ := s.due(); s.orders.quotas.Holds(now) {
		if turn := both(s.turn(r)); turn.At.After(later(due, now)) {
			return time.Time{}, "held by the rate-limit headers"
		}
	}
	if s.parked >= s.settings.MaxConcurrency {
		return time.Time{}, "full of response bodies that are still open"
	}
	if gap, why := s.floor(); gap > s.pace.Delay {
		return time.Time{}, why
	}
	return time.Time{}, s.pace.Reason
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
