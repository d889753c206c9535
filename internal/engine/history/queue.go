package history

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/paging"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// Seed queues the URLs that the run begins with: the failures that are to be retried, and the start URLs.
func (h *History) Seed(to *scheduler.Scheduler, session Session, starts []string, warn func(string)) (err error) {
	h.to, h.session = to, session
	h.shape = h.settings.digest(pageSettings, session.SignedIn()) // a link that acts is left out only when it is read with a session
	h.reach = h.settings.digest(linkSettings, h.settings[Starts])
	to.CatchUp() // which widens the scope to where the start URLs led
	switch began := &h.Began; {
	case h.added != nil:
		warn("the pages so far were read without " + strings.Join(h.added, ", ") + ", so the crawl and its output begin again")
	case h.Retries():
		err = h.addFailed(false)
	case h.RetryFailed && began.Barren:
		warn("the last run fetched no page, so the crawl begins from its start")
	case h.RetryFailed:
		warn("the refresh was not finished, so it goes on; retry its failures afterwards")
	case began.Finished && !began.Reached: // a start URL that has failed is always worth another try
		err = h.addFailed(true)
	case h.Refresh && !began.Refresh:
		warn("the crawl was not finished, so it goes on; refresh it afterwards")
	}
	if err != nil {
		return err
	}
	return to.AddStarts(starts)
}

// Retries reports whether Seed queues all of the pass's failures again. A refresh that has reached no start URL does so unasked.
func (h *History) Retries() bool {
	began := &h.Began
	if !began.Refresh {
		return h.RetryFailed && !began.Barren
	}
	return !began.Barren && (began.Finished && !began.Reached || h.RetryFailed && (began.Finished || began.Deferred))
}

// addFailed queues again the URLs that have failed in this pass, and takes them off the counts that they
// will enter again. Each is marked in the same checkpoint, so that a retry that is stopped and begun again asks for it once.
func (h *History) addFailed(onlyStarts bool) error {
	count := 0
	err := h.Store.Scan(entryTable, "", func(key string, stored []byte) error {
		e, err := parseEntry(key, stored)
		if err != nil || !e.Queued || !e.Detail.Start && (onlyStarts || !h.keeps(e)) {
			return err
		}
		if failed, err := h.hasFailed(e); err != nil || !failed {
			return err
		}
		if reached, err := h.isReached(e); err != nil || !reached {
			return err
		}
		count++
		return h.again(e)
	})
	if count == 0 || err != nil {
		return err
	}
	h.to.Refund(count)
	h.update(func(p *Pass) {
		if p.Pages = max(p.Pages-count, 0); onlyStarts {
			p.Unanswered = max(p.Unanswered-count, 0)
		} else {
			p.Unanswered, p.Shortfalls = 0, nil
		}
	})
	h.report()
	return nil
}

// again queues a request that has been made in this pass.
func (h *History) again(e *Entry) error {
	d := e.Detail
	d.Again, e.Ending = true, requeued
	request := e.request(d)
	request.Repeat = true
	request.Priority++ // ahead of what a page limit has left waiting
	if err := h.Put(e.appendTo(nil)); err != nil {
		return err
	}
	return h.to.Add([]frontier.Request{request})
}

// hasFailed goes by the answer that an entry without an ending holds, or by its redirect's.
func (h *History) hasFailed(e *Entry) (bool, error) {
	if e.Ending != endedWell || e.Redirect == "" {
		return e.Ending == endedBadly || e.Ending == endedWell && e.Reach == 0 && !e.existed(), nil
	}
	target, err := h.get(e.Redirect)
	return err == nil && !target.Queued && target.Status >= http.StatusBadRequest, err
}

func (h *History) keeps(e *Entry) bool {
	return h.to.Scope.Keeps([]byte(e.request(e.Detail).URL), e.Depth, e.Detail)
}

