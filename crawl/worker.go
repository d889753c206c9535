package crawl

import (
	"errors"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// stages are the parts that the workers of a crawl share.
type stages struct {
	stopper
	cfg       *Config
	memory    *memory
	fetcher   *fetcher
	judge     *judge
	redirects *redirects
	ledger    *ledger
	keys      *slotKeys
	files     *fetch.Client // reads the Folder, if there is one

	holds     func(key string) bool // this process may still fetch from key
	slotFreed func(*host)
}

// A worker carries one task after another through the stages, with the same
// buffers. It owns its task until it returns the task's next step.
type worker struct {
	stages
	reader *reader
	answer answer
}

func (w *worker) run(t *task) step {
	defer func() {
		w.reader.tidy(w.answer.Size())
		w.answer.release()
	}()
	if t.verdict == fromFolder {
		return w.readFile(t)
	}
	if t.verdict == answerStands {
		return w.finishHeld(t)
	}
	if t.verdict == awaitsTarget {
		return w.goOn(t)
	}
	if t.verdict != nil {
		return w.end(t, *t.verdict)
	}
	if next, sent := w.send(t); !sent {
		return next
	}
	if w.cfg.OnPage != nil || w.cfg.Renderer != nil {
		w.slotFreed(t.host) // it need not stand empty while the caller works
	}
	ruling := w.judge.rule(t, &w.answer)
	if w.cfg.accepts(t) {
		ruling.again, ruling.end = false, nil
	}
	next := w.obey(t, ruling)
	next.paused, next.hostRuling = w.answer.paused, ruling.hostRuling
	return next
}

// send spends t's permit. If it reports false, there is no answer to act on; after
// a stop, the frontier hands the task out again in the next run.
func (w *worker) send(t *task) (next step, sent bool) {
	defer func() {
		t.host.inFlight.Add(-1)
		t.permit.Release()
	}()
	err := t.permit.Wait(w.ctx)
	if _, paused := errors.AsType[*autothrottle.PausedError](err); paused {
		return step{move: deferHost, cause: verdict{Deferred, err}}, false
	} else if w.fail(err) {
		return step{}, false
	}
	if w.cfg.Job != nil && !w.stillOurs(t) {
		return step{move: hostLost}, false
	}
	conditions, err := w.memory.prepare(t, &w.answer)
	if w.fail(err) {
		return step{}, false
	}
	if !w.reuse(t) {
		w.fetcher.fetch(t, conditions, w.reader.bodyNeeded, &w.answer)
	}
	if t.errand != nil && t.errand.abandoned() && w.answer.err != nil {
		return t.errand.end(nil, nil), false // we cut it off, which says nothing of the server
	}
	return step{}, w.ctx.Err() == nil
}

// stillOurs reports whether the job has left t's host to this process. An errand
// goes to any host, for a page that is ours.
func (w *worker) stillOurs(t *task) bool {
	if site := t.robotsFor; site != nil {
		return t.forErrand.Load() || w.holds(site.host.key)
	}
	return !t.queued() || w.holds(t.host.key)
}

// obey does with t what the judge has ruled.
func (w *worker) obey(t *task, r ruling) step {
	switch a := &w.answer; {
	case w.ctx.Err() != nil:
		return step{}
	case t.control:
		return w.end(t, *dropped)
	case r.hold && w.hold(t, r.end):
		return step{move: withhold}
	case r.again:
		w.ledger.archive(a.exchange)
		if next, rewound := w.rewind(t, r); rewound {
			return next
		}
		return step{move: askAgain, wait: r.wait, first: r.first}
	case r.end != nil:
		return w.end(t, *r.end)
	case t.robotsFor != nil:
		return w.readRobots(t)
	case t.errand != nil:
		return w.answerErrand(t)
	case isRedirect(&a.Response):
		return w.redirect(t, a.Header)
	}
	record, body, err := w.reader.read(t, &w.answer)
	if d, ok := errors.AsType[detour](err); ok {
		return w.takeDetour(t, d)
	} else if err != nil {
		return w.failed(t, err)
	}
	return w.deliver(t, record, body)
}

// failed acts on an answer that did not come, or was not whole.
func (w *worker) failed(t *task, cause error) step {
	if w.ctx.Err() != nil {
		return step{}
	}
	return w.obey(t, w.judge.ruleOnFailure(t, &w.answer, cause))
}

func (w *worker) redirect(t *task, header http.Header) step {
	target, err := location(t.url, header)
	switch {
	case errors.Is(err, weburl.ErrNotHTTP) && !t.Start:
		return w.end(t, verdict{Redirected, err})
	case err != nil:
		return w.end(t, verdict{Broken, err})
	case t.Hops >= MaxRedirects:
		return w.end(t, verdict{Broken, errTooManyRedirects})
	}
	w.ledger.noteHop(t.url, redirectHop{target, strings.Contains(header.Get("Location"), "#")})
	w.reader.noticeSignIn(t, target)
	t.hop(target + w.routeAfter(t, header))
	return w.goOn(t)
}

// goOn sends t to the URL that it has been redirected to, if that is for t to fetch.
func (w *worker) goOn(t *task) step {
	switch ours, next, err := w.claimTarget(t); {
	case w.fail(err):
		return step{}
	case next.move != 0:
		return next
	case !ours:
		w.reader.handOver(t)
		return w.end(t, verdict{result: Redirected})
	}
	key := w.keys.of(t.url)
	if key == t.host.key {
		t.keepHop(w.answer.exchange)
		return step{move: askAgain, first: t.temporary} // it may be a refusal, which should be known soon
	}
	// Another slot may be another worker's, so the hop goes through the frontier.
	w.ledger.finish(t, &result{exchange: w.answer.exchange, found: []frontier.Request{{
		Key: key, URL: t.url, Depth: t.entry.Depth, Priority: t.entry.Priority, Payload: t.payload(), Repeat: true,
	}}})
	return step{}
}

// end finishes a task that has no page to show.
func (w *worker) end(t *task, v verdict) step {
	switch {
	case t.robotsFor != nil:
		w.ledger.archive(w.answer.exchange)
		return step{move: robotsFailed, cause: v}
	case t.control:
		w.ledger.archive(w.answer.exchange)
		return step{move: errandDone}
	case t.errand != nil:
		w.ledger.archive(w.answer.exchange)
		return t.errand.end(nil, errandError(v))
	case v == *dropped:
		w.ledger.finish(t, &result{})
		return step{}
	}
	record := t.record(v)
	if t.verdict == nil {
		record.ContentType = contentType(w.answer.Header)
	}
	return w.deliver(t, &record, nil)
}

// deliver hands a record, and all else that the task has found, to the ledger.
func (w *worker) deliver(t *task, record *Record, body []byte) step {
	r := result{record: record, exchange: w.answer.exchange, found: w.reader.found, links: w.reader.takeNotes()}
	if w.cfg.State != "" && record != nil {
		var err error
		if r.memos, err = w.memory.remember(t, &w.answer, record, body); w.fail(err) {
			return step{}
		}
	}
	w.ledger.finish(t, &r)
	return step{}
}
