package xpath

import (
	"math"
	"slices"
	"sort"

	"golang.org/x/net/html"
)

type axis uint8

// The axes up to descendantOrSelf stay within a node, and those from ancestor on count backwards.
const (
	self axis = iota
	attribute
	child
	descendant
	descendantOrSelf
	parent
	followingSibling
	following
	ancestor
	ancestorOrSelf
	precedingSibling
	preceding
)

var axes = map[string]axis{
	"self": self, "attribute": attribute, "child": child, "descendant": descendant, "descendant-or-self": descendantOrSelf,
	"parent": parent, "following-sibling": followingSibling, "following": following,
	"ancestor": ancestor, "ancestor-or-self": ancestorOrSelf, "preceding-sibling": precedingSibling, "preceding": preceding,
}

// A step leads from one node to others.
type step struct {
	axis axis
	test func(Node) bool
	// filters are the leading predicates that look only at the node, so that
	// their verdict holds wherever the step starts. positional are the rest.
	filters, positional []expr
	group               *expr // in place of all those, as in "a/(b|c)"
}

type stepFrom struct {
	step *step
	node *html.Node
}

// longWalk is the number of nodes from which a walk is remembered.
const longWalk = 64

func (s *step) passes(c context, n Node) bool {
	if n.Type == html.DoctypeNode || !s.test(n) {
		return false
	}
	c.node = n
	return !slices.ContainsFunc(s.filters, func(filter expr) bool { return !filter.truth(c) })
}

// within returns the children of n that pass s or, if deep, all such descendants.
func (s *step) within(c context, n *html.Node, deep bool) []Node {
	passed, known := c.tree.passed[stepFrom{s, n}]
	if known || n == nil || n.FirstChild == nil {
		return passed
	}
	walk, walked := n.ChildNodes(), 0
	if deep {
		walk = n.Descendants()
	}
	for inner := range walk {
		if walked++; s.passes(c, Node{Node: inner}) {
			passed = append(passed, Node{Node: inner})
		}
	}
	if walked >= longWalk {
		if c.tree.passed == nil {
			c.tree.passed = map[stepFrom][]Node{}
		}
		c.tree.passed[stepFrom{s, n}] = passed
	}
	return passed
}

// around splits nodes into those before n and those after it.
func (t *Tree) around(nodes []Node, n *html.Node) (before, after []Node) {
	i, found := slices.BinarySearchFunc(nodes, Node{Node: n}, t.compare)
	if found {
		return nodes[:i], nodes[i+1:]
	}
	return nodes[:i], nodes[i:]
}

// along returns the nodes on the axis of n that pass s, in document order.
func (s *step) along(c context, n Node) (nodes []Node) {
	add := func(n Node) {
		if n.Node != nil && s.passes(c, n) {
			nodes = append(nodes, n)
		}
	}
	up, inside := n.Parent, n.Node
	if n.Attribute != nil {
		up, inside = n.Node, nil
	}
	switch s.axis {
	case self:
		add(n)
	case parent:
		add(Node{Node: up})
	case attribute:
		for i := 0; inside != nil && i < len(n.Attr); i++ {
			add(Node{inside, &n.Attr[i]})
		}
	case child, descendant:
		return s.within(c, inside, s.axis == descendant)
	case descendantOrSelf:
		add(n)
		return append(nodes, s.within(c, inside, true)...)
	case ancestor, ancestorOrSelf:
		if s.axis == ancestorOrSelf {
			add(n)
		}
		for ; up != nil; up = up.Parent {
			add(Node{Node: up})
		}
		slices.Reverse(nodes)
	case precedingSibling, followingSibling:
		if inside == nil {
			return nil
		}
		before, after := c.tree.around(s.within(c, up, false), inside)
		if nodes = after; s.axis == precedingSibling {
			nodes = before
		}
	case following:
		last := n.Node
		for inside != nil && last.LastChild != nil {
			last = last.LastChild
		}
		_, nodes = c.tree.around(s.within(c, root(last), true), last)
	case preceding:
		nodes, _ = c.tree.around(s.within(c, root(n.Node), true), n.Node)
		for above := range n.Ancestors() {
			if before, after := c.tree.around(nodes, above); len(before)+len(after) < len(nodes) {
				nodes = slices.Concat(before, after)
			}
		}
	}
	return nodes
}

// pick applies predicates to nodes, which it leaves as they are.
func pick(c context, nodes []Node, predicates []expr, backwards bool) []Node {
	for _, p := range predicates {
		c.size = len(nodes)
		first, last := 1, c.size
		if p.maxPosition > 0 {
			last = min(last, p.maxPosition)
		}
		if p.kind == numberKind && p.needs&^needsSize == 0 { // such as [2] or [last()]
			n := p.number(c)
			if n != math.Trunc(n) || n < 1 || n > float64(last) {
				return nil
			}
			first, last = int(n), int(n)
		}
		var kept []Node
		for c.position = first; c.position <= last; c.position++ {
			if c.node = nodes[c.position-1]; backwards {
				c.node = nodes[c.size-c.position]
			}
			if p.kind == numberKind && p.number(c) == float64(c.position) || p.kind != numberKind && p.truth(c) {
				kept = append(kept, c.node)
			}
		}
		if nodes = kept; backwards {
			slices.Reverse(nodes)
		}
	}
	return nodes
}

func (s *step) fromOne(c context, n Node) []Node {
	if s.group != nil {
		c.node = n
		return s.group.nodes(c)
	}
	return pick(c, s.along(c, n), s.positional, s.axis >= ancestor)
}

func (s *step) from(c context, starts []Node) []Node {
	if len(starts) == 1 {
		return s.fromOne(c, starts[0])
	}
	var nodes []Node
	seen := map[Node]bool{}
	for _, start := range starts {
		found := s.fromOne(c, start)
		// Without positions, what two starts share on these axes is one end of each result.
		if len(s.positional) == 0 && (s.axis == followingSibling || s.axis == following) {
			found = found[:sort.Search(len(found), func(i int) bool { return seen[found[i]] })]
		} else if len(s.positional) == 0 && s.axis == precedingSibling {
			found = found[sort.Search(len(found), func(i int) bool { return !seen[found[i]] }):]
		}
		for _, n := range found {
			if s.group == nil && s.axis <= child { // no two starts share a node
				nodes = append(nodes, n)
			} else if !seen[n] {
				nodes, seen[n] = append(nodes, n), true
			}
		}
	}
	slices.SortFunc(nodes, c.tree.compare)
	return nodes
}

// walk takes the steps from nodes.
func walk(c context, nodes []Node, steps []*step) []Node {
	for i, s := range steps {
		siblings := len(nodes) == 1 && (s.axis == child || s.axis == followingSibling || s.axis == precedingSibling)
		nodes = s.from(c, nodes)
		rest := steps[i+1:]
		if c.firstOnly == nil || !siblings || len(rest) == 0 || slices.ContainsFunc(rest, (*step).leaves) {
			continue
		}
		// What lies within one sibling comes before all that lies within the next.
		for j := range nodes {
			if found := walk(c, nodes[j:j+1], rest); slices.ContainsFunc(found, c.firstOnly) {
				return found
			}
		}
		return nil
	}
	return nodes
}

func (s *step) leaves() bool { return s.group != nil || s.axis > descendantOrSelf }
