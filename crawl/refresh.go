package crawl

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

const memoTable frontier.Table = "pages"

// A memo is what a refresh needs to know of a request, by its identity. It is
// stored as JSON.
//
// It holds no links. A refresh queues every earlier URL again, which reaches
// the pages behind unchanged ones and learns which have gone.
type memo struct {
	// How to queue it again. A page that only redirects led to has none of this.
	Queued   bool   `json:"queued,omitzero"`
	URL      string `json:"url,omitzero"` // if it is not the identity
	Depth    int    `json:"depth,omitzero"`
	Priority int    `json:"priority,omitzero"`
	Detail   detail `json:"detail,omitzero"`

	Ending   ending `json:"ending,omitzero"`
	Redirect string `json:"redirect,omitzero"`
	content
}

// content is the last complete answer. Its Status is zero if there was none.
type content struct {
	Status   int    `json:"status,omitzero"`
	Hash     uint64 `json:"hash,omitzero"`
	ETag     string `json:"etag,omitzero"`
	Modified string `json:"modified,omitzero"`
	Title    string `json:"title,omitzero"`
	Type     string `json:"type,omitzero"`
	NoIndex  bool   `json:"noindex,omitzero"`

	Capture *Capture `json:"capture,omitzero"` // if it was archived
	digests
}

// digests are what tells a page from others, besides its body.
type digests struct {
	Taken    uint64   `json:"taken,omitzero"`    // see Page.CompareBy
	Likeness []uint64 `json:"likeness,omitzero"` // see trap.Likeness
}

// CompareBy has a refresh judge the page by what has been taken from it, so that a
// timestamp elsewhere in its body is no change. Call it in the first crawl too.
// If taken is as it was, it sets Change to [Unchanged] and reports true.
func (p *Page) CompareBy(taken []byte) (unchanged bool) {
	p.task.Taken = xxh3.Hash(taken) | 1 // zero means none
	if p.Change == Changed && p.earlier.Taken == p.task.Taken {
		p.Change = Unchanged
	}
	return p.Change == Unchanged
}

type storedMemo struct {
	key   string
	value []byte
}

func parseMemo(stored []byte) (*memo, error) {
	m := new(memo)
	if len(stored) > 0 {
		if err := json.Unmarshal(stored, m); err != nil {
			return nil, fmt.Errorf("the note of an earlier page is damaged: %w", err)
		}
	}
	return m, nil
}

// A memory keeps the memos of a crawl with a State, and compares answers with them.
type memory struct {
	ctx        context.Context
	frontier   frontier.Frontier
	refreshing bool
	rereading  bool // a refresh that makes no conditional requests
	archiving  bool
}

// prepare gives a what the last pass found at t's URL, and returns the
// conditions under which to ask for it.
func (m *memory) prepare(t *task, a *answer) (conditions []fetch.Field, err error) {
	if !m.refreshing || !t.queued() {
		return nil, nil
	}
	if a.earlier, err = m.recall(t.identity()); err != nil || t.method() != http.MethodGet || m.rereading {
		return nil, err
	}
	if m.archiving && a.earlier.Capture == nil {
		return nil, nil // a 304 would stand for nothing that replays
	}
	return a.earlier.conditions(), nil
}

// recall returns the zero memo for a request that is new, or outside a refresh.
func (m *memory) recall(key string) (*memo, error) {
	if !m.refreshing {
		return new(memo), nil
	}
	stored, err := m.frontier.Get(m.ctx, memoTable, key)
	if err != nil {
		return nil, err
	}
	return parseMemo(stored)
}

func (c *content) existed() bool { return c.Status > 0 && c.Status < http.StatusBadRequest }

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

func (c *content) conditions() []fetch.Field {
	var fields []fetch.Field
	if c.existed() && c.ETag != "" {
		fields = append(fields, fetch.Field{Name: "If-None-Match", Value: c.ETag})
	}
	if c.existed() && c.Modified != "" {
		fields = append(fields, fetch.Field{Name: "If-Modified-Since", Value: c.Modified})
	}
	return fields
}

