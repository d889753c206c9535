package crawl

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/lag"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// An answer is what came of one request. A worker reuses its buffers.
type answer struct {
	fetch.Response
	request  fetch.Request
	err      error                // no response came, or its body was not whole
	outcome  autothrottle.Outcome // as the slot was told
	reused   bool                 // it was kept, and took no request
	reported bool                 // the slot has been told, and has advised
	paused   bool                 // the slot has begun a pause that is worth saving
	exchange *Exchange            // if it is to be archived
	streamed *streamed            // if its body has gone to OnBody, and not to Raw
	earlier  *memo                // in a refresh, what the last pass found at the URL

	// The result of decode, which both the judge and the reader need.
	body    []byte
	bodyErr error
	decoded decoding
}

type decoding uint8

const (
	asBytes decoding = iota + 1
	asText
	always // the body was kept in its decoded form
)

func (a *answer) release() {
	a.Release()
	a.body, a.bodyErr, a.decoded, a.reported = nil, nil, 0, false
	a.streamed = nil
	a.reused = false
	a.err, a.paused, a.exchange, a.earlier = nil, false, nil, nil
}

// decode returns the whole body, without its content coding.
func (a *answer) decode(ctx context.Context, isText bool) ([]byte, error) {
	if a.err != nil {
		return nil, a.err
	}
	wanted := asBytes
	if isText {
		wanted = asText
	}
	if a.decoded != wanted && a.decoded != always {
		a.decoded = wanted
		a.body, a.bodyErr = a.Decode(ctx, isText)
	}
	return a.body, a.bodyErr
}

// The fetcher makes a task's request, and tells the task's slot what came of it.
// It is the only part that uses the network.
type fetcher struct {
	ctx       context.Context
	stop      context.CancelCauseFunc
	cfg       *Config
	client    *fetch.Client
	headers   *headers
	cookies   cookies
	lag       *lag.Meter
	bandwidth *bandwidth.Limit // over all hosts
	tally     *tally
	judge     *judge
}

// fetch fills in a. needed says how much of the body to read, once the header is there.
func (f *fetcher) fetch(t *task, conditions []fetch.Field, needed func(*task, *fetch.Response) int64, a *answer) {
	u := weburl.WithoutRoute(t.url)
	fields := f.headers.appendFor(a.request.Header[:0], u)
	if t.Own != nil && weburl.Origin(t.url) == weburl.Origin(t.firstURL()) {
		fields = override(fields, fieldsOf(t.ownHeader()))
	}
	if t.errand != nil {
		fields = withCookies(fields, t.errand.cookies)
		defer t.errand.attempt()()
	}
	fields = withCookies(override(fields, conditions), f.cookies.Header(u))
	a.request = fetch.Request{Method: t.method(), URL: u, Body: t.body(), Header: fields, Interruptible: t.errand != nil}

	f.send(t, needed, a)
	if f.ctx.Err() != nil {
		return
	}
	f.tally.update(func(s *Summary) {
		s.Requests++
		s.Bytes += a.Received()
		if a.reported && t.attempts.Advice.Refused {
			s.Refusals++
		}
	})
}

func (f *fetcher) send(t *task, needed func(*task, *fetch.Response) int64, a *answer) {
	ctx := f.ctx
	if t.errand != nil {
		ctx = t.errand.ctx
	}
	f.lag.Begin()
	a.err = f.client.Do(ctx, &a.request, &a.Response)
	t.Status, t.latency, t.lease = a.Status, a.Latency, &a.Lease
	now, outcome := time.Now(), &a.outcome
	*outcome = autothrottle.Outcome{
		Time: now, Latency: max(a.Latency, 1), LocalDelay: f.lag.End(now, a.Latency),
		Status: a.Status, Header: a.Header, Path: weburl.Target(a.request.URL),
		Exempt: t.Own != nil && t.Own.Exempt || f.cfg.NoAdjust != nil && f.cfg.NoAdjust.MatchString(t.url),
	}
	report := func() {
		f.judge.follow(t, outcome)
		a.reported, a.paused = true, t.permit.Report(*outcome).PausedUntil.Sub(now) > time.Second
	}
	if a.err == nil && (a.Status >= http.StatusBadRequest || len(f.cfg.RefusalStatuses) > 0) {
		if outcome.Meaning = f.judge.meaning(f.ctx, t, a); outcome.Refused() {
			report() // before the body, so that nothing else leaves meanwhile
		}
	}
	if a.err == nil {
		f.cookies.Store(a.request.URL, a.Header)
		a.err = f.readBody(t, needed(t, &a.Response), a)
		outcome.Size = a.Received()
	}
	_, pastLimit := errors.AsType[fetch.LimitError](a.err)
	switch {
	case a.reported, ctx.Err() != nil, errors.Is(a.err, ErrPrivateAddress), a.Status == 0 && pastLimit:
		return // a header past its limit says nothing of the server's load
	case a.err != nil && !pastLimit && !isRedirect(&a.Response):
		outcome.Err, outcome.Status = a.err, 0
	default:
		outcome.Meaning = f.judge.meaning(f.ctx, t, a)
		// A static file is no measure of the pages' latency.
		outcome.Exempt = outcome.Exempt || t.robotsFor != nil && a.Status < http.StatusInternalServerError && !outcome.Refused()
	}
	report()
}

func (f *fetcher) readBody(t *task, prefix int64, a *answer) error {
	var meter fetch.Meter
	if own := t.host.bandwidth; own != nil || f.bandwidth != nil {
		meter = func(n int) time.Duration { return max(own.Charge(n), f.bandwidth.Charge(n)) }
	}
	if f.cfg.streams(t, &a.Response) && a.ReserveDecoders() {
		return f.stream(t, meter, a)
	}
	if err := a.ReadBody(f.ctx, prefix, meter); err != nil {
		return err
	}
	if f.cfg.OnExchange != nil && (prefix == 0 || int64(len(a.Raw)) < prefix) {
		a.exchange = &Exchange{
			Time: a.Started, Address: a.Address,
			Method: a.request.Method, URL: a.request.URL, RequestHeader: a.request.SentHeader(), RequestBody: a.request.Body,
			Proto: a.Proto, Status: a.Status, Header: a.Header, Body: a.Raw, Original: a.original(),
		}
	}
	return nil
}
