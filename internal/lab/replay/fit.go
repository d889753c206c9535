package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

const (
	fitSample     = 1000 // lines from the top of the log, and as many later ones that differ
	fitCandidates = 8    // target concurrencies to try
	// Fewer unmoved lines at the lowest delay are as likely to be error pages as a minimum.
	heldForMinimum = 4
)

// A fitter looks for settings that explain a log better than the user's.
type fitter struct {
	sample          []reading
	lines           int
	lowest, highest int64 // of the logged delays
}

func (f *fitter) add(r reading, differs bool) {
	if f.lines++; f.lines == 1 {
		f.lowest = r.Delay
	}
	f.lowest, f.highest = min(f.lowest, r.Delay), max(f.highest, r.Delay)
	if len(f.sample) < fitSample || differs && len(f.sample) < 2*fitSample {
		f.sample = append(f.sample, r)
	}
}

// A score counts the sampled lines that settings leave unexplained, or explain only by a guess.
type score struct{ unexplained, held int }

func (s score) beats(t score) bool {
	return s.unexplained < t.unexplained || s.unexplained == t.unexplained && s.held+heldForMinimum <= t.held
}

func (f *fitter) score(s trace.Settings) (total score) {
	for _, r := range f.sample {
		switch r.fit(s) {
		case fitsNot:
			total.unexplained++
		case fitsIfHeld:
			total.held++
		case fits:
		}
	}
	return total
}

// best returns the settings that fit the log best, and how many sampled lines they leave unexplained.
func (f *fitter) best(given trace.Settings) (_ trace.Settings, unexplained int) {
	if f.lines == 0 {
		return given, 0
	}
	best, bestScore := f.search(given)
	if first := f.sample[0]; !first.oldSpan.holds(firstDelay(best)) {
		best.StartDelay = trace.Seconds(roundest(float64(first.oldSpan.low), float64(first.oldSpan.high)))
	}
	return best, bestScore.unexplained
}

// advice names the flags that fit the log, or is empty if the given ones do.
func (f *fitter) advice(given trace.Settings) string {
	best, unexplained := f.best(given)
	flags := changedFlags(given, best)
	scope := "every line"
	if len(f.sample) < f.lines {
		scope = fmt.Sprintf("all of %d sampled lines", len(f.sample))
	}
	switch explained := len(f.sample) - unexplained; {
	case unexplained == 0 && flags == "":
		return ""
	case unexplained == 0:
		return fmt.Sprintf("Other settings fit the log better, and explain %s. Try: %s", scope, flags)
	case flags != "" && explained*10 >= len(f.sample)*9:
		return fmt.Sprintf("Other settings fit the log better, and explain %d of %d lines tried. Try: %s", explained, len(f.sample), flags)
	default:
		return "No settings were found that explain every line. The log may mix crawls with different settings, " +
			"or come from another policy, which crawl --trace would record."
	}
}

// search tries the given values first, so that it changes no more than it must,
// and the clamps last, since on a steady site a clamp can pass for any concurrency.
func (f *fitter) search(given trace.Settings) (trace.Settings, score) {
	best, bestScore := given, f.score(given)
	highest := fromMillis(f.highest)
	concurrencies := append([]float64{given.TargetConcurrency}, f.likelyConcurrencies()...)
	for _, maximum := range []trace.Seconds{given.MaxDelay, max(defaultMaxDelay, 2*highest), highest} {
		for _, minimum := range []trace.Seconds{given.MinDelay, 0, fromMillis(f.lowest)} {
			for _, concurrency := range concurrencies {
				s := given
				s.TargetConcurrency, s.MinDelay, s.MaxDelay = concurrency, minimum, maximum
				if maximum == 0 || minimum > maximum {
					continue
				}
				if score := f.score(s); score.beats(bestScore) {
					best, bestScore = s, score
				}
			}
		}
	}
	return best, bestScore
}

const defaultMaxDelay trace.Seconds = 60

// likelyConcurrencies solves each line that moved the delay for its target
// concurrency, and returns the commonest answers.
func (f *fitter) likelyConcurrencies() []float64 {
	votes := map[float64]int{}
	for _, r := range f.sample {
		target, latency := cutDuration(r.Delay), cutDuration(r.Latency)
		if r.Change < 0 {
			target = span{2*target.low - r.oldSpan.high, 2*target.high - r.oldSpan.low}
		}
		if r.Change != 0 && target.low > exact && latency.low > 0 {
			votes[roundest(float64(latency.low/target.high), float64(latency.high/target.low))]++
		}
	}
	likely := slices.SortedFunc(maps.Keys(votes), func(a, b float64) int {
		return cmp.Or(votes[b]-votes[a], cmp.Compare(a, b))
	})
	return likely[:min(len(likely), fitCandidates)]
}

// roundest returns the number from low to high with the fewest digits, as a person would have typed it.
func roundest(low, high float64) float64 {
	if low <= 0 {
		return 0
	}
	middle := (low + high) / 2
	for digits := 1; digits < 10; digits++ {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(middle, 'g', digits, 64), 64)
		if math.Abs(rounded-middle) <= (high-low)/2+1e-9 {
			return rounded
		}
	}
	return middle
}

func changedFlags(given, best trace.Settings) string {
	var flags []string
	if best.TargetConcurrency != given.TargetConcurrency {
		flags = append(flags, fmt.Sprint("--target-concurrency ", best.TargetConcurrency))
	}
	delay := func(flag string, from, to trace.Seconds) {
		if from != to {
			flags = append(flags, fmt.Sprint(flag, " ", to.Duration()))
		}
	}
	delay("--start-delay", given.StartDelay, best.StartDelay)
	delay("--min-delay", given.MinDelay, best.MinDelay)
	delay("--max-delay", given.MaxDelay, best.MaxDelay)
	return strings.Join(flags, " ")
}
