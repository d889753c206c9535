package maincontent

import (
	"cmp"
	"path"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// An Outline is a page reduced to its boxes and what was counted in them.
type Outline struct {
	Nodes  []*html.Node // of each box; the fitter drops them, so choosing must not read them
	Blocks []int32      // the boxes that have words of their own
	boxes  []box        // in the page's order; the first is the root
	terms  []int32      // the boxes' names, and their first words

	headline int32 // the heading most like the page's title, or 0
	kind     pageKind
}

// A box is a block-level element that holds text. Code and a table of data are
// one box each, so they are kept or dropped whole.
type box struct {
	parent, end int32  // its descendants are the boxes before end
	outer       int32  // the nearest ancestor that has more words
	heading     int32  // the last heading before it, or 0
	names, text span   // of terms
	inline      span   // the terms of the names and link targets of the inline elements in its text
	own, all    tally  // without and with its descendants
	shape       uint32 // a hash of the tag and first class of it and its ancestors
	look        uint32 // a hash of its own tag and first class
	digest      uint32 // a hash of its own words
	tag         atom.Atom
	level       uint8 // of a heading
	within      landmark
	endsInStop  bool
	hasClass    bool
	footnotes   bool    // its role or name says that it holds them
	citations   bool    // it is a numbered list of links to other sites
	inlines     uint8   // how many inline elements have been read
	titleLinks  float32 // blocks in it that are a link to another page, and as long as a title
	unitWords   float32 // those of all its words that are inUnit

	titleWords, summaryWords, capitals, numbers, bold, italic, jumps float32 // among its own words
}

type span struct{ from, to int32 }

// A tally counts what is in a box.
type tally struct {
	words, linked, prose, code float32
	structured                 float32 // words in code, tables, definitions, notices and tabs
	blocks, headings, stops    float32
	prices, dates, cutOff      float32 // blocks that have a price, have a date, or end in an ellipsis
	elements, images, embeds   float32 // an embed is a script, frame or drawing
	controls, fields           float32 // a field is a control to type in
	links, linkedImages        float32 // that lead to another page
	shares                     float32 // links that pass an address on
	pagers                     float32 // links that are marked as leading to the previous, next or upper page
	signUps                    float32 // fields for an email address, a password or a message
}

func (t *tally) add(u *tally) {
	*t = tally{
		t.words + u.words, t.linked + u.linked, t.prose + u.prose, t.code + u.code, t.structured + u.structured,
		t.blocks + u.blocks, t.headings + u.headings, t.stops + u.stops, t.prices + u.prices, t.dates + u.dates, t.cutOff + u.cutOff,
		t.elements + u.elements, t.images + u.images, t.embeds + u.embeds, t.controls + u.controls, t.fields + u.fields,
		t.links + u.links, t.linkedImages + u.linkedImages, t.shares + u.shares, t.pagers + u.pagers, t.signUps + u.signUps,
	}
}

const (
	maxInline    = 4  // inline elements of a block whose names the model reads
	minProse     = 12 // unlinked words that make a block prose
	maxTextTerms = 24 // words of a block that the model reads
	maxNameTerms = 16
)

// A Reader makes outlines.
type Reader struct {
	// Term returns the number of a lower-case word, if it has one. A name, which
	// is a tag or a word of a class, id or role, begins with a dot, and
	// a word of a link's path with a slash.
	Term func(word []byte) (int32, bool)
	// OnText, if set, gets each piece of text with the element whose block it is in.
	OnText func(block *html.Node, text string)
}

type reading struct {
	Reader
	*Outline
	view                       View
	title, summary             map[uint32]bool // the words of <title> and of the description
	pendingText, pendingInline []int32         // the terms of the boxes that are open
	word                       []byte
}

// style is what the inline elements around a text say of it.
type style struct {
	linked, jump, bold, italic, code, whole bool
	leadsAway                               bool // it is in a link to another page
	inlineFrom                              int  // where the block's terms begin in pendingInline
}

// Read outlines the page under root.
func (r Reader) Read(root *html.Node, view View) *Outline {
	about := Describe(root)
	s := reading{Reader: r, Outline: &Outline{kind: about.kind}, view: view}
	s.title, s.summary = s.wordSet(about.Title), s.wordSet(about.Description)
	s.readBox(root, 0, style{})
	s.link()
	return s.Outline
}

func (r *reading) readBox(n *html.Node, parent int32, s style) {
	at, textFrom := int32(len(r.boxes)), len(r.pendingText)
	s.inlineFrom = len(r.pendingInline)
	r.boxes, r.Nodes = append(r.boxes, box{parent: parent, tag: n.DataAtom, level: uint8(HeadingLevel(n))}), append(r.Nodes, n)
	s.whole = n.DataAtom == atom.Pre || IsListing(n) || n.DataAtom == atom.Table && IsGrid(n)
	s.code = s.code || IsSignature(n)
	r.readChildren(n, at, s)

	b := &r.boxes[at]
	if b.own.words > 0 {
		b.own.blocks, b.own.headings = 1, one(b.level > 0)
		b.titleLinks += one(b.own.linked-b.jumps >= max(3, 0.8*b.own.words) || b.level > 0 && b.own.linked == b.own.words)
		if unlinked := b.own.words - b.own.linked; unlinked >= minProse {
			b.own.prose = unlinked
		}
	}
	b.all.add(&b.own)
	if s.whole || n.DataAtom == atom.Dl || n.DataAtom == atom.Details || b.all.words > 0 && (AlertKind(n) != "" || TabLabels(n) != nil) {
		b.all.structured = b.all.words
	}
	if at > 0 {
		r.boxes[parent].all.add(&b.all)
		r.boxes[parent].titleLinks += b.titleLinks
		if b.all.words == 0 && !b.isBanner() && landmarkOf(n, 0)&(inMain|inNav|inFurniture) == 0 { // a picture goes with its parent
			r.boxes, r.Nodes, r.pendingInline = r.boxes[:at], r.Nodes[:at], r.pendingInline[:s.inlineFrom]
			return
		}
	}
	b.end = int32(len(r.boxes))
	b.text, b.inline = r.store(&r.pendingText, textFrom), r.store(&r.pendingInline, s.inlineFrom)
	r.terms = r.appendNames(r.terms, len(r.terms), n)
	b.names = span{b.inline.to, int32(len(r.terms))}
}

// store moves the end of a list of pending terms to the outline.
func (r *reading) store(pending *[]int32, from int) span {
	start := int32(len(r.terms))
	r.terms, *pending = append(r.terms, (*pending)[from:]...), (*pending)[:from]
	return span{start, int32(len(r.terms))}
}

// isBanner reports whether a box has nothing but pictures that lead to other pages.
func (b *box) isBanner() bool {
	return b.all.words == 0 && b.all.images > 0 && b.all.linkedImages == b.all.images
}

func (r *reading) readChildren(n *html.Node, at int32, s style) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			r.readText(at, child.Data, s)
		}
		if child.Type != html.ElementNode {
			continue
		}
		switch inner := r.boxes[at].count(child, s); {
		case r.view.Hides(child):
		case !s.whole && (IsBlock(child) || holdsBlock(child)):
			r.readBox(child, at, inner)
		default:
			r.readInline(child, &r.boxes[at], s.inlineFrom)
			r.readChildren(child, at, inner)
		}
	}
}

