package autothrottle

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/adaptive"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// A Permit lets one request leave, and holds its place in flight until it is
// released. Use it from one goroutine at a time, and keep one copy only. The
// methods of a zero or released Permit do nothing.
type Permit struct {
	throttle *Throttle
	slot     *slot // nil once released
	ceiling  *slot
	request  quota.Request
	charge   *charge // nil without a cost
	pass     Pass
	ctx      context.Context // nil from TryAcquire
	tries    *health.Request // set by one who may ask again
	number   uint64          // among the slot's requests, from 1
	sent     time.Time
	waited   time.Duration
	ahead    int
	exempt   bool
	reported bool
	parked   bool

	inBurst, connecting bool
}

// Track makes the coming report leave its advice on asking again in r. It is for
// this module's own clients, such as the crawler; others use [RetryTransport].
func (p *Permit) Track(r *health.Request) { p.tries = r }

// Report tells the slot what became of the request, and returns its decision.
// Only the first report counts; one that is ignored returns the zero Decision.
func (p *Permit) Report(o Outcome) (d Decision) {
	p.report(&o, &d, false)
	return d
}

// Done reports the outcome and releases the permit.
func (p *Permit) Done(o Outcome) {
	p.report(&o, nil, true)
	p.Release()
}

// Release frees the request's place in flight. Without a report before it, the
// policy learns nothing, which is right for work that was abandoned.
func (p *Permit) Release() {
	if s, t := p.slot, p.throttle; s != nil {
		t.mu.Lock()
		p.vacate()
		t.serve(s)
		t.mu.Unlock()
	}
	if p.pass != nil {
		p.pass.Release()
		p.pass = nil
	}
}

// received tells Adaptive of a body that has ended after its outcome was reported.
func (p *Permit) received(size int64, began time.Time, cached bool) {
	s, t := p.slot, p.throttle
	if s == nil || p.parked || p.exempt {
		return
	}
	o := adaptive.Outcome{Time: began, Transfer: time.Since(began), Size: size, Cached: cached, Ahead: p.ahead}
	t.mu.Lock()
	defer t.mu.Unlock()
	if o.InFlight = s.active(); s.adaptive != nil && !s.following && s.adaptive.policy.Received(&o) {
		s.setPace(s.policy.Pace())
	}
}

// park takes a reported request out of the policy's count, and leaves it in MaxConcurrency's.
func (p *Permit) park() {
	if s, t := p.slot, p.throttle; s != nil && !p.parked {
		t.mu.Lock()
		defer t.mu.Unlock()
		p.parked = true
		s.parked++
		t.serve(s)
	}
}

func (p *Permit) vacate() {
	p.stopConnecting()
	if !p.reported {
		p.settle(false)
	} else {
		p.slot.open--
	}
	if p.parked {
		p.slot.parked--
	}
	if p.ceiling != nil {
		p.ceiling.inFlight--
	}
	p.slot.inFlight--
	p.slot = nil
}

// report fills in d, unless that is nil.
func (p *Permit) report(outcome *Outcome, d *Decision, release bool) {
	if p.slot == nil || p.reported || outcome.Err != nil && errors.Is(outcome.Err, context.Canceled) {
		return
	}
	var o Observation // a literal would be built aside, and copied
	o.Outcome, o.Sent, o.Waited, o.Ahead = *outcome, p.sent, p.waited, p.ahead
	o.Exempt = o.Exempt || p.exempt
	o.complete()
	if judge := p.throttle.judge; judge != nil && o.Meaning == ByDefault {
		o.Meaning = judge(o.Outcome)
	}
	o.readBody()
	if d == nil && (p.pass != nil || p.throttle.onDecision != nil) {
		d = new(Decision)
	}
	if p.pass != nil {
		o.InFlight = p.pass.InFlight()
	}
	p.decide(&o, d, release)
	if p.pass != nil {
		p.pass.Report(*d)
	}
}

func (p *Permit) decide(o *Observation, d *Decision, release bool) {
	t, s := p.throttle, p.slot
	if t.onDecision != nil {
		t.deciding.Lock()
		defer t.deciding.Unlock()
		defer func() { t.onDecision(*d) }()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p.settle(o.Err == nil && !o.Refused())
	if p.pass == nil { // behind a gate, the slot also counts those who wait there
		if o.InFlight = s.active(); o.Refused() {
			o.InFlight += s.stall.stuck // they may hold the server's connections
		}
	}
	p.reported = true
	p.stopConnecting()
	s.open++
	if p.charge != nil && (o.Refused() || o.Meaning == Final) {
		p.charge.set(0) // no work was done
	}
	t.slots.touch(s, o.Time)
	old, attempt := s.pace, p.tries.Attempt()
	s.observe(o, p.request, asker{tries: p.tries, awaited: p.ctx != nil, hurried: o.Err != nil && p.ctx != nil && p.ctx.Err() != nil})
	if d != nil {
		if d.Context, d.Attempt = p.ctx, attempt; p.ctx == nil {
			d.Context = context.Background()
		}
		d.Key, d.Observation, d.Old, d.New = s.key, *o, old, s.pace
		d.Floor, _ = s.floor()
		d.PausedUntil, d.Reason = s.explain(o.Time)
	}
	if release {
		p.vacate()
	}
	t.serve(s)
}

// complete fills in what the caller left to the defaults.
func (o *Observation) complete() {
	if o.Time.IsZero() {
		o.Time = o.Sent.Add(time.Since(o.Sent)) // reads one clock, where time.Now reads two
	}
	if o.Latency <= 0 {
		o.Latency = max(o.Time.Sub(o.Sent), 0)
	}
	if o.Status == 0 && o.Err == nil {
		o.Status = http.StatusOK
	}
}
