package report

import (
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/replay"
	"github.com/autothrottle/autothrottle/internal/trace"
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
	tick     time.Duration // of byTime
	byTime   timeline
	byNumber timeline
	untimed  bool // whether some response had no time
	statuses bool // whether any had a status or an error
	steps    stepStore
}

func refused(s replay.Step) bool { return s.Observation.Refused && !failed(s) }

func failed(s replay.Step) bool { return s.Observation.Error != "" }

func (s *series) measure(step replay.Step, origin time.Time) {
	s.tick = time.Millisecond
	if step.RoughTime {
		s.tick = time.Second
	}
	s.untimed = s.untimed || step.Time.IsZero()
	s.statuses = s.statuses || step.Observation.Status != 0 || failed(step)

	r := rowOf(step, origin)
	// Concurrent reports arrive a little out of order, and clocks are set back.
	r.at = max(s.total.at, int64(step.Time.Sub(origin)/s.tick))
	if s.total.count == 0 {
		s.total = r
	} else {
		s.total.absorb(r)
	}
	s.byTime.add(r)
	r.at, r.pausedUntil = int64(s.total.count), unknown
	s.byNumber.add(r)
}

func rowOf(step replay.Step, origin time.Time) row {
	r := row{
		count: 1, fastest: unknown, slowest: unknown, pausedUntil: unknown,
		delay:    number(shownDelay(step).Milliseconds()),
		allowed:  ifPositive(step.New.Concurrency),
		inFlight: ifPositive(step.Observation.InFlight),
	}
	if failed(step) {
		r.failed = 1
	} else {
		r.latencySum = step.Observation.Latency.Milliseconds()
		r.fastest, r.slowest = number(r.latencySum), number(r.latencySum)
	}
	if refused(step) {
		r.refused = 1
	}
	if step.PausedUntil.After(step.Time) {
		r.pausedUntil = number(step.PausedUntil.Sub(origin).Seconds())
	}
	return r
}

// shownDelay prefers what happened to what should have.
func shownDelay(step replay.Step) trace.Seconds {
	if step.Recorded != nil {
		return *step.Recorded
	}
	return step.New.Delay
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

// keep offers the step just measured to the step view.
func (s *series) keep(step replay.Step, limit int) {
	step.N, step.Host = s.total.count, ""
	step.Reason = clip(step.Reason, maxDetail)
	step.Observation.Path = clip(step.Observation.Path, maxDetail)
	step.Observation.Error = clip(step.Observation.Error, maxDetail)
	s.steps.add(&keptStep{step, s.duration()}, limit)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

type keptStep struct {
	replay.Step
	elapsed time.Duration
}

// A stepStore keeps the opening steps, where a policy finds its pace, then
// even samples of the troubled and the ordinary ones, and the last.
type stepStore struct {
	opening            []*keptStep
	troubled, ordinary sample[*keptStep]
	last               *keptStep
}

func (s *stepStore) add(step *keptStep, limit int) {
	s.last = step
	switch {
	case step.N <= limit/2:
		s.opening = append(s.opening, step)
	case refused(step.Step) || failed(step.Step) || step.Differs:
		s.troubled.offer(step, limit/4)
	default:
		s.ordinary.offer(step, limit/4)
	}
}

func (s *stepStore) thin(limit int) {
	if len(s.opening) > limit/2 {
		s.opening = slices.Delete(s.opening, limit/2, len(s.opening))
	}
	s.troubled.thin(limit / 4)
	s.ordinary.thin(limit / 4)
}

func (s *stepStore) inOrder() []*keptStep {
	steps := slices.Concat(s.opening, s.troubled.items, s.ordinary.items, []*keptStep{s.last})
	slices.SortFunc(steps, func(a, b *keptStep) int { return a.N - b.N })
	return slices.Compact(steps)
}
