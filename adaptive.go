package autothrottle

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/adaptive"
	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// Adaptive finds the pace by itself, and leaves room for a visitor whether or
// not one is there. It measures how its own requests slow each other, and keeps
// as many in flight, perhaps a fraction of one, as would make a visitor wait at
// most about 1.25 times as long. Cache hits are no load, and where bodies fill
// the network it keeps the fewest requests that do. Refusals teach it a limit on
// the rate or on connections, and bursts of failures halve its load.
//
// It starts with one request at a time, StartDelay apart (100 ms if zero).
//
// A policy of your own may wrap it: pass it the [Settings] that you were given.
func Adaptive(s Settings) Policy {
	s = s.withDefaults()
	p := &adaptivePolicy{policy: adaptive.New(adaptive.Settings{
		Politeness: adaptive.Politeness(s.Politeness), IgnoreLatency: s.IgnoreLatency,
		StartDelay: s.StartDelay, MinDelay: s.MinDelay, MaxDelay: s.MaxDelay,
		StartConcurrency: s.StartConcurrency, MaxConcurrency: s.MaxConcurrency,
	})}
	if s.made != nil {
		*s.made = p
	}
	return p
}

type adaptivePolicy struct {
	policy *adaptive.Policy
	slot   *slotView // nil until Observe is called, which a slot does only through a wrapper
}

// A slotView is what [Policy.Observe] cannot carry from a slot to an Adaptive inside another policy.
type slotView struct {
	advised bool
	advice  health.Advice
	kind    outcome.Kind // of the observation that the advice is about
	// health stands in for the slot's if there is none, or if the wrapper has changed the observation.
	health health.Host
}

func (p *adaptivePolicy) view() *slotView {
	if p.slot == nil {
		p.slot = new(slotView)
	}
	return p.slot
}

// advise gives p the slot's advice on o, which is about to come through a wrapper.
func (p *adaptivePolicy) advise(o *Observation, advice *health.Advice) {
	v := p.view()
	v.advised, v.advice, v.kind = true, *advice, o.kind()
}

func (p *adaptivePolicy) Pace() Pace { return Pace(p.policy.Pace()) }

func (p *adaptivePolicy) Resume(now time.Time, saved Pace) {
	p.policy.Resume(now, adaptive.Pace(saved))
}

func (p *adaptivePolicy) Observe(o Observation) Pace {
	v, e := p.view(), o.event()
	if !v.advised || v.kind != e.Kind {
		v.advice = v.health.Observe(&e, nil, 0)
	}
	return p.learn(&o, &v.advice)
}

func (p *adaptivePolicy) learn(o *Observation, advice *health.Advice) Pace {
	return Pace(p.policy.Observe(&adaptive.Outcome{
		Sent: o.Sent, Time: o.Time, Latency: o.Latency, LocalDelay: o.LocalDelay, Ahead: o.Ahead, InFlight: o.InFlight,
		Path: o.Path, Cached: o.Cached(), Transfer: o.Transfer, Size: o.Size, Advice: *advice,
	}))
}
