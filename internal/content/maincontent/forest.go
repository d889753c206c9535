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

// AddOdds adds what the forest says of each block to its log odds of being content.
func (forest Forest) AddOdds(odds []float32, f *Features) {
	var row Row
	for k := range odds {
		f.Fill(&row, k)
		for _, tree := range forest {
			odds[k] += Leaf(tree, row.Values)
		}
	}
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

func chancesOf(odds []float32) []float32 {
	chances := make([]float32, len(odds))
	for k := range odds {
		chances[k] = Chance(odds[k])
	}
	return chances
}

// Chance turns log odds into a probability.
func Chance(odds float32) float32 { return float32(1 / (1 + math.Exp(-float64(odds)))) }
