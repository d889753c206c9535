package xpath

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

type function struct {
	kind       kind
	least      int // arguments; if it takes one and needs none, the default is the context node
	most       int
	takesNodes bool // as its first argument
	needs      needs
	eval       func(c context, args []expr) any
}

func ofText[T any](k kind, least int, f func(string) T) function {
	return function{kind: k, least: least, most: 1, eval: func(c context, a []expr) any { return f(a[0].text(c)) }}
}

func ofTexts[T any](k kind, f func(a, b string) T) function {
	return function{kind: k, least: 2, most: 2, eval: func(c context, a []expr) any { return f(a[0].text(c), a[1].text(c)) }}
}

func ofNumber(least int, f func(float64) float64) function {
	return function{kind: numberKind, least: least, most: 1, eval: func(c context, a []expr) any { return f(a[0].number(c)) }}
}

func ofNodes[T any](k kind, least int, f func([]Node) T) function {
	return function{kind: k, least: least, most: 1, takesNodes: true, eval: func(c context, a []expr) any { return f(a[0].nodes(c)) }}
}

func ofFirst(f func(Node) string) function {
	return ofNodes(stringKind, 0, func(nodes []Node) string {
		if len(nodes) == 0 {
			return ""
		}
		return f(nodes[0])
	})
}

var functions = map[string]function{
	"position":      {kind: numberKind, needs: needsPosition, eval: func(c context, _ []expr) any { return float64(c.position) }},
	"last":          {kind: numberKind, needs: needsSize, eval: func(c context, _ []expr) any { return float64(c.size) }},
	"count":         ofNodes(numberKind, 1, func(nodes []Node) float64 { return float64(len(nodes)) }),
	"sum":           ofNodes(numberKind, 1, sum),
	"reverse":       ofNodes(nodesKind, 1, reversed),
	"name":          ofFirst(Node.name),
	"local-name":    ofFirst(Node.localName),
	"namespace-uri": ofFirst(func(Node) string { return "" }),

	"true":    {kind: boolKind, eval: func(context, []expr) any { return true }},
	"false":   {kind: boolKind, eval: func(context, []expr) any { return false }},
	"boolean": {kind: boolKind, least: 1, most: 1, eval: func(c context, a []expr) any { return a[0].truth(c) }},
	"not":     {kind: boolKind, least: 1, most: 1, eval: func(c context, a []expr) any { return !a[0].truth(c) }},

	"number":  ofNumber(0, func(n float64) float64 { return n }),
	"floor":   ofNumber(1, math.Floor),
	"ceiling": ofNumber(1, math.Ceil),
	"round":   ofNumber(1, round),

	"string":           ofText(stringKind, 0, func(s string) string { return s }),
	"string-length":    ofText(numberKind, 0, func(s string) float64 { return float64(utf8.RuneCountInString(s)) }),
	"normalize-space":  ofText(stringKind, 0, func(s string) string { return strings.Join(strings.FieldsFunc(s, isSpace), " ") }),
	"lower-case":       ofText(stringKind, 1, strings.ToLower),
	"contains":         ofTexts(boolKind, strings.Contains),
	"starts-with":      ofTexts(boolKind, strings.HasPrefix),
	"ends-with":        ofTexts(boolKind, strings.HasSuffix),
	"substring-before": ofTexts(stringKind, func(s, mark string) string { return s[:max(0, strings.Index(s, mark))] }),
	"substring-after":  ofTexts(stringKind, func(s, mark string) string { _, after, _ := strings.Cut(s, mark); return after }),
	"substring":        {kind: stringKind, least: 2, most: 3, eval: substring},
	"translate":        {kind: stringKind, least: 3, most: 3, eval: translate},
	"concat":           {kind: stringKind, least: 2, most: math.MaxInt, eval: concat},
	"string-join":      {kind: stringKind, least: 2, most: 2, eval: stringJoin},
	"matches":          {kind: boolKind, least: 2, most: 2}, // see withPattern
	"replace":          {kind: stringKind, least: 3, most: 3},
}

func (p *parser) call(name string, args []expr) expr {
	f, known := functions[name]
	if len(args) == 0 && f.least == 0 && f.most == 1 {
		args = []expr{contextNode}
	}
	switch {
	case !known:
		p.fail(fmt.Errorf("there is no function %s()", name))
	case len(args) < f.least || len(args) > f.most:
		p.fail(fmt.Errorf("wrong number of arguments for %s()", name))
	case f.takesNodes:
		p.needNodes(args[0], name+"()")
	case f.eval == nil:
		f.eval = p.withPattern(args[1])
	}
	e := expr{kind: f.kind, needs: f.needs, isPosition: name == "position", eval: func(c context) any { return f.eval(c, args) }}
	for _, arg := range args {
		e.needs |= arg.needs
	}
	return e
}

var groupNumber = regexp.MustCompile(`\$(\d)`)

// withPattern returns matches() or, with a third argument, replace(). A pattern
// that is computed from the page, and is not valid, matches nothing.
func (p *parser) withPattern(pattern expr) func(context, []expr) any {
	var literal *regexp.Regexp
	if pattern.isLiteral {
		var err error
		if literal, err = regexp.Compile(pattern.text(context{})); err != nil {
			p.fail(err)
		}
	}
	return func(c context, args []expr) any {
		re, text := literal, args[0].text(c)
		if re == nil {
			re, _ = regexp.Compile(pattern.text(c))
		}
		switch {
		case len(args) == 2:
			return re != nil && re.MatchString(text)
		case re == nil:
			return text
		}
		return re.ReplaceAllString(text, groupNumber.ReplaceAllString(args[2].text(c), "$${$1}"))
	}
}

func round(n float64) float64 { return math.Floor(n + 0.5) }

func sum(nodes []Node) (total float64) {
	for _, n := range nodes {
		if number := toNumber(n.String()); !math.IsNaN(number) { // a column has a heading and empty cells
			total += number
		}
	}
	return total
}

func reversed(nodes []Node) []Node {
	nodes = slices.Clone(nodes)
	slices.Reverse(nodes)
	return nodes
}

func substring(c context, args []expr) any {
	from, to, position := round(args[1].number(c)), math.Inf(1), 0.0
	if len(args) > 2 {
		to = from + round(args[2].number(c))
	}
	return strings.Map(func(r rune) rune {
		if position++; position >= from && position < to {
			return r
		}
		return -1
	}, args[0].text(c))
}

func translate(c context, args []expr) any {
	from, to := []rune(args[1].text(c)), []rune(args[2].text(c))
	return strings.Map(func(r rune) rune {
		switch i := slices.Index(from, r); {
		case i < 0:
			return r
		case i < len(to):
			return to[i]
		}
		return -1
	}, args[0].text(c))
}

func concat(c context, args []expr) any {
	var text strings.Builder
	for _, arg := range args {
		text.WriteString(arg.text(c))
	}
	return text.String()
}

func stringJoin(c context, args []expr) any {
	if args[0].kind != nodesKind {
		return args[0].text(c)
	}
	var texts []string
	for _, n := range args[0].nodes(c) {
		texts = append(texts, n.String())
	}
	return strings.Join(texts, args[1].text(c))
}

// isSpace is XML's white space, which a no-break space is not.
func isSpace(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\n' }
