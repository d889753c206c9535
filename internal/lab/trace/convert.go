package trace

import (
	"cmp"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// A Run describes the throttle whose decisions are recorded.
type Run struct {
	Policy   string // the name of Settings.Policy: "adaptive", "scrapy" or "fixed"
	Settings autothrottle.Settings
	Hosts    map[string]func(*autothrottle.Settings)
}

// Start returns the run as a trace holds it.
func (r Run) Start() Start {
	start := Start{Policy: r.Policy, Settings: settingsOf(r.Settings)}
	for host, override := range r.Hosts {
		if start.Hosts == nil {
			start.Hosts = map[string]Settings{}
		}
		own := r.Settings
		if override != nil {
			override(&own)
		}
		start.Hosts[strings.ToLower(redact.Key(host))] = settingsOf(own)
	}
	return start
}

func settingsOf(s autothrottle.Settings) Settings {
	s = withDefaults(s)
	return Settings{
		TargetConcurrency: s.TargetConcurrency,
		StartDelay:        SecondsOf(s.StartDelay),
		MinDelay:          SecondsOf(s.MinDelay),
		MaxDelay:          SecondsOf(s.MaxDelay),
		Jitter:            s.Jitter,
		MaxConcurrency:    s.MaxConcurrency,
		MaxRate:           s.MaxRate,
		Politeness:        s.Politeness.String(),
	}
}

// withDefaults asks a throttle what it makes of s, so that the defaults live in one place.
func withDefaults(s autothrottle.Settings) autothrottle.Settings {
	filled := s
	s.Policy = func(given autothrottle.Settings) autothrottle.Policy {
		filled = given
		return autothrottle.Fixed(given)
	}
	if throttle, err := autothrottle.New(autothrottle.Config{Settings: s}); err == nil {
		throttle.Restore(time.Unix(0, 0), "", autothrottle.SlotState{})
	}
	return filled
}

// EventOf returns a decision as a trace holds it, without what may be secret.
func EventOf(d autothrottle.Decision) Event {
	return Event{
		Time:        d.Time.UTC(),
		Host:        redact.Key(d.Key),
		Observation: ObservationOf(&d),
		Old:         paceOf(d.Old),
		New:         paceOf(d.New),
		Floor:       SecondsOf(d.Floor),
		PausedUntil: d.PausedUntil.UTC(),
		Reason:      redact.Text(d.Reason),
	}
}

// ObservationOf returns what a decision was made on, as a trace holds it.
func ObservationOf(d *autothrottle.Decision) Observation {
	seen := Observation{
		Latency: SecondsOf(d.Latency), Status: d.Status, Refused: d.Refused(), Path: redact.URL(d.Path), Size: max(0, d.Size),
		Transfer: SecondsOf(max(0, d.Transfer)), Cached: d.Cached(), Exempt: d.Exempt, InFlight: d.InFlight, Waited: SecondsOf(d.Waited),
	}
	if d.Err != nil {
		seen.Error = cmp.Or(redact.Text(d.Err.Error()), "unknown error")
	}
	return seen
}

func paceOf(p autothrottle.Pace) Pace {
	return Pace{Delay: SecondsOf(p.Delay), Concurrency: p.Concurrency, Limit: p.Limit}
}
