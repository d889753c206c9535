package maincontent

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// mend corrects a choice that was made by counting words, where a reader would miss or mind even a few.
func (f *Features) mend(keep []bool) {
	if f.headline > 0 && f.boxes[f.headline].isHeadline() {
		keep[f.headline] = true
		f.keepLead(keep)
	}
	f.fillFlows(keep)
	f.keepNotes(keep)
	f.keepHeadings(keep)
	f.keepBylines(keep)
	if f.kind&isThread != 0 {
		f.keepAuthors(keep)
	}
	f.dropBanners(keep)
}

// fillFlows keeps the plain text that lies between two kept paragraphs of one parent, or its headline and one, whatever it is called.
func (f *Features) fillFlows(keep []bool) {
	for parent := range int32(len(f.boxes)) {
		first, last := f.firstAndLast(parent, func(child int32) bool { return keep[child] && (f.boxes[child].isParagraph() || child == f.headline) })
		for child := range f.children(parent) {
			if first < child && child < last && f.isPlainText(child) {
				for i := child; i < f.boxes[child].end; i++ {
					keep[i] = keep[i] || f.boxes[i].within&inNav == 0
				}
			}
		}
	}
}

// keepNotes keeps the footnotes and references of kept text and the source of a kept quotation, which often look like a footer.
func (f *Features) keepNotes(keep []bool) {
	lastKept := int32(0)
	for i := int32(1); i < int32(len(keep)); i++ {
		b := &f.boxes[i]
		isSource := b.tag == atom.Footer && f.boxes[b.parent].tag == atom.Blockquote && keep[b.parent]
		if isSource || lastKept > 0 && lastKept >= b.parent && (b.footnotes || f.isReferences(i)) {
			for inner := i; inner < b.end; inner++ {
				keep[inner] = true
			}
			i = b.end - 1
		}
		if keep[i] && f.boxes[i].own.words > 0 {
			lastKept = i
		}
	}
}

func holdsFootnotes(n *html.Node) bool {
	switch Attr(n, "role") {
	case "doc-endnotes", "doc-footnote", "doc-bibliography":
		return true
	}
	return HasClass(n, "footnotes", "footnote-list", "footnote-definition", "wp-block-footnotes") || Attr(n, "id") == "footnotes"
}

// isReferences recognises a numbered list of links to other sites in an article, alone or under its heading.
func (f *Features) isReferences(i int32) bool {
	b := &f.boxes[i]
	return f.boxes[f.underHeading(i)].citations && b.within&(inMain|inArticle) != 0 && b.within&(inNav|inAside|inFurniture) == 0 &&
		b.all.images+b.all.shares+b.all.controls == 0
}

// underHeading returns the one box that i holds besides its heading, or else i.
func (o *Outline) underHeading(i int32) int32 {
	if end := o.boxes[i].end; i+2 < end && o.boxes[i+1].level > 0 && o.boxes[i+2].end == end {
		return i + 2
	}
	return i
}

// citesOtherSites reports whether the first links in n lead to several hosts, as references do. Teasers lead to their own.
func citesOtherSites(n *html.Node) bool {
	const reach, several = 200, 3
	hosts, seen := map[string]bool{}, 0
	for inner := range n.Descendants() {
		if seen++; seen == reach {
			break
		}
		if _, rest, isAbsolute := strings.Cut(Attr(inner, "href"), "//"); isAbsolute {
			host, _, _ := strings.Cut(rest, "/")
			hosts[host] = true
		}
	}
	return len(hosts) >= several
}

// isParagraph reports whether a box is prose, or only wraps one block of it.
func (b *box) isParagraph() bool { return b.own.prose > 0 || b.all.prose > 0 && b.all.blocks == 1 }

// isPlainText reports whether a box is there to be read: it asks for nothing, and does not mainly lead elsewhere.
func (f *Features) isPlainText(i int32) bool {
	const shortestSentence = 5 // words
	all := &f.boxes[i].all
	hasSentence := all.prose > 0 || all.words >= shortestSentence && all.images == 0 && f.boxes[f.boxes[i].end-1].endsInStop
	return hasSentence && 3*all.linked < all.words && all.controls+all.shares+all.linkedImages == 0 && f.series[i].teaserWords == 0
}

// isHeadline tells a heading that names the page from a logo that leads home.
func (b *box) isHeadline() bool {
	return b.own.linked < b.own.words || b.within&(inMain|inArticle) != 0
}

// keepLead keeps the paragraph right under the headline, which often stands apart from the rest.
func (f *Features) keepLead(keep []bool) {
	k, _ := slices.BinarySearch(f.Blocks, f.headline)
	if k+1 == len(f.Blocks) {
		return
	}
	lead := f.Blocks[k+1]
	b := &f.boxes[lead]
	if b.all.blocks == 1 && f.isPlainText(lead) && (b.endsInStop || b.own.dates == 0) && b.within&(inNav|inFigure|inAside|inForm|inAuthor) == 0 && f.holds(f.boxes[f.headline].outer, lead) {
		keep[lead] = true
	}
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

// keepBylines keeps the line with a name and a date above each of a series of posts.
func (f *Features) keepBylines(keep []bool) {
	const longest, reach = 16, 8 // in words, and in blocks before the post
	byline := -1
	for k, i := range f.Blocks {
		b := &f.boxes[i]
		switch {
		case byline >= 0 && (k-byline > reach || !f.holds(f.series[f.Blocks[byline]].item, i)):
			byline = -1
		case byline >= 0 && keep[i] && b.level == 0:
			keep[f.Blocks[byline]], byline = true, -1
			continue
		}
		isByline := b.own.dates > 0 && b.own.links > 0 && b.own.linked < b.own.words && b.own.words <= longest
		if isByline && byline < 0 && !keep[i] && f.series[i].item > 0 {
			byline = k
		}
	}
}

// dropBanners drops the logos that stand before the content.
func (f *Features) dropBanners(keep []bool) {
	first := slices.IndexFunc(f.Blocks, func(i int32) bool { return keep[i] })
	for i := int32(1); first >= 0 && i < f.Blocks[first]; i++ {
		if b := &f.boxes[i]; b.isBanner() && b.within&(inMain|inArticle|inFigure) == 0 {
			keep[i] = false
		}
	}
}
