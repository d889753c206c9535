// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

const longest = 100 // bounds the quadratic distance

// Nearest returns the candidate closest to name, whatever its case, or "" if
// there are no candidates. Candidates that contain name come first, since
// people leave words out more often than they misspell them.
func Nearest(name string, candidates []string) string {
	name = strings.ToLower(name[:min(len(name), longest)])
	best, bestScore := "", 0
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		score := levenshtein.ComputeDistance(name, lower)
		if score > min(2, len(name)/3) && !strings.Contains(lower, name) {
			score += longest
		}
		if best == "" || score < bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

// Likely is [Nearest], but returns "" unless name could be a slip for that candidate.
func Likely(name string, candidates []string) string {
	nearest := Nearest(name, candidates)
	typed, meant := strings.ToLower(name[:min(len(name), longest)]), strings.ToLower(nearest)
	if strings.Contains(meant, typed) || strings.Contains(typed, meant) || levenshtein.ComputeDistance(typed, meant) <= (len(typed)+1)/3 {
		return nearest
	}
	return ""
}
