// Package extract takes values out of a response with CSS selectors, XPath and JSONPath.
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

// query is a selector in one of the three languages.
type query interface {
	matches(d *Document, from Match) iter.Seq[Match]
	// selectsRows reports whether the matches can be elements or JSON values.
	selectsRows() bool
}

// xpathStart matches the beginnings that only XPath has: a path, a function, an
// axis, or a name followed by a step or by a predicate that CSS would refuse.
var xpathStart = regexp.MustCompile(`^([/(@]|\.($|[./\[])|[\w-]+\(|` +
	`(self|child|parent|attribute|(ancestor|descendant)(-or-self)?|(following|preceding)(-sibling)?)::|` +
	`[\w*-]+(/|\[\s*([@.\d]|[\w-]+\()))`)

// Compile reads a CSS selector, which may end in ::text, ::attr(name) or
// ::url(name), an XPath 1.0 expression or a JSONPath query. It tells them apart
// by how they begin; the prefix "css:" or "xpath:" settles it. Any of them may
// end in ::html or ::markdown.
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
	case source[0] == '$':
		return withFormat(source, compileJSONPath)
	case strings.HasPrefix(source, "css:"):
		return compileCSS(strings.TrimSpace(source[len("css:"):]))
	case strings.HasPrefix(source, "xpath:"), xpathStart.MatchString(source):
		return withFormat(strings.TrimSpace(strings.TrimPrefix(source, "xpath:")), compileXPath)
	default:
		return compileCSS(source)
	}
}

// String returns the selector as it was written.
func (s *Selector) String() string { return s.source }

// IsJSONPath reports whether s reads JSON.
func (s *Selector) IsJSONPath() bool { return strings.HasPrefix(strings.TrimSpace(s.source), "$") }

// Select returns the nodes that s selects from n, in document order. For an
// attribute or ::text, that is the element that has it.
func (s *Selector) Select(n *html.Node) []*html.Node {
	var nodes []*html.Node
	for m := range s.query.matches(&Document{Root: n}, Match{Node: n}) {
		if m.Node != nil {
			nodes = append(nodes, m.Node)
		}
	}
	return slices.Compact(nodes)
}
