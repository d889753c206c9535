package maincontent

import "golang.org/x/net/html/atom"

// The prices, in words, of a box going another way than its parent. Inside
// the content the score hardly depends on them, so they are set high, which keeps text whole.
const (
	regionIsland   = 2   // keeping a region in one that is dropped
	flowIsland     = 25  // keeping a paragraph without its neighbours
	regionHole     = 15  // dropping a region from one that is kept
	flowHole       = 30  // dropping a paragraph or a figure
	structuredHole = 100 // dropping code, a table or a notice

	edgeDiscount = 0.05 // on a hole before or after all of the parent's content, where bylines and share rows are
	linkDiscount = 0.1  // on a hole that is mostly links
)

const (
	blockWorth  = 6    // words that a block counts for beyond its own, since a stray line is a fault however short
	solidGain   = 2    // words by which a box must be worth keeping to mark where its parent's content begins or ends
	suspectName = -0.4 // log odds of a name such as "share" or "related", whose box is dropped at no price
)

// Choose returns for each box whether it is content, given each block's chance.
//
// Taken one by one, blocks would leave holes in an article and scraps of the
// site around it. So a box goes with its parent unless enough of its words
// speak against that, and the choice is the best for the whole tree.
func (f *Features) Choose(chances []float32) []bool {
	chances = f.temper(chances)
	gain := make([]float32, len(f.boxes)) // of keeping a box over dropping it, in words
	bar := f.bar(chances)
	for k, i := range f.Blocks {
		gain[i] = (chances[k] - bar) * (f.Words(k) + blockWorth)
	}
	hole := make([]float32, len(f.boxes))
	for i := int32(len(gain)) - 1; i >= 0; i-- {
		first, last := f.firstAndLast(i, func(child int32) bool { return gain[child] > solidGain || child == f.headline })
		for child := range f.children(i) {
			hole[child] = f.holeCost(child, first < child && child < last || f.boxes[i].own.prose > 0)
			gain[i] += min(max(gain[child], -hole[child]), f.islandCost(child))
		}
	}
	keep := make([]bool, len(gain))
	keep[0] = gain[0] >= 0
	for i := int32(1); i < int32(len(gain)); i++ {
		if keep[f.boxes[i].parent] {
			keep[i] = gain[i] > -hole[i]
		} else {
			keep[i] = gain[i] >= f.islandCost(i)
		}
	}
	f.mend(keep)
	return keep
}

// firstAndLast returns the first and the last wanted child of a box. If there is none, no box lies between the two.
func (o *Outline) firstAndLast(parent int32, wanted func(child int32) bool) (first, last int32) {
	first, last = o.boxes[parent].end, parent
	for child := range o.children(parent) {
		if wanted(child) {
			first, last = min(first, child), child
		}
	}
	return first, last
}

// bar returns the chance above which a block is worth keeping. To get the best
// F1, that is half of the F1 to be expected: a page with no clear content gets
// a lower bar, and so is not left empty.
func (f *Features) bar(chances []float32) float32 {
	var bar float32
	for range 4 {
		var right, kept, content float32
		for k, chance := range chances {
			words := f.Words(k)
			if content += chance * words; chance > bar {
				right, kept = right+chance*words, kept+words
			}
		}
		bar = right / max(kept+content, 1e-9)
	}
	return bar
}

// isFlow reports whether a box is a piece of running text, not a region of the page.
func (b *box) isFlow() bool {
	switch b.tag {
	case atom.P, atom.Li, atom.Ul, atom.Ol, atom.Dt, atom.Dd, atom.Blockquote, atom.Pre, atom.Summary, atom.Figcaption:
		return true
	}
	return b.level > 0
}

// islandCost is the price, in words, of keeping a box in one that is dropped.
func (f *Features) islandCost(i int32) float32 {
	b := &f.boxes[i]
	if b.isFlow() {
		return flowIsland
	}
	if b.within&^f.boxes[b.parent].within&inMain != 0 {
		return 0
	}
	return regionIsland
}

// holeCost is the price of dropping a box from one that is kept, where it lies between content or at the edge.
func (f *Features) holeCost(i int32, isBetween bool) float32 {
	b := &f.boxes[i]
	cost := float32(regionHole)
	entered := b.within &^ f.boxes[b.parent].within // a menu is free to drop whole, but not to cut down to a scrap
	switch {
	case entered&(inNav|inFurniture) != 0:
		return 0
	case 2*max(b.all.structured, b.unitWords) > b.all.words:
		return structuredHole
	case b.tag == atom.Li && !f.hasSuspectName(i): // a list is not cut short
		return flowHole
	case b.within&inFigure != 0:
		cost = flowHole
	case entered&(inFooter|inForm) != 0 || f.isOutside(b) || f.hasSuspectName(i):
		return 0
	case b.isFlow():
		cost = flowHole
	}
	if !isBetween {
		cost *= edgeDiscount
	}
	if 2*b.all.linked > b.all.words {
		cost *= linkDiscount
	}
	return cost
}

// hasSuspectName reports whether a box is named like furniture. In the content, a
// tag alone says too little, and the id of a section is made from its heading.
func (f *Features) hasSuspectName(i int32) bool {
	b := &f.boxes[i]
	isPlain := !b.hasClass && b.within&(inMain|inArticle) != 0 && b.within&inAside == 0 && b.all.controls == 0
	return f.scores[i].name < suspectName && !isPlain
}
