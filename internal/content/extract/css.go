package extract

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// cssQuery is a list of selectors, each of which may have its own pseudo-element.
type cssQuery []cssPart

type cssPart struct {
	matcher matcher // nil for a bare pseudo-element, which means the context node
	take    take
	attr    string
	format  format
	reach   int // how many siblings after the scope it can select, as ":scope + dd" does
}

// take is what a selector takes from the elements that it matches.
type take uint8

const (
	takeElement take = iota
	takeOwnText      // "p::text"
	takeAllText      // "p ::text", "p *::text"
	takeAttr
	takeURL       // "img::url(src)"
	takeFormatted // "div::html", "div::markdown"
)

var (
	textSuffix  = regexp.MustCompile(`(\s+\*?)?::text$`)
	attrSuffix  = regexp.MustCompile(`::(attr|url)\(\s*["']?([^\s"'()]+)["']?\s*\)$`)
	leavesScope = regexp.MustCompile(`(?i)(^|:scope[^\s>+~]*)\s*[+~]`)
	quoted      = regexp.MustCompile(`\\[0-9a-fA-F]{1,6}\s?|\\.|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
)

func compileCSS(source string) (query, error) {
	var q cssQuery
	for _, text := range splitList(withoutComments(source)) {
		part, err := compileCSSPart(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("not valid CSS: %w", err)
		}
		q = append(q, part)
	}
	return q, nil
}

var quotedOrComment = regexp.MustCompile(`(?i:matches(own)?)\([^)]*|` + quoted.String() + `|/\*(?s:.*?)\*/`)

// withoutComments spares what looks like one in a string or a regular expression.
func withoutComments(source string) string {
	return quotedOrComment.ReplaceAllStringFunc(source, func(s string) string {
		if s[0] == '/' {
			return " "
		}
		return s
	})
}

// maskQuoted blanks out strings and escapes, keeping every other byte in place.
func maskQuoted(source string) string {
	return quoted.ReplaceAllStringFunc(source, func(s string) string { return strings.Repeat("_", len(s)) })
}

// maskNested also blanks out what is within brackets.
func maskNested(source string) string {
	mask, depth := []byte(maskQuoted(source)), 0
	for i, c := range mask {
		if c == ')' || c == ']' {
			depth--
		}
		if depth > 0 {
			mask[i] = '_'
		}
		if c == '(' || c == '[' {
			depth++
		}
	}
	return string(mask)
}

// splitList splits at the commas that are outside brackets and strings.
func splitList(source string) (parts []string) {
	start := 0
	for mask := range strings.SplitSeq(maskNested(source), ",") {
		parts, start = append(parts, source[start:start+len(mask)]), start+len(mask)+1
	}
	return parts
}

func compileCSSPart(source string) (part cssPart, err error) {
	if source, part.format = cutFormat(source); part.format != "" {
		part.take = takeFormatted
	} else if m := attrSuffix.FindStringSubmatch(source); m != nil {
		source, part.take, part.attr = strings.TrimSuffix(source, m[0]), takeAttr, m[2]
		if m[1] == "url" {
			part.take = takeURL
		}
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
		return part, errors.New("only ::text, ::html, ::markdown, ::attr(name) or ::url(name) may follow a selector, at its end")
	case strings.HasSuffix(source, " "): // "p ::attr(href)" looks inside p
		source += "*"
	}
	if leavesScope.MatchString(maskNested(source)) {
		if part.reach = strings.Count(maskNested(source), "+"); strings.Contains(maskNested(source), "~") {
			part.reach = math.MaxInt
		}
	}
	part.matcher, err = compileComplex(source)
	return part, err
}

func (q cssQuery) selectsRows() bool {
	for _, part := range q {
		if part.take != takeElement {
			return false
		}
	}
	return true
}

// matches looks inside n, and at n itself only if nothing is there: in a row
// that is a link "a" means the row, but in a <div> "div" means one inside.
func (q cssQuery) matches(d *Document, from Match) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		n, found := d.node(from), false
		if n == nil {
			return
		}
		if d.css.places == nil {
			d.css = cssCache{map[*html.Node]place{}, map[question]bool{}, map[question]int32{}}
		}
		// beyond is how many siblings after n the candidate lies.
		try := func(candidate *html.Node, bare bool, beyond int) bool {
			for _, part := range q {
				if bare != (part.matcher == nil) || beyond > part.reach || !bare && !part.matcher(search{&d.css, n}, candidate) {
					continue
				}
				found = true
				if m, ok := part.takeFrom(d, candidate); ok {
					// An element that several parts select is still one match.
					if more := yield(m); !more || m.kind == nodeMatch {
						return more
					}
				}
			}
			return true
		}
		reach := slices.MaxFunc(q, func(a, b cssPart) int { return cmp.Compare(a.reach, b.reach) }).reach
		for top, beyond := n, 0; top != nil && beyond <= reach; top, beyond = sibling(top, true), beyond+1 {
			if !try(top, beyond == 0, beyond) {
				return
			}
			for inner := range top.Descendants() {
				if inner.Type == html.ElementNode && !try(inner, false, beyond) {
					return
				}
			}
		}
		if !found && n.Type == html.ElementNode {
			try(n, false, 0)
		}
	}
}

func (p cssPart) takeFrom(d *Document, n *html.Node) (m Match, ok bool) {
	m = Match{Node: n, kind: textMatch}
	switch p.take {
	case takeAttr:
		m.text, ok = Attr(n, p.attr)
		return m, ok
	case takeURL:
		if m.text, _ = Attr(n, p.attr); strings.HasSuffix(strings.ToLower(p.attr), "srcset") {
			m.text, _, _ = strings.Cut(strings.TrimSpace(m.text), " ")
			m.text = strings.TrimSuffix(m.text, ",")
		}
		if m.text = strings.TrimSpace(m.text); m.text != "" && d.Absolute != nil {
			m.text = d.Absolute(m.text)
		}
	case takeOwnText:
		m.text = ownText(n)
	case takeAllText:
		m.text = Text(n)
	case takeFormatted:
		return d.formatted(Match{Node: n}, p.format)
	case takeElement:
		return Match{Node: n}, true
	}
	return m, m.text != ""
}
