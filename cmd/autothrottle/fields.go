package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/content/extract"
)

// maxExplained is how many pages are searched for the reason why a selector matches nothing.
const maxExplained = 50

// fields takes rows from pages, and learns which selectors never match.
type fields struct {
	list  []extract.Field
	each  string
	table *extract.Table // nil without fields

	mu      sync.Mutex
	pages   int
	fault   string            // the reason for the pages that could not be read
	passed  map[string]int    // responses that were not read, by the reason
	matched map[string]bool   // by field; "" is --each
	reasons map[string]string // why not
}

func (f *fields) flags(set *pflag.FlagSet) {
	set.Func("field", "add a column, as `NAME=SELECTOR` in CSS, XPath or JSONPath; NAME[]= takes every match"+repeatable, func(text string) error {
		field, err := extract.ParseField(text)
		f.list = append(f.list, field)
		return err
	})
	set.StringVar(&f.each, "each", "", "write a row for each match of `SELECTOR`, and look for the fields within it")
}

func (f *fields) compile() (err error) {
	switch {
	case f.each != "" && len(f.list) == 0:
		return errors.New("--each needs at least one --field")
	case len(f.list) == 0:
		return nil
	}
	if _, err := extract.NewTable(f.each, nil); err != nil {
		return fmt.Errorf("--each: %w", err)
	}
	f.table, err = extract.NewTable(f.each, f.list)
	f.passed, f.matched, f.reasons = map[string]int{}, map[string]bool{}, map[string]string{}
	return prefixed("--field", err)
}

func (f *fields) readJSON() bool { return f.table != nil && f.table.ReadsJSON() }

const passedJSON = "of JSON (a selector for JSON begins with $)"

// reads reports whether rows are taken from a page that was fetched.
func (f *fields) reads(p *crawl.Page) bool {
	var reason string
	switch isJSON := !p.IsHTML() && extract.IsJSON(p.ContentType, p.Body); {
	case f.table == nil, !p.IsHTML() && !isJSON:
		return false
	case p.NoIndex:
		reason = "that said noindex (--ignore-robots-tags reads them)"
	case isJSON && !f.readJSON():
		reason = passedJSON
	default:
		return true
	}
	f.pass(reason)
	return false
}

func (f *fields) pass(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.passed[reason]++
}

var pastTreeLimit = fmt.Sprintf("past the limit of %s elements or %s attributes", progress.Count(extract.MaxTags), progress.Count(extract.MaxAttributes))

// unreadable names the first fault, as --columns may have left out the column that does.
func (f *fields) unreadable(p *crawl.Page, err error) string {
	if errors.Is(err, extract.ErrTooManyTags) {
		return pastTreeLimit
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = cmp.Or(f.fault, fmt.Sprintf("that could not be read, such as %s (%v)", p.URL, err))
	return f.fault
}

func (f *fields) rows(p *crawl.Page) (rows [][]extract.Value, err error) {
	document := &extract.Document{Body: p.Body, Absolute: p.AbsoluteURL}
	if p.IsHTML() {
		document.Root, err = p.Document()
	} else {
		_, err = p.Document() // which makes room for the values
	}
	if err == nil {
		rows, err = f.table.Rows(document)
	}
	if err != nil {
		f.pass(f.unreadable(p, err))
		return rows, err
	}
	for _, name := range f.note(rows) {
		if reason := f.table.Explain(document, name); reason != "" {
			f.mu.Lock()
			f.reasons[name] = reason
			f.mu.Unlock()
		}
	}
	return rows, nil
}

// note counts a page's matches, and returns the selectors whose misses it may explain.
func (f *fields) note(rows [][]extract.Value) (unexplained []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pages++
	f.matched[""] = f.matched[""] || len(rows) > 0
	for _, row := range rows {
		for i, value := range row {
			if value.Found {
				f.matched[f.list[i].Name] = true
			}
		}
	}
	for _, name := range f.unmatched() {
		// A reason that ends in a mended selector is not improved on.
		if f.pages <= maxExplained && !strings.HasSuffix(f.reasons[name], "would match") {
			unexplained = append(unexplained, name)
		}
	}
	return unexplained
}

func (f *fields) unmatched() (names []string) {
	if !f.matched[""] {
		return []string{""}
	}
	for _, field := range f.list {
		if !f.matched[field.Name] {
			names = append(names, field.Name)
		}
	}
	return names
}

// misses names the selectors that matched on no page, and so may be mistaken,
// and the pages that they were not tried on.
func (f *fields) misses() (misses []string) {
	for _, reason := range slices.Sorted(maps.Keys(f.passed)) {
		if reason == passedJSON && len(f.unmatched()) == 0 {
			continue // the selectors were meant for the other pages
		}
		misses = append(misses, fmt.Sprintf("no fields were taken from %s %s", progress.Plural(f.passed[reason], "page"), reason))
	}
	if f.pages == 0 {
		return misses
	}
	for _, name := range f.unmatched() {
		flag := "--field " + name
		if name == "" {
			flag = "--each"
		}
		misses = append(misses, strings.TrimSuffix(flag+" matched nothing in "+progress.Plural(f.pages, "page")+": "+f.reasons[name], ": "))
	}
	return misses
}
