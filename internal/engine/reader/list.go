package reader

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/paging"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

// turnPage queues the page that follows one of a list, and reports whether this one lies past the list's end.
func (r *Reader) turnPage(t *task.Task, page *Page) (pastEnd bool) {
	if r.Pager == nil || t.Paging == nil || t.Sitemap > 0 || page.Err != nil {
		return false
	}
	turn, _ := r.Pager.Missing(t, page.Status, false)
	if page.Status < http.StatusMultipleChoices {
		document, err := page.Document()
		if err == nil {
			turn, err = r.Pager.After(t, document)
		}
		page.Err = err
	}
	r.queueTurn(t, turn)
	return turn.PastEnd
}

func (r *Reader) queueTurn(t *task.Task, turn paging.Turn) {
	if turn.URL != "" { // a list's pages are all as deep as its first, so no limit on depth cuts it
		r.Queue(turn.URL, t.Entry.Depth, turn.Detail).Identity = turn.Identity()
	}
}

// finishList leaves the pages of lists to the pager, and marks a record that ends a list too soon.
func (r *Reader) finishList(t *task.Task) {
	r.found = slices.DeleteFunc(r.found, func(link frontier.Request) bool { return link.Identity == "" && r.Pager.Walks(t, link.URL) })
	if t.Paging == nil || r.record == nil || r.notes.PastEnd || r.record.Result == result.Fetched {
		return
	}
	if turn, ends := r.Pager.Missing(t, 0, r.record.Result == result.Redirected); ends {
		r.queueTurn(t, turn)
		r.notes.PastEnd = true
		return
	}
	// A first page that is missing, or is another's, has no list to break off.
	if t.Paging.Page > 0 || r.record.Result != result.Redirected && t.Status != http.StatusNotFound && t.Status != http.StatusGone {
		r.record.Err = fmt.Errorf("%w: %w", result.ErrListCut, cmp.Or[error](r.record.Err, result.StatusError(t.Status)))
	}
}
