package maincontent

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// An Outline is a page reduced to its boxes and what was counted in them.
type Outline struct {
	Nodes  []*html.Node // of each box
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
	own, all    tally  // without and with its descendants
	shape       uint32 // a hash of the tag and first class of it and its ancestors
	digest      uint32 // a hash of its own words
	tag         atom.Atom
	level       uint8 // of a heading
	within      landmark
	endsInStop  bool
	hasClass    bool
	unitWords   float32 // those of all its words that are inUnit

	titleWords, summaryWords, capitals, numbers, bold, jumps float32 // among its own words
}

type span struct{ from, to int32 }

type tally struct {
	words, linked, prose, code              float32
	structured                              float32 // words in code, tables, definitions, notices and tabs
	blocks, stops, images, controls, prices float32
}

func (t *tally) add(u *tally) {
	*t = tally{
		t.words + u.words, t.linked + u.linked, t.prose + u.prose, t.code + u.code, t.structured + u.structured,
		t.blocks + u.blocks, t.stops + u.stops, t.images + u.images, t.controls + u.controls, t.prices + u.prices,
	}
}

const (
	minProse     = 12 // unlinked words that make a block prose
	maxTextTerms = 24 // words of a block that the model reads
	maxNameTerms = 16
)

// A Reader makes outlines.
type Reader struct {
	// Term returns the number of a lower-case word, if it has one. A name, which
	// is a tag or a word of a class, id or role, begins with a dot.
	Term func(word []byte) (int32, bool)
	// OnText, if set, gets each piece of text with the element whose block it is in.
	OnText func(block *html.Node, text string)
}

type reading struct {
	Reader
	*Outline
	view           View
	title, summary map[uint32]bool // the words of <title> and of the description
	pending        []int32         // the text terms of the boxes that are open
	word           []byte
}

// style is what the inline elements around a text say of it.
type style struct{ linked, jump, bold, code, whole bool }

// Read outlines the page under root.
func (r Reader) Read(root *html.Node, view View) *Outline {
	about := Describe(root)
	s := reading{Reader: r, Outline: &Outline{kind: about.kind}, view: view}
	s.title, s.summary = s.wordSet(about.Title), s.wordSet(about.Description)
	s.readBox(root, 0, style{})
	s.link()
	return s.Outline
}

func (r *reading) wordSet(text string) map[uint32]bool {
	set := map[uint32]bool{}
	r.eachWord(text, func(rune) { set[uint32(xxh3.Hash(r.word))] = true })
	return set
}

func (r *reading) readBox(n *html.Node, parent int32, s style) {
	at, pendingFrom := int32(len(r.boxes)), len(r.pending)
	r.boxes, r.Nodes = append(r.boxes, box{parent: parent, tag: n.DataAtom, level: uint8(HeadingLevel(n))}), append(r.Nodes, n)
	s.whole = n.DataAtom == atom.Pre || n.DataAtom == atom.Table && IsGrid(n)
	s.code = s.code || IsSignature(n)
	r.readChildren(n, at, s)

	b := &r.boxes[at]
	if b.own.words > 0 {
		b.own.blocks = 1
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
		if b.all.words == 0 && landmarkOf(n, 0)&(inMain|inNav|inFurniture) == 0 { // a picture goes with its parent
			r.boxes, r.Nodes = r.boxes[:at], r.Nodes[:at]
			return
		}
	}
	b.end = int32(len(r.boxes))
	b.text.from = int32(len(r.terms))
	r.terms, r.pending = append(r.terms, r.pending[pendingFrom:]...), r.pending[:pendingFrom]
	b.text.to = int32(len(r.terms))
	r.readNames(n)
	b.names = span{b.text.to, int32(len(r.terms))}
}

