package crawl

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/frontier"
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

// recall returns the zero memo for a request that is new, or outside a refresh.
func (r *run) recall(key string) (*memo, error) {
	if !r.refreshing {
		return new(memo), nil
	}
	stored, err := r.frontier.Get(r.ctx, memoTable, key)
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
func (w *worker) compare(record *Record, body []byte) {
	switch earlier := w.earlier; {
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
	case earlier.Hash == xxh3.Hash(body):
		record.Change = Unchanged
	default:
		record.Change = Changed
	}
}

// remember returns the memos of a finished task, and marks a redirect's record.
func (w *worker) remember(t *task, record *Record, body []byte) ([]storedMemo, error) {
	if t.Overlong {
		return nil, nil
	}
	request := t.request()
	firstKey, lastKey := identity(request.Method, request.URL, request.Body), t.identity()
	first, err := w.recall(firstKey)
	if err != nil {
		return nil, err
	}
	if record.Result == Redirected && w.refreshing {
		record.Change = first.compareRedirect(record.FinalURL)
	}
	first.Queued, first.Depth, first.Priority = true, record.Depth, request.Priority
	first.Detail = detail{Start: t.Start, Sitemap: t.Sitemap, Series: t.Series, Own: t.Own}
	if firstKey != request.URL {
		first.URL = request.URL
	}
	first.Redirect = ""
	if lastKey != firstKey {
		first.Redirect, first.content = record.FinalURL, content{}
	}

	// A failure that may pass leaves the earlier answer to compare with next time.
	answered := t.verdict == nil && record.Err == nil && record.Result != Redirected && record.Status != http.StatusNotModified &&
		(record.Result == Fetched || isGone(record.Status) || w.earlier == nil || !w.earlier.existed())
	if !answered {
		return []storedMemo{first.stored(firstKey)}, nil
	}
	header := w.response.Header
	now := content{
		Status: record.Status, Hash: xxh3.Hash(body), ETag: header.Get("Etag"), Modified: header.Get("Last-Modified"),
		Title: record.Title, Type: record.ContentType, NoIndex: record.NoIndex,
	}
	if lastKey == firstKey {
		first.content = now
		return []storedMemo{first.stored(firstKey)}, nil
	}
	last := w.earlier
	if last == nil {
		last = new(memo)
	}
	last.content, last.Redirect = now, ""
	return []storedMemo{first.stored(firstKey), last.stored(lastKey)}, nil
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

// seedRefresh queues the earlier passes' URLs that are still in scope.
func (r *run) seedRefresh() error {
	// The notes widen the scope to where the start URLs led.
	r.scheduler.change(func(now time.Time) { r.scheduler.applyChanges(now) })
	var batch []frontier.Request
	err := r.store.Scan(memoTable, "", func(key string, stored []byte) error {
		m, err := parseMemo(stored)
		if err != nil {
			return err
		}
		request := frontier.Request{URL: key, Depth: m.Depth, Priority: m.Priority}
		if m.URL != "" {
			request.URL, request.Identity = m.URL, key
		}
		if !m.Queued || !r.stillWanted(m, []byte(request.URL)) {
			return nil
		}
		request.Payload = m.Detail.payload()
		if batch = append(batch, request); len(batch) < addBatch {
			return nil
		}
		err, batch = r.add(batch), batch[:0]
		return err
	})
	if err != nil {
		return err
	}
	r.ledger.pass.Seeded = true
	return r.add(batch)
}

func (r *run) stillWanted(m *memo, u []byte) bool {
	switch {
	case m.Detail.Start: // those that are still start URLs have been queued
		m.Detail.Start = false
		return r.scope.contains(u)
	case r.scope.tooDeep(m.Depth):
		return false
	case m.Detail.Own != nil:
		return true
	case m.Detail.Sitemap > 0:
		return !r.scope.excludes(u)
	}
	return r.scope.contains(u)
}
