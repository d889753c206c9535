package maincontent

import (
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A landmark is a set of kinds of element that say what they hold.
type landmark uint32

const (
	inMain landmark = 1 << iota
	inArticle
	inNav
	inHeader
	inFooter
	inAside
	inForm
	inItem
	inQuote
	inFigure
	inConcealed
	inArticleBody // by its itemprop
	inFurniture   // by its class or id, as are those below
	inMargin
	inContent
	inAuthor
	inModal // a dialog that a style sheet hides until it is opened
	inUnit  // a part of the content that is kept or dropped whole
)

var landmarks = map[string]landmark{
	"main": inMain, "article": inArticle | inContent, "nav": inNav, "navigation": inNav, "search": inNav, "menu": inNav, "menubar": inNav,
	"header": inHeader,
	"banner": inHeader, "footer": inFooter, "contentinfo": inFooter, "aside": inAside, "complementary": inAside,
	"form": inForm, "li": inItem, "dl": inItem, "blockquote": inQuote, "figure": inFigure,
}

// namedLandmarks are the classes and ids that stand for one, also as in "site-footer" or "mainNav".
var namedLandmarks = func() map[string]landmark {
	named := map[string]landmark{"main": inContent, "content": inContent, "maincontent": inContent}
	for kind, names := range map[landmark]string{
		inFurniture: "nav navbar navheader navfooter navlinks navmenu navigation breadcrumb breadcrumbs pagination pager " +
			"footer skiplink skipnav cookiebanner cookienotice cookieconsent",
		inMargin: "header masthead banner sidebar menu related",
	} {
		for name := range strings.FieldsSeq(names) {
			for place := range strings.SplitSeq(" site page main global top bottom left right side sub", " ") {
				named[place+name] = kind
			}
		}
	}
	return named
}()

func landmarkOf(n *html.Node, within landmark) landmark {
	own := landmarks[n.Data] | landmarks[Attr(n, "role")]
	if HasClass(n, "modal") {
		own |= inModal
	}
	if strings.Contains(Attr(n, "itemprop"), "articleBody") {
		own |= inArticleBody
	}
	for class := range strings.FieldsSeq(Attr(n, "class")) {
		own |= namedLandmark(class) &^ inContent
	}
	if names := Attr(n, "class") + Attr(n, "itemprop"); strings.Contains(names, "author") || strings.Contains(names, "user") {
		own |= inAuthor
	}
	// Elsewhere an id may be made from a heading, such as "Navigation".
	if within&(inMain|inArticle) == 0 && n.DataAtom != atom.Section && HeadingLevel(n) == 0 {
		own |= namedLandmark(Attr(n, "id"))
	}
	return own
}

func namedLandmark(name string) landmark {
	letters := make([]byte, 0, 32)
	for _, c := range []byte(name) {
		if c != '-' && c != '_' {
			letters = append(letters, c|0x20)
		}
	}
	return namedLandmarks[string(letters)]
}

// link relates each box to those before it, now that their sizes are known.
func (r *reading) link() {
	var heading int32
	var bestHeadline float32
	for i := range int32(len(r.boxes)) {
		b, n := &r.boxes[i], r.Nodes[i]
		parent := &r.boxes[b.parent]
		b.footnotes, b.citations = holdsFootnotes(n), b.tag == atom.Ol && citesOtherSites(n)
		own := landmarkOf(n, parent.within)
		if 2*b.all.words <= r.boxes[0].all.words {
			own &^= inContent
		}
		if b.isPager() {
			own |= inFurniture
		}
		if _, ok := r.view.concealed[n]; ok {
			own |= inConcealed
		}
		if r.isWrapper(b) {
			own, b.names = own&(inMain|inArticle|inArticleBody|inContent), span{}
		}
		b.within, b.heading, b.outer = parent.within|own, heading, b.parent
		if own&inMain != 0 { // what is around it was left open, or is named for another part of it
			b.within &^= inNav | inFurniture
		}
		if b.within&(inMain|inArticle) != 0 && b.within&(inFooter|inForm) == 0 && 2*b.all.linked < b.all.words && r.isUnit(n) {
			b.within |= inUnit
		}
		b.hasClass = Attr(n, "class") != ""
		if parent.all.words == b.all.words {
			b.outer = parent.outer
		}
		if b.level == 0 && b.tag != atom.Pre {
			b.level = parent.level
		}
		class, _, _ := strings.Cut(strings.TrimSpace(Attr(n, "class")), " ")
		b.look = uint32(b.tag) + uint32(xxh3.HashString(strings.TrimRight(class, "0123456789")))
		b.shape = parent.shape*31 + b.look
		if b.own.words == 0 {
			continue
		}
		r.Blocks = append(r.Blocks, i)
		if b.level > 0 {
			heading = i
			likeness := 2*b.titleWords/(min(b.own.words, maxTextTerms)+float32(len(r.title))) + 0.6*one(b.level == 1) - 0.3*b.own.linked/b.own.words
			if rank := likeness + 0.5*one(b.within&inMain != 0); likeness > 0.5 && rank > bestHeadline {
				r.headline, bestHeadline = i, rank
			}
		}
	}
	for i := len(r.boxes) - 1; i > 0; i-- {
		b := &r.boxes[i]
		b.unitWords += b.own.words * one(b.within&inUnit != 0)
		r.boxes[b.parent].unitWords += b.unitWords
	}
}

// isPager recognises a row of links such as "Previous", "Up" and "Next".
func (b *box) isPager() bool {
	const longest = 50 // words
	all := &b.all
	return all.words < longest && all.prose+all.headings == 0 && (all.pagers > 1 || all.pagers == 1 && all.linked == all.words) && all.links <= all.pagers+3
}

// isUnit reports whether the markup says that the parts of n belong together, however short they are.
func (r *reading) isUnit(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Dl, atom.Address:
		return true
	case atom.Button:
		return isContentButton(n)
	}
	return AlertKind(n) != "" || IsFormula(n) || isAccordion(n) || isPanel(n) || isTab(n)
}

// isWrapper reports whether a box holds nearly all of the page. Its names then
// tell nothing, and may be those of a <nav> that was left open.
func (o *Outline) isWrapper(b *box) bool { return b.all.words > 0.95*o.boxes[0].all.words }
