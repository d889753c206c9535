package maincontent

const shortestArticle = 100 // words; a forum has fewer above its first post

// findClutter returns for each box whether it lies in one of the things that sites put around their text, and that
// look the same in any language: the footer, a pager, a share row, a form to sign up or reply, or teasers or comments after an article.
func (f *Features) findClutter(chances []float32) []bool {
	var article float32 // the words of likely prose outside teasers
	var articleStart, articleEnd int32
	var posts, opening float32 // the words in dated items, and those of likely prose between the headline and the first
	for k, i := range f.Blocks {
		posts += f.series[f.series[i].item].datedWords * one(f.series[i].item > 0 && i > f.headline)
		if prose := f.boxes[i].own.prose; chances[k] > likely && prose > 0 && !f.series[i].inTeaser {
			article, articleEnd = article+prose, i
			if opening == 0 {
				articleStart = i
			}
			opening += prose * one(posts == 0 && i > f.headline)
		}
	}
	clutter := make([]bool, len(f.boxes))
	for i := int32(1); i < int32(len(clutter)); i++ {
		b := &f.boxes[i]
		isMinor := b.all.words < article && !f.holds(i, f.headline) && b.all.code == 0
		isFooter := b.within&inFooter != 0 && f.marked&^b.within&inMain != 0
		clutter[i] = clutter[b.parent] || opening > shortestArticle && f.isCommentThread(i, articleStart) ||
			isMinor && (isFooter || b.isPager() || b.isShareRow() || b.isSignUp() || i > articleEnd && f.isTeaserList(i, article))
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

// isCommentThread recognises dated posts with a form to add one, on a page that calls itself an article.
func (f *Features) isCommentThread(i, articleStart int32) bool {
	all := &f.boxes[i].all
	return f.kind&(isArticle|isThread) == isArticle && i > f.headline && all.signUps > 0 && f.series[i].datedWords > 0.7*all.words && !f.holds(i, articleStart)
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
