package maincontent

// findClutter returns for each box whether it lies in one of the things that sites put around their text, and that
// look the same in any language: the footer, a share row, a form to sign up or reply, or teasers after an article.
func (f *Features) findClutter(chances []float32) []bool {
	var article float32 // the words of likely prose outside teasers
	var articleEnd int32
	for k, i := range f.Blocks {
		if prose := f.boxes[i].own.prose; chances[k] > likely && prose > 0 && !f.series[i].inTeaser {
			article, articleEnd = article+prose, i
		}
	}
	clutter := make([]bool, len(f.boxes))
	for i := int32(1); i < int32(len(clutter)); i++ {
		b := &f.boxes[i]
		isMinor := b.all.words < article && !f.holds(i, f.headline) && b.all.code == 0
		isFooter := b.within&inFooter != 0 && f.marked&^b.within&inMain != 0
		clutter[i] = clutter[b.parent] || isMinor && (isFooter || b.isShareRow() || b.isSignUp() || i > articleEnd && f.isTeaserList(i, article))
	}
	return clutter
}

func (b *box) isShareRow() bool {
	all := &b.all
	return all.shares >= 2 && all.prose == 0 && all.words <= 3*all.shares+6
}

func (b *box) isSignUp() bool {
	const longest = 100 // words
	return b.all.signUps > 0 && b.all.words < longest
}

// isTeaserList reports whether a box is a list of teasers that the page is not there for. Unless the page calls
// itself an article, one without pictures could be its table of contents, and a long one its listing.
func (f *Features) isTeaserList(i int32, articleWords float32) bool {
	b := &f.boxes[i]
	hasPictures := b.all.linkedImages >= 3
	switch {
	case f.series[i].teaserWords <= 0.7*b.all.words || f.kind&isList != 0:
		return false
	case f.kind&isArticle != 0:
		return hasPictures || b.titleLinks >= 3 && b.all.headings > 0
	}
	return hasPictures && 3*b.all.words < articleWords
}
