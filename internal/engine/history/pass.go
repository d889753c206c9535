// Package history keeps what earlier runs on a state folder have found: how far the crawl
// has come, and what each URL answered. A refresh and a retry of failures start from that.
package history

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

const (
	passTable frontier.Table = "crawl"
	passKey   string         = "pass"
)

// A Pass is how far the first crawl, or a refresh, has come. Its JSON names are part of the state's format.
type Pass struct {
	Number     int  `json:"number"`
	Refresh    bool `json:"refresh,omitzero"`
	Seeded     bool `json:"seeded,omitzero"`  // a refresh has queued the earlier URLs
	Reached    bool `json:"reached,omitzero"` // a start URL has been fetched
	Finished   bool `json:"finished,omitzero"`
	Deferred   bool `json:"deferred,omitzero"` // it would be finished, but for deferred URLs
	Pages      int  `json:"pages"`
	Unanswered int  `json:"unanswered,omitzero"`

	// Filters is a digest of the settings that chose the links when the pass
	// began. If they have changed, a refresh must read unchanged pages too,
	// for the links that were left out.
	Filters uint64 `json:"filters,omitzero"`
	Reread  bool   `json:"reread,omitzero"`
}

// Options configure a [History].
type Options struct {
	Ctx   context.Context
	Dir   string          // the state folder; without one, nothing is kept
	Store *frontier.Store // which has it open

	Refresh, RetryFailed bool
	Archive, Dedupe      bool
	Settings             func() frontier.Scope // those that choose the URLs
}

// A History is safe for concurrent use, but for Pass, which the writer's lock guards once the crawl runs.
type History struct {
	Options
	Pass  Pass
	saved Pass
}

// Open resumes the stored pass, or begins the next.
func Open(o Options) (*History, error) {
	h := &History{Options: o}
	if h.Dir == "" {
		return h, nil
	}
	stored, err := h.Store.Get(h.Ctx, passTable, passKey)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		if err := json.Unmarshal(stored, &h.saved); err != nil {
			return nil, fmt.Errorf("the crawl's state is damaged: %w", err)
		}
	}
	pass := h.saved
	refresh := h.Refresh && !h.RetryFailed
	// One host that is down must not keep all the others from being refreshed.
	if pass.Number == h.Store.Pass() && pass.Deferred && refresh {
		if err := h.keepDeferred(); err != nil {
			return nil, err
		}
		pass.Finished = true
	}
	// A crawl that never reached a start URL is worth trying again.
	if pass.Number == h.Store.Pass() && pass.Finished && (refresh || !pass.Reached) {
		if err := h.Store.StartPass(); err != nil {
			return nil, err
		}
	}
	if stored == nil || pass.Number != h.Store.Pass() {
		settings := h.Settings()
		delete(settings, "start URLs")
		delete(settings, "group-by")
		filters := xxh3.HashString(fmt.Sprint(settings))
		pass = Pass{Number: h.Store.Pass(), Refresh: h.Refresh, Filters: filters, Reread: pass.Filters != 0 && pass.Filters != filters}
	}
	pass.Finished, pass.Deferred = false, false
	h.Pass = pass
	return h, nil
}

// Mark returns the caller's mark from the last checkpoint, or nil.
func (h *History) Mark() []byte {
	if h.Dir == "" {
		return nil
	}
	return h.Store.Mark()
}

// Save adds the pass to the next checkpoint.
func (h *History) Save() error {
	if h.Dir == "" || h.Pass == h.saved && h.Pass != (Pass{}) {
		return nil
	}
	h.saved = h.Pass
	stored, _ := json.Marshal(h.Pass) // it holds only plain data
	return h.Store.Put(passTable, passKey, stored)
}

// keepDeferred gives each URL that still waits an entry, by which the next pass queues
// it. The page that links to it may be unchanged then, and not be read.
func (h *History) keepDeferred() error {
	return h.Store.ScanWaiting(func(waiting []frontier.Request) error {
		for _, request := range waiting {
			t, err := task.FromEntry(request)
			if err != nil {
				return err
			}
			if t.Overlong {
				continue
			}
			key, e, err := h.queued(t, true)
			if err == nil {
				err = h.Put([]Update{e.update(key)})
			}
			if err != nil {
				return err
			}
		}
		return h.Store.Checkpoint(h.Store.Mark())
	})
}

// EachDeferred closes the store, and calls visit for each URL that is deferred under these keys.
// A store hands those out only once it has been opened again.
func (h *History) EachDeferred(keys []string, visit func(*task.Task) error) error {
	if err := h.Store.Close(); err != nil {
		return err
	}
	store, err := frontier.Open(h.Dir)
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.Changes(); err != nil {
		return err
	}
	for _, key := range keys {
		for h.Ctx.Err() == nil {
			request, ok, err := store.Take(key)
			if err != nil {
				return err
			} else if !ok {
				break
			}
			t, err := task.FromEntry(request)
			if err == nil {
				err = visit(t)
			}
			if err != nil {
				return err
			}
		}
	}
	return h.Ctx.Err()
}
