// Package paging walks a list that comes in pages, by requesting the same URL
// again with a parameter changed.
package paging

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Pager is safe for concurrent use.
type Pager struct {
	steps  []step
	rows   []*extract.Selector
	lists  map[uint64]bool // the shapes of the start URLs
	misses extract.Misses
}

// A step changes one parameter: to the cursor that a selector finds, or else by a number.
type step struct {
	name   string
	cursor *extract.Selector
	by     int64
}

var (
	filter  = regexp.MustCompile(`(?s)\[\s*\?.*`)             // of a JSONPath, and all that follows it
	lastRow = regexp.MustCompile(`\[\s*-1\b|last\(\)|:last-`) // in JSONPath, XPath or CSS
)

// New returns a pager for the lists at the start URLs, or nil if there are no steps. A step is
// NAME=SELECTOR or NAME=+N. Those selectors of rows that match on a list's first page find its rows.
func New(steps, rows, starts []string) (*Pager, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	p := &Pager{lists: map[uint64]bool{}}
	for _, text := range steps {
		name, value, _ := strings.Cut(text, "=")
		s, value := step{name: strings.TrimSpace(name)}, strings.TrimSpace(value)
		var err error
		switch s.by, err = strconv.ParseInt(value, 10, 32); {
		case s.name == "" || value == "" || err == nil && (s.by <= 0 || value[0] != '+') || err != nil && strings.ContainsAny(value[:1], "+-"):
			return nil, fmt.Errorf("%.200q is not NAME=SELECTOR or NAME=+NUMBER, as in cursor=$.next or page=+1", text)
		case err != nil:
			if s.cursor, err = extract.Compile(value); err != nil {
				return nil, fmt.Errorf("has a bad %w", err)
			}
		}
		p.steps = append(p.steps, s)
	}
	for _, source := range rows {
		selector, err := extract.Compile(source)
		if err != nil {
			return nil, fmt.Errorf("is given rows with a bad %w", err)
		}
		// A page that a filter leaves empty is not the end, so the rows are all that it chooses from.
		if selector.IsJSONPath() {
			if unfiltered, err := extract.Compile(filter.ReplaceAllString(source, "[*]")); err == nil {
				selector = unfiltered
			}
		}
		p.rows = append(p.rows, selector)
	}
	for _, u := range starts {
		p.lists[p.shape(u)] = true
	}
	return p, nil
}

// shape is the same for all pages of one list.
func (p *Pager) shape(u string) uint64 {
	place, query, _ := strings.Cut(u, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		return pair == "" || slices.ContainsFunc(p.steps, func(s step) bool { return nameOf(pair) == s.name })
	})
	slices.Sort(pairs)
	return xxh3.HashString(place + "?" + strings.Join(pairs, "&"))
}

// Walks reports whether a link on t's page leads to a page of a list, whose rows would then come twice.
func (p *Pager) Walks(t *task.Task, link string) bool {
	shape := p.shape(link)
	return p.lists[shape] || t.Paging != nil && shape == p.shape(t.URL)
}

// A Turn is what follows a page of a list.
type Turn struct {
	PastEnd bool        // the page is none of the list's, and gets no record
	URL     string      // of the next page; empty at the end
	Detail  task.Detail // of the next page
}

// Identity is that of the next page's request. It is not its URL's own, so that no link can take its place and end the walk.
func (n *Turn) Identity() string { return "next " + n.Detail.Own.Identity(n.URL) }

// After returns what follows a page that has succeeded. An error says that the list breaks off here.
func (p *Pager) After(t *task.Task, d *extract.Document) (Turn, error) {
	at, isJSON := *t.Paging, json.Valid(bytes.TrimPrefix(d.Body, []byte("\ufeff")))
	if at.Page == 0 {
		at.JSON, at.Rows = isJSON, p.chooseRows(d, isJSON)
	}
	if at.JSON && !isJSON && len(bytes.TrimSpace(d.Body)) > 0 {
		return Turn{}, errors.New("not JSON, as the list's first page was")
	}
	digest, found := p.digest(d, &at)
	switch {
	case at.Alike >= maxAlike:
		return Turn{}, fmt.Errorf("%d pages in a row differ only in numbers; give a selector for the list's rows", maxAlike)
	case !found && isJSON && apiError(d) != nil:
		return Turn{}, apiError(d)
	case !found && at.Page == 0:
		return Turn{}, nil
	case !found, at.Page > 0 && (digest == at.Last || digest == at.First):
		return p.pastEnd(t), nil
	case at.Page == 0:
		at.First = digest
	}
	at.Last = digest
	return p.next(t, at, d)
}

