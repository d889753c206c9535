// Package history owns what earlier runs on a state folder have found.
//
// A pass is the first crawl or one refresh, however many runs it takes. A refresh is a fresh
// crawl from the start URLs, in which the state answers for a page that is unchanged or has
// failed: with what was taken from it, its files and its links. When nothing is left, the earlier
// pages that no link has reached are requested too, to learn whether they are gone.
//
// These always hold:
//
//   - A page is reused only if it was read under the same settings, and its files are there.
//   - Only a complete answer replaces what is known of a page. A failure changes nothing but its ending.
//   - A page is gone only when the site says so, and never while the crawl is signed out.
//   - A file is offered for pruning only if a page wrote it, and no page has it now.
//   - All of a URL's history is stored in the checkpoint that holds its output.
package history

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

const (
	passTable frontier.Table = "crawl"
	passKey   string         = "pass"
)

// A Pass is how far the first crawl, or a refresh, has come. Its JSON names are part of the state's format.
type Pass struct {
	Number   int  `json:"number"`
	Refresh  bool `json:"refresh,omitzero"`
	Barren   bool `json:"barren,omitzero"`  // it has fetched nothing yet, so the next run begins it again
	Reached  bool `json:"reached,omitzero"` // a start URL has been fetched
	Swept    bool `json:"seeded,omitzero"`  // a refresh has queued every earlier page that it is to request
	Finished bool `json:"finished,omitzero"`
	Deferred bool `json:"deferred,omitzero"` // it would be finished, but for deferred URLs
	Intact   bool `json:"intact,omitzero"`   // the last run wrote no output after its last checkpoint

	Pages      int                      `json:"pages"`
	Unanswered int                      `json:"unanswered,omitzero"`
	Shortfalls map[result.Shortfall]int `json:"gaps,omitzero"`

	Settings Settings `json:"settings,omitzero"` // that its pages were read with
	Narrowed bool     `json:"narrowed,omitzero"` // they have changed, so URLs may wait that no longer belong
}

// Options configure a [History].
type Options struct {
	Ctx      context.Context
	Dir      string          // the state folder; without one, nothing is kept
	Store    *frontier.Store // which has it open
	Tally    *result.Tally
	Settings func() Settings

	Refresh, RetryFailed bool
	Archive, Dedupe      bool

	HasFile func(result.File) bool                   // may be nil
	OnPrune func(result.File) (done bool, err error) // may be nil
}

// A Session says whether the crawl goes anywhere as the user, and whether it should and cannot.
type Session interface {
	SignedIn() bool
	SignedOut() bool
}

// A History is safe for concurrent use, once it has been seeded.
type History struct {
	Options
	// Began is the pass as this run found or began it.
	Began Pass

	to           *scheduler.Scheduler
	session      Session
	settings     Settings
	shape, reach uint32   // digests of the settings; see Entry
	added        []string // the flags for which this run has begun the pass again
	sweeps       int      // in this run
	unswept      bool     // they have passed over a host that is deferred

	recheckBegun atomic.Bool // see recheck

	mu    sync.Mutex
	pass  Pass
	saved []byte
}

// Open resumes the stored pass, or begins the next. It fails with a [*ChangedError] if the pass cannot go on.
func Open(o Options) (*History, error) {
	h := &History{Options: o}
	if h.Dir == "" {
		return h, nil
	}
	stored, err := h.Store.Get(h.Ctx, passTable, passKey)
	if err != nil {
		return nil, err
	}
	var last Pass
	if stored != nil {
		if err := json.Unmarshal(stored, &last); err != nil {
			return nil, fmt.Errorf("the crawl's state is damaged: %w", err)
		}
	}
	h.settings = h.Settings()
	refresh, conflicts := h.Refresh && !h.RetryFailed, last.Settings.conflicts(h.settings)
	next := Pass{Refresh: h.Refresh || stored != nil, Barren: true, Settings: h.settings}
	switch {
	case stored == nil, last.Number != h.Store.Pass(): // the last run died as it began one
	case last.Barren:
		mark := h.Store.Mark() // of the output before the pass
		if err = h.Store.StartPass(); err == nil {
			err = h.Store.Checkpoint(mark)
		}
		next.Refresh, next.Intact = h.Refresh || last.Refresh, last.Intact
	case refresh && (last.Finished || last.Deferred || conflicts != nil): // one host that is down must not hold up all the others
		err = h.Store.StartPass()
	case conflicts != nil && !last.Finished && !h.RetryFailed && last.Settings.onlyAdds(conflicts):
		err, next.Refresh, h.added = h.Store.StartPass(), last.Refresh, flags(conflicts)
	case conflicts != nil:
		return nil, &ChangedError{flags(conflicts)}
	default:
		next = last
		next.Intact = last.Intact || last.Finished
		next.Narrowed = last.Narrowed || last.Settings.mayNarrow(h.settings)
	}
	next.Number = h.Store.Pass()
	h.Began = next
	h.pass = next
	h.pass.Finished, h.pass.Deferred, h.pass.Intact = false, false, false
	h.report()
	return h, err
}

// report puts in the tally what earlier runs of the pass have left.
func (h *History) report() {
	h.Tally.Update(func(s *result.Summary) { s.Earlier, s.Unanswered, s.Incomplete = h.pass.Pages, h.pass.Unanswered, nil })
	for shortfall, n := range h.pass.Shortfalls {
		h.Tally.Shortfall(shortfall, n)
	}
}

// Mark returns the caller's mark from the last checkpoint, or nil.
func (h *History) Mark() []byte {
	if h.Dir == "" {
		return nil
	}
	return h.Store.Mark()
}

func (h *History) update(change func(*Pass)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.pass)
}

// Barren reports whether the next run would begin the pass again, from its first mark.
func (h *History) Barren() (barren bool) {
	h.update(func(p *Pass) { barren = p.Barren })
	return barren
}

// Reached reports whether a start URL has been fetched in this pass.
func (h *History) Reached() (reached bool) {
	h.update(func(p *Pass) { reached = p.Reached })
	return reached
}

func (h *History) isWhole() (whole bool) {
	h.update(func(p *Pass) { whole = p.Unanswered == 0 })
	return whole
}

// Count adds a record to the pass, and reports whether it is that of a start URL that has failed.
func (h *History) Count(t *task.Task, r *result.Record, isPage bool) (badStart bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := &h.pass
	if p.Barren = p.Barren && !r.IsNews(); isPage {
		p.Pages++
		p.Settings = h.settings
	}
	if r.Unanswered() {
		p.Unanswered++
	}
	if shortfall := r.Shortfall(); shortfall != "" {
		result.Add(&p.Shortfalls, shortfall, 1)
	}
	switch {
	case !t.Start, r.Result == result.Redirected && r.Change == "":
	case r.Result == result.Fetched, r.Result == result.Redirected, r.Bytes > 0 && r.Status < http.StatusMultipleChoices:
		p.Reached = true
	default:
		return true
	}
	return false
}

// End notes how the run has ended, for its last checkpoint. finished says that it has come to its own end.
func (h *History) End(finished, deferred bool) {
	h.update(func(p *Pass) {
		p.Finished, p.Deferred = finished && !deferred, finished && deferred
		p.Intact = !p.Deferred // their records follow the checkpoint
	})
}

// Save adds the pass to the next checkpoint.
func (h *History) Save() error {
	if h.Dir == "" {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	stored, _ := json.Marshal(h.pass) // it holds only plain data
	if bytes.Equal(stored, h.saved) {
		return nil
	}
	h.saved = stored
	return h.Store.Put(passTable, passKey, stored)
}
