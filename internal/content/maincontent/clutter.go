package maincontent

// An article is where a page's likely prose lies, teasers apart.
type article struct {
	words, wordsInMain float32
	opening            float32 // its words after the headline and before any dated post
	first, last        int32   // blocks
}

func (f *Features) findArticle(chances []float32) (a article) {
	afterPost := false
	for k, i := range f.Blocks {
		b, s := &f.boxes[i], &f.series[i]
		afterPost = afterPost || i > f.headline && s.item > 0 && f.series[s.item].datedWords > 0
		if chances[k] <= likely || b.own.prose == 0 || s.inTeaser {
			continue
		}
		if a.opening == 0 {
			a.first = i
		}
		a.words, a.last = a.words+b.own.prose, i
		a.wordsInMain += b.own.prose * one(b.within&inMain != 0)
		a.opening += b.own.prose * one(i > f.headline && !afterPost)
	}
	return a
}

// findClutter returns for each box whether it lies in one of the things that sites put around their text, and that look
// the same in any language: a menu or footer, a dialog, a pager, a share row, a form to sign up, or teasers or comments after an article.
func (f *Features) findClutter(chances []float32) []bool {
	a := f.findArticle(chances)
	clutter := make([]bool, len(f.boxes))
	for i := int32(1); i < int32(len(clutter)); i++ {
		b := &f.boxes[i]
		switch {
		case clutter[b.parent]:
			clutter[i] = true
		case f.holds(i, f.headline):
		case b.within&(inNav|inFooter) != 0 && b.within&inMain == 0 && 2*a.wordsInMain > a.words && !f.holds(i, a.first),
			b.within&^f.boxes[b.parent].within&inModal != 0 && 3*b.all.words < f.boxes[0].all.words,
			f.isCommentThread(i, a):
			clutter[i] = true
		case b.all.words < a.words && b.all.code == 0:
			clutter[i] = b.isPager() || b.isShareRow() || b.isSignUp(a.words) || i > a.last && f.isTeaserList(i, a.words)
		}
	}
	return clutter
}

func (b *box) isShareRow() bool {
	all := &b.all
	return all.shares >= 2 && all.prose == 0 && all.words <= 3*all.shares+6
}

// isSignUp recognises a field and its button with a few words, unless those are much of what the page says.
func (b *box) isSignUp(articleWords float32) bool {
	const longest = 100 // words
	return b.all.signUps > 0 && b.all.controls > 1 && b.all.words < min(longest, articleWords/2)
}

// isCommentThread recognises dated posts with a form to add one, on a page that calls itself an article.
func (f *Features) isCommentThread(i int32, a article) bool {
	const shortestArticle = 100 // words; a forum has fewer above its first post
	all := &f.boxes[i].all
	return f.kind&(isArticle|isThread) == isArticle && a.opening > shortestArticle && i > a.first &&
		all.signUps > 0 && f.series[i].datedWords > 0.7*all.words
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