// Missing returns what follows a later page that has answered with this status, and no page. If it
// reports false, the list breaks off: a number or the last row's key can run past the end, but a cursor promised a page.
func (p *Pager) Missing(t *task.Task, status int, redirected bool) (Turn, bool) {
	promised := slices.ContainsFunc(p.steps, func(s step) bool { return s.cursor != nil && !lastRow.MatchString(s.cursor.String()) })
	if t.Paging.Page > 0 && !promised && (redirected || status == http.StatusBadRequest || status == http.StatusNotFound) {
		return p.pastEnd(t), true
	}
	return Turn{}, false
}

func (p *Pager) pastEnd(t *task.Task) (turn Turn) {
	if t.Paging.Guessed {
		turn, _ = p.next(t, *t.Paging, nil) // it has only numbers, which were set before
	}
	turn.PastEnd = true
	return turn
}

// next returns the request after t's. d is needed only for a cursor.
func (p *Pager) next(t *task.Task, at task.Paging, d *extract.Document) (Turn, error) {
	r := request{url: t.FirstURL(), own: task.Request{Method: http.MethodGet}}
	if t.Own != nil {
		r.own = *t.Own
	}
	if at.Page == 0 && !t.AsGET && queryOf(t.URL) == queryOf(r.url) {
		r.url = t.URL // a redirect, as to https, need not be made for every page
	}
	at.Page, at.Guessed = at.Page+1, false
	for _, s := range p.steps {
		var cursor extract.Value
		if s.cursor != nil {
			if cursor = p.cursor(s, d); !cursor.Found {
				return Turn{}, nil
			}
		}
		err := r.change(s.name, func(old extract.Value) (extract.Value, error) {
			if s.cursor != nil {
				return cursor, nil
			}
			if !old.Found {
				// Lists count from 0 or from 1, so page 1 may or may not be the one that we have.
				old, at.Guessed = extract.Value{Text: "0", JSON: true}, s.by == 1 && len(p.steps) == 1
			}
			n, err := strconv.ParseInt(old.Text, 10, 64)
			if err != nil {
				return old, fmt.Errorf("it is %.40q, not a whole number", old.Text)
			}
			return extract.Value{Text: strconv.FormatInt(n+s.by, 10), JSON: old.JSON}, nil
		})
		if err != nil {
			return Turn{}, fmt.Errorf("cannot set %s for the next page: %w", s.name, err)
		}
	}
	u, err := weburl.Parse(r.url)
	if err != nil {
		return Turn{}, fmt.Errorf("cannot ask for the next page: %w", err)
	}
	return Turn{URL: u + string(weburl.Route([]byte(r.url))), Detail: task.Detail{Own: &r.own, Paging: &at}}, nil
}

// cursor returns the zero value at the end of the list.
func (p *Pager) cursor(s step, d *extract.Document) (cursor extract.Value) {
	for m := range d.Matches(s.cursor, extract.Match{}) {
		cursor = d.Value(m)
		break
	}
	p.misses.Note(s.name, cursor.Found, func() string { return d.Explain(s.cursor) })
	if cursor.Text == "" || cursor.JSON && slices.Contains([]string{"null", "false", "{}", "[]"}, cursor.Text) {
		return extract.Value{}
	}
	return cursor
}

// Report warns of the selectors that found no cursor on any page, and so may be mistaken. p may be nil.
func (p *Pager) Report(warn func(string)) {
	if p == nil {
		return
	}
	for _, s := range p.steps {
		if pages, reason := p.misses.Never(s.name); pages > 0 {
			warn(fmt.Sprintf("%q found no %s for a next page, so only the first was fetched%s", s.cursor, s.name, reason))
		}
	}
}
