package crawl

import (
	"errors"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/extract"
	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/htmlscan"
	"github.com/autothrottle/autothrottle/internal/robots"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// unwantedBody is how much is read of a body that nobody will look at, in the
// hope of keeping the connection.
const unwantedBody = 64 << 10

// A worker runs one task after another, with the same buffers.
type worker struct {
	*run
	tasks chan *task

	request   fetch.Request
	response  fetch.Response
	scanner   htmlscan.Scanner
	link      []byte
	selectors map[string]*extract.Selector

	// Of the present task:
	sent, paused bool
	earlier      *memo // what the last crawl found at the URL
	exchange     *Exchange
	found        []frontier.Request
	linkList     []byte // for a link check: all the page's links, a line each
}

func newWorker(r *run) *worker {
	return &worker{
		run: r, tasks: make(chan *task, 1),
		scanner: htmlscan.Scanner{Agent: agent, Resources: r.cfg.checksLinks()},
	}
}

func (w *worker) work(t *task) {
	for t != nil {
		h := t.host // t may be another worker's by the time this one is done
		w.sent, w.paused = t.verdict == nil, false
		if w.sent {
			w.attempt(t)
		} else {
			w.end(t, *t.verdict)
		}
		w.tidy()
		t = w.scheduler.next(w, h)
	}
}

// tidy lets go of what an unusually large page needed.
func (w *worker) tidy() {
	const manyLinks, largePage = 4096, 1 << 20
	if cap(w.found) > manyLinks || w.response.Size() > largePage {
		w.found, w.linkList = nil, nil
		w.scanner = htmlscan.Scanner{Agent: agent, Resources: w.scanner.Resources}
	}
	w.response.Release()
	clear(w.found)
	w.earlier, w.exchange, w.found, w.linkList = nil, nil, w.found[:0], w.linkList[:0]
}

// attempt sends one request and acts on the answer.
func (w *worker) attempt(t *task) {
	permit := t.permit
	t.permit = autothrottle.Permit{}
	h := t.host
	release := func() {
		h.inFlight.Add(-1)
		permit.Release()
	}
	if !w.mayLeave(t, &permit) || !w.prepare(t) {
		release()
		return
	}
	outcome, err := w.send(t, &permit)
	release()
	if w.ctx.Err() != nil {
		return // the frontier hands the task out again in the next run
	}
	if w.cfg.OnPage != nil {
		// The slot need not stand empty while the caller works.
		w.scheduler.change(func(now time.Time) { w.scheduler.queue.Wake(now, t.host.key) })
	}

	resp := &w.response
	t.Status, t.latency = resp.Status, resp.Latency
	refused := resp.Status != 0 && outcome.Refused()
	w.tally.update(func(s *Summary) {
		s.Requests++
		s.Bytes += int64(len(resp.Raw))
		if refused {
			s.Refusals++
		}
	})
	if refused {
		w.refused(t)
		return
	}
	w.noteHealth(t, outcome.Err)
	switch {
	case isRedirect(resp):
		w.redirect(t)
	case retryStatus(t, resp.Status) && w.retry(t, statusError(resp.Status)):
	case t.robotsFor != nil:
		w.readRobots(t, err)
	default:
		w.readPage(t, err)
	}
}

// mayLeave passes the throttle's gate, and checks that the host is still ours.
func (w *worker) mayLeave(t *task, permit *autothrottle.Permit) bool {
	s, owner := w.scheduler, t.host
	if t.robotsFor != nil {
		owner = t.robotsFor.host
	}
	if err := permit.Wait(w.ctx); err != nil {
		if _, paused := errors.AsType[*autothrottle.PausedError](err); !paused {
			w.fail(err)
			return false
		}
		s.change(func(now time.Time) {
			t.host.ready = append(t.host.ready, t)
			s.deferHost(now, t.host, err)
		})
		return false
	}
	if w.cfg.Job == nil || w.frontier.Holds(owner.key) {
		return true
	}
	s.change(func(now time.Time) {
		if t.robotsFor != nil {
			s.robotsAbandoned(now, t)
		} else {
			s.giveBack(t)
		}
	})
	return false
}

func (w *worker) prepare(t *task) bool {
	fields := w.headers.appendFor(w.request.Header[:0], t.url)
	if t.Own != nil && weburl.Origin(t.url) == weburl.Origin(t.firstURL()) {
		fields = override(fields, fieldsOf(t.ownHeader()))
	}
	if w.refreshing && t.robotsFor == nil {
		var err error
		if w.earlier, err = w.recall(t.identity()); w.fail(err) {
			return false
		}
		if t.method() == http.MethodGet && !w.rereading {
			fields = override(fields, w.earlier.conditions())
		}
	}
	w.request = fetch.Request{Method: t.method(), URL: t.url, Body: t.body(), Header: withCookies(fields, w.cookies.Header(t.url))}
	return true
}

// send makes the request, reads the body and tells the slot.
func (w *worker) send(t *task, permit *autothrottle.Permit) (autothrottle.Outcome, error) {
	resp := &w.response
	w.lag.begin()
	err := w.client.Do(w.ctx, &w.request, resp)
	now := time.Now()
	outcome := autothrottle.Outcome{
		Time: now, Latency: max(resp.Latency, 1), LocalDelay: w.lag.end(now, resp.Latency),
		Status: resp.Status, Header: resp.Header, Path: weburl.Target(t.url),
		Exempt: t.Own != nil && t.Own.Exempt || w.cfg.NoAdjust != nil && w.cfg.NoAdjust.MatchString(t.url),
	}
	report := func() {
		w.paused = permit.Report(outcome).PausedUntil.Sub(now) > time.Second
	}
	refused := err == nil && outcome.Refused()
	if refused {
		outcome.Exempt = outcome.Exempt || !w.scheduler.isNews(t, true)
		report() // before the body, so that nothing else leaves meanwhile
	}
	if err == nil {
		w.cookies.Store(t.url, resp.Header)
		err = w.readBody(t)
		outcome.Size = int64(len(resp.Raw))
	}
	_, pastLimit := errors.AsType[fetch.LimitError](err)
	switch {
	case refused, w.ctx.Err() != nil, errors.Is(err, ErrPrivateAddress):
		return outcome, err
	case err != nil && !pastLimit && !isRedirect(resp):
		outcome.Err, outcome.Status = err, 0
	case resp.Status == 0:
		return outcome, err // a header past its limit says nothing of the server's load
	case t.robotsFor != nil && resp.Status < http.StatusInternalServerError:
		outcome.Exempt = true // a static file is no measure of the pages' latency
	}
	if outcome.Err != nil || isGatewayFailure(outcome.Status) {
		outcome.Exempt = outcome.Exempt || !w.scheduler.isNews(t, false)
	}
	report()
	return outcome, err
}

func (w *worker) readBody(t *task) error {
	resp := &w.response
	var prefix int64
	switch {
	case t.robotsFor != nil:
		prefix = robots.MaxSize + 1
	case w.cfg.OnExchange != nil:
	case isRedirect(resp), w.onlyChecks(t):
		prefix = unwantedBody
	}
	var meter fetch.Meter
	if own := t.host.bandwidth; own != nil || w.bandwidth != nil {
		meter = func(n int) time.Duration { return max(own.charge(n), w.bandwidth.charge(n)) }
	}
	if err := resp.ReadBody(w.ctx, prefix, meter); err != nil {
		return err
	}
	if w.cfg.OnExchange != nil && (prefix == 0 || int64(len(resp.Raw)) < prefix) {
		w.exchange = &Exchange{
			Time: resp.Started, Address: resp.Address,
			Method: w.request.Method, URL: t.url, RequestHeader: w.request.SentHeader(), RequestBody: w.request.Body,
			Proto: resp.Proto, Status: resp.Status, Header: resp.Header, Body: resp.Raw,
		}
	}
	return nil
}

// end finishes a task that has no page to show.
func (w *worker) end(t *task, v verdict) {
	switch {
	case t.robotsFor != nil:
		w.ledger.archive(w.exchange)
		w.scheduler.change(func(now time.Time) { w.scheduler.robotsUnreachable(now, t, v) })
	case v == *dropped:
		w.ledger.finish(t, &result{})
	default:
		record := t.record(v)
		if t.verdict == nil {
			record.ContentType = contentType(w.response.Header)
		}
		w.deliver(t, &record, nil)
	}
}

// deliver hands a record, and all else that the task has found, to the ledger.
func (w *worker) deliver(t *task, record *Record, body []byte) {
	r := result{record: record, exchange: w.exchange, found: w.found, linkList: w.linkList}
	if w.cfg.State != "" {
		var err error
		if r.memos, err = w.remember(t, record, body); w.fail(err) {
			return
		}
	}
	w.ledger.finish(t, &r)
}
