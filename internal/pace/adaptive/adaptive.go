package adaptive

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A Policy chooses the pace of one slot: the stricter of what latency and refusals allow.
type Policy struct {
	minDelay, maxDelay time.Duration
	epoch              time.Time
	lastAt             float64 // of the latest sample

	window   window
	refusals refusals
	failures failures

	pace    Pace
	why     why
	limited bool // refusals set the pace, and not the window
}

// A sample is an outcome with its times in seconds since the policy's epoch.
type sample struct {
	sent, at, latency float64
	// Requests in flight when it was sent and when it was answered, itself included.
	load, inFlight int
	path           string
	cached         bool
	suspect        bool    // though it counts as served, it may be the first of a limit's refusals
	transfer       float64 // the time of the body, which follows at
}

// New returns a policy that has seen nothing yet.
func New(s Settings) *Policy {
	p := &Policy{minDelay: s.MinDelay, maxDelay: s.MaxDelay, window: newWindow(s)}
	p.pace.Reason = p.why.String()
	p.choose()
	return p
}

// IgnoreLatency does from now on what the setting of that name does.
func (p *Policy) IgnoreLatency() { p.window.blind = true }

// Pace returns the present pace.
func (p *Policy) Pace() Pace { return p.pace }

// Observe learns from one request, and returns the new pace.
func (p *Policy) Observe(o *Outcome) Pace {
	s := &sample{at: p.clock(o.Time), latency: inSeconds(max(o.Latency-o.LocalDelay, 0)), load: o.Ahead + 1, inFlight: o.InFlight, path: o.Path}
	s.cached, s.suspect, s.transfer = o.Cached, o.Kind.Suspect(), inSeconds(o.Transfer)
	s.sent = s.at - inSeconds(max(o.Time.Sub(o.Sent), o.Latency))
	if s.sent-p.lastAt > silence+2*inSeconds(p.pace.Delay) {
		p.refusals.recount(s.sent)
	}
	p.lastAt = s.at
	p.refusals.review(s, &o.Advice)
	if o.Revived {
		p.failures = failures{}
		p.window.open(opening, s.at, 1, openingGap)
	}
	switch {
	case o.CountsAs == outcome.Served:
		p.failures.succeed()
		p.refusals.succeeded(s, int(p.window.cap), p.terms())
		if p.window.observe(s, p.limited); o.Transfer > 0 {
			p.window.receive(p.bodyOf(o))
		}
	case o.CountsAs == outcome.Ignored, o.CountsAs == outcome.Refused && p.refusals.refused(s, o, p.terms()), !p.failures.fail(s, o.Kind):
		p.window.gauge.settle(s)
	default:
		p.window.cut(s.at)
	}
	p.choose()
	return p.pace
}

func (p *Policy) bodyOf(o *Outcome) body {
	took := inSeconds(o.Transfer)
	return body{at: p.clock(o.Time) + took, took: took, size: float64(o.Size), inFlight: float64(o.Ahead+1+o.InFlight) / 2, cached: o.Cached}
}

// Received learns from the body of a success that was observed without it, and
// reports whether that has changed the pace.
func (p *Policy) Received(o *Outcome) bool {
	most := p.window.link.most
	if p.window.receive(p.bodyOf(o)); p.window.link.most == most {
		return false
	}
	p.choose()
	return true
}

// Bursting reports whether the requests that leave now are meant to reach the server together.
func (p *Policy) Bursting() bool {
	s := p.window.gauge.current()
	return s.step == bursting && p.window.now <= s.since
}

// Resume carries on from a pace saved earlier.
func (p *Policy) Resume(now time.Time, saved Pace) {
	at := p.clock(now)
	p.failures = failures{}
	p.refusals.forget(at)
	if saved.Limit > 0 {
		saved.Delay, p.refusals.limit = 0, resumeLimit(at, saved.Limit, p.terms())
	}
	p.window.open(resuming, at, float64(saved.Concurrency), saved.Delay.Seconds())
	p.choose()
}

// The clock starts here, so that a time of zero is the distant past.
const clockStart = 3600

func (p *Policy) clock(now time.Time) float64 {
	if p.epoch.IsZero() {
		p.epoch = now.Add(-clockStart * time.Second)
	}
	return inSeconds(now.Sub(p.epoch))
}

func (p *Policy) terms() terms {
	gap := max(p.pace.Delay.Seconds(), p.window.gauge.usual()*p.window.gauge.cache.misses()/p.window.gauge.current().load, 1e-6)
	return terms{politeness: p.window.politeness, lowestRate: 1 / p.maxDelay.Seconds(), refusedRate: 1 / gap}
}

// choose sets the pace from the strictest of the parts.
func (p *Policy) choose() {
	concurrency, gap, because := p.window.pace()
	p.limited, p.pace.Limit = false, 0
	if c := p.refusals.connections; c != nil && float64(c.allowed()) <= p.window.size*p.window.gauge.dilution() {
		concurrency, gap, because, p.limited = c.allowed(), 0, why{cause: atConnections, a: float32(c.allowed())}, true
	} else if c != nil {
		concurrency = min(concurrency, c.allowed())
	}
	if most := p.window.link.most; most > 0 && most < concurrency {
		concurrency, because, p.limited = most, why{cause: atLink, a: float32(most)}, true
	}
	if rate := p.refusals.strays.pace(); rate > 0 && rate*gap < 1 {
		gap, because, p.limited = 1/rate, why{cause: doubting, a: float32(rate)}, true
	}
	if p.refusals.suspected != nil && p.window.gauge.calm.value < slowCall {
		concurrency = 1 // a window that has closed would refuse them all
	}
	if l := p.refusals.limit; l != nil {
		p.pace.Limit = l.rate
		if l.delay() > gap {
			gap, because = l.delay(), l.why()
			p.limited = p.window.size*gap > 2*p.window.gauge.calm.value // with less to spare, the window still costs speed
		}
		if l.unbroken > 0 {
			concurrency = 1
		}
	}
	delay := min(seconds(gap), p.maxDelay)
	if gap < shortestGap {
		delay = 0
	}
	if delay < p.minDelay {
		if delay = p.minDelay; p.lastAt > 0 && delay.Seconds()*float64(concurrency) >= p.window.gauge.calm.value {
			because = why{cause: atMinDelay}
		}
	}
	p.pace.Delay, p.pace.Concurrency = delay, concurrency
	if because != p.why {
		p.why, p.pace.Reason = because, because.String()
	}
}
