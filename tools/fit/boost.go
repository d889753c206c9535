package main

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

const (
	treeDepth    = 4
	treeRate     = 0.15
	bins         = 32 // thresholds tried for each feature
	damping      = 1  // pulls leaves with little evidence toward zero
	minLeaf      = 1  // evidence, where a page in full doubt gives about a quarter
	minGain      = 0.1
	pageShare    = 0.5   // of the pages, that a tree sees
	featureShare = 0.4   // of the features, likewise
	minExample   = 0.01  // blocks of less weight are sampled
	minEvidence  = 0.005 // a tree sees only a sample of the blocks that give less evidence
)

// A lesson is a page to learn from.
type lesson struct {
	*page
	features *maincontent.Features
	odds     []float32 // by block, what earlier forests say
}

// An example is a block to learn from.
type example struct {
	page                int
	values              []float32
	bins                []uint8
	label, weight, odds float32
	evidence            evidence
}

// evidence is the first and second derivative of the loss.
type evidence struct{ slope, curve float32 }

func (e evidence) plus(f evidence) evidence  { return evidence{e.slope + f.slope, e.curve + f.curve} }
func (e evidence) minus(f evidence) evidence { return evidence{e.slope - f.slope, e.curve - f.curve} }
func (e evidence) worth() float32            { return e.slope * e.slope / (e.curve + damping) }

// fitForest is gradient boosting of the logistic loss.
func fitForest(lessons []lesson, trees int, random *rand.Rand) maincontent.Forest {
	var examples []*example
	var row maincontent.Row
	for i, l := range lessons {
		for k, weight := range l.weights {
			if random.Float32()*minExample < weight {
				l.features.Fill(&row, k)
				examples = append(examples, &example{page: i, values: slices.Clone(row.Values), label: l.labels[k], weight: max(weight, minExample), odds: l.odds[k]})
			}
		}
	}
	g := grower{thresholds: binExamples(examples)}
	var forest maincontent.Forest
	var seen []*example
	for range trees {
		order := random.Perm(len(lessons))
		seen = seen[:0]
		for _, e := range examples {
			if float32(order[e.page]) >= pageShare*float32(len(lessons)) {
				continue
			}
			chance := maincontent.Chance(e.odds)
			slope, curve := (chance-e.label)*e.weight, chance*(1-chance)*e.weight
			if share := min(1, (max(slope, -slope)+curve)/minEvidence); random.Float32() < share {
				e.evidence = evidence{slope / share, curve / share}
				seen = append(seen, e)
			}
		}
		g.features = random.Perm(len(g.thresholds))[:int(featureShare*float32(len(g.thresholds)))]
		tree := g.grow(nil, seen, treeDepth)
		for _, e := range examples {
			e.odds += maincontent.Leaf(tree, e.values)
		}
		forest = append(forest, tree)
	}
	return forest
}

// binExamples returns each feature's thresholds, which are its quantiles to two digits.
func binExamples(examples []*example) [][]float32 {
	thresholds := make([][]float32, len(examples[0].values))
	for f := range thresholds {
		var values []float32
		for i := 0; i < len(examples); i += 1 + len(examples)/5000 {
			value, _ := strconv.ParseFloat(strconv.FormatFloat(float64(examples[i].values[f]), 'g', 2, 32), 32) // just formatted
			values = append(values, float32(value))
		}
		slices.Sort(values)
		for bin := 1; bin < bins; bin++ {
			thresholds[f] = append(thresholds[f], values[bin*(len(values)-1)/(bins-1)])
		}
		thresholds[f] = slices.Compact(thresholds[f])
	}
	for _, e := range examples {
		e.bins = make([]uint8, len(thresholds))
		for f, value := range e.values {
			bin, equal := slices.BinarySearch(thresholds[f], value)
			if equal {
				bin++
			}
			e.bins[f] = uint8(bin)
		}
	}
	return thresholds
}

type grower struct {
	thresholds [][]float32
	features   []int // that this tree may ask about
}

// grow appends to tree the branches that best explain the examples.
func (g *grower) grow(tree []maincontent.Branch, examples []*example, depth int) []maincontent.Branch {
	var total evidence
	for _, e := range examples {
		total = total.plus(e.evidence)
	}
	feature, bin := -1, 0
	if depth > 0 {
		feature, bin = g.bestSplit(examples, total)
	}
	if feature < 0 {
		return append(tree, maincontent.Branch{Value: round(-treeRate*total.slope/(total.curve+damping), 2)})
	}
	below := 0
	for i, e := range examples {
		if int(e.bins[feature]) <= bin {
			examples[below], examples[i] = e, examples[below]
			below++
		}
	}
	at := len(tree)
	tree = g.grow(append(tree, maincontent.Branch{Feature: uint16(feature), Value: g.thresholds[feature][bin]}), examples[:below], depth-1)
	tree[at].Else = uint16(len(tree))
	return g.grow(tree, examples[below:], depth-1)
}

// bestSplit returns the feature and threshold that gain most, or -1.
func (g *grower) bestSplit(examples []*example, total evidence) (feature, bin int) {
	histograms := make([][bins]evidence, len(g.features))
	for _, e := range examples {
		for i, f := range g.features {
			cell := &histograms[i][e.bins[f]%bins]
			*cell = cell.plus(e.evidence)
		}
	}
	feature, best := -1, total.worth()+minGain
	for i, f := range g.features {
		var below evidence
		for b := range g.thresholds[f] {
			below = below.plus(histograms[i][b])
			above := total.minus(below)
			if worth := below.worth() + above.worth(); worth > best && min(below.curve, above.curve) >= minLeaf {
				feature, bin, best = f, b, worth
			}
		}
	}
	return feature, bin
}
