package report

import (
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
	"github.com/autothrottle/autothrottle/internal/redact"
)

// The most bytes kept of a text.
const (
	maxName   = 253 // any host name
	maxDetail = 200
	maxNote   = 1000
)

// roughEnough is the length from which a log's whole seconds make a usable axis.
const roughEnough = 2 * time.Minute

// A series is what is kept of one host, or of all the hosts of a run.
type series struct {
	host     string
	interest uint32
	late     bool // charted only once it had earned a place

	total    row
	measured [trace.KindCount]int // since the warm-up
	tick     time.Duration        // of byTime
	byTime   timeline
	byNumber timeline
	untimed  bool // whether some response had no time
	statuses bool // whether any had a status or an error
	steps    stepStore
}

// measure counts a step. kept, unless nil, is the step as the step view would hold it.
func (s *series) measure(step *replay.Step, kept *keptStep, run *Run) {
	s.tick = time.Millisecond
	if step.RoughTime {
		s.tick = time.Second
	}
	s.untimed = s.untimed || step.Time.IsZero()
	s.statuses = s.statuses || step.Observation.Status != 0 || step.Observation.Error != ""

	r, elapsed := rowOf(step, run.origin), step.Time.Sub(run.origin)
	// Concurrent reports arrive a little out of order, and clocks are set back.
	r.at = max(s.total.at, int64(elapsed/s.tick))
	r.warmUp = run.warmUp > 0 && elapsed < run.warmUp
	if s.total.count == 0 {
		s.total = r
	} else {
		s.total.absorb(&r)
	}
	if !r.warmUp {
		s.measured[step.Observation.Kind()]++
	}
	if kept != nil {
		kept.N, kept.elapsed, kept.nth = s.total.count, s.duration(), s.measured[kept.kind]
		r.landmarks = landmarksOf(kept)
	}
	s.byTime.add(&r)
	r.at, r.pausedUntil = int64(s.total.count), unknown
	if s.timed() {
		r.landmarks = landmarks{} // only the timeline that is drawn needs their memory
	}
	s.byNumber.add(&r)
}

func rowOf(step *replay.Step, origin time.Time) row {
	r := row{
		count: 1, pausedUntil: unknown,
		delay:    spreadOf(number(shownDelay(*step).Milliseconds())),
		allowed:  spreadOf(ifPositive(step.New.Concurrency)),
		inFlight: ifPositive(step.Observation.InFlight),
	}
	kind, latency := step.Observation.Kind(), spreadOf(number(step.Observation.Latency.Milliseconds()))
	r.kinds[kind] = 1
	if kind == trace.Page {
		r.pages = latency
	} else if step.Observation.Error == "" {
		r.others = latency
	}
	if step.PausedUntil.After(step.Time) {
		r.pausedUntil = number(step.PausedUntil.Sub(origin).Seconds())
	}
	return r
}

// shownDelay is the gap that held. A recorded delay comes before the one that the rule gives.
func shownDelay(step replay.Step) trace.Seconds {
	if step.Recorded != nil {
		return step.Gap(*step.Recorded)
	}
	return step.Gap(step.New.Delay)
}

func ifPositive(v int) number {
	if v > 0 {
		return number(v)
	}
	return unknown
}

func (s *series) duration() time.Duration { return time.Duration(s.total.at) * s.tick }

// timed reports whether the series is drawn against time.
func (s *series) timed() bool {
	return !s.untimed && (s.tick < time.Second || s.duration() >= roughEnough)
}

// drawn returns the timeline that the charts show, and the length of its tick.
func (s *series) drawn() (*timeline, number) {
	if s.timed() {
		return &s.byTime, number(s.tick.Seconds())
	}
	return &s.byNumber, 1
}

// keep measures a step, and offers it to the step view.
func (s *series) keep(step replay.Step, run *Run) {
	kept := &keptStep{Step: step, kind: step.Observation.Kind()}
	kept.Host = ""
	kept.Reason = clip(step.Reason, maxDetail)
	kept.Observation.Path = clip(redact.URL(step.Observation.Path), maxDetail) // a release's trace holds it whole
	kept.Observation.Error = clip(redact.Text(step.Observation.Error), maxDetail)
	s.measure(&step, kept, run)
	s.steps.add(kept, run.report.stepsPerHost())
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
