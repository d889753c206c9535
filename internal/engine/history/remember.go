package history

import (
	"bytes"
	"cmp"
	"crypto/sha1" //nolint:gosec // the digest that archive tools index by; it guards nothing
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// An Update is a record of the state that is ready to be stored. An empty value deletes it.
type Update struct {
	table frontier.Table
	key   string
	value []byte
}

// Put adds updates to the next checkpoint.
func (h *History) Put(updates []Update) error {
	for _, u := range updates {
		if err := h.Store.Put(u.table, u.key, u.value); err != nil {
			return err
		}
	}
	return nil
}

// appendTo adds e to updates, unless it is as it was stored.
func (e *Entry) appendTo(updates []Update) []Update {
	value := e.encode()
	if bytes.Equal(value, e.stored) {
		return updates
	}
	return append(updates, Update{entryTable, e.key, value})
}

// A visit is a finished task, while its history is brought up to date.
type visit struct {
	*History
	*Reading
	t       *task.Task
	first   *Entry // of the request that it began as
	page    *Entry // of the one at which it ended, or of the earlier page that sent it away; may be first
	updates []Update
}

// Remember returns what to store of a finished task. It completes r's record and links from
// the state, and takes away a record that is not to be written. earlier is from Recall, or nil.
func (h *History) Remember(t *task.Task, a *task.Answer, earlier *Entry, r *Reading) (_ []Update, err error) {
	if h.Dir == "" || r.Record == nil || t.Overlong {
		r.dropUnwanted(t)
		return nil, nil
	}
	v := visit{History: h, Reading: r, t: t}
	if v.page, err = h.entry(cmp.Or(t.Left, t.Identity()), earlier); err != nil {
		return nil, err
	}
	if v.first, err = h.entry(t.Own.Identity(t.FirstURL()), v.page); err != nil {
		return nil, err
	}
	record := r.Record
	if t.Probe {
		r.Found = nil
	}
	answered := record.Err == nil && record.Status != http.StatusNotModified && record.Result != result.Redirected
	switch missing := answered && isGone(record.Status); {
	case r.PastEnd:
		v.retire(v.page)
		record.Result = result.Fetched
	case h.session.SignedOut() && v.page.existed() && (missing || t.Moved),
		record.Status == http.StatusUnauthorized && v.page.existed() && v.page.Private:
		record.Result, record.Err = result.SignedOut, errSignedOut
		err = v.failed()
	case h.postpones(t, v.page, record):
		v.noteRequest()
		v.first.Ending, r.Record, r.Found = postponed, nil, nil
		return v.first.appendTo(nil), nil
	case t.Moved && record.Result == result.Redirected, t.Left != "" && missing:
		v.left()
	case t.Probe && !v.isWithdrawn():
		if h.isWhole() { // or its link may be on a page that has failed
			v.first.Aside = h.reach
		}
		r.Record = nil
		return v.first.appendTo(nil), nil
	case t.Left != "":
		v.leftForNow()
		err = v.failed()
	case record.Result == result.Redirected:
		v.aliased()
	case r.Reused:
		err = v.reused()
	case missing, answered && (record.Result == result.Fetched || !v.page.existed() && v.first.Redirect == ""):
		v.answered(a)
	default:
		err = v.failed()
	}
	v.noteRequest()
	if r.dropUnwanted(t); v.page != v.first && (v.page.stored != nil || v.page.Status != 0 || v.page.Older != nil) {
		v.updates = v.page.appendTo(v.updates)
	}
	return v.first.appendTo(v.updates), err
}

func (r *Reading) dropUnwanted(t *task.Task) {
	if r.Copy || r.PastEnd || t.Probe && r.Record != nil && r.Record.Change != result.Gone {
		r.Record = nil
	}
}

// entry returns known, if that is the entry for key. The first crawl has nothing to look up.
func (h *History) entry(key string, known *Entry) (*Entry, error) {
	switch {
	case known != nil && known.key == key:
		return known, nil
	case !h.Began.Refresh:
		return &Entry{key: key}, nil
	}
	return h.get(key)
}

// isWithdrawn reports whether a probe has found its page gone, and if so notes that in the record.
func (v *visit) isWithdrawn() bool {
	if v.t.Left == "" && !v.Reused && v.Record.Result != result.Redirected {
		v.Record.Change = v.change(v.page, v.Reading)
	}
	return v.Record.Change == result.Gone
}

// noteRequest notes how to queue the request again, and how it has ended.
func (v *visit) noteRequest() {
	t, e := v.t, v.first
	e.Queued, e.Referrer, e.Depth, e.Priority = true, task.ShortReferrer(t.Referrer(), t.FirstURL()), t.Entry.Depth, t.Priority()
	e.Detail, e.Ending, e.Reach, e.Aside = t.AsQueued(), endingOf(v.Record), v.reach, 0
	if e.key != t.FirstURL() {
		e.URL = t.FirstURL()
	}
}

// noteRedirect notes where the request has led, which is the page's own URL if there was no redirect.
func (v *visit) noteRedirect(alias bool) {
	if v.page.Redirect, v.page.Permanent, v.page.Alias, v.page.Doubted = "", false, false, 0; v.first != v.page || alias {
		v.retire(v.first)
		v.first.Redirect, v.first.Permanent, v.first.Alias, v.first.Doubted = v.Record.FinalURL, !v.t.Temporary, v.Record.Result != result.Fetched, 0
	}
}

// aliased is for a redirect to a page that has a record of its own, or none.
func (v *visit) aliased() {
	if v.page = v.first; v.Began.Refresh {
		v.Record.Change = v.first.compareRedirect(v.Record.FinalURL)
	}
	v.noteRedirect(true)
}

// left is for an earlier page that redirects for good, or to an error page.
func (v *visit) left() {
	t, record := v.t, v.Record
	record.Change, record.Files, v.Found = result.Gone, v.retire(v.page), nil
	if v.noteRedirect(true); t.Moved && !t.Probe {
		v.queueTarget()
	}
}

// queueTarget makes the URL that a redirect has led to a page of its own.
func (v *visit) queueTarget() {
	t := v.t
	if d := t.AsQueued(); t.Start || v.to.Scope.Keeps([]byte(t.URL), t.Entry.Depth, d) {
		v.Found = []frontier.Request{{
			Key: v.to.Keys.Of(t.URL), URL: t.URL, Referrer: t.Referrer(), Depth: t.Entry.Depth, Priority: t.Priority(), Payload: d.Payload(),
		}}
	}
}

// leftForNow is for an earlier page that redirects for the moment. What is at the other end is not that page.
func (v *visit) leftForNow() {
	v.Found = nil
	if record := v.Record; record.Err == nil && record.Status < http.StatusBadRequest {
		record.Result, record.Err, record.Title = result.Broken, fmt.Errorf("%w to %s", result.ErrAway, record.FinalURL), ""
		if v.page.overdue() {
			v.queueTarget()
		}
	}
}

func (v *visit) reused() error {
	e := v.page
	stored, err := v.load(e)
	if err != nil {
		return err
	}
	v.Record.Taken, v.Record.Files, e.Dated = stored.taken, e.Files, cmp.Or(v.t.Dated, e.Dated)
	v.noteRedirect(false)
	if v.Found, err = v.replay(v.t, stored.links, func(*task.Detail) bool { return true }); v.Copy {
		v.noteCopy()
	}
	return err
}

func (v *visit) noteCopy() {
	v.retire(v.page)
	v.page.content = content{Status: http.StatusOK, Copy: true, Digests: task.Digests{Likeness: v.t.Likeness}}
}

// failed leaves the page as it was, and lets that stand in for it.
func (v *visit) failed() error {
	t, e, record := v.t, v.page, v.Record
	if record.Change = ""; errors.Is(record.Err, result.ErrAway) || errors.Is(record.Err, errPartial) {
		e.Doubted = cmp.Or(e.Doubted, time.Now().Unix())
	}
	switch {
	case endingOf(record) == endedBanned:
		return nil
	case !e.existed():
		e.Older = v.keepFiles(e, record.Files) // of a page that was read only in part
		e.Older = append(e.Older, record.Files...)
		if to := v.first.Redirect; to != "" && to != e.key && v.to.Scope.Keeps([]byte(to), t.Entry.Depth, v.first.Detail) && t.Own == nil && t.Paging == nil {
			v.Found = append(v.Found, frontier.Request{Key: v.to.Keys.Of(to), URL: to, Referrer: t.Referrer(), Depth: t.Entry.Depth, Payload: t.AsQueued().Payload()})
		}
		return nil
	}
	stored, err := v.load(e)
	if err != nil {
		return err
	}
	if record.Taken, record.Files = nil, nil; record.Result != result.SignedOut {
		record.Taken, record.Files, record.Title = stored.taken, e.Files, e.Title
	}
	for _, key := range e.Likeness { // or a copy would take its place
		if _, err := v.to.Frontier.Claim(v.Ctx, trap.CopyClaim(key), t.FirstURL()); err != nil {
			return err
		}
	}
	found, err := v.replay(t, stored.links, func(d *task.Detail) bool {
		d.Dated = 0 // it may have moved
		return true
	})
	v.Found = append(v.Found, found...)
	return err
}

// answered replaces what is known of the page.
func (v *visit) answered(a *task.Answer) {
	t, e, record := v.t, v.page, v.Record
	if isGone(record.Status) && v.first != e && v.first.Redirect != "" && v.first.Redirect != e.key {
		record.Change = result.Gone // it used to lead to another page
	}
	if v.noteRedirect(false); v.Copy {
		v.noteCopy()
		return
	}
	now := content{
		Status: record.Status, Bytes: record.Bytes, Hash: v.Hash, Title: record.Title, Type: record.ContentType, NoIndex: record.NoIndex,
		Stub: v.Stub, Partial: v.Partial, Private: v.session.SignedIn(), Bounced: t.Hops > 0 && v.first == e,
		Shape: v.shape, Dated: t.Dated, Digests: t.Digests, Files: record.Files, Older: v.keepFiles(e, record.Files),
	}
	if record.Change == result.Gone {
		v.leave(now.Older)
		record.Files, now.Older = append(now.Older, record.Files...), nil
	}
	if a.Exchange != nil {
		sum := sha1.Sum(a.Exchange.Body) //nolint:gosec // see the import
		now.Capture = &result.Capture{Time: a.Exchange.Time, SHA1: sum[:]}
	} else if now.Hash == e.Hash {
		now.Capture = e.Capture
	}
	if !t.Rendered && !t.Probe { // or they would vouch for the shell alone, or for what was not read
		now.ETag, now.Modified = a.Header.Get("Etag"), a.Header.Get("Last-Modified")
	}
	if t.Probe {
		now.Shape = 0
	}
	links := v.Known
	for _, r := range v.Found {
		if v.KeepsLinks || r.Identity != "" { // no link leads to the caller's own requests
			links = appendLink(links, r.URL, r.Payload, r.Identity, r.Depth-t.Entry.Depth, r.Priority)
		}
	}
	now.Values = v.store(e, (&values{record.Taken, links}).encode())
	e.content = now
}

// store makes e's values these, and returns their digest.
func (v *visit) store(e *Entry, encoded []byte) (digest uint64) {
	if encoded != nil {
		digest = xxh3.Hash(encoded) | 1
	}
	if digest != e.Values && encoded != nil {
		v.updates = append(v.updates, Update{valuesTable, e.key, s2.EncodeSnappy(nil, encoded)})
	} else if digest != e.Values {
		v.updates = append(v.updates, Update{valuesTable, e.key, nil})
	}
	return digest
}

// retire forgets e's page, and returns the files that it has left.
func (v *visit) retire(e *Entry) []result.File {
	files := slices.Concat(e.Files, e.Older)
	v.leave(files)
	v.store(e, nil)
	e.content = content{}
	return files
}