// count notes an element of b, and returns the style inside it.
func (b *box) count(n *html.Node, s style) style {
	b.own.elements++
	switch n.DataAtom {
	case atom.A:
		href := Attr(n, "href")
		// A heading that links to itself is no less a heading.
		s.jump = strings.HasPrefix(href, "#")
		s.linked = href != "" && (!s.jump || b.level == 0)
		s.leadsAway = href != "" && !s.jump && !isPicture(href)
		b.own.links += one(s.leadsAway)
		b.own.pagers += one(turnsPage(n))
		b.own.shares += one(passesAddressOn(href))
	case atom.B, atom.Strong:
		s.bold = true
	case atom.I, atom.Em:
		s.italic = true
	case atom.Code, atom.Pre, atom.Tt, atom.Var, atom.Samp:
		s.code = true
	case atom.Img:
		b.own.images++
		b.own.linkedImages += one(s.leadsAway)
	case atom.Time:
		b.own.dates = 1
	case atom.Script, atom.Iframe, atom.Svg, atom.Ins:
		b.own.embeds++
	case atom.Input, atom.Button, atom.Select, atom.Textarea:
		b.own.controls++
		kind := Attr(n, "type")
		b.own.fields += one(n.DataAtom == atom.Textarea || n.DataAtom == atom.Input && (kind == "" || kind == "text" || kind == "email" || kind == "password"))
		b.own.signUps += one(kind == "email" || kind == "password" || kind != "hidden" && strings.Contains(strings.ToLower(Attr(n, "name")), "mail") || n.DataAtom == atom.Textarea && n.FirstChild == nil && Attr(n, "name") != "")
	}
	return s
}

func turnsPage(a *html.Node) bool {
	switch strings.ToLower(cmp.Or(Attr(a, "accesskey"), Attr(a, "rel"))) {
	case "p", "n", "u", "prev", "previous", "next", "up":
		return true
	}
	return false
}

func isPicture(href string) bool {
	href, _, _ = strings.Cut(href, "?")
	switch strings.ToLower(path.Ext(href)) {
	case ".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".svg":
		return true
	}
	return false
}

// passesAddressOn recognises the link of a share button, whose query holds an address.
func passesAddressOn(href string) bool {
	target, query, _ := strings.Cut(href, "?")
	return target == "mailto:" || strings.Contains(query, "=http") || strings.Contains(query, "%2F%2F") || strings.HasPrefix(query, "share=")
}

func (r *reading) readInline(n *html.Node, b *box, from int) {
	if b.inlines == maxInline || b.own.words > maxTextTerms || n.FirstChild == nil {
		return
	}
	b.inlines++
	r.pendingInline = r.appendNames(r.pendingInline, from, n)
	if href := Attr(n, "href"); href != "" {
		if _, rest, isAbsolute := strings.Cut(href, "//"); isAbsolute {
			_, href, _ = strings.Cut(rest, "/")
		}
		r.pendingInline = r.appendParts(r.pendingInline, from, '/', href[:min(len(href), 24)])
	}
}

func holdsBlock(n *html.Node) bool {
	for child := range n.ChildNodes() {
		if IsBlock(child) {
			return true
		}
	}
	return false
}

func one(is bool) float32 {
	if is {
		return 1
	}
	return 0
}
