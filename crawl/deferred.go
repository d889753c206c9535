package crawl

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// deferrals is what there is to say of the URLs left in a State or a Job.
type deferrals struct {
	causes     map[string]error // by slot
	lastStatus map[string]int   // by URL
}

// reportDeferred writes records for the URLs that stay in the state. They come
// after the last checkpoint, so the next run cuts them off and fetches the URLs.
// A store hands out deferred URLs only once it has been opened again.
func (l *ledger) reportDeferred(left deferrals) error {
	if err := l.frontier.Close(); err != nil {
		return err
	}
	store, err := frontier.Open(l.cfg.State)
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.Changes(); err != nil {
		return err
	}
	for key, cause := range left.causes {
		for l.ctx.Err() == nil {
			entry, ok, err := store.Take(key)
			if err != nil {
				return err
			} else if !ok {
				break
			}
			t, err := newTask(entry)
			if err != nil {
				return err
			}
			t.Status = left.lastStatus[entry.URL]
			record := t.record(verdict{Deferred, cause})
			if err := l.emit(&record, t.Start); err != nil {
				return err
			}
		}
	}
	return l.ctx.Err()
}

// keepDeferred gives each URL that still waits a memo, by which the next pass queues
// it. The page that links to it may be unchanged then, and not be read.
func keepDeferred(ctx context.Context, store *frontier.Store) error {
	memory := &memory{ctx: ctx, frontier: store, refreshing: true}
	return store.ScanWaiting(func(waiting []frontier.Request) error {
		for _, entry := range waiting {
			t, err := newTask(entry)
			if err != nil {
				return err
			}
			if t.Overlong {
				continue
			}
			key, m, err := memory.queued(t)
			if err == nil {
				err = store.Put(memoTable, key, m.stored(key).value)
			}
			if err != nil {
				return err
			}
		}
		return store.Checkpoint(store.Mark())
	})
}

// warnDeferred stands in for records in a job, whose output cannot be cut back
// when a later run fetches the URLs.
func (l *ledger) warnDeferred(left deferrals) {
	if l.cfg.OnWarning == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(left.causes)) {
		l.cfg.OnWarning(fmt.Sprintf("%s: %v; its URLs stay in the job for a later run", key, left.causes[key]))
	}
}
