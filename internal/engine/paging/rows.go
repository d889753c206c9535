package paging

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

// maxAlike ends a list without a selector for its rows, whose pages differ only in numbers. They may all be empty.
const maxAlike = 20

// chooseRows returns the selectors of a list's rows, from its first page, or nil if the whole page stands for them.
func (p *Pager) chooseRows(d *extract.Document, isJSON bool) (rows []string) {
	for _, selector := range p.rows {
		for range d.Matches(selector, extract.Match{}) {
			rows = append(rows, selector.String())
			break
		}
	}
	if rows == nil && isJSON {
		if path, _ := largestArray(bytes.TrimSpace(bytes.TrimPrefix(d.Body, []byte("\ufeff"))), "$", 0); path != "" {
			return []string{path}
		}
	}
	return rows
}

// maxEnvelope is how many objects deep a list's array is looked for.
const maxEnvelope = 8

// rowNames are what APIs call their rows. Facets and related objects may be larger, and the same on every page.
var rowNames = []string{"data", "docs", "edges", "entries", "hits", "items", "nodes", "records", "results", "rows", "value"}

// largestArray returns a JSONPath for the items of the largest array that lies in no other, and its size.
// One that is called as rows are counts as larger than the rest.
func largestArray(value json.RawMessage, at string, depth int) (path string, size int) {
	var members map[string]json.RawMessage
	if value[0] == '[' {
		return at + "[*]", len(value)
	} else if depth == maxEnvelope || json.Unmarshal(value, &members) != nil {
		return "", 0
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		quoted, _ := json.Marshal(name) // a string cannot fail
		inner, n := largestArray(members[name], at+"["+string(quoted)+"]", depth+1)
		if members[name][0] == '[' && n > len("[]") && slices.Contains(rowNames, strings.ToLower(name)) {
			n += math.MaxInt / 2
		}
		if n > size && (depth > 0 || name != "errors") {
			path, size = inner, n
		}
	}
	return path, size
}

// digest returns a hash of a page's rows, and whether it has any.
func (p *Pager) digest(d *extract.Document, at *task.Paging) (digest uint64, found bool) {
	var h xxh3.Hasher
	for _, source := range at.Rows {
		selector, err := extract.Compile(source)
		if err != nil {
			continue // only a path of ours, with an overlong name
		}
		rows := slices.Collect(d.Matches(selector, extract.Match{}))
		found = found || len(rows) > 0
		hashRows(&h, d, rows)
	}
	if at.Rows != nil {
		return h.Sum64(), found
	} else if at.JSON || d.Root == nil {
		return xxh3.Hash(d.Body), len(bytes.TrimSpace(d.Body)) > 0 && apiError(d) == nil
	}
	text, links := p.content(d.Root, nil, nil)
	words := xxh3.HashSeed(digits.ReplaceAll(text, nil), xxh3.Hash(links))
	if at.Alike++; words != at.Words {
		at.Alike, at.Words = 0, words
	}
	return xxh3.HashSeed(text, xxh3.Hash(links)), true
}

// content appends a page's text and links, but for its pager, which differs even between empty pages.
func (p *Pager) content(n *html.Node, text, links []byte) ([]byte, []byte) {
	href, _ := extract.Attr(n, "href")
	switch {
	case n.Type == html.TextNode:
		return append(text, n.Data...), links
	case slices.Contains([]string{"head", "nav", "script", "style"}, n.Data),
		slices.ContainsFunc(p.steps, func(s step) bool { return strings.Contains(href, s.name+"=") }):
		return text, links
	}
	links = append(links, href...)
	for child := range n.ChildNodes() {
		text, links = p.content(child, text, links)
	}
	return text, links
}

var digits = regexp.MustCompile(`\d+`)

// hashRows adds the text and links of rows. If those do not tell them apart, as when only an ID in a query does, it adds their markup.
func hashRows(h *xxh3.Hasher, d *extract.Document, rows []extract.Match) {
	sums := map[uint64]bool{}
	for _, m := range rows {
		var row xxh3.Hasher
		_, _ = row.WriteString(d.Value(m).Text)
		hashLinks(&row, m.Node)
		sums[row.Sum64()] = true
		_, _ = fmt.Fprintln(h, row.Sum64())
	}
	for _, m := range rows {
		if 2*len(sums) <= len(rows) && m.Node != nil {
			_, _ = h.WriteString(extract.HTML(m.Node))
		}
	}
}

// hashLinks adds where a row's links and images lead, but not their queries, which may name the page that they are on.
func hashLinks(h *xxh3.Hasher, row *html.Node) {
	if row == nil {
		return
	}
	for _, name := range []string{"href", "src"} {
		ref, _ := extract.Attr(row, name)
		ref, _, _ = strings.Cut(ref, "?")
		_, _ = h.WriteString(ref)
	}
	for child := range row.ChildNodes() {
		hashLinks(h, child)
	}
}

// apiError returns the error that JSON gives in place of rows, as GraphQL does with status 200.
func apiError(d *extract.Document) error {
	var answer struct{ Errors, Error json.RawMessage }
	_ = json.Unmarshal(d.Body, &answer) // what is no object has none
	for _, text := range []json.RawMessage{answer.Errors, answer.Error} {
		if len(text) > len("false") {
			return fmt.Errorf("the API answered with an error in place of rows: %.300s", strings.Join(strings.Fields(string(text)), " "))
		}
	}
	return nil
}
