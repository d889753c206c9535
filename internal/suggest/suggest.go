// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to name, whatever its case, or "" if
// there are no candidates. Candidates that contain name come first, since
// people leave words out more often than they misspell them.
func Nearest(name string, candidates []string) string {
	const longest = 100 // bounds the quadratic distance
	name = strings.ToLower(name[:min(len(name), longest)])
	best, bestScore := "", 0
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		score := levenshtein.ComputeDistance(name, lower)
		if score > 2 && !strings.Contains(lower, name) {
			score += longest
		}
		if best == "" || score < bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}
