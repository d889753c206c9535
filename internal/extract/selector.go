// Package extract takes values out of a page with CSS selectors and XPath.
package extract

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// MaxSelectorLength is the longest selector in bytes. It also bounds nesting.
const MaxSelectorLength = 4 << 10

// Selector is a compiled selector. It is safe for concurrent use.
type Selector struct {
	source string
	query  query
}

// query is a selector in one of the two languages.
type query interface {
	// matches yields what is selected from n, in document order.
	matches(n *html.Node) iter.Seq[match]
	// selectsElements reports whether the matches can be elements.
	selectsElements() bool
}

// match is an element, or a value and the node, if any, that it belongs to.
type match struct {
	node    *html.Node
	value   string
	isValue bool
}

func (m match) text() string {
	if m.isValue {
		return m.value
	}
	return Text(m.node)
}

// xpathStart matches the beginnings that only XPath has: a path, a function, an
// axis, or a name followed by a step or by a predicate that CSS would refuse.
var xpathStart = regexp.MustCompile(`^([/(@]|\.($|[./\[])|[\w-]+\(|` +
	`(self|child|parent|attribute|(ancestor|descendant)(-or-self)?|(following|preceding)(-sibling)?)::|` +
	`[\w*-]+(/|\[\s*([@.\d]|[\w-]+\()))`)

// Compile reads a CSS selector, which may end in ::text or ::attr(name), or an
// XPath 1.0 expression. It tells them apart by how they begin; the prefix "css:"
// or "xpath:" settles it.
func Compile(source string) (*Selector, error) {
	q, err := compile(strings.TrimSpace(source))
	if err != nil {
		return nil, fmt.Errorf("selector %.200q: %w", source, err)
	}
	return &Selector{source: source, query: q}, nil
}

func compile(source string) (query, error) {
	switch {
	case source == "":
		return nil, errors.New("it is empty")
	case len(source) > MaxSelectorLength:
		return nil, fmt.Errorf("it is longer than %d bytes", MaxSelectorLength)
	case strings.HasPrefix(source, "css:"):
		return compileCSS(strings.TrimSpace(source[len("css:"):]))
	case strings.HasPrefix(source, "xpath:"), xpathStart.MatchString(source):
		return compileXPath(strings.TrimSpace(strings.TrimPrefix(source, "xpath:")))
	default:
		return compileCSS(source)
	}
}

// String returns the selector as it was written.
func (s *Selector) String() string { return s.source }

// Select returns the nodes that s selects from n, in document order. For an
// attribute or ::text, that is the element that has it.
func (s *Selector) Select(n *html.Node) []*html.Node {
	var nodes []*html.Node
	for m := range s.query.matches(n) {
		if m.node != nil {
			nodes = append(nodes, m.node)
		}
	}
	return slices.Compact(nodes)
}

// Values returns the value of each match: an element's Text, an attribute, or
// what an XPath function computes. Text that is only white space is no match.
func (s *Selector) Values(n *html.Node) []string {
	var values []string
	for m := range s.query.matches(n) {
		values = append(values, m.text())
	}
	return values
}

// First returns the first of Values, and whether there is one.
func (s *Selector) First(n *html.Node) (string, bool) {
	for m := range s.query.matches(n) {
		return m.text(), true
	}
	return "", false
}
