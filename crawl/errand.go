package crawl

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/folder"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// An errand is a request that an open page waits for, such as a browser's for a
// script. It passes the same door as any other, ahead of new pages, and its
// answer goes back to the page and into no record.
type errand struct {
	ctx      context.Context
	cookies  string // the page's own, which join the crawl's
	done     chan struct{}
	response *http.Response
	err      error
}

func (e *errand) abandoned() bool { return e.ctx.Err() != nil }

// attempt tells the page that its request is leaving, and returns a function for when it is over.
func (e *errand) attempt() (over func()) {
	trace := httptrace.ContextClientTrace(e.ctx)
	if trace == nil || trace.WroteHeaders == nil || trace.PutIdleConn == nil {
		return func() {}
	}
	trace.WroteHeaders()
	return func() { trace.PutIdleConn(nil) }
}

// An errandError is the verdict on an errand that has no answer.
type errandError verdict

func (e errandError) Error() string { return e.Unwrap().Error() }
func (e errandError) Unwrap() error { return cmp.Or(e.err, context.Canceled) }

func (e *errand) end(response *http.Response, err error) step {
	if response == nil {
		e.err = cmp.Or(err, e.ctx.Err())
	}
	e.response = response
	close(e.done)
	return step{move: errandDone}
}

// errands is the way for a page to make requests while it is being read.
type errands struct {
	ctx    context.Context
	keys   *slotKeys
	folder *folder.Site // if the crawl has one
	desk   interface {
		standAside(page *task, open func())
		runErrand(key string, t *task)
	}
}

// during calls open, which may make page's requests through the transport, from any goroutine.
func (e *errands) during(page *task, open func(http.RoundTripper)) {
	page.lease.Release() // it is about to wait for hosts, and for errands that need memory too
	e.desk.standAside(page, func() { open(e) })
}

// RoundTrip follows no redirect, and returns the whole body without its content coding.
func (e *errands) RoundTrip(req *http.Request) (*http.Response, error) {
	own := &ownRequest{Method: cmp.Or(req.Method, http.MethodGet), Header: http.Header{}}
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if own.Body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	for _, field := range fieldsOf(req.Header) {
		switch field.Name {
		case "User-Agent", "Cookie", "Accept-Encoding", "Host", "Connection", "Content-Length", "Transfer-Encoding": // ours to set
		default:
			own.Header.Add(field.Name, field.Value)
		}
	}
	cookies := http.Header{"Cookie": req.Header["Cookie"]}
	if err := cmp.Or(own.check(), checkHeader(cookies)); err != nil {
		return nil, fmt.Errorf("cannot send %w", err)
	}
	u, err := weburl.ParseTyped(req.URL.String())
	if err != nil {
		return nil, err
	}
	if e.folder != nil && e.folder.Holds(u) {
		return e.folder.Load(req)
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	errand := &errand{ctx: ctx, cookies: cookies.Get("Cookie"), done: make(chan struct{})}
	e.desk.runErrand(e.keys.of(u), &task{url: u, detail: detail{Own: own, From: u}, errand: errand})
	select {
	case <-errand.done:
	default:
		return nil, ctx.Err()
	}
	if errand.response != nil {
		errand.response.Request = req
	}
	return errand.response, errand.err
}

// standAside lends page's worker to errands while open runs, so that they can
// leave even if every worker has a page open.
func (s *scheduler) standAside(page *task, open func()) {
	count := func(by int) {
		s.change(func(now time.Time) {
			s.aside += by
			page.host.aside += by
			s.wake(now, page.host)
		})
	}
	count(1)
	defer count(-1)
	open()
}

// runErrand returns when t is done or abandoned.
func (s *scheduler) runErrand(key string, t *task) {
	var h *host
	s.change(func(now time.Time) {
		h = s.host(key)
		s.adopt(h, t)
		s.errands++
		s.stage(now, h)
	})
	select {
	case <-t.errand.done:
	case <-t.errand.ctx.Done():
		s.change(func(now time.Time) { s.restage(now, h) }) // which drops it, however long its host is paused
	}
}

func (w *worker) answerErrand(t *task) step {
	a := &w.answer
	var body []byte
	if !isRedirect(&a.Response) {
		var err error
		if body, err = a.decode(w.ctx, false); err != nil {
			return w.failed(t, err)
		}
	}
	w.ledger.archive(a.exchange)
	w.reader.share(t, a, body)
	header := a.Header.Clone()
	header.Del("Content-Encoding")
	header.Del("Content-Length")
	return t.errand.end(&http.Response{
		Proto: a.Proto, StatusCode: a.Status, Header: header,
		Body: io.NopCloser(bytes.NewReader(bytes.Clone(body))), ContentLength: int64(len(body)),
	}, nil)
}
