package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/lab/replay"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

type keptStep struct {
	replay.Step
	kind    trace.Kind
	elapsed time.Duration
	nth     int // of its kind since the warm-up, or zero within it
}

func troubled(kind trace.Kind) bool { return kind >= trace.ServerError }

// scores rate a step for each thing that stands out on a chart. Zero is not at all.
var scores = [...]func(*keptStep) float64{
	func(s *keptStep) float64 { return float64(shownDelay(s.Step)) },
	func(s *keptStep) float64 { return math.Abs(float64(shownDelay(s.Step) - s.Gap(s.Old.Delay))) },
	func(s *keptStep) float64 { return float64(s.Observation.Latency) },
	func(s *keptStep) float64 { return s.lotIf(s.kind == trace.Refusal) },
	func(s *keptStep) float64 { return s.lotIf(s.kind >= trace.ClientError && s.kind != trace.Refusal) },
}

// lot is a fixed draw above zero. The steps with the highest are spread evenly over a run.
func (s *keptStep) lot() float64 { return 1 + float64(uint32(s.N)*0x9e3779b9) }

func (s *keptStep) lotIf(eligible bool) float64 {
	if eligible {
		return s.lot()
	}
	return 0
}

// landmarks holds the best step by each score, of those behind one point of a
// chart. So a click on a peak or a refusal can show the very response.
type landmarks [len(scores)]*keptStep

func landmarksOf(step *keptStep) (l landmarks) {
	for i, score := range scores {
		if score(step) > 0 {
			l[i] = step
		}
	}
	return l
}

func (l *landmarks) absorb(later *landmarks) {
	for i, step := range later {
		if step != nil && (l[i] == nil || scores[i](step) > scores[i](l[i])) {
			l[i] = step
		}
	}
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
	case troubled(step.kind) || step.Differs:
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

// choose returns at most limit steps in order. The store's lists and each
// sort of landmark take turns to give their best.
func (s *stepStore) choose(rows []row, limit int) []*keptStep {
	lists := [][]*keptStep{{s.last}, s.opening, ranked(s.troubled.items, (*keptStep).lot), ranked(s.ordinary.items, (*keptStep).lot)}
	for i, score := range scores {
		var steps []*keptStep
		for _, r := range rows {
			if step := r.landmarks[i]; step != nil {
				steps = append(steps, step)
			}
		}
		lists = append(lists, ranked(steps, score))
	}
	chosen := map[*keptStep]bool{}
	for turn := range limit {
		for _, list := range lists {
			if turn < len(list) && len(chosen) < limit {
				chosen[list[turn]] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), func(a, b *keptStep) int { return a.N - b.N })
}

func ranked(steps []*keptStep, score func(*keptStep) float64) []*keptStep {
	return slices.SortedFunc(slices.Values(steps), func(a, b *keptStep) int {
		return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(b.lot(), a.lot()))
	})
}
