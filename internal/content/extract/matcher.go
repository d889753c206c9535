package extract

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// A matcher tells whether an element fits a CSS selector. Cascadia tells what an
// element is by itself. How it stands to others is worked out here: the library lacks
// :is(), :scope and relative selectors, and counts all the siblings of each row.
type matcher func(s search, n *html.Node) bool

type search struct {
	*cssCache
	scope *html.Node
}

// cssCache is what matchers have learned of a document.
type cssCache struct {
	places  map[*html.Node]place
	answers map[question]bool
	edges   map[question]int32 // by parent, the place of the first or last child that fits
}

type question struct {
	by *matcher
	of *html.Node
}

// place is where an element stands among its siblings, counted from 1.
type place struct{ child, lastChild, ofType, lastOfType int32 }

func (m *cssCache) place(n *html.Node) place {
	if p, known := m.places[n]; known || n.Parent == nil {
		return p
	}
	var count int32
	ofType := map[string]int32{}
	for sibling := range n.Parent.ChildNodes() {
		if sibling.Type == html.ElementNode {
			count++
			ofType[sibling.Data]++
			m.places[sibling] = place{child: count, ofType: ofType[sibling.Data]}
		}
	}
	for sibling := range n.Parent.ChildNodes() {
		if p := m.places[sibling]; p.child > 0 {
			p.lastChild, p.lastOfType = count+1-p.child, ofType[sibling.Data]+1-p.ofType
			m.places[sibling] = p
		}
	}
	return m.places[n]
}

// A compound is a selector without combinators, and the combinator before it, if any.
type compound struct {
	combinator byte
	source     string
}

func splitCompounds(source string) ([]compound, error) {
	var list []compound
	var combinator byte
	mask := maskNested(source)
	for i := 0; i < len(mask); i++ {
		switch c := mask[i]; {
		case strings.IndexByte(" \t\r\n\f", c) >= 0:
		case strings.IndexByte(">+~", c) < 0:
			end := i + strings.IndexAny(mask[i:]+" ", ">+~ \t\r\n\f")
			list, combinator, i = append(list, compound{combinator, source[i:end]}), 0, end-1
		case combinator != 0:
			return nil, fmt.Errorf("expected a selector before %q", c)
		default:
			combinator = c
		}
	}
	if combinator != 0 || len(list) == 0 {
		return nil, errors.New("expected a selector at the end")
	}
	return list, nil
}

func usesScope(source string) bool { return strings.Contains(strings.ToLower(source), ":scope") }

// compileComplex reads a selector such as "ul > li a". One that begins with a combinator begins at :scope.
func compileComplex(source string) (matcher, error) {
	list, err := splitCompounds(source)
	if err != nil {
		return nil, err
	}
	if list[0].combinator != 0 {
		return compileComplex(":scope " + source)
	}
	var m matcher
	for i, c := range list {
		own, err := compileCompound(c.source)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			own = allOf(own, related(c.combinator, false, m, !usesScope(source)))
		}
		// A table's :has() or :contains() is asked for by each of its cells, and
		// "a b c d" would try every way to pick three of an element's ancestors.
		if m = own; i < len(list)-1 && (strings.Contains(c.source, "(") || i > 0 && list[i+1].combinator == 0) && !usesScope(source) {
			m = remembered(own)
		}
	}
	return m, nil
}

// compileRelative reads the argument of :has().
func compileRelative(source string) (matcher, error) {
	list, err := splitCompounds(source)
	var m matcher
	for _, c := range slices.Backward(list) {
		own, err := compileCompound(c.source)
		if err != nil {
			return nil, err
		}
		if m != nil {
			own = allOf(own, m)
		}
		m = related(c.combinator, true, own, !usesScope(source))
	}
	return m, err
}

func compileList(source string, compile func(string) (matcher, error)) (matcher, error) {
	var list []matcher
	for _, text := range splitList(source) {
		m, err := compile(text)
		if err != nil {
			return nil, err
		}
		list = append(list, m)
	}
	return func(s search, n *html.Node) bool {
		return slices.ContainsFunc(list, func(m matcher) bool { return m(s, n) })
	}, nil
}

var pseudoClass = regexp.MustCompile(`(?i):(?:(scope)\b|(is|where|not|has|haschild|nth-(?:last-)?(?:child|of-type))\((_*)\)|[\w-]+(?:\(_*\))?)`)

func compileCompound(source string) (matcher, error) {
	var all []matcher
	simple, end := "", 0
	for _, at := range pseudoClass.FindAllStringSubmatchIndex(maskNested(source), -1) {
		m, err := matcher(isScope), error(nil)
		if at[4] >= 0 {
			m, err = compilePseudoClass(strings.ToLower(source[at[4]:at[5]]), source[at[6]:at[7]])
		} else if at[2] < 0 {
			var other cascadia.Sel
			other, err = cascadia.Parse(source[at[0]:at[1]])
			m = func(_ search, n *html.Node) bool { return other.Match(n) }
		}
		if err != nil {
			return nil, err
		}
		if simple, end = simple+source[end:at[0]], at[1]; end < len(source) && strings.IndexByte(".#[:", source[end]) < 0 {
			return nil, fmt.Errorf("unexpected %q", source[end:])
		}
		all = append(all, m)
	}
	itself, err := cascadia.Parse(cmp.Or(simple+source[end:], "*"))
	return allOf(slices.Insert(all, 0, func(_ search, n *html.Node) bool { return itself.Match(lowerCased(n)) })...), err
}