func (r *reading) readChildren(n *html.Node, at int32, s style) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			r.readText(at, child.Data, s)
		}
		if child.Type != html.ElementNode {
			continue
		}
		inner, own := s, &r.boxes[at].own
		switch child.DataAtom {
		case atom.A:
			href := Attr(child, "href")
			// A heading that links to itself is no less a heading.
			inner.jump = strings.HasPrefix(href, "#")
			inner.linked = href != "" && (!inner.jump || r.boxes[at].level == 0)
		case atom.B, atom.Strong:
			inner.bold = true
		case atom.Code, atom.Pre, atom.Tt, atom.Var, atom.Samp:
			inner.code = true
		case atom.Img:
			own.images++
		case atom.Input, atom.Button, atom.Select, atom.Textarea:
			own.controls++
		}
		switch {
		case r.view.Hides(child):
		case !s.whole && (IsBlock(child) || holdsBlock(child)):
			r.readBox(child, at, inner)
		default:
			r.readChildren(child, at, inner)
		}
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

func (r *reading) readText(at int32, text string, s style) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if r.OnText != nil {
		r.OnText(r.Nodes[at], text)
	}
	b := &r.boxes[at]
	before := b.own.words
	r.eachWord(text, func(first rune) {
		hash := uint32(xxh3.Hash(r.word))
		b.digest = b.digest*31 + hash
		b.capitals += one(unicode.IsUpper(first))
		b.numbers += one(unicode.IsDigit(first))
		if b.own.words++; b.own.words > maxTextTerms {
			return
		}
		b.titleWords += one(r.title[hash])
		b.summaryWords += one(r.summary[hash])
		if unicode.IsDigit(first) {
			return
		}
		if term, ok := r.Term(r.word); ok {
			r.pending = append(r.pending, term)
		}
	})
	words := b.own.words - before
	b.own.linked += words * one(s.linked)
	b.own.code += words * one(s.code)
	b.jumps += words * one(s.jump)
	b.bold += words * one(s.bold)
	for _, c := range text {
		switch c {
		case '.', ',', '?', '!', '。', '，', '、', '।', '،':
			b.own.stops++
		case '$', '€', '£', '¥', '₹':
			b.own.prices = 1
		}
	}
	last, _ := utf8.DecodeLastRuneInString(text)
	b.endsInStop = strings.ContainsRune(".?!:。？！।", last)
}

// eachWord puts each word of text in r.word, in lower case, and calls f with
// its first letter. In scripts without spaces, a few letters count as a word.
func (r *reading) eachWord(text string, f func(first rune)) {
	var first rune
	flush := func() {
		if len(r.word) > 0 {
			f(first)
			r.word = r.word[:0]
		}
	}
	r.word = r.word[:0]
	for _, c := range text {
		if len(r.word) == 0 {
			first = c
		}
		switch {
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
			r.word = append(r.word, byte(c))
		case unicode.IsLetter(c) || c >= utf8.RuneSelf && unicode.IsMark(c):
			r.word = utf8.AppendRune(r.word, unicode.ToLower(c))
			if c >= 0x2e80 && c < 0xa000 && len(r.word) >= 6 || unicode.Is(unicode.Thai, c) && len(r.word) >= 12 {
				flush()
			}
		default:
			flush()
		}
	}
	flush()
}

// readNames adds the terms of an element's names: "postBody-2" has "post" and "body".
func (r *reading) readNames(n *html.Node) {
	from := len(r.terms)
	for _, name := range []string{n.Data, Attr(n, "role"), Attr(n, "id"), Attr(n, "itemprop"), Attr(n, "aria-label"), Attr(n, "data-testid"), Attr(n, "class")} {
		r.word = append(r.word[:0], '.')
		for i := 0; i <= len(name) && len(r.terms)-from < maxNameTerms; i++ {
			isLetter := i < len(name) && 'a' <= name[i]|0x20 && name[i]|0x20 <= 'z'
			if len(r.word) > 1 && (!isLetter || name[i] < 'a' && name[i-1] >= 'a') {
				if term, ok := r.Term(r.word); ok && !slices.Contains(r.terms[from:], term) {
					r.terms = append(r.terms, term)
				}
				r.word = r.word[:1]
			}
			if isLetter {
				r.word = append(r.word, name[i]|0x20)
			}
		}
	}
}

func one(is bool) float32 {
	if is {
		return 1
	}
	return 0
}
