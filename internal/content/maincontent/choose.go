package maincontent

import "golang.org/x/net/html/atom"

// The prices, in words, of a box going another way than its parent. The score
// hardly depends on them, so they are set high, which keeps text whole.
const (
	regionIsland   = 3   // keeping a region in one that is dropped
	flowIsland     = 25  // keeping a paragraph without its neighbours
	regionHole     = 15  // dropping a region from one that is kept
	flowHole       = 30  // dropping a paragraph
	structuredHole = 100 // dropping code, a table, a notice or a figure
)

const (
	suspectName = -0.4  // log odds of a name such as "share" or "related", whose box is dropped at no price
	damningName = -0.55 // of one whose links and headings are furniture
	shortPage   = 200   // words at which the model and the markup count the same
	leastTrust  = 0.45  // in the model, on a page full of code
)

// Choose returns for each box whether it is content, given each block's chance.
//
// Judged one by one, blocks would leave holes in an article and scraps of the
// site around it. So a box goes with its parent unless enough of its words
// speak against that, and the choice is the best for the whole tree.
func (f *Features) Choose(chances []float32) []bool {
	chances = f.temper(chances)
	gain := make([]float32, len(f.boxes)) // of keeping a box over dropping it, in words
	bar := f.bar(chances) * 0.92          // lost text is a little worse than a stray line
	for k, i := range f.Blocks {
		gain[i] = (chances[k] - bar) * f.Words(k)
	}
	for i := int32(len(gain)) - 1; i > 0; i-- {
		gain[f.boxes[i].parent] += min(max(gain[i], -f.holeCost(i)), f.islandCost(i))
	}
	keep := make([]bool, len(gain))
	keep[0] = gain[0] >= 0
	for i := int32(1); i < int32(len(gain)); i++ {
		if keep[f.boxes[i].parent] {
			keep[i] = gain[i] > -f.holeCost(i)
		} else {
			keep[i] = gain[i] >= f.islandCost(i)
		}
	}
	if f.headline > 0 && f.boxes[f.headline].isHeadline() {
		keep[f.headline] = true
	}
	f.keepHeadings(keep)
	if f.kind&isThread != 0 {
		f.keepAuthors(keep)
	}
	return keep
}

// keepHeadings keeps the heading of text that is kept, even if it reads "Share" or "Comments".
func (f *Features) keepHeadings(keep []bool) {
	for k := len(f.Blocks) - 1; k > 0; k-- {
		heading, next := &f.boxes[f.Blocks[k-1]], &f.boxes[f.Blocks[k]]
		if heading.level > 0 && (next.level == 0 || next.level > heading.level) && keep[f.Blocks[k]] && keep[heading.parent] && f.holds(heading.parent, f.Blocks[k]) {
			keep[f.Blocks[k-1]] = true
		}
	}
}

// hasSuspectName reports whether a box is named like furniture. In the content, a
// tag alone says too little, and the id of a section is made from its heading.
func (f *Features) hasSuspectName(i int32) bool {
	b := &f.boxes[i]
	isPlain := !b.hasClass && b.within&(inMain|inArticle) != 0 && b.within&inAside == 0 && b.all.controls == 0
	return f.scores[i].name < suspectName && !isPlain
}

// keepAuthors keeps the name above each post of a thread, which is too short to pay for itself.
func (f *Features) keepAuthors(keep []bool) {
	const longestName, reach = 3, 8 // in words, and in blocks before the post
	author := -1
	for k, i := range f.Blocks {
		b := &f.boxes[i]
		isName := b.within&inAuthor != 0 && b.own.words <= longestName && b.own.linked > 0
		switch {
		case isName && (author < 0 || k-author > reach):
			author = k
		case keep[i] && b.own.prose > 0 && author >= 0:
			keep[f.Blocks[author]] = keep[f.Blocks[author]] || k-author <= reach
			author = -1
		}
	}
}

// isHeadline tells a heading that names the page from a logo that leads home.
func (b *box) isHeadline() bool {
	return b.own.linked < b.own.words || b.within&(inMain|inArticle) != 0
}

// temper moves the chances toward what the markup says, on two kinds of page. On
// a short one the model has little to go on. In a manual that marks its content
// and is full of code, even the lists of links are content.
func (f *Features) temper(chances []float32) []float32 {
	var size float32
	for k, i := range f.Blocks {
		size += f.Words(k) / shortPage * one(f.boxes[i].within&(inNav|inFooter) == 0)
	}
	trust := 1 - 1/(1+size*size*size*size)
	if f.marked&inMain != 0 && f.kind&isThread == 0 {
		trust = min(trust, max(leastTrust, 1-5*f.boxes[0].all.code/f.boxes[0].all.words))
	}
	tempered := make([]float32, len(chances))
	for k, i := range f.Blocks {
		tempered[k] = trust*chances[k] + (1-trust)*one(!f.isFurniture(i))
	}
	return tempered
}

// isFurniture reports whether the markup says that a block serves the site rather than the page.
func (f *Features) isFurniture(i int32) bool {
	b := &f.boxes[i]
	margins := inNav | inFooter
	if b.own.linked > 0 {
		margins |= inHeader | inAside | inMargin
	}
	if b.within&(inMain|inArticle) != 0 {
		margins = inNav
	}
	isLabel := (b.own.linked == b.own.words || b.level > 0) && b.own.code == 0
	return b.within&(margins|inFurniture) != 0 || f.isOutside(b) || isLabel && f.scores[i].worst < damningName
}

// isOutside reports whether the page marks its content, and b is not in that.
func (f *Features) isOutside(b *box) bool {
	if f.marked&inMain != 0 {
		return b.within&inMain == 0
	}
	return f.articles < 2 && f.marked&^b.within&inContent != 0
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

// holeCost is the price of dropping a box from one that is kept.
func (f *Features) holeCost(i int32) float32 {
	switch b := &f.boxes[i]; {
	case b.within&(inNav|inFurniture) != 0:
		return 0
	case 2*max(b.all.structured, b.unitWords) > b.all.words || b.within&inFigure != 0:
		return structuredHole
	case f.hasSuspectName(i) || b.within&(inFooter|inForm) != 0 || f.isOutside(b):
		return 0
	case b.isFlow():
		return flowHole
	}
	return regionHole
}
