package output

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/markdown"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// fields takes rows from pages. Nil takes none.
type fields struct {
	table        *extract.Table
	whole        bool           // see wholeMatch
	rowSelectors []string       // those that find a list's rows
	digest       uint64         // of the selectors
	misses       extract.Misses // by field; "" is the selector of rows

	mu     sync.Mutex
	fault  string         // the reason for the pages that could not be read
	passed map[string]int // responses that were not read, by the reason
}

func newFields(each string, specs []string) (*fields, error) {
	whole := len(specs) == 0 && strings.HasPrefix(strings.TrimSpace(each), "$")
	switch {
	case whole:
		specs = []string{wholeMatch + "=$"}
	case each != "" && len(specs) == 0:
		return nil, &crawl.ConfigError{Field: "Each", Problem: "needs at least one --field, unless it is JSONPath"}
	case len(specs) == 0:
		return nil, nil //nolint:nilnil // see the type
	}
	_, err := extract.NewTable(each, nil)
	if err != nil {
		return nil, &crawl.ConfigError{Field: "Each", Problem: err.Error()}
	}
	list := make([]extract.Field, len(specs))
	for i := 0; i < len(specs) && err == nil; i++ {
		list[i], err = extract.ParseField(specs[i])
	}
	f := &fields{digest: xxh3.HashString(fmt.Sprintf("%q %q", each, specs)), passed: map[string]int{}, whole: whole}
	if each != "" {
		f.rowSelectors = []string{each}
	}
	for _, field := range list {
		if field.All && each == "" {
			f.rowSelectors = append(f.rowSelectors, field.Selector.String())
		}
	}
	if err == nil {
		f.table, err = extract.NewTable(each, list)
	}
	if err != nil {
		return nil, &crawl.ConfigError{Field: "Fields", Problem: err.Error()}
	}
	return f, nil
}

func (f *fields) readJSON() bool { return f != nil && f.table.ReadsJSON() }

const passedJSON = "of JSON (a selector for JSON begins with $)"

// reads reports whether rows are taken from a page that was fetched.
func (f *fields) reads(p *crawl.Page) bool {
	if f == nil || p.Asset {
		return false
	}
	switch isJSON := !p.IsHTML() && extract.IsJSON(p.ContentType, p.Body); {
	case !p.IsHTML() && !isJSON:
	case p.NoIndex:
		f.pass("that said noindex (--ignore-robots-tags reads them)")
	case isJSON && !f.readJSON():
		f.pass(passedJSON)
	default:
		return true
	}
	return false
}

func (f *fields) pass(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed[reason]++
}

var pastTreeLimit = fmt.Sprintf("past the limit of %s elements or %s attributes", humanize.Comma(extract.MaxTags), humanize.Comma(extract.MaxAttributes))

// unreadable names the first fault, as the column that does may have been left out.
func (f *fields) unreadable(p *crawl.Page, err error) string {
	if errors.Is(err, extract.ErrTooManyTags) {
		return pastTreeLimit
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = cmp.Or(f.fault, fmt.Sprintf("that could not be read, such as %s (%v)", p.URL, err))
	return f.fault
}

func (f *fields) extract(p *crawl.Page) (rows [][]extract.Value, document *extract.Document, err error) {
	root, err := p.Document() // which also makes room for the values of JSON
	if !p.IsHTML() {
		root = nil
	}
	document = &extract.Document{Root: root, Body: p.Body, Absolute: p.AbsoluteURL, Markdown: markdown.Fragments(root, weburl.NewBase(p.BaseURL(), nil))}
	if err == nil {
		rows, err = f.table.Rows(document)
	}
	return rows, document, err
}

// dedupeBy keeps apart the pages whose fields differ.
func (f *fields) dedupeBy(p *crawl.Page) []byte {
	rows, _, _ := f.extract(p) // a page that cannot be read is reported when its rows are taken
	return (&values{rows: rows}).encode()
}

func (f *fields) rows(p *crawl.Page) ([][]extract.Value, error) {
	rows, document, err := f.extract(p)
	if err != nil {
		f.pass(f.unreadable(p, err))
		return rows, err
	}
	f.note(rows, func(name string) string { return f.table.Explain(document, name) })
	return rows, nil
}

// note counts the selectors that have matched in a page's rows, and those that have not.
func (f *fields) note(rows [][]extract.Value, explain func(name string) string) {
	if f.misses.Note("", len(rows) > 0, func() string { return explain("") }); len(rows) == 0 {
		return
	}
	for i, name := range f.table.Names() {
		found := slices.ContainsFunc(rows, func(row []extract.Value) bool { return row[i].Found })
		f.misses.Note(name, found, func() string { return explain(name) })
	}
}

// recall counts the matches in an unchanged page, or a selector that only such pages match would seem to match none.
func (f *fields) recall(v values) {
	if v.selectors != f.digest || len(v.rows) == 0 {
		return
	}
	f.misses.Note("", true, nil)
	for i, name := range f.table.Names() {
		if slices.ContainsFunc(v.rows, func(row []extract.Value) bool { return row[i].Found }) {
			f.misses.Note(name, true, nil)
		}
	}
}

// warnings names the selectors that matched on no page, and so may be mistaken,
// and the pages that they were not tried on.
func (f *fields) warnings() (warnings []string) {
	if f == nil {
		return nil
	}
	var unmatched []string
	for _, name := range append([]string{""}, f.table.Names()...) {
		flag := "--field " + name
		if name == "" {
			flag = "--each"
		}
		if pages, reason := f.misses.Never(name); pages > 0 {
			unmatched = append(unmatched, flag+" matched nothing in "+plural(pages, "page")+reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(f.passed)) {
		if reason != passedJSON || len(unmatched) > 0 || !f.misses.Matched("") { // or the selectors were meant for the other pages
			warnings = append(warnings, fmt.Sprintf("no fields were taken from %s %s", plural(f.passed[reason], "page"), reason))
		}
	}
	return append(warnings, unmatched...)
}
