package extract

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
)

// The most start tags and attributes that a page may have to be made a tree. A
// table of 100,000 rows may have 14 columns.
const (
	MaxTags       = 1_500_000
	MaxAttributes = 4_000_000
)

// ErrTooManyTags is the reason why a page past MaxTags or MaxAttributes has no tree.
var ErrTooManyTags = fmt.Errorf("page is past the limit of %d elements or %d attributes", MaxTags, MaxAttributes)

// Parse builds the tree of a page in UTF-8, as a browser with scripting turned off
// does. Elements that nest too deep for the parser, mostly because a template
// leaves one open in each row, become siblings instead.
func Parse(text []byte) (*html.Node, error) {
	// An end tag can make a node too: "</p>" does, and so does any text after one.
	if ends := bytes.Count(text, []byte("</")); max(ends, bytes.Count(text, []byte("<"))-ends) > MaxTags {
		return nil, ErrTooManyTags
	}
	if len(text) > 2*MaxAttributes && countAttributes(text) > MaxAttributes {
		return nil, ErrTooManyTags
	}
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	}
	doc, err := parse(text)
	if err != nil {
		if doc, err = parse(flatten(text)); err != nil {
			return nil, fmt.Errorf("parsing page: %w", err)
		}
	}
	return doc, nil
}

func parse(text []byte) (*html.Node, error) {
	if countCopies(text) > MaxTags {
		return nil, ErrTooManyTags
	}
	return html.ParseWithOptions(bytes.NewReader(text), html.ParseOptionEnableScripting(false))
}

// The parser takes 512 open elements, and each one counted here can bring three
// that are not: a <table> has its <tbody>, <tr> and <td>.
const (
	keptDepth = 48  // elements above this are never closed early
	softDepth = 96  // from here a repeated element closes its earlier self
	hardDepth = 120 // from here any element closes its parent
)

// uncounted are the elements that need no end tag.
var uncounted = strings.Fields("area base br col embed frame hr img input link meta param source track wbr " +
	"html head body p li dt dd option optgroup caption colgroup thead tbody tfoot tr td th rp rt")

type openElement struct{ name, class string }

// flattener rewrites markup with end tags put in where it nests too deep.
type flattener struct {
	out         bytes.Buffer
	open        []openElement
	closedEarly map[string]int // by name; their own end tags must be dropped
}

func flatten(text []byte) []byte {
	f := flattener{closedEarly: map[string]int{}}
	z := html.NewTokenizer(bytes.NewReader(text))
	var raw []byte
	for kind := z.Next(); kind != html.ErrorToken; kind = z.Next() {
		raw = append(raw[:0], z.Raw()...) // Token overwrites it
		switch t := z.Token(); {
		case kind == html.TextToken, kind == html.CommentToken, kind == html.DoctypeToken:
		case slices.Contains(uncounted, t.Data):
		case kind == html.EndTagToken:
			if !f.end(t.Data) {
				continue
			}
		case kind == html.SelfClosingTagToken:
			raw = append(raw[:len(raw)-len("/>")], "></"+t.Data+">"...) // HTML would leave it open
		default:
			class, _ := Attr(&html.Node{Attr: t.Attr}, "class")
			f.start(openElement{t.Data, class})
		}
		f.out.Write(raw)
	}
	return f.out.Bytes()
}

func (f *flattener) start(e openElement) {
	depth := min(len(f.open), hardDepth-1)
	if len(f.open) >= softDepth {
		if i := slices.Index(f.open[keptDepth:], e); i >= 0 {
			depth = keptDepth + i
		}
	}
	for _, closed := range f.open[depth:] {
		f.closedEarly[closed.name]++
	}
	f.closeTo(depth)
	f.open = append(f.open, e)
}

// end reports whether an end tag is to be kept.
func (f *flattener) end(name string) bool {
	depth := len(f.open) - 1
	for depth >= 0 && f.open[depth].name != name {
		depth--
	}
	if depth < keptDepth && f.closedEarly[name] > 0 {
		f.closedEarly[name]--
		return false
	}
	if depth >= 0 {
		f.closeTo(depth + 1)
		f.open = f.open[:depth]
	}
	return true
}

func (f *flattener) closeTo(depth int) {
	for _, e := range slices.Backward(f.open[depth:]) {
		f.out.WriteString("</" + e.name + ">")
	}
	f.open = f.open[:depth]
}
