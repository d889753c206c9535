package history

import (
	"net/http"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
)

const entryTable frontier.Table = "pages"

// longestMoment is how long a temporary redirect, or a rendering that lacks a minor part, is a mere
// failure. After that the redirect's target is crawled too, and the rendering is taken.
const longestMoment = 7 * 24 * time.Hour

// An Entry is what a refresh needs to know of a request, by its identity. Its JSON names are part of the state's format; see usual.
type Entry struct {
	// How to queue it again. A page that only redirects led to has none of this.
	Queued   bool        `json:"queued,omitzero"`
	URL      string      `json:"url,omitzero"` // if it is not the identity
	Referrer string      `json:"referrer,omitzero"`
	Depth    int         `json:"depth,omitzero"`
	Priority int         `json:"priority,omitzero"`
	Detail   task.Detail `json:"detail,omitzero"`

	// The digest of the settings that choose URLs, when a link last led to it,
	// and when it was last found to be there, though none did.
	Reach uint32 `json:"reach,omitzero"`
	Aside uint32 `json:"aside,omitzero"`

	Ending    ending `json:"ending,omitzero"`
	Redirect  string `json:"redirect,omitzero"`
	Permanent bool   `json:"permanent,omitzero"` // all the way there
	Alias     bool   `json:"alias,omitzero"`     // its record was not that of a page there
	Doubted   int64  `json:"doubted,omitzero"`   // since when, in Unix seconds; see longestMoment
	content

	key      string
	stored   []byte
	reusable bool
	loaded   *values
}

// content is the last complete answer. Its Status is zero if there was none.
type content struct {
	Status   int    `json:"status,omitzero"`
	Bytes    int64  `json:"bytes,omitzero"`
	Hash     uint64 `json:"hash,omitzero"`
	ETag     string `json:"etag,omitzero"`
	Modified string `json:"modified,omitzero"`
	Dated    int64  `json:"dated,omitzero"` // see task.Detail
	Title    string `json:"title,omitzero"`
	Type     string `json:"type,omitzero"`
	NoIndex  bool   `json:"noindex,omitzero"`
	Stub     bool   `json:"stub,omitzero"` // see Reading
	Copy     bool   `json:"copy,omitzero"`
	Partial  bool   `json:"partial,omitzero"`
	Private  bool   `json:"private,omitzero"` // the crawl was signed in
	Bounced  bool   `json:"bounced,omitzero"` // redirects led back to it, as after setting a cookie

	Shape   uint32          `json:"shape,omitzero"`   // the digest of the settings that it was read with
	Values  uint64          `json:"values,omitzero"`  // the digest of its values, if it has any
	Files   []result.File   `json:"files,omitzero"`   // that were written then
	Older   []result.File   `json:"older,omitzero"`   // and earlier, under other settings
	Capture *result.Capture `json:"capture,omitzero"` // if it was archived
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
	postponed   ending = "postponed" // it seems gone, and is asked again at the end of the pass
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

// get returns an empty entry for a request that is new.
func (h *History) get(key string) (*Entry, error) {
	stored, err := h.Store.Get(h.Ctx, entryTable, key)
	if err != nil {
		return nil, err
	}
	return parseEntry(key, stored)
}

// Recall returns what the last pass found at t's present URL. It is nil
// outside a refresh, and while t only looks at where a redirect leads.
func (h *History) Recall(t *task.Task) (*Entry, error) {
	if !h.Began.Refresh || t.Kind != task.Queued {
		return nil, nil
	}
	key := t.Identity()
	if t.Left != "" && t.Left != key {
		return nil, nil
	}
	t.Left = ""
	e, err := h.get(key)
	if err != nil {
		return nil, err
	}
	lacks := func(file result.File) bool { return h.HasFile != nil && !h.HasFile(file) }
	// Without a capture, a 304 would stand for nothing that an archive replays.
	e.reusable = e.existed() && e.Shape == h.shape && (!h.Archive || e.Capture != nil) && !slices.ContainsFunc(e.Files, lacks)
	return e, nil
}

// Reusable reports whether the page need not be read again if it is unchanged. e may be nil.
func (e *Entry) Reusable() bool { return e != nil && e.reusable }

// Unmoved reports whether t's page need not be requested, by its date in a sitemap. e may be nil.
func (e *Entry) Unmoved(t *task.Task) bool { return e.Reusable() && t.Dated != 0 && t.Dated == e.Dated }

// Conditions returns the header fields that ask for t's page only if it has changed. e may be nil.
func (e *Entry) Conditions(t *task.Task) (fields []fetch.Field) {
	if !e.Reusable() || t.Method() != http.MethodGet || t.Paging != nil {
		return nil
	}
	if e.ETag != "" {
		fields = append(fields, fetch.Field{Name: "If-None-Match", Value: e.ETag})
	}
	if e.Modified != "" {
		fields = append(fields, fetch.Field{Name: "If-Modified-Since", Value: e.Modified})
	}
	return fields
}

// MarkOriginal tells the exchange of a 304 which capture it stands for. Either may be nil.
func (e *Entry) MarkOriginal(exchange *result.Exchange) {
	if e != nil && exchange != nil && exchange.Status == http.StatusNotModified {
		exchange.Original = e.Capture
	}
}

// Redirected is told that t is about to be sent on to target. If that takes it away from an earlier page, t is
// to stop there for good, or else only to see where it leads. e may be nil.
func (e *Entry) Redirected(t *task.Task, target string) {
	if e == nil || t.Own != nil || t.Paging != nil || target == t.URL {
		return
	}
	permanent := (t.Status == http.StatusMovedPermanently || t.Status == http.StatusPermanentRedirect) && !e.Bounced
	switch {
	case e.existed() && permanent:
		t.Left, t.Moved = e.key, true
	case e.existed(), e.Permanent && !permanent && target != e.Redirect:
		t.Left = e.key
	}
}

func (e *Entry) overdue() bool {
	return e.Doubted != 0 && time.Since(time.Unix(e.Doubted, 0)) > longestMoment
}

// existed reports whether there was a page, with a record.
func (c *content) existed() bool { return c.Status > 0 && c.Status < http.StatusBadRequest && !c.Copy }

// gaveContent is existed, for a page that was more than a notice.
func (c *content) gaveContent() bool { return c.existed() && !c.NoIndex && !c.Stub }

// WasCopy reports whether Dedupe left the page out when it had this likeness. e may be nil.
func (e *Entry) WasCopy(likeness []uint64) bool {
	return e != nil && e.Copy && slices.Equal(e.Likeness, likeness)
}

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// request returns the one that queues e again, with this detail.
func (e *Entry) request(d task.Detail) frontier.Request {
	request := frontier.Request{URL: e.key, Referrer: e.Referrer, Depth: e.Depth, Priority: e.Priority, Payload: d.Payload()}
	if e.URL != "" {
		request.URL, request.Identity = e.URL, e.key
	}
	return request
}
