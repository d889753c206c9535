// Package xpath evaluates XPath 1.0 over an HTML tree.
//
// It exists for the sake of long tables. An evaluator that sees a tree only
// through a cursor counts a row's siblings to learn its position or its order,
// and so takes quadratic time. Here a [Tree] remembers which children of a node
// pass a step, and each row's axis is a slice of that list.
package xpath

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// A Node is a node of the tree, or one of an element's attributes.
type Node struct {
	*html.Node
	Attribute *html.Attribute
}

// String returns the node's string-value.
func (n Node) String() string {
	switch {
	case n.Attribute != nil:
		return n.Attribute.Val
	case n.Type == html.TextNode, n.Type == html.CommentNode:
		return n.Data
	}
	var text strings.Builder
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return text.String()
}

func (n Node) name() string {
	if a := n.Attribute; a != nil && a.Namespace != "" {
		return a.Namespace + ":" + a.Key
	}
	return n.localName()
}

// localName keeps a prefix such as "fb:", which HTML takes as part of the name.
// Only a few attributes in SVG and MathML, such as "xlink:href", have a true one.
func (n Node) localName() string {
	switch {
	case n.Attribute != nil:
		return n.Attribute.Key
	case n.Type == html.ElementNode:
		return n.Data
	}
	return ""
}

// A Tree remembers what has been learned of one document, which must not change
// meanwhile. The zero value is ready. It is not safe for concurrent use.
type Tree struct {
	order  map[*html.Node]int32
	passed map[stepFrom][]Node
}

// compare orders nodes as the document does.
func (t *Tree) compare(a, b Node) int {
	if a.Node == b.Node {
		return cmp.Compare(a.attributeIndex(), b.attributeIndex())
	}
	if t.order == nil {
		t.order = map[*html.Node]int32{}
		var count int32
		for n := range root(a.Node).Descendants() {
			count++
			t.order[n] = count
		}
	}
	return cmp.Compare(t.order[a.Node], t.order[b.Node])
}

func (n Node) attributeIndex() int {
	for i := range n.Attr {
		if &n.Attr[i] == n.Attribute {
			return i
		}
	}
	return -1
}

func root(n *html.Node) *html.Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct{ expr }

// SelectsNodes reports whether e gives nodes rather than a computed value.
func (e *Expr) SelectsNodes() bool { return e.kind == nodesKind }

// Select returns the nodes that e selects from n, in document order. A path
// that begins with "//" looks within n. The caller must not change the slice.
func (e *Expr) Select(t *Tree, n *html.Node) []Node {
	return e.nodes(at(t, n))
}

// First returns the first node that Select would, if keep accepts any.
func (e *Expr) First(t *Tree, n *html.Node, keep func(Node) bool) (Node, bool) {
	return e.first(at(t, n), keep)
}

// Compute returns the value of e as text, unless it is not a number.
func (e *Expr) Compute(t *Tree, n *html.Node) (string, bool) {
	text := e.text(at(t, n))
	return text, e.kind != numberKind || text != "NaN"
}

func at(t *Tree, n *html.Node) context {
	return context{tree: t, scope: n, node: Node{Node: n}, position: 1, size: 1}
}

type context struct {
	tree           *Tree
	scope          *html.Node // where "//" begins
	node           Node
	position, size int
	firstOnly      func(Node) bool // if set, a path may stop after a node that it accepts
}

type kind uint8

const (
	nodesKind kind = iota
	stringKind
	numberKind
	boolKind
)

// needs is the set of the parts of a context on which a value depends.
type needs uint8

const (
	needsNode needs = 1 << iota
	needsPosition
	needsSize
	needsScope
)

type expr struct {
	kind  kind
	needs needs
	eval  func(context) any // a []Node, string, float64 or bool, as kind says

	isPosition, isLiteral bool
	maxPosition           int // if not 0, the value is false at every later position
}

func constant(k kind, value any) expr {
	return expr{kind: k, isLiteral: true, eval: func(context) any { return value }}
}

func (e expr) nodes(c context) []Node {
	c.firstOnly = nil
	nodes, _ := e.eval(c).([]Node)
	return nodes
}

func (e expr) first(c context, keep func(Node) bool) (Node, bool) {
	c.firstOnly = keep
	nodes, _ := e.eval(c).([]Node)
	if i := slices.IndexFunc(nodes, keep); i >= 0 {
		return nodes[i], true
	}
	return Node{}, false
}

func anyNode(Node) bool { return true }

func (e expr) text(c context) string {
	if e.kind != nodesKind {
		return toString(e.eval(c))
	}
	if n, ok := e.first(c, anyNode); ok {
		return n.String()
	}
	return ""
}

func (e expr) number(c context) float64 {
	if e.kind == nodesKind {
		return toNumber(e.text(c))
	}
	return toNumber(e.eval(c))
}

func (e expr) truth(c context) bool {
	if e.kind != nodesKind {
		return toBool(e.eval(c))
	}
	_, ok := e.first(c, anyNode)
	return ok
}

func toString(value any) string {
	switch v := value.(type) {
	case bool:
		return strconv.FormatBool(v)
	case float64:
		if v == 0 {
			return "0" // without a sign
		}
		return strings.Replace(strings.TrimPrefix(strconv.FormatFloat(v, 'f', -1, 64), "+"), "Inf", "Infinity", 1)
	}
	text, _ := value.(string)
	return text
}

var numeral = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func toNumber(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	case string:
		if v = strings.TrimSpace(v); numeral.MatchString(v) {
			number, _ := strconv.ParseFloat(v, 64) // out of range gives infinity
			return number
		}
	}
	return math.NaN()
}

func toBool(value any) bool {
	switch v := value.(type) {
	case float64:
		return v != 0 && !math.IsNaN(v)
	case string:
		return v != ""
	}
	return value == true
}