// isReached reports whether this pass has met e's request.
func (h *History) isReached(e *Entry) (bool, error) {
	identity := e.key
	if e.Detail.Paging != nil && !e.Detail.Start {
		identity = (&paging.Turn{URL: e.request(e.Detail).URL, Detail: e.Detail}).Identity()
	}
	reached, err := h.Store.Reached(identity)
	if h.Dedupe && !reached && err == nil {
		return h.Store.Reached(trap.Plain(identity))
	}
	return reached, err
}

// eachUnreached visits the entries that this pass has not met. Those that it has met go to copies, if that is not nil and they were copies.
func (h *History) eachUnreached(visit, copies func(*Entry) error) error {
	return h.Store.Scan(entryTable, "", func(key string, stored []byte) error {
		if reached, err := h.Store.Reached(key); err != nil || reached && copies == nil {
			return cmp.Or(err, h.Ctx.Err())
		}
		e, err := parseEntry(key, stored)
		if err != nil {
			return err
		}
		switch reached, err := h.isReached(e); {
		case err != nil:
			return err
		case !reached:
			return visit(e)
		case e.Copy && copies != nil:
			return copies(e)
		}
		return h.Ctx.Err()
	})
}

// isOrphan reports whether e is a page that has only lost its links, under the same settings.
// It stays in the output for as long as it answers.
func (h *History) isOrphan(e *Entry) bool {
	return e.Queued && (e.existed() || e.Redirect != "" && !e.Alias) && (e.Reach == h.reach || e.Reach == 0) &&
		e.Detail.Own == nil && e.Detail.Paging == nil && e.Detail.Asset == 0 && e.Aside == 0 && h.keeps(e)
}

// Sweep is called when a run has nothing left to do, and reports whether it has looked for more. In a refresh, it
// first queues the orphans, and the copies whose page has gone. Then it asks whether the other unreached pages are gone.
// The hosts that are deferred wait for a later run.
func (h *History) Sweep(deferred map[string]error) (more bool, err error) {
	if h.Began.Refresh && (h.Began.Swept || h.sweeps > 0) && !h.recheckBegun.Swap(true) && h.session.SignedIn() {
		return true, h.recheck()
	}
	if !h.Began.Refresh || h.Began.Swept || h.sweeps == 2 {
		return false, nil
	}
	var batch []frontier.Request
	flush := func() (err error) {
		err, batch = h.to.Add(batch), batch[:0]
		return err
	}
	queue := func(e *Entry, probe bool) error {
		d := e.Detail
		d.Start, d.Dated, d.Probe = false, 0, probe
		request := e.request(d)
		if probe {
			request.Identity = "probe " + e.key // a retry of failures may yet find a link to it
		}
		if batch = append(batch, request); len(batch) < scheduler.AddBatch {
			return nil
		}
		return flush()
	}
	var copies func(*Entry) error
	if h.sweeps++; h.sweeps == 1 && h.Dedupe {
		copies = h.promote
	}
	unreached := 0
	err = h.eachUnreached(func(e *Entry) error {
		unreached++
		switch u := e.request(e.Detail).URL; {
		case !strings.HasPrefix(u, "http"): // a form's redirect led to it
		case len(deferred) > 0 && deferred[h.to.Keys.Of(u)] != nil:
			h.unswept = true
		case h.sweeps == 1 && h.isOrphan(e):
			if known, err := h.Store.Reached(e.Redirect); known || err != nil { // its page has a record by another way
				return err
			}
			return queue(e, false)
		case h.sweeps == 1, h.session.SignedOut():
		case !e.existed(), e.Detail.FromStart(), e.URL != "": // there is nothing to ask, or it is not safe to
			v := visit{History: h}
			v.retire(e)
			return h.Put(append(v.updates, Update{entryTable, e.key, nil}))
		case e.Aside != h.reach && h.keeps(e):
			return queue(e, true)
		}
		return nil
	}, copies)
	if unreached == 0 {
		h.sweeps = 2
	}
	if err = cmp.Or(err, flush()); err == nil && h.sweeps == 2 {
		h.update(func(p *Pass) { p.Swept = !h.unswept })
	}
	return true, err
}