// lowerCased returns n with its names in lower case, as Cascadia has those of a
// selector. The parser keeps the case of SVG's, such as foreignObject and viewBox.
func lowerCased(n *html.Node) *html.Node {
	if n.Namespace == "" {
		return n
	}
	lower := &html.Node{Type: n.Type, DataAtom: n.DataAtom, Data: strings.ToLower(n.Data), Attr: slices.Clone(n.Attr)}
	for i, a := range lower.Attr {
		lower.Attr[i].Key = strings.ToLower(a.Key)
	}
	return lower
}

func compilePseudoClass(name, argument string) (matcher, error) {
	switch name {
	case "is", "where":
		return compileList(argument, compileComplex)
	case "has":
		return compileList(argument, compileRelative)
	case "haschild":
		m, err := compileList(argument, compileComplex)
		return related('>', true, m, false), err
	case "not":
		m, err := compileList(argument, compileComplex)
		return func(s search, n *html.Node) bool { return !m(s, n) }, err
	}
	a, b, err := parseNth(argument)
	index := map[string]func(place) int32{
		"nth-child":        func(p place) int32 { return p.child },
		"nth-last-child":   func(p place) int32 { return p.lastChild },
		"nth-of-type":      func(p place) int32 { return p.ofType },
		"nth-last-of-type": func(p place) int32 { return p.lastOfType },
	}[name]
	return func(s search, n *html.Node) bool {
		i := int(index(s.place(n))) - b
		return i == 0 || a != 0 && i%a == 0 && i/a > 0
	}, err
}

var nth = regexp.MustCompile(`^(?:([+-]?)(\d*)n([+-]\d+)?|([+-]?\d+))$`)

// parseNth reads "an+b".
func parseNth(text string) (a, b int, err error) {
	parts := nth.FindStringSubmatch(strings.NewReplacer("odd", "2n+1", "even", "2n").Replace(strings.ToLower(strings.Join(strings.Fields(text), ""))))
	if parts == nil {
		return 0, 0, fmt.Errorf("expected a number, odd, even or the form 2n+1, not %q", text)
	}
	if parts[4] == "" {
		a, _ = strconv.Atoi(parts[1] + cmp.Or(parts[2], "1"))
	}
	b, _ = strconv.Atoi(parts[3] + parts[4])
	return a, b, nil
}

func isScope(s search, n *html.Node) bool {
	return n == s.scope || s.scope.Type == html.DocumentNode && n.Parent == s.scope
}

func allOf(list ...matcher) matcher {
	if len(list) == 1 {
		return list[0]
	}
	return func(s search, n *html.Node) bool {
		return !slices.ContainsFunc(list, func(m matcher) bool { return !m(s, n) })
	}
}

func remembered(m matcher) matcher {
	return func(s search, n *html.Node) bool {
		fits, known := s.answers[question{&m, n}]
		if !known {
			fits = m(s, n)
			s.answers[question{&m, n}] = fits
		}
		return fits
	}
}

// related matches an element that has a relative which fits m: one before or
// above it or, if ahead, one after or within it. stable says that m's answers
// do not depend on the scope.
func related(combinator byte, ahead bool, m matcher, stable bool) matcher {
	fits := func(s search, n *html.Node) bool { return n != nil && n.Type == html.ElementNode && m(s, n) }
	among := func(relatives func(*html.Node) iter.Seq[*html.Node]) matcher {
		return func(s search, n *html.Node) bool {
			for relative := range relatives(n) {
				if fits(s, relative) {
					return true
				}
			}
			return false
		}
	}
	switch {
	case combinator == '+':
		return func(s search, n *html.Node) bool { return fits(s, sibling(n, ahead)) }
	case combinator == '~' && !stable:
		return func(s search, n *html.Node) bool {
			for n = sibling(n, ahead); n != nil && !fits(s, n); {
				n = sibling(n, ahead)
			}
			return n != nil
		}
	case combinator == '~':
		return func(s search, n *html.Node) bool {
			edge := s.edge(&m, n.Parent, ahead)
			return edge != 0 && (ahead && edge > s.place(n).child || !ahead && edge < s.place(n).child)
		}
	case combinator == '>' && ahead:
		return among((*html.Node).ChildNodes)
	case combinator == '>':
		return func(s search, n *html.Node) bool { return fits(s, n.Parent) }
	case ahead:
		return among((*html.Node).Descendants)
	}
	return among((*html.Node).Ancestors)
}

// edge returns the place of the first or last child that fits m, or 0.
func (s search) edge(m *matcher, parent *html.Node, last bool) int32 {
	edge, known := s.edges[question{m, parent}]
	if known || parent == nil {
		return edge
	}
	for n := range parent.ChildNodes() {
		if n.Type == html.ElementNode && (last || edge == 0) && (*m)(s, n) {
			edge = s.place(n).child
		}
	}
	s.edges[question{m, parent}] = edge
	return edge
}

// sibling returns the element before n or, if ahead, after it.
func sibling(n *html.Node, ahead bool) *html.Node {
	if ahead {
		return dom.NextSiblingElement(n)
	}
	return dom.PrevSiblingElement(n)
}
