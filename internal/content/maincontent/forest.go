package maincontent

import "math"

// A Forest is a sum of decision trees, each a list of branches that starts at its root.
type Forest [][]Branch

// A Branch asks whether a feature is below Value. If so the next branch follows,
// and if not the one at Else. In a leaf, Else is 0 and Value adds to the log odds.
type Branch struct {
	Feature, Else uint16
	Value         float32
}

// Chances returns for each block the chance that its words are content.
func (forest Forest) Chances(f *Features) []float32 {
	chances := make([]float32, len(f.Blocks))
	var row Row
	for k := range chances {
		f.Fill(&row, k)
		var odds float32
		for _, tree := range forest {
			odds += Leaf(tree, row.Values)
		}
		chances[k] = Chance(odds)
	}
	return chances
}

// Leaf returns what a tree says of a row.
func Leaf(tree []Branch, row []float32) float32 {
	at := uint16(0)
	for tree[at].Else != 0 {
		if row[tree[at].Feature] < tree[at].Value {
			at++
		} else {
			at = tree[at].Else
		}
	}
	return tree[at].Value
}

// Chance turns log odds into a probability.
func Chance(odds float32) float32 { return float32(1 / (1 + math.Exp(-float64(odds)))) }
