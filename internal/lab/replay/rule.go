package replay

import (
	"fmt"
	"net/http"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// policyAt returns the production policy, holding the given delay.
func policyAt(s trace.Settings, delay trace.Seconds) autothrottle.Policy {
	return autothrottle.Scrapy(autothrottle.Settings{
		TargetConcurrency: s.TargetConcurrency,
		StartDelay:        delay.Duration(),
		MinDelay:          s.MinDelay.Duration(),
		MaxDelay:          s.MaxDelay.Duration(),
	})
}

func firstDelay(s trace.Settings) trace.Seconds {
	return trace.SecondsOf(policyAt(s, s.StartDelay).Pace().Delay)
}

func nextDelay(s trace.Settings, old, latency trace.Seconds, status int) trace.Seconds {
	outcome := autothrottle.Outcome{Latency: latency.Duration(), Status: status}
	return trace.SecondsOf(policyAt(s, old).Observe(autothrottle.Observation{Outcome: outcome}).Delay)
}

// applyRule has the policy decide on the event's observation and old delay,
// and then names the part of the rule that its answer came from.
func applyRule(s trace.Settings, event trace.Event) Step {
	step := Step{Event: event}
	seen, old := event.Observation, event.Old.Delay
	if seen.Exempt {
		step.New.Delay, step.Verdict, step.Reason = old, Exempt, "an exempt response changes nothing"
		return step
	}
	status := seen.Status
	if seen.Error != "" {
		status = 0
	}
	step.New.Delay = nextDelay(s, old, seen.Latency, status)

	// Whole nanoseconds, as in the policy, so that equal values print alike.
	target := trace.SecondsOf((seen.Latency / trace.Seconds(s.TargetConcurrency)).Duration())
	halfway := trace.SecondsOf(((old + target) / 2).Duration())
	step.Working = &Working{Concurrency: s.TargetConcurrency, Minimum: s.MinDelay, Maximum: s.MaxDelay, Target: target, Halfway: halfway}
	switch higher := max(target, halfway); {
	case status != http.StatusOK && step.New.Delay.Duration() <= old.Duration():
		step.Verdict, step.Reason = Held, "only a 200 may lower the delay"
	case higher > s.MaxDelay:
		step.Verdict, step.Reason = Maximum, fmt.Sprint("held at the maximum of ", s.MaxDelay.Duration())
	case higher < s.MinDelay:
		step.Verdict, step.Reason = Minimum, fmt.Sprint("held at the minimum of ", s.MinDelay.Duration())
	case target >= halfway:
		step.Verdict, step.Reason = Target, "the target is not below the delay, so it is taken at once"
	default:
		step.Verdict, step.Reason = Halfway, "the target is below the delay, which falls halfway to it"
	}
	if step.atTarget() {
		step.Reason = "already at the target"
	}
	return step
}

// atTarget reports whether the delay followed its target, yet moved too little to show.
func (s Step) atTarget() bool {
	const widestUnseen = 1e-4 // spares most steps the formatting
	return (s.Verdict == Target || s.Verdict == Halfway) && max(s.New.Delay-s.Old.Delay, s.Old.Delay-s.New.Delay) < widestUnseen &&
		(s.New.Delay == s.Old.Delay || Millis(s.New.Delay) == Millis(s.Old.Delay))
}
