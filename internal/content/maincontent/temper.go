package maincontent

const (
	shortPage    = 120   // words at which the model and the markup count the same
	leastTrust   = 0.45  // in the model, on a page full of code
	chapterLift  = 0.45  // how far a chance in a chapter is moved toward 1
	clutterShare = 0.2   // of its chance, that a block in clutter keeps
	damningName  = -0.55 // log odds of a name whose links and headings are furniture
)

// temper moves the chances toward what the markup says, on three kinds of page. On
// a short one the model has little to go on. In a manual that marks its content
// and is full of code, even the lists of links are content. So is nearly all of a chapter.
// On every page, it lowers the chances of what has the shape of clutter.
func (f *Features) temper(chances []float32) []float32 {
	var size float32
	for k, i := range f.Blocks {
		size += f.Words(k) / shortPage * one(f.boxes[i].within&(inNav|inFooter) == 0)
	}
	trust := 1 - 1/(1+size*size*size*size)
	if f.marked&inMain != 0 && f.kind&isThread == 0 {
		trust = min(trust, max(leastTrust, 1-5*f.boxes[0].all.code/f.boxes[0].all.words))
	}
	chapter, hasChapter := f.chapter(chances)
	clutter := f.findClutter(chances)
	tempered := make([]float32, len(chances))
	for k, i := range f.Blocks {
		tempered[k] = trust*chances[k] + (1-trust)*one(!f.isFurniture(i))
		if clutter[i] {
			tempered[k] *= clutterShare
		} else if hasChapter && f.holds(chapter, i) && f.boxes[i].within&(inNav|inFooter|inFurniture) == 0 {
			tempered[k] += (1 - tempered[k]) * chapterLift
		}
	}
	return tempered
}

// chapter returns the box that is a document of its own, as a book's chapter is. It opens with a heading, is
// most of the page, and lacks what sites mix into articles: forms, share links, comments and teasers with pictures.
func (f *Features) chapter(chances []float32) (chapter int32, ok bool) {
	const ofContent, ofPage = 0.9, 0.7        // the least that it holds
	before := make([]float32, len(f.boxes)+1) // the words of content expected before each box
	var words float32
	for k, i := range f.Blocks {
		before[i+1] = chances[k] * f.Words(k)
		words += f.Words(k) * one(f.boxes[i].within&(inNav|inFooter|inFurniture) == 0)
	}
	for i := range f.boxes {
		before[i+1] += before[i]
	}
	for i, k := int32(0), 0; k < len(f.Blocks); i++ { // k is the first block from box i on
		if before[f.boxes[i].end]-before[i] > ofContent*before[len(f.boxes)] && f.boxes[f.Blocks[k]].level > 0 {
			chapter, ok = i, true
		}
		if i == f.Blocks[k] {
			k++
		}
	}
	all := &f.boxes[chapter].all
	isBare := f.kind == 0 && all.fields == 0 && all.shares < 2 && all.linkedImages < 3 && 2*f.series[chapter].datedWords < all.words
	return chapter, ok && isBare && all.words > ofPage*words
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
