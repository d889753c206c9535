package main

import (
	"math"
	"math/rand/v2"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

const (
	minSites    = 50 // that must use a term, so that none stands for one site
	termRate    = 0.1
	minWeight   = 0.2 // a term that says less is left out
	termPasses  = 3
	termDamping = 0.01 // slows a term that has been seen little
)

// commonTerms reports for each term whether enough sites use it.
func commonTerms(pages []*page, terms int) []bool {
	type use struct {
		site string
		term int32
	}
	seen, sites, common := map[use]bool{}, make([]int, terms), make([]bool, terms)
	for _, p := range pages {
		onPage := make([]bool, terms)
		for _, block := range p.outline.Blocks {
			p.outline.Terms(block, func(term int32, _ bool, _ float32) {
				if !onPage[term] && !seen[use{p.site, term}] {
					seen[use{p.site, term}] = true
					sites[term]++
					common[term] = sites[term] >= minSites
				}
				onPage[term] = true
			})
		}
	}
	return common
}

// fitTerms is a logistic regression by AdaGrad. It takes one step for each
// page, since the blocks of a page are far from independent.
func fitTerms(pages []*page, common []bool, random *rand.Rand) []maincontent.Weight {
	type occurrence struct {
		at       int32
		strength float32
	}
	weights, slopes, squares := make([]float32, 2*len(common)), make([]float32, 2*len(common)), make([]float32, 2*len(common))
	var inBlock []occurrence
	var touched []int32
	for range termPasses {
		for _, i := range random.Perm(len(pages)) {
			p := pages[i]
			for k, block := range p.outline.Blocks {
				if p.weights[k] == 0 {
					continue
				}
				var odds float32
				inBlock = inBlock[:0]
				p.outline.Terms(block, func(term int32, below bool, strength float32) {
					if at := 2 * term; common[term] {
						if below {
							at++
						}
						inBlock = append(inBlock, occurrence{at, strength})
						odds += weights[at] * strength
					}
				})
				slope := (maincontent.Chance(odds) - p.labels[k]) * p.weights[k]
				for _, o := range inBlock {
					if slopes[o.at] == 0 {
						touched = append(touched, o.at)
					}
					slopes[o.at] += slope * o.strength
				}
			}
			for _, at := range touched {
				squares[at] += slopes[at] * slopes[at]
				weights[at] -= termRate * slopes[at] / (termDamping + float32(math.Sqrt(float64(squares[at]))))
				slopes[at] = 0
			}
			touched = touched[:0]
		}
	}
	fitted := make([]maincontent.Weight, len(common))
	for term := range fitted {
		if here, below := weights[2*term], weights[2*term+1]; max(here, -here, below, -below) >= minWeight {
			fitted[term] = maincontent.Weight{Here: round(here, 2), Below: round(below, 2)}
		}
	}
	return fitted
}

func round(x float32, decimals int) float32 {
	scale := math.Pow10(decimals)
	return float32(math.Round(float64(x)*scale) / scale)
}
