// Package trace writes and reads the two records of a throttle's decisions:
// the trace format described in docs/design/trace-format.md, and Scrapy's debug line.
package trace

import (
	"math"
	"time"
)

// Version is the format that this package writes, and the newest that it reads.
// Adding a field or a kind of event does not change it.
const Version = 1

// The kinds of event in a trace.
const (
	kindStart    = "start"
	kindDecision = "decision"
)

// envelope opens every line, so that any selection of lines is itself a trace.
type envelope struct {
	Version int    `json:"trace_version"`
	Kind    string `json:"event"`
}

// Seconds is a duration as a trace holds it.
type Seconds float64

// MaxSeconds is the longest duration that is read: some thirty years.
const MaxSeconds Seconds = 1e9

// SecondsOf returns the float nearest to d, which [time.Duration.Seconds] can
// miss, and at most [MaxSeconds].
func SecondsOf(d time.Duration) Seconds { return min(Seconds(d)/Seconds(time.Second), MaxSeconds) }

// Duration returns s to the nearest nanosecond, and at most [MaxSeconds].
func (s Seconds) Duration() time.Duration {
	return time.Duration(math.Round(float64(min(s, MaxSeconds)) * float64(time.Second)))
}

// Milliseconds returns s times 1000.
func (s Seconds) Milliseconds() float64 { return float64(s) * 1000 }

// Valid reports whether s is from 0 to [MaxSeconds].
func (s Seconds) Valid() bool { return s >= 0 && s <= MaxSeconds }

// A Start opens a run: the events up to the next Start were decided under it.
type Start struct {
	Policy   string              `json:"policy"`
	Settings Settings            `json:"settings"`
	Hosts    map[string]Settings `json:"hosts,omitempty"`
}

// For returns the settings of one host.
func (s Start) For(host string) Settings {
	if own, ok := s.Hosts[host]; ok {
		return own
	}
	return s.Settings
}

// Settings are a throttle's settings, with its defaults filled in.
type Settings struct {
	TargetConcurrency float64 `json:"target_concurrency"`
	StartDelay        Seconds `json:"start_delay"`
	MinDelay          Seconds `json:"min_delay"`
	MaxDelay          Seconds `json:"max_delay"`
	Jitter            float64 `json:"jitter"`
	MaxConcurrency    int     `json:"max_concurrency"`
	MaxRate           float64 `json:"max_rate,omitempty"`
	Politeness        string  `json:"politeness,omitempty"`
}

// An Event is one decision: what was seen, and what the throttle made of it.
type Event struct {
	Time        time.Time   `json:"time"`
	Host        string      `json:"host"`
	Observation Observation `json:"observation"`
	Old         Pace        `json:"old_pace"`
	New         Pace        `json:"pace"`
	Floor       Seconds     `json:"floor,omitempty"` // a gap that holds whatever the pace
	PausedUntil time.Time   `json:"paused_until,omitzero"`
	Reason      string      `json:"reason"`
}

// Gap returns the gap between requests that holds under a delay of the policy's.
func (e *Event) Gap(delay Seconds) Seconds { return max(delay, e.Floor) }

// An Observation is how one request went. Zero means unknown for Status and InFlight.
type Observation struct {
	Latency  Seconds `json:"latency"`
	Status   int     `json:"status,omitempty"`
	Refused  bool    `json:"refused,omitempty"`
	Error    string  `json:"error,omitempty"`
	Path     string  `json:"path,omitempty"`
	Size     int64   `json:"size,omitempty"`
	Transfer Seconds `json:"transfer,omitempty"`
	Cached   bool    `json:"cached,omitempty"`
	Exempt   bool    `json:"exempt,omitempty"`
	InFlight int     `json:"in_flight,omitempty"`
	Waited   Seconds `json:"waited,omitempty"`
}

// A Pace is the gap between requests, the most in flight, and any rate limit
// that the policy has learned, in requests a second.
type Pace struct {
	Delay       Seconds `json:"delay"`
	Concurrency int     `json:"concurrency,omitempty"`
	Limit       float64 `json:"limit,omitempty"`
}
