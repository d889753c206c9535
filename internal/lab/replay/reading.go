package replay

import (
	"fmt"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// A span is the range that a value cut to whole milliseconds may have had.
type span struct{ low, high trace.Seconds }

func fromMillis(n int64) trace.Seconds { return trace.Seconds(n) / 1000 }

// cutTo returns the values that print as n.
func cutTo(n int64) span {
	s := span{fromMillis(n), fromMillis(n)}
	if n >= 0 {
		s.high = fromMillis(n + 1)
	}
	if n <= 0 {
		s.low = fromMillis(n - 1)
	}
	return s
}

// cutDuration is cutTo for a value that cannot be negative.
func cutDuration(n int64) span { return span{fromMillis(n), fromMillis(n + 1)} }

func (s span) overlaps(t span) bool { return s.low <= t.high+exact && t.low <= s.high+exact }

func (s span) holds(v trace.Seconds) bool { return s.overlaps(span{v, v}) }

// A reading is a debug line with what the log tells of the delay before it.
type reading struct {
	trace.Debug
	old     trace.Seconds
	oldSpan span
	first   bool // of its host
	follows bool // from the host's previous line
}

func newReading(line trace.Debug, previous int64, seen bool) reading {
	delay, change := cutDuration(line.Delay), cutTo(line.Change)
	r := reading{
		Debug:   line,
		old:     max(0, fromMillis(line.Delay-line.Change)),
		oldSpan: span{max(0, delay.low-change.high), max(0, delay.high-change.low)},
		first:   !seen,
	}
	if seen && r.oldSpan.overlaps(cutDuration(previous)) {
		r.old, r.oldSpan, r.follows = fromMillis(previous), cutDuration(previous), true
	}
	return r
}

func (r reading) event() trace.Event {
	return trace.Event{
		Host:        r.Slot,
		Observation: trace.Observation{Latency: fromMillis(r.Latency), InFlight: r.InFlight, Size: r.Size},
		Old:         trace.Pace{Delay: r.old},
		New:         trace.Pace{Delay: fromMillis(r.Delay)},
	}
}

// A fit says how the rule can have produced a line.
type fit int

const (
	fitsNot fit = iota
	fitsIfHeld
	fits
)

// fit relies on the rule rising with both the old delay and the latency: the
// ends of their spans give the ends of the new delay's.
func (r reading) fit(s trace.Settings) fit {
	latency := cutDuration(r.Latency)
	result := span{
		nextDelay(s, r.oldSpan.low, latency.low, http.StatusOK),
		nextDelay(s, r.oldSpan.high, latency.high, http.StatusOK),
	}
	switch logged := cutDuration(r.Delay); {
	case result.overlaps(logged):
		return fits
	case r.Change == 0 && result.high < logged.low && (!r.follows || r.old == logged.low):
		return fitsIfHeld
	default:
		return fitsNot
	}
}

func (r reading) explain(s trace.Settings) Step {
	event := r.event()
	logged := event.New.Delay
	var caveat string
	switch start := firstDelay(s); {
	case r.follows:
	case r.oldSpan.holds(start):
		event.Old.Delay = start
		if !r.first {
			caveat = "The host begins again at the start delay: a new crawl, or Scrapy forgot the idle slot."
		}
	case r.first:
		caveat = fmt.Sprintf("The delay before was about %s, not the start delay of %s. Either the flag is wrong or the log begins midway.", Millis(r.old), Millis(start))
	default:
		caveat = fmt.Sprintf("The delay before was about %s, which is not where the host's last line left it. Lines are missing, or a new crawl began.", Millis(r.old))
	}

	fit := r.fit(s)
	event.Observation.Status = http.StatusOK
	if fit == fitsIfHeld {
		event.Observation.Status = http.StatusInternalServerError // the rule treats all others alike
	}
	step := applyRule(s, event)
	step.Observation.Status = 0
	if step.Verdict == Held {
		step.Reason = "the delay stayed where the rule would lower it, so the status was probably not 200"
	}
	step.Recorded, step.Differs, step.Caveat = &logged, fit == fitsNot, caveat
	return step
}
