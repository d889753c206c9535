package extract

import (
	"iter"
	"strings"

	"golang.org/x/net/html"
)

// A format is the ending of a selector that keeps the structure of what it matches.
type format string

const (
	asHTML     format = "::html"
	asMarkdown format = "::markdown"
)

func cutFormat(source string) (string, format) {
	for _, f := range []format{asHTML, asMarkdown} {
		if rest, found := strings.CutSuffix(source, string(f)); found {
			return rest, f
		}
	}
	return source, ""
}

// formatted writes an element in format f. A JSON string is taken to hold HTML, as a
// CMS's API sends it. Any other value stays as it is.
func (d *Document) formatted(m Match, f format) (Match, bool) {
	n := m.Node
	if markup, isString := m.data.(string); isString && f == asMarkdown {
		var err error
		if n, err = Parse([]byte(markup)); err != nil {
			return m, true
		}
	} else if m.kind != nodeMatch || n.Type == html.TextNode {
		return m, true
	}
	write := HTML
	if f == asMarkdown && d.Markdown != nil {
		write = d.Markdown
	}
	text := strings.TrimSpace(write(n))
	return Match{Node: m.Node, kind: textMatch, text: text}, text != ""
}

// formattedQuery is an XPath or JSONPath query with a format. In CSS, each selector of a list has its own.
type formattedQuery struct {
	query
	format format
}

func (formattedQuery) selectsRows() bool { return false }

func (q formattedQuery) matches(d *Document, from Match) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for m := range q.query.matches(d, from) {
			if m, ok := d.formatted(m, q.format); ok && !yield(m) {
				return
			}
		}
	}
}

// withFormat compiles source without its format, if it ends in one.
func withFormat(source string, compile func(string) (query, error)) (query, error) {
	source, f := cutFormat(source)
	q, err := compile(source)
	if f != "" {
		q = formattedQuery{q, f}
	}
	return q, err
}
