package autothrottle

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"
)

// A Transport is an [http.RoundTripper] that sends each request, and each
// redirect, through its host's slot. The zero value is ready to use. It is
// safe for concurrent use, and must not be copied or changed after first use.
//
// A request counts as in flight until its body has been read or closed, or its
// context is done. A body that is left open, or a stream that trickles, soon
// counts only against [Settings.MaxConcurrency] and no longer against the
// policy's lower number. Latency runs from the request being written to the
// response headers arriving.
type Transport struct {
	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Throttle paces them, and may be shared. Nil means one of the Transport's
	// own, with the default settings.
	Throttle *Throttle

	// Key chooses a request's slot. Nil means [HostKey]. [WithKey] comes first.
	Key func(*http.Request) string

	// Timeout limits a request from when it leaves its slot to the end of its
	// body. Prefer it to [http.Client.Timeout], which also counts the wait for
	// the slot. Zero means no limit.
	Timeout time.Duration

	// LimitWait makes [Settings.MaxWait] bound the whole wait for a turn, also behind
	// other requests. Unlike a deadline, that does not cut off a long response.
	LimitWait bool

	own Throttle
}

// RoundTrip implements [http.RoundTripper]. Its errors are those of
// [Throttle.Acquire] and of Base.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	permit, err := t.acquire(req.Context(), req)
	if err != nil {
		return nil, err
	}
	return t.send(req, permit, nil)
}

func (t *Transport) acquire(ctx context.Context, req *http.Request) (Permit, error) {
	permit, err := cmp.Or(t.Throttle, &t.own).acquire(ctx, t.target(req))
	if err != nil {
		closeBody(req)
	}
	return permit, err
}

// closeBody closes the body of a request that is not sent, as a RoundTripper must.
func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

// send calls notice, unless that is nil, just before it reports the outcome.
func (t *Transport) send(req *http.Request, permit Permit, notice func(status int, err error, timedOut bool)) (*http.Response, error) {
	ctx := req.Context()
	x := &exchange{permit: permit, left: permit.sent}
	defer func() {
		if x.body == nil { // no body has taken charge, or Base panicked
			x.finish()
		}
	}()
	if t.Timeout > 0 {
		ctx, x.cancel = context.WithTimeout(ctx, t.Timeout)
	}
	resp, err := t.base().RoundTrip(req.WithContext(x.traced(ctx, req)))

	elapsed := time.Since(x.left)
	o := Outcome{Time: x.left.Add(elapsed), Latency: max(elapsed-time.Duration(x.written.Load()), 1), Err: err, Path: req.URL.Path}
	if err != nil {
		// A cancellation with a cause of its own does not match context.Canceled.
		if !errors.Is(ctx.Err(), context.Canceled) {
			if notice != nil {
				notice(0, err, ctx.Err() != nil)
			}
			x.permit.Report(o)
		}
		return nil, err
	}
	o.Status, o.Header, o.Size = resp.StatusCode, resp.Header, max(resp.ContentLength, 0)
	if o.Status >= http.StatusBadRequest && (permit.throttle.judge != nil || o.Status == http.StatusForbidden || o.Refused()) {
		o.Body = startOf(resp)
	}
	if notice != nil {
		notice(o.Status, nil, false)
	}
	x.permit.Report(o)
	if o.Status < http.StatusMultipleChoices {
		x.answered, x.cached = o.Time, o.Cached()
	}
	resp.Request = req
	x.watch(ctx, resp)
	return resp, nil
}

// CloseIdleConnections passes the call on to Base.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base != nil {
		return t.Base
	}
	return http.DefaultTransport
}

func (t *Transport) target(req *http.Request) target {
	host := HostKey(req.URL)
	to := target{key: host, host: host, path: req.URL.Path, limitWait: t.LimitWait}
	if key, ok := req.Context().Value(slotKey{}).(string); ok {
		to.key = key
	} else if t.Key != nil {
		to.key = t.Key(req)
	}
	return to
}
