package xpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

const namePattern = `[\pL_][\pL\pN\pM_.-]*`

var (
	token = regexp.MustCompile(`"[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|\.\.|//|::|[!<>]=|` + namePattern + `(:` + namePattern + `)?|\S`)
	name  = regexp.MustCompile(`^` + namePattern)
)

// Compile reads an expression. Beyond XPath 1.0 it knows ends-with, lower-case,
// matches, replace, reverse and string-join. It knows no variables or namespaces:
// a prefix is part of a name.
func Compile(source string) (*Expr, error) {
	p := parser{tokens: token.FindAllString(source, -1)}
	e := p.binary(0)
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Expr{e}, nil
}

// A parser follows the grammar of XPath 1.0. After an error it sees no more tokens.
type parser struct {
	tokens []string
	err    error
}

func (p *parser) fail(err error) {
	if p.tokens = nil; p.err == nil {
		p.err = err
	}
}

func (p *parser) unexpected() {
	if len(p.tokens) == 0 {
		p.fail(errors.New("it ends too early"))
	} else {
		p.fail(fmt.Errorf("unexpected %q", p.tokens[0]))
	}
}

func (p *parser) peek(i int) string {
	if i < len(p.tokens) {
		return p.tokens[i]
	}
	return ""
}

func (p *parser) next() string {
	t := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

func (p *parser) accept(t string) bool { return p.peek(0) == t && p.next() == t }

func (p *parser) expect(t string) {
	if !p.accept(t) {
		p.unexpected()
	}
}

func (p *parser) needNodes(e expr, where string) {
	if e.kind != nodesKind {
		p.fail(fmt.Errorf("%s needs nodes, not a computed value", where))
	}
}

// precedence lists the binary operators, the loosest first.
var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) binary(level int) expr {
	if level == len(precedence) {
		return p.unary()
	}
	e := p.binary(level + 1)
	for slices.Contains(precedence[level], p.peek(0)) {
		e = operation(p.next(), e, p.binary(level+1))
	}
	return e
}

func (p *parser) unary() expr {
	if p.accept("-") {
		return operation("*", constant(numberKind, -1.0), p.unary())
	}
	e := p.path()
	for p.accept("|") {
		e = p.union(e, p.path())
	}
	return e
}

func (p *parser) union(a, b expr) expr {
	p.needNodes(a, `"|"`)
	p.needNodes(b, `"|"`)
	return expr{needs: a.needs | b.needs, eval: func(c context) any {
		nodes := slices.Concat(a.nodes(c), b.nodes(c))
		slices.SortFunc(nodes, c.tree.compare)
		return slices.Compact(nodes)
	}}
}

var (
	contextNode = expr{needs: needsNode, eval: func(c context) any { return []Node{c.node} }}
	scopeNode   = expr{needs: needsScope, eval: func(c context) any { return []Node{{Node: c.scope}} }}
	rootNode    = expr{eval: func(c context) any { return []Node{{Node: root(c.scope)}} }}
)

func (p *parser) path() expr {
	start, steps := contextNode, []*step(nil)
	switch t := p.peek(0); {
	case t == "//":
		start = scopeNode
	case t == "/":
		if start = rootNode; !p.startsStep(1) {
			p.next()
		}
	case p.startsStep(0):
		steps = append(steps, p.step(&start.needs))
	default:
		start = p.filtered(p.primary())
	}
	needs := start.needs
	for p.peek(0) == "/" || p.peek(0) == "//" {
		p.needNodes(start, "a path")
		deep, s := p.next() == "//", p.step(&needs)
		if deep && s.axis == child && len(s.positional) == 0 {
			s.axis = descendant
		} else if deep {
			steps = append(steps, &step{axis: descendantOrSelf, test: anyNode})
		}
		steps = append(steps, s)
	}
	if len(steps) == 0 {
		return start
	}
	return expr{needs: needs, eval: func(c context) any { return walk(c, start.nodes(c), steps) }}
}

func (p *parser) startsStep(i int) bool {
	t := p.peek(i)
	return t == "." || t == ".." || t == "@" || t == "*" || name.MatchString(t) && (p.peek(i+1) != "(" || nodeTests[t] != nil)
}

func ofType(t html.NodeType) func(Node) bool {
	return func(n Node) bool { return n.Type == t && n.Attribute == nil }
}

var nodeTests = map[string]func(Node) bool{
	"node": anyNode, "text": ofType(html.TextNode), "comment": ofType(html.CommentNode),
	"processing-instruction": func(Node) bool { return false }, // HTML has none
}

// step reads a step, and adds to outer what it needs beyond the nodes that it starts from.
func (p *parser) step(outer *needs) *step {
	s := &step{axis: child, test: anyNode}
	switch {
	case p.accept("("):
		group := p.binary(0)
		for p.accept(",") {
			group = p.union(group, p.binary(0))
		}
		p.expect(")")
		p.needNodes(group, "a path")
		group = p.filtered(group)
		*outer |= group.needs & needsScope
		return &step{group: &group}
	case p.accept("."):
		s.axis = self
	case p.accept(".."):
		s.axis = parent
	default:
		if p.accept("@") {
			s.axis = attribute
		} else if named, ok := axes[p.peek(0)]; ok && p.peek(1) == "::" {
			s.axis, p.tokens = named, p.tokens[2:]
		}
		s.test = p.nodeTest(s.axis == attribute)
	}
	for _, e := range p.predicates(outer) {
		if len(s.positional) == 0 && e.kind != numberKind && e.needs&^needsNode == 0 {
			s.filters = append(s.filters, e)
		} else {
			s.positional = append(s.positional, e)
		}
	}
	return s
}

func (p *parser) nodeTest(ofAttributes bool) func(Node) bool {
	t := p.peek(0)
	if t != "*" && !name.MatchString(t) {
		p.unexpected()
	}
	if p.next(); nodeTests[t] != nil && p.accept("(") {
		p.expect(")")
		return nodeTests[t]
	}
	return func(n Node) bool {
		return n.Type == html.ElementNode && ofAttributes == (n.Attribute != nil) && (t == "*" || n.localName() == t || n.Attribute != nil && n.name() == t)
	}
}

func (p *parser) predicates(outer *needs) (list []expr) {
	for p.accept("[") {
		e := p.binary(0)
		p.expect("]")
		*outer |= e.needs & needsScope
		list = append(list, e)
	}
	return list
}

func (p *parser) filtered(e expr) expr {
	needs := e.needs
	predicates := p.predicates(&needs)
	if len(predicates) == 0 {
		return e
	}
	p.needNodes(e, "a predicate")
	return expr{needs: needs, eval: func(c context) any { return pick(c, e.nodes(c), predicates, false) }}
}

func (p *parser) primary() expr {
	switch t := p.peek(0); {
	case p.accept("("):
		e := p.binary(0)
		p.expect(")")
		return e
	case len(t) > 1 && strings.ContainsAny(t[:1], `"'`):
		return constant(stringKind, p.next()[1:len(t)-1])
	case numeral.MatchString(t):
		return constant(numberKind, toNumber(p.next()))
	case name.MatchString(t):
		p.next()
		p.expect("(")
		var args []expr
		for p.err == nil && !p.accept(")") {
			if len(args) > 0 {
				p.expect(",")
			}
			args = append(args, p.binary(0))
		}
		return p.call(t, args)
	}
	p.unexpected()
	return contextNode
}
