package extract

import (
	"fmt"
	"iter"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/xpath"
)

type xpathQuery struct {
	expr     *xpath.Expr
	absolute bool // it starts at the document, as "/html/head" does, even in a row
	elements bool
}

var endsInValue = regexp.MustCompile(`(@[\w:*-]+|text\(\))$`)

func compileXPath(source string) (query, error) {
	expr, err := xpath.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("not valid XPath: %w", err)
	}
	return &xpathQuery{
		expr:     expr,
		absolute: strings.HasPrefix(source, "/") && !strings.HasPrefix(source, "//"),
		elements: expr.SelectsNodes() && !endsInValue.MatchString(source),
	}, nil
}

func (q *xpathQuery) selectsRows() bool { return q.elements }

func (q *xpathQuery) matches(d *Document, from Match) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		n := d.node(from)
		if q.absolute {
			n = d.Root
		}
		if n == nil {
			return
		}
		if !q.expr.SelectsNodes() {
			if text, ok := q.expr.Compute(&d.tree, n); ok {
				yield(Match{kind: textMatch, text: text})
			}
			return
		}
		// Most callers stop at the first, which can cost far less than all.
		first, ok := q.expr.First(&d.tree, n, isNotBlank)
		if !ok || !yield(matchOf(first)) {
			return
		}
		for _, node := range q.expr.Select(&d.tree, n) {
			if node != first && isNotBlank(node) && !yield(matchOf(node)) {
				return
			}
		}
	}
}

func isNotBlank(n xpath.Node) bool { return n.Type != html.TextNode || strings.TrimSpace(n.Data) != "" }

func matchOf(n xpath.Node) Match {
	if n.Attribute != nil {
		return Match{Node: n.Node, kind: textMatch, text: n.Attribute.Val}
	}
	return Match{Node: n.Node}
}
