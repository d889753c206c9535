package adaptive

import "time"

// Settings are those of [autothrottle.Settings] that the policy reads, with their defaults filled in.
type Settings struct {
	Politeness                       Politeness
	StartDelay, MinDelay, MaxDelay   time.Duration
	StartConcurrency, MaxConcurrency int
	IgnoreLatency                    bool
}

// Politeness has the values of [autothrottle.Politeness].
type Politeness int

// The levels of politeness.
const (
	Gentle Politeness = iota - 1
	Normal
	Brisk
)

// A Pace converts to [autothrottle.Pace].
type Pace struct {
	Delay       time.Duration
	Concurrency int
	Limit       float64
	Reason      string
}

// seconds converts to a duration between zero and a century, so that sums cannot overflow.
func seconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	if !(s > 0) {
		return 0
	}
	return time.Duration(min(s, century)*float64(time.Second) + 0.5)
}

// inSeconds is d.Seconds() without its divisions, for what runs at every request.
func inSeconds(d time.Duration) float64 { return float64(d) * 1e-9 }
