package history

import (
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

const entryTable frontier.Table = "pages"

// An Entry is what a refresh needs to know of a request, by its identity. Its JSON names are part of the state's format.
//
// It holds no links. A refresh queues every earlier URL again, which reaches
// the pages behind unchanged ones and learns which have gone.
type Entry struct {
	// How to queue it again. A page that only redirects led to has none of this.
	Queued   bool        `json:"queued,omitzero"`
	URL      string      `json:"url,omitzero"` // if it is not the identity
	Referrer string      `json:"referrer,omitzero"`
	Depth    int         `json:"depth,omitzero"`
	Priority int         `json:"priority,omitzero"`
	Detail   task.Detail `json:"detail,omitzero"`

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

	Capture *result.Capture `json:"capture,omitzero"` // if it was archived
	Files   []result.File   `json:"files,omitzero"`
	task.Digests
}

// An ending is how an entry's request ended, where its status may not tell.
// Entries from before there were endings have none.
type ending string

const (
	endedWell   ending = ""
	endedBadly  ending = "failed"
	endedBanned ending = "forbidden" // asking again would not help
	requeued    ending = "requeued"  // it waits in the frontier
)

func endingOf(r *result.Record) ending {
	switch {
	case r.Result == result.Fetched, r.Result == result.Redirected:
		return endedWell
	case r.Result == result.Forbidden && !r.Unanswered():
		return endedBanned
	}
	return endedBadly
}

// An Update is an entry that is ready to be stored.
type Update struct {
	key   string
	value []byte
}

func (e *Entry) update(key string) Update {
	value, _ := json.Marshal(e) // it holds only plain data
	return Update{key, value}
}

// Put adds updates to the next checkpoint.
func (h *History) Put(updates []Update) error {
	for _, u := range updates {
		if err := h.Store.Put(entryTable, u.key, u.value); err != nil {
			return err
		}
	}
	return nil
}

func parseEntry(stored []byte) (*Entry, error) {
	e := new(Entry)
	if len(stored) > 0 {
		if err := json.Unmarshal(stored, e); err != nil {
			return nil, fmt.Errorf("the note of an earlier page is damaged: %w", err)
		}
	}
	return e, nil
}

// get returns the zero entry for a request that is new.
func (h *History) get(key string) (*Entry, error) {
	stored, err := h.Store.Get(h.Ctx, entryTable, key)
	if err != nil {
		return nil, err
	}
	return parseEntry(stored)
}

// Recall returns what the last pass found at t's present URL, or nil outside a refresh.
func (h *History) Recall(t *task.Task) (*Entry, error) {
	if !h.Pass.Refresh || t.Kind != task.Queued {
		return nil, nil
	}
	return h.get(t.Identity())
}

// Conditions returns the header fields that ask for t's page only if it has changed since earlier.
func (h *History) Conditions(t *task.Task, earlier *Entry) (fields []fetch.Field) {
	// Without a capture, a 304 would stand for nothing that an archive replays.
	if earlier == nil || !earlier.Existed() || t.Method() != http.MethodGet || t.Paging != nil || h.Pass.Reread || h.Archive && earlier.Capture == nil {
		return nil
	}
	if earlier.ETag != "" {
		fields = append(fields, fetch.Field{Name: "If-None-Match", Value: earlier.ETag})
	}
	if earlier.Modified != "" {
		fields = append(fields, fetch.Field{Name: "If-Modified-Since", Value: earlier.Modified})
	}
	return fields
}

// MarkOriginal tells the exchange of a 304 which capture it stands for. Either may be nil.
func (e *Entry) MarkOriginal(exchange *result.Exchange) {
	if e != nil && exchange != nil && exchange.Status == http.StatusNotModified {
		exchange.Original = e.Capture
	}
}

// Existed reports whether there was a page.
func (c *content) Existed() bool { return c.Status > 0 && c.Status < http.StatusBadRequest }

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// Compare sets the Change in the record of a complete answer, whose body has this hash.
func (e *Entry) Compare(record *result.Record, hash uint64) {
	switch {
	case record.Status == http.StatusNotModified && e.Existed():
		record.Change, record.Title, record.ContentType, record.NoIndex = result.Unchanged, e.Title, e.Type, e.NoIndex
		record.Files = e.Files
	case isGone(record.Status) && (e.Existed() || e.Redirect != ""):
		record.Change, record.Files = result.Gone, e.Files
	case record.Status >= http.StatusBadRequest && record.Status == e.Status:
		record.Change = result.Unchanged
	case record.Status >= http.StatusBadRequest && e.Status != 0 && !isGone(record.Status):
		// The error may pass.
	case !e.Existed():
		record.Change = result.Added
	case e.Hash == hash:
		record.Change = result.Unchanged
	default:
		record.Change = result.Changed
	}
}

func (e *Entry) compareRedirect(target string) result.Change {
	switch {
	case e.Redirect == target:
		return result.Unchanged
	case e.Redirect == "" && !e.Existed():
		return result.Added
	}
	return result.Changed
}

// queued returns the entry of the request that t began as, with how to queue it again.
func (h *History) queued(t *task.Task, recall bool) (key string, first *Entry, err error) {
	if key, first = t.Own.Identity(t.FirstURL()), new(Entry); recall {
		if first, err = h.get(key); err != nil {
			return "", nil, err
		}
	}
	first.Queued, first.Referrer, first.Depth, first.Priority = true, task.ShortReferrer(t.Referrer(), t.FirstURL()), t.Entry.Depth, t.Priority()
	first.Detail = task.Detail{Listed: t.Listed, Start: t.Start, Sitemap: t.Sitemap, Asset: t.Asset, Series: t.Series, Own: t.Own, Frame: t.Frame, Paging: t.Paging}
	if key != t.FirstURL() {
		first.URL = t.FirstURL()
	}
	return key, first, nil
}

// Remember returns what to store of a finished task, and sets the Change of a redirect's record. record may be nil.
func (h *History) Remember(t *task.Task, a *task.Answer, earlier *Entry, record *result.Record, hash uint64) ([]Update, error) {
	if h.Dir == "" || record == nil || t.Overlong {
		return nil, nil
	}
	lastKey := t.Identity()
	firstKey, first, err := h.queued(t, h.Pass.Refresh)
	if err != nil {
		return nil, err
	}
	if record.Result == result.Redirected && h.Pass.Refresh {
		record.Change = first.compareRedirect(record.FinalURL)
	}
	first.Redirect, first.Ending = "", endingOf(record)
	if lastKey != firstKey {
		first.Redirect, first.content = record.FinalURL, content{}
	}
	earlier = cmp.Or(earlier, new(Entry))

	// A failure that may pass leaves the earlier answer to compare with next time.
	answered := record.Err == nil && record.Result != result.Redirected && record.Status != http.StatusNotModified &&
		(record.Result == result.Fetched || isGone(record.Status) || !earlier.Existed())
	if !answered {
		return []Update{first.update(firstKey)}, nil
	}
	now := content{Status: record.Status, Hash: hash, Title: record.Title, Type: record.ContentType, NoIndex: record.NoIndex, Digests: t.Digests, Files: record.Files}
	if a.Exchange != nil {
		sum := sha1.Sum(a.Exchange.Body) // the digest that archive tools index by
		now.Capture = &result.Capture{Time: a.Exchange.Time, SHA1: sum[:]}
	}
	if now.Taken == 0 && record.Change == result.Unchanged {
		now.Taken = earlier.Taken // OnPage was not called
		if now.Files == nil {
			now.Files = earlier.Files
		}
	}
	if !t.Rendered { // or they would vouch for the shell alone
		now.ETag, now.Modified = a.Header.Get("Etag"), a.Header.Get("Last-Modified")
	}
	if lastKey == firstKey {
		first.content = now
		return []Update{first.update(firstKey)}, nil
	}
	earlier.content, earlier.Redirect = now, ""
	return []Update{first.update(firstKey), earlier.update(lastKey)}, nil
}
