package report

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// settled says in a sentence at what pace a host's second half ran, and why. It is empty
// where there are too few responses to tell. of is empty, or names the host or its run.
func (s *series) settled(of string, length time.Duration) string {
	const leastResponses = 3
	if s.total.count < leastResponses || !s.timed() {
		return ""
	}
	// The span begins at a response, or a short run would count one more page than it has gaps.
	end := max(length, s.duration())
	from, pages := time.Duration(s.byTime.rows[0].at)*s.tick, 0
	for _, r := range s.byTime.rows[1:] {
		if at := time.Duration(r.at) * s.tick; at <= end/2 {
			from = at
		} else {
			pages += r.kinds[trace.Page]
		}
	}
	if end <= from {
		return ""
	}
	// Of the time after the last response, one gap is no idleness.
	rate := float64(pages) / max(s.duration()-from, 1).Seconds()
	rate = min(rate, float64(pages+1)/(end-from).Seconds())
	if of != "" {
		of = " of " + of
	}
	text := "In the second half, the pace" + of + " was " + pagesASecond(rate)
	if reason := s.usualReason(from); reason != "" {
		text += " (" + reason + ")"
	}
	return termtext.Line(text + ".")
}

// pagesASecond keeps two digits, or all the whole ones.
func pagesASecond(rate float64) string {
	scale := 1.0
	for rate > 0 && rate*scale < 10 {
		scale *= 10
	}
	if rate = math.Round(rate*scale) / scale; rate == 1 {
		return "1 page a second"
	}
	return humanize.Commaf(rate) + " pages a second"
}

// usualReason is the commonest reason among the evenly sampled steps after a time,
// whatever its figures. Its latest wording is the one returned.
func (s *series) usualReason(from time.Duration) (reason string) {
	counts, most := map[string]int{}, 0
	for _, step := range slices.Concat(s.steps.opening, s.steps.ordinary.items, []*keptStep{s.steps.last}) {
		if step.elapsed < from {
			continue
		}
		words := strings.Join(strings.FieldsFunc(step.Reason, func(r rune) bool { return r == '.' || r >= '0' && r <= '9' }), "")
		if counts[words]++; counts[words] >= most {
			reason, most = step.Reason, counts[words]
		}
	}
	return reason
}
