package crawl

import (
	"errors"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// An ending is how a memo's request ended, where its status may not tell.
// Memos from before there were endings have none.
type ending string

const (
	endedWell   ending = ""
	endedBadly  ending = "failed"
	endedBanned ending = "forbidden" // asking again would not help
	requeued    ending = "requeued"  // it waits in the frontier
)

func endingOf(r *Record) ending {
	switch {
	case r.Result == Fetched, r.Result == Redirected:
		return endedWell
	case r.Result == Forbidden && !r.unanswered():
		return endedBanned
	}
	return endedBadly
}

// hasFailed judges a memo without an ending by the answer that it holds, or its redirect's.
func (s *seeder) hasFailed(m *memo) (bool, error) {
	if m.Ending != endedWell || m.Redirect == "" {
		return m.Ending == endedBadly || m.Ending == endedWell && !m.existed(), nil
	}
	stored, err := s.frontier.Get(s.ctx, memoTable, m.Redirect)
	if err != nil {
		return false, err
	}
	target, err := parseMemo(stored)
	return err == nil && !target.Queued && target.Status >= http.StatusBadRequest, err
}

// retryFailed queues the failures, and takes them off the counts that they will enter again.
func (a *assembly) retryFailed(st storage) error {
	if !st.pass.Reached {
		a.ledger.warn("the state holds no fetched page, so the crawl begins from its start")
		return nil
	}
	if st.pass.Refresh && !st.saved.Finished {
		a.ledger.warn("the refresh was not finished, so it goes on; retry its failures afterwards")
		return nil
	}
	count, err := a.seeder.addFailed(st.store)
	if count == 0 || err != nil {
		return err
	}
	a.scheduler.change(func(time.Time) { a.scheduler.pages = max(a.scheduler.pages-count, 0) })
	a.ledger.retrying(count)
	return nil
}

func (l *ledger) retrying(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass.Pages, l.pass.Unanswered = max(l.pass.Pages-count, 0), 0
	l.tally.update(func(s *Summary) { s.Earlier, s.Unanswered = l.pass.Pages, 0 })
}

// addFailed queues again the URLs that have failed in this pass, and returns how many.
// Each is marked in the same checkpoint, so that a retry that is stopped and begun
// again asks for it once.
func (s *seeder) addFailed(store *frontier.Store) (count int, err error) {
	err = store.Scan(memoTable, "", func(key string, stored []byte) error {
		m, err := parseMemo(stored)
		if err != nil || !m.Queued {
			return err
		}
		if failed, err := s.hasFailed(m); err != nil || !failed {
			return err
		}
		request := m.request(key)
		if wanted := *m; !s.stillWanted(&wanted, []byte(request.URL)) && !m.Detail.Start {
			return nil
		}
		d := m.Detail
		d.Again, m.Ending = true, requeued
		request.Payload, request.Repeat = d.payload(), true
		request.Priority++ // ahead of what a page limit has left waiting
		count++
		return errors.Join(s.add([]frontier.Request{request}), store.Put(memoTable, key, m.stored(key).value))
	})
	return count, err
}
