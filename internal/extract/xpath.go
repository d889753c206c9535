package extract

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/antchfx/htmlquery"
	"github.com/antchfx/xpath"
	"golang.org/x/net/html"
)

type xpathQuery struct {
	exprs    sync.Pool // of *xpath.Expr, which keeps state while it is evaluated
	absolute bool      // it starts at the document, as "/html/head" does, even in a row
	elements bool
}

var endsInValue = regexp.MustCompile(`(@[\w:*-]+|text\(\))$`)

func compileXPath(source string) (query, error) {
	if _, err := xpath.Compile(source); err != nil {
		return nil, fmt.Errorf("not valid XPath: %w", err)
	}
	// The library stops without a word at text that it cannot place, unless it is
	// waiting for a closing bracket.
	for _, enclosed := range []string{"(" + source + ")", "*[" + source + "]"} {
		if _, err := xpath.Compile(enclosed); err != nil {
			return nil, errors.New("not valid XPath: unexpected text after the expression")
		}
	}
	q := &xpathQuery{absolute: strings.HasPrefix(source, "/") && !strings.HasPrefix(source, "//")}
	q.exprs.New = func() any { return xpath.MustCompile(source) }
	// Some faults, such as an argument of the wrong type, show only in use.
	_, computed, err := q.evaluate(&html.Node{Type: html.DocumentNode})
	if err != nil {
		return nil, fmt.Errorf("not valid XPath: %w", err)
	}
	q.elements = !computed && !endsInValue.MatchString(source)
	return q, nil
}

func (q *xpathQuery) selectsElements() bool { return q.elements }

func (q *xpathQuery) matches(n *html.Node) iter.Seq[match] {
	for q.absolute && n.Parent != nil {
		n = n.Parent
	}
	// An expression that cannot be evaluated on this page selects nothing from it.
	found, _, _ := q.evaluate(n)
	return slices.Values(found)
}

// evaluate also reports whether the result is computed rather than selected.
func (q *xpathQuery) evaluate(n *html.Node) (found []match, computed bool, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the library's way to report one
			found, err = nil, fmt.Errorf("%v", fault)
		}
	}()
	expr := q.exprs.Get().(*xpath.Expr)
	switch result := expr.Evaluate(htmlquery.CreateXPathNavigator(n)).(type) {
	case *xpath.NodeIterator:
		found = inDocumentOrder(collect(expr.Select(htmlquery.CreateXPathNavigator(n))))
	case float64:
		if computed = true; !math.IsNaN(result) {
			found = []match{{value: strconv.FormatFloat(result, 'f', -1, 64), isValue: true}}
		}
	case string, bool:
		found, computed = []match{{value: fmt.Sprint(result), isValue: true}}, true
	}
	q.exprs.Put(expr)
	return found, computed, nil
}

func collect(nodes *xpath.NodeIterator) []match {
	type identity struct {
		node *html.Node
		attr string
	}
	var found []match
	seen := map[identity]bool{}
	for nodes.MoveNext() {
		at := nodes.Current().(*htmlquery.NodeNavigator)
		m, id := match{node: at.Current()}, identity{node: at.Current()}
		if at.NodeType() == xpath.AttributeNode {
			m.value, m.isValue, id.attr = at.Value(), true, at.LocalName()
		}
		blank := m.node.Type == html.TextNode && strings.TrimSpace(m.node.Data) == ""
		if !seen[id] && !blank {
			found, seen[id] = append(found, m), true
		}
	}
	return found
}

// inDocumentOrder sorts matches, which the library leaves in the order found.
func inDocumentOrder(found []match) []match {
	if len(found) < 2 {
		return found
	}
	// Only the paths from the root to the matches are walked.
	byNode := make(map[*html.Node][]match, len(found))
	branches := map[*html.Node][]*html.Node{} // by parent; the root's is nil
	onPath := map[*html.Node]bool{}
	for _, m := range found {
		byNode[m.node] = append(byNode[m.node], m)
		for n := m.node; n != nil && !onPath[n]; n = n.Parent {
			onPath[n] = true
			branches[n.Parent] = append(branches[n.Parent], n)
		}
	}
	sorted := found[:0]
	var walk func(n *html.Node)
	walk = func(n *html.Node) {
		sorted = append(sorted, byNode[n]...)
		if next := branches[n]; len(next) == 1 {
			walk(next[0]) // spares each row a search among all rows
			return
		}
		for child := range n.ChildNodes() {
			if onPath[child] {
				walk(child)
			}
		}
	}
	walk(nil)
	return sorted
}
