package extract

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// cssQuery is a list of selectors, each of which may have its own pseudo-element.
type cssQuery []cssPart

type cssPart struct {
	matcher cascadia.Sel // nil for a bare pseudo-element, which means the context node
	take    take
	attr    string
}

// take is what a selector takes from the elements that it matches.
type take uint8

const (
	takeElement take = iota
	takeOwnText      // "p::text"
	takeAllText      // "p ::text", "p *::text"
	takeAttr
)

var (
	textSuffix = regexp.MustCompile(`(\s+\*?)?::text$`)
	attrSuffix = regexp.MustCompile(`::attr\(\s*["']?([^\s"'()]+)["']?\s*\)$`)
	quoted     = regexp.MustCompile(`\\.|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
)

func compileCSS(source string) (query, error) {
	var q cssQuery
	for _, text := range splitList(source) {
		part, err := compileCSSPart(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("not valid CSS: %w", err)
		}
		q = append(q, part)
	}
	return q, nil
}

// maskQuoted blanks out strings and escapes, keeping every other byte in place.
func maskQuoted(source string) string {
	return quoted.ReplaceAllStringFunc(source, func(s string) string { return strings.Repeat("_", len(s)) })
}

// splitList splits at the commas that are outside brackets and strings.
func splitList(source string) []string {
	var parts []string
	depth, start := 0, 0
	for i, c := range []byte(maskQuoted(source)) {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, source[start:i]), i+1
		}
	}
	return append(parts, source[start:])
}

func compileCSSPart(source string) (part cssPart, err error) {
	if m := attrSuffix.FindStringSubmatch(source); m != nil {
		source, part.take, part.attr = strings.TrimSuffix(source, m[0]), takeAttr, m[1]
	} else if m := textSuffix.FindStringSubmatch(source); m != nil {
		source, part.take = strings.TrimSuffix(source, m[0]), takeOwnText
		if m[1] != "" && strings.TrimRight(source, ">+~") == source {
			part.take = takeAllText
		} else {
			source += m[1]
		}
	}
	switch {
	case source == "" && part.take != takeElement:
		return part, nil
	case strings.Contains(maskQuoted(source), "::"):
		return part, errors.New("only ::text or ::attr(name) may follow a selector, at its end")
	case strings.HasSuffix(source, " "): // "p ::attr(href)" looks inside p
		source += "*"
	}
	part.matcher, err = cascadia.Parse(source)
	return part, err
}

func (q cssQuery) selectsElements() bool {
	for _, part := range q {
		if part.take != takeElement {
			return false
		}
	}
	return true
}

// matches looks inside n, and at n itself only if nothing is there: in a row
// that is a link "a" means the row, but in a <div> "div" means one inside.
func (q cssQuery) matches(n *html.Node) iter.Seq[match] {
	return func(yield func(match) bool) {
		found := false
		try := func(candidate *html.Node, bare bool) bool {
			for _, part := range q {
				if bare != (part.matcher == nil) || !bare && !part.matcher.Match(candidate) {
					continue
				}
				found = true
				if m, ok := part.takeFrom(candidate); ok {
					// An element that several parts select is still one match.
					if more := yield(m); !more || !m.isValue {
						return more
					}
				}
			}
			return true
		}
		if !try(n, true) {
			return
		}
		for inner := range n.Descendants() {
			if inner.Type == html.ElementNode && !try(inner, false) {
				return
			}
		}
		if !found && n.Type == html.ElementNode {
			try(n, false)
		}
	}
}

func (p cssPart) takeFrom(n *html.Node) (m match, ok bool) {
	m = match{node: n, isValue: p.take != takeElement}
	switch p.take {
	case takeAttr:
		m.value, ok = Attr(n, p.attr)
		return m, ok
	case takeOwnText:
		m.value = ownText(n)
	case takeAllText:
		m.value = Text(n)
	case takeElement:
		return m, true
	}
	return m, m.value != ""
}