// compare marks the record of a complete answer.
func compare(earlier *memo, record *Record, hash uint64) {
	switch {
	case record.Status == http.StatusNotModified && earlier.existed():
		record.Change, record.Title, record.ContentType, record.NoIndex = Unchanged, earlier.Title, earlier.Type, earlier.NoIndex
	case isGone(record.Status) && (earlier.existed() || earlier.Redirect != ""):
		record.Change = Gone
	case record.Status >= http.StatusBadRequest && record.Status == earlier.Status:
		record.Change = Unchanged
	case record.Status >= http.StatusBadRequest && earlier.Status != 0 && !isGone(record.Status):
		// The error may pass.
	case !earlier.existed():
		record.Change = Added
	case earlier.Hash == hash:
		record.Change = Unchanged
	default:
		record.Change = Changed
	}
}

// queued returns the memo of the request that t began as, with how to queue it again.
func (m *memory) queued(t *task) (key string, first *memo, err error) {
	request := t.request()
	key = identity(request.Method, request.URL, request.Body)
	if first, err = m.recall(key); err != nil {
		return "", nil, err
	}
	first.Queued, first.Depth, first.Priority = true, t.entry.Depth, request.Priority
	first.Detail = detail{Listed: t.Listed, Start: t.Start, Sitemap: t.Sitemap, Asset: t.Asset, Series: t.Series, Own: t.Own}
	if key != request.URL {
		first.URL = request.URL
	}
	return key, first, nil
}

// remember returns the memos of a finished task, and marks a redirect's record.
func (m *memory) remember(t *task, a *answer, record *Record, body []byte) ([]storedMemo, error) {
	if t.Overlong {
		return nil, nil
	}
	lastKey := t.identity()
	firstKey, first, err := m.queued(t)
	if err != nil {
		return nil, err
	}
	if record.Result == Redirected && m.refreshing {
		record.Change = first.compareRedirect(record.FinalURL)
	}
	first.Redirect, first.Ending = "", endingOf(record)
	if lastKey != firstKey {
		first.Redirect, first.content = record.FinalURL, content{}
	}

	// A failure that may pass leaves the earlier answer to compare with next time.
	answered := (t.verdict == nil || t.verdict == answerStands) && record.Err == nil && record.Result != Redirected && record.Status != http.StatusNotModified &&
		(record.Result == Fetched || isGone(record.Status) || a.earlier == nil || !a.earlier.existed())
	if !answered {
		return []storedMemo{first.stored(firstKey)}, nil
	}
	header := a.Header
	now := content{
		Status: record.Status, Hash: a.hash(body), ETag: header.Get("Etag"), Modified: header.Get("Last-Modified"),
		Title: record.Title, Type: record.ContentType, NoIndex: record.NoIndex, Capture: a.capture(), digests: t.digests,
	}
	if now.Taken == 0 && record.Change == Unchanged && a.earlier != nil {
		now.Taken = a.earlier.Taken // OnPage was not called
	}
	if t.rendered {
		now.ETag, now.Modified = "", "" // they vouch for the shell alone
	}
	if lastKey == firstKey {
		first.content = now
		return []storedMemo{first.stored(firstKey)}, nil
	}
	last := a.earlier
	if last == nil {
		last = new(memo)
	}
	last.content, last.Redirect = now, ""
	return []storedMemo{first.stored(firstKey), last.stored(lastKey)}, nil
}

// request returns how to queue the memo's request, but for its payload.
func (m *memo) request(key string) frontier.Request {
	request := frontier.Request{URL: key, Depth: m.Depth, Priority: m.Priority}
	if m.URL != "" {
		request.URL, request.Identity = m.URL, key
	}
	return request
}

func (m *memo) compareRedirect(target string) Change {
	switch {
	case m.Redirect == target:
		return Unchanged
	case m.Redirect == "" && !m.existed():
		return Added
	}
	return Changed
}

func (m *memo) stored(key string) storedMemo {
	value, _ := json.Marshal(m) // it holds only plain data
	return storedMemo{key, value}
}
