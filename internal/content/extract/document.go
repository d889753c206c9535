package extract

import (
	"iter"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/xpath"
)

// A Document is a response as selectors see it. It remembers what they learn of
// it, so it must not change and is not safe for concurrent use.
type Document struct {
	Root     *html.Node              // nil if the response is not HTML
	Body     []byte                  // read as JSON if it is that
	Absolute func(ref string) string // for ::url(); nil leaves URLs as they are
	Markdown func(*html.Node) string // for ::markdown; nil leaves HTML

	tree xpath.Tree
	css  cssCache
	json parsedJSON

	soleRow *html.Node // what the page's JSON-LD describes, wherever that stands
}

// A Match is what a selector found: a node, a text or a JSON value. The zero
// Match is the whole document.
type Match struct {
	Node *html.Node // the node, or the element that a text came from, if any
	kind matchKind
	text string
	data any
}

type matchKind uint8

const (
	nodeMatch matchKind = iota
	textMatch
	dataMatch
)

// node returns where CSS and XPath look from m. From JSON, that is the page around it.
func (d *Document) node(m Match) *html.Node {
	if m.Node != nil {
		return m.Node
	}
	return d.Root
}

// Matches yields what s selects within from, in document order. Text that is
// only white space is no match.
func (d *Document) Matches(s *Selector, from Match) iter.Seq[Match] { return s.query.matches(d, from) }

// Err says why a response that is not HTML could not be read to its end as JSON.
func (d *Document) Err() error {
	if d.Root != nil {
		return nil // one broken block of JSON-LD does not spoil a page
	}
	return d.json.err
}

// Value returns an element's Text, an attribute, what an XPath function
// computed, or a JSON value.
func (d *Document) Value(m Match) Value {
	switch text, isString := m.data.(string); {
	case m.kind == nodeMatch:
		return Value{Text: Text(m.Node), Found: true}
	case m.kind == textMatch:
		return Value{Text: m.text, Found: true}
	case isString:
		return Value{Text: text, Found: true}
	}
	return Value{Text: string(d.json.appendValue(nil, m.data)), Found: true, JSON: true}
}

// Links yields the URLs, as written, that s selects. An element stands for the
// link that it is or lies in or, failing that, for the links within it.
func (d *Document) Links(s *Selector) iter.Seq[string] {
	return func(yield func(string) bool) {
		for m := range d.Matches(s, Match{}) {
			for _, ref := range d.linksOf(m) {
				if ref != "" && !yield(ref) {
					return
				}
			}
		}
	}
}

func (d *Document) linksOf(m Match) (refs []string) {
	if list, ok := m.data.([]any); ok {
		for _, item := range list {
			refs = append(refs, d.linksOf(Match{kind: dataMatch, data: item})...)
		}
		return refs
	}
	if m.kind != nodeMatch || m.Node.Type == html.TextNode {
		if value := d.Value(m); !value.JSON {
			return []string{value.Text}
		}
		return nil
	}
	if ref, ok := Attr(m.Node, "src"); ok && (m.Node.Data == "iframe" || m.Node.Data == "frame") {
		return []string{ref}
	}
	for n := m.Node; n != nil; n = n.Parent {
		if ref, ok := Attr(n, "href"); ok {
			return []string{ref}
		}
	}
	for n := range m.Node.Descendants() {
		if ref, ok := Attr(n, "href"); ok && (n.Data == "a" || n.Data == "area") {
			refs = append(refs, ref)
		}
	}
	if ref, ok := Attr(m.Node, "src"); ok && refs == nil {
		return []string{ref}
	}
	return refs
}
