package history

import (
	"errors"
	"net/http"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// Seed queues the URLs that the run begins with: failures that are to be retried, the start URLs
// and, in a refresh, the earlier passes' URLs that are still in scope.
func (h *History) Seed(to *scheduler.Scheduler, starts []string, warn func(string)) error {
	switch {
	case h.RetryFailed && !h.Pass.Reached:
		warn("the state holds no fetched page, so the crawl begins from its start")
	case h.RetryFailed && h.Pass.Refresh && !h.saved.Finished:
		warn("the refresh was not finished, so it goes on; retry its failures afterwards")
	case h.RetryFailed:
		if err := h.addFailed(to); err != nil {
			return err
		}
	case h.Refresh && !h.Pass.Refresh:
		warn("the crawl was not finished, so it goes on; refresh it afterwards")
	}
	if err := to.AddStarts(starts); err != nil || !h.Pass.Refresh || h.Pass.Seeded {
		return err
	}
	err := h.addEarlier(to)
	h.Pass.Seeded = err == nil
	return err
}

// scan calls visit with each entry that can be queued again, and its request but for the payload.
func (h *History) scan(to *scheduler.Scheduler, visit func(key string, e *Entry, request frontier.Request) error) error {
	to.CatchUp() // which widens the scope to where the start URLs led
	return h.Store.Scan(entryTable, "", func(key string, stored []byte) error {
		e, err := parseEntry(stored)
		if err != nil || !e.Queued {
			return err
		}
		request := frontier.Request{URL: key, Referrer: e.Referrer, Depth: e.Depth, Priority: e.Priority}
		if e.URL != "" {
			request.URL, request.Identity = e.URL, key
		}
		return visit(key, e, request)
	})
}

func (h *History) addEarlier(to *scheduler.Scheduler) error {
	var batch []frontier.Request
	err := h.scan(to, func(_ string, e *Entry, request frontier.Request) (err error) {
		if e.Detail.FromStart() || !to.Scope.Keeps([]byte(request.URL), e.Depth, e.Detail) {
			return nil
		}
		if h.Dedupe && e.Existed() { // or one of its copies could overtake it, and count as new
			for _, key := range e.Likeness {
				if _, err := to.Frontier.Claim(h.Ctx, trap.CopyClaim(key), request.URL); err != nil {
					return err
				}
			}
		}
		e.Detail.Start = false // those that are still start URLs have been queued
		request.Payload = e.Detail.Payload()
		if batch = append(batch, request); len(batch) >= scheduler.AddBatch {
			err, batch = to.Add(batch), batch[:0]
		}
		return err
	})
	if err != nil {
		return err
	}
	return to.Add(batch)
}

// addFailed queues again the URLs that have failed in this pass, and takes them off the counts that they
// will enter again. Each is marked in the same checkpoint, so that a retry that is stopped and begun again asks for it once.
func (h *History) addFailed(to *scheduler.Scheduler) error {
	count := 0
	err := h.scan(to, func(key string, e *Entry, request frontier.Request) error {
		if failed, err := h.hasFailed(e); err != nil || !failed || !e.Detail.Start && !to.Scope.Keeps([]byte(request.URL), e.Depth, e.Detail) {
			return err
		}
		d := e.Detail
		d.Again, e.Ending = true, requeued
		request.Payload, request.Repeat = d.Payload(), true
		request.Priority++ // ahead of what a page limit has left waiting
		count++
		return errors.Join(to.Add([]frontier.Request{request}), h.Put([]Update{e.update(key)}))
	})
	if count > 0 && err == nil {
		to.Refund(count)
		h.Pass.Pages, h.Pass.Unanswered = max(h.Pass.Pages-count, 0), 0
	}
	return err
}

// hasFailed goes by the answer that an entry without an ending holds, or by its redirect's.
func (h *History) hasFailed(e *Entry) (bool, error) {
	if e.Ending != endedWell || e.Redirect == "" {
		return e.Ending == endedBadly || e.Ending == endedWell && !e.Existed(), nil
	}
	target, err := h.get(e.Redirect)
	return err == nil && !target.Queued && target.Status >= http.StatusBadRequest, err
}
