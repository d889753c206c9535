package maincontent

import "golang.org/x/net/html/atom"

// An article is where a page's likely prose lies, teasers apart.
type article struct {
	words, wordsInMain float32
	opening            float32 // its words after the headline and before any dated post
	first, last        int32   // blocks
	end                int32   // of the <article> around the headline and some prose; 0 if there is none, or it is one of a series
}

// endsBefore reports whether the markup closes the article before a box. However short it is, the box is then no part of it.
func (a article) endsBefore(i int32) bool { return a.end > 0 && i >= a.end }

func (f *Features) findArticle(chances []float32) (a article) {
	for i := f.headline; i > 0; i = f.boxes[i].parent {
		if b := &f.boxes[i]; b.tag == atom.Article && b.all.prose > 0 && f.series[i].item == 0 {
			a.end = b.end
		}
	}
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
// the same in any language: a menu or footer, a dialog, a pager, a share row, a form to sign up or reply, or teasers or comments after an article.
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
			f.isCommentThread(i, a),
			a.endsBefore(i) && b.isSignUp(longestSignUp) && (b.all.dates > 0 || f.boxes[f.underHeading(i)].tag == atom.Form):
			clutter[i] = true
		case b.all.words < a.words && b.all.code == 0:
			clutter[i] = b.isPager() || b.isShareRow() || b.isSignUp(min(longestSignUp, a.words/2)) || i > a.last && f.isTeaserList(i, a.words)
		}
	}
	return clutter
}

func (b *box) isShareRow() bool {
	all := &b.all
	return all.shares >= 2 && all.prose == 0 && all.words <= 3*all.shares+6
}

const longestSignUp = 100 // words

// isSignUp recognises a field and its button with a few words. Within an article, those must not be much of what it says.
func (b *box) isSignUp(mostWords float32) bool {
	return b.all.signUps > 0 && b.all.controls > 1 && b.all.words < mostWords
}

// isCommentThread recognises dated posts with a form to add one, on a page that calls or marks itself an article.
func (f *Features) isCommentThread(i int32, a article) bool {
	const shortestArticle = 100 // words; a forum has fewer above its first post
	all := &f.boxes[i].all
	followsArticle := a.endsBefore(i) || f.kind&isArticle != 0 && a.opening > shortestArticle && i > a.first
	return followsArticle && f.kind&isThread == 0 && all.signUps > 0 && f.series[i].datedWords > 0.7*all.words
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
