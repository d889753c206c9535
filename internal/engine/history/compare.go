package history

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

// A Reading is what has come of a task.
type Reading struct {
	Record *result.Record // nil if it has none
	Found  []frontier.Request

	// If KeepsLinks is set, Known has the page's other links. A crawl that makes nothing of its
	// pages stores them only where a later pass may go without the body, since they cost as much as the rest.
	KeepsLinks bool
	Known      Links

	Hash    uint64 // of the body
	Reused  bool   // the state has answered for it
	Stub    bool   // it only sends its reader on, by an instant refresh
	Partial bool   // it was rendered without a minor part
	Copy    bool   // Dedupe leaves it out
	PastEnd bool   // it lies past the end of a list
}

// Reuse makes r that of an unchanged page, from the state alone.
func (e *Entry) Reuse(t *task.Task, r *Reading) {
	r.Reused, t.Digests = true, e.Digests
	record := r.Record
	record.Status, record.Bytes, record.Title, record.ContentType, record.NoIndex = e.Status, e.Bytes, e.Title, e.Type, e.NoIndex
	record.Change = result.Unchanged
}

var (
	errPartial   = errors.New("rendered in part, unlike the earlier copy")
	errSignedOut = fmt.Errorf("%w: the earlier copy was fetched with a session", result.ErrSignedOut)
)

// Admit reports whether an answer that has been read may be shown to the callbacks,
// which would replace the earlier page's files. If not, its record says why. e may be nil.
func (h *History) Admit(t *task.Task, e *Entry, r *Reading) bool {
	switch record := r.Record; {
	case t.Left != "" || t.Probe:
		return false
	case e == nil || !e.existed() || record.Status >= http.StatusMultipleChoices:
		return true
	case record.Err != nil:
		return false
	case r.Hash == e.Hash:
		return true
	case h.session.SignedOut() && e.Private:
		record.Result, record.Err = result.SignedOut, errSignedOut
		return false
	case r.Partial && !e.Partial && !e.overdue():
		record.Result, record.Err = result.Broken, errPartial
		return false
	}
	return true
}

// Compare sets the Change in the record of a complete answer, and reports whether OnPage need not see it:
// what it took from the same body, and the requests that it made, have been put in r. e may be nil.
func (h *History) Compare(t *task.Task, e *Entry, r *Reading) (known bool, err error) {
	if e == nil {
		return false, nil
	}
	record := r.Record
	if record.Change = h.change(e, r); h.postpones(t, e, record) {
		return true, nil
	} else if record.Change != result.Unchanged || !e.reusable {
		return record.Change == result.Unchanged && !e.existed(), nil
	}
	v, err := h.load(e)
	if err != nil {
		return false, err
	}
	t.Taken, record.Taken, record.Files = e.Taken, v.taken, append(record.Files, without(e.Files, record.Files)...)
	own, err := h.replay(t, v.links, func(d *task.Detail) bool { return d.Own != nil && !d.FromStart() })
	r.Found = append(own, r.Found...)
	return true, err
}

func (h *History) change(e *Entry, r *Reading) result.Change {
	record := r.Record
	isError, withdrawn := record.Status >= http.StatusBadRequest, record.NoIndex || r.Stub
	switch {
	case record.Err != nil, record.Status == http.StatusNotModified:
		return ""
	case isGone(record.Status) && (e.existed() || e.Redirect != ""), !isError && withdrawn && e.gaveContent():
		if h.session.SignedOut() {
			return ""
		}
		return result.Gone
	case isError && record.Status == e.Status:
		return result.Unchanged
	case isError && (e.existed() || e.Status != 0 && !isGone(record.Status)):
		return "" // the error may pass
	case !e.existed(), !withdrawn && !e.gaveContent():
		return result.Added
	case e.Hash == r.Hash:
		return result.Unchanged
	}
	return result.Changed
}

func (e *Entry) compareRedirect(target string) result.Change {
	switch {
	case e.Redirect == target:
		return result.Unchanged
	case e.Redirect == "" && !e.existed():
		return result.Added
	}
	return result.Changed
}

// replay returns those of a page's stored links that still belong to the crawl, and that wanted lets through. It may change their details.
func (h *History) replay(t *task.Task, links Links, wanted func(*task.Detail) bool) (found []frontier.Request, err error) {
	err = links.each(t.Entry.Depth, func(u []byte, r frontier.Request) error {
		if r.Identity == "" && h.to.Frontier.Seen(u) {
			return nil
		}
		d, err := task.ParseDetail(r.Payload)
		if err == nil && wanted(&d) && h.to.Scope.Keeps(u, r.Depth, d) {
			r.URL, r.Payload = string(u), d.Payload()
			r.Key, r.Referrer = h.to.Keys.Of(r.URL), task.ShortReferrer(t.URL, r.URL)
			found = append(found, r)
		}
		return err
	})
	return found, err
}
