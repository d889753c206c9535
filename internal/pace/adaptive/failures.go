package adaptive

import "github.com/autothrottle/autothrottle/internal/pace/outcome"

// failures tells overload from the errors that every site has.
type failures struct {
	// score rises with each failure and drains with each success, so only a
	// share of failures above about one in seven can fill it.
	score float64
	// A burst that comes with one request in flight is the site's habit. It then
	// takes twice as many, until this many successes have come in a row.
	habitFor int
	cutAt    float64
}

const (
	burstScore, successDrain = 3, 0.17
	// An application's error is weaker evidence of overload than a gateway's.
	errorWeight = 0.4
	habitRun    = 250
)

// fail counts a failure, and reports whether it completes a burst.
func (f *failures) fail(s *sample, kind outcome.Kind) bool {
	needed := float64(burstScore)
	if f.habitFor > 0 {
		f.habitFor, needed = habitRun, 2*burstScore
	}
	switch {
	case s.sent < f.cutAt: // it was already on its way
	case kind == outcome.Unreachable, kind == outcome.Dropped:
		f.score++
	default:
		f.score += errorWeight
	}
	if f.score < needed {
		return false
	}
	f.score, f.cutAt = 0, s.at
	if s.load == 1 {
		f.habitFor = habitRun
	}
	return true
}

func (f *failures) succeed() {
	if f.habitFor > 0 {
		f.habitFor, f.score = f.habitFor-1, f.score-successDrain
	}
	f.score = max(f.score-successDrain, 0)
}
