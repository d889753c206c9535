package report

import (
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/internal/cli/termtext"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// settled says in a sentence at what pace a host's second half ran, and why. It is
// empty where there are too few responses to tell.
func (s *series) settled(length time.Duration) string {
	const leastResponses = 10
	if s.total.count < leastResponses || !s.timed() {
		return ""
	}
	end := max(length, s.duration())
	from := end / 2
	var half row
	for i, r := range s.byTime.rows {
		if time.Duration(r.at)*s.tick > from {
			half.absorb(&s.byTime.rows[i])
		}
	}
	if end <= from {
		return ""
	}
	rate := float64(half.kinds[trace.Page]) / (end - from).Seconds()
	pages := humanize.FtoaWithDigits(rate, decimalsFor(rate)) + " pages"
	if pages == "1 pages" {
		pages = "1 page"
	}
	text := "In its second half, the pace was " + pages + " a second"
	if reason := s.usualReason(from); reason != "" {
		text += " (" + termtext.Line(reason) + ")"
	}
	return text + "."
}

func decimalsFor(rate float64) int {
	if rate < 1 {
		return 2
	}
	return 1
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
