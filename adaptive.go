package autothrottle

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/adaptive"
	"github.com/autothrottle/autothrottle/internal/pace/health"
)

// Adaptive finds the pace by itself, and leaves room for a visitor whether or
// not one is there. It measures how its own requests slow each other, and keeps
// as many in flight, perhaps a fraction of one, as would make a visitor wait at
// most about 1.25 times as long. Refusals teach it a limit on the rate or on
// connections, and bursts of failures halve its load.
//
// It starts with one request at a time, StartDelay apart (100 ms if zero).
func Adaptive(s Settings) Policy {
	s = s.withDefaults()
	return &adaptivePolicy{policy: adaptive.New(adaptive.Settings{
		Politeness: adaptive.Politeness(s.Politeness), IgnoreLatency: s.IgnoreLatency,
		StartDelay: s.StartDelay, MinDelay: s.MinDelay, MaxDelay: s.MaxDelay,
		StartConcurrency: s.StartConcurrency, MaxConcurrency: s.MaxConcurrency,
	})}
}

type adaptivePolicy struct {
	policy *adaptive.Policy
	// health stands in for the slot's when the policy is called by anything else.
	health *health.Host
}

func (p *adaptivePolicy) Pace() Pace { return Pace(p.policy.Pace()) }

func (p *adaptivePolicy) Resume(now time.Time, saved Pace) {
	p.policy.Resume(now, adaptive.Pace(saved))
}

func (p *adaptivePolicy) Observe(o Observation) Pace {
	if p.health == nil {
		p.health = new(health.Host)
	}
	e := o.event()
	return p.learn(&o, p.health.Observe(&e, nil, 0))
}

func (p *adaptivePolicy) learn(o *Observation, found health.Finding) Pace {
	return Pace(p.policy.Observe(&adaptive.Outcome{
		Sent: o.Sent, Time: o.Time, Latency: o.Latency, LocalDelay: o.LocalDelay, Ahead: o.Ahead, InFlight: o.InFlight,
		Path: o.Path, Finding: found,
	}))
}