// postpones reports whether it is too early to believe that a page is gone. A site may hide
// a private page from a stranger, and only a later page may show that the session has ended.
func (h *History) postpones(t *task.Task, e *Entry, record *result.Record) bool {
	return record.Change == result.Gone && e.Private && h.session.SignedIn() && h.MayPostpone(t)
}

// MayPostpone reports whether t would be requested again at the end of the pass, before a private page is called gone.
func (h *History) MayPostpone(t *task.Task) bool {
	return h.Began.Refresh && !t.Probe && t.Left == "" && t.Paging == nil && t.Repeatable() && !h.recheckBegun.Load()
}

// recheck requests again the pages that were postponed.
func (h *History) recheck() error {
	return h.Store.Scan(entryTable, "", func(key string, stored []byte) error {
		if !bytes.Contains(stored, []byte(postponed)) { // which spares most their parsing
			return h.Ctx.Err()
		}
		e, err := parseEntry(key, stored)
		if err != nil || e.Ending != postponed {
			return err
		}
		if reached, err := h.isReached(e); err != nil || !reached {
			return err
		}
		return h.again(e)
	})
}

// promote requests a copy again if no page of this pass has its likeness.
func (h *History) promote(e *Entry) error {
	if !e.Queued || e.Ending != endedWell {
		return nil
	}
	for _, key := range e.Likeness {
		if first, err := h.to.Frontier.Claim(h.Ctx, trap.CopyClaim(key), e.key); err != nil || !first {
			return err
		}
	}
	return h.again(e)
}

// EachDeferred closes the store, and calls emit for each URL that is deferred, with what is known of its
// page. That includes a refresh's earlier pages on those hosts. A store hands the URLs out only once it has been opened again.
func (h *History) EachDeferred(left scheduler.Deferred, emit func(*task.Task, *result.Record) error) (err error) {
	if err := h.Store.Close(); err != nil {
		return err
	}
	if h.Store, err = frontier.Open(h.Dir); err != nil {
		return err
	}
	defer h.Store.Close()
	if _, err := h.Store.Changes(); err != nil {
		return err
	}
	each := func(request frontier.Request) error {
		t, err := task.FromEntry(request)
		if err != nil || t.Probe {
			return err
		}
		t.Status = left.LastStatus[t.Entry.URL]
		record := t.Record(task.Ending{Result: result.Deferred, Err: left.Causes[request.Key]})
		if err := h.standIn(cmp.Or(t.Left, t.Identity()), &record); err != nil {
			return err
		}
		return emit(t, &record)
	}
	for _, key := range slices.Sorted(maps.Keys(left.Causes)) {
		for h.Ctx.Err() == nil {
			request, ok, err := h.Store.Take(key)
			if err == nil && ok {
				err = each(request)
			}
			if err != nil {
				return err
			} else if !ok {
				break
			}
		}
	}
	if !h.Began.Refresh {
		return h.Ctx.Err()
	}
	return h.eachUnreached(func(e *Entry) error {
		e.Detail.Start = false
		request := e.request(e.Detail)
		if !e.Queued || !e.existed() && (e.Redirect == "" || e.Alias) || e.Aside != 0 || !h.keeps(e) {
			return nil
		} else if request.Key = h.to.Keys.Of(request.URL); left.Causes[request.Key] == nil {
			return nil
		}
		return each(request)
	}, nil)
}

// standIn gives the record of a URL that was not fetched the values of the earlier page that it led to.
func (h *History) standIn(key string, record *result.Record) error {
	e, err := h.entry(key, nil)
	if err == nil && e.Redirect != "" && !e.Alias {
		e, err = h.get(e.Redirect)
	}
	if err != nil || !e.existed() {
		return err
	}
	stored, err := h.load(e)
	if err == nil {
		record.Taken, record.Files, record.Title = stored.taken, e.Files, e.Title
	}
	return err
}
