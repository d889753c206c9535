package autothrottle

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/health"
	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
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

	own Throttle
}

// RoundTrip implements [http.RoundTripper]. Its errors are those of
// [Throttle.Acquire] and of Base.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) { return t.send(req, nil) }

// send gives tries its advice, unless that is nil.
func (t *Transport) send(req *http.Request, tries *health.Request) (*http.Response, error) {
	throttle := t.Throttle
	if throttle == nil {
		throttle = &t.own
	}
	ctx := req.Context()
	permit, err := throttle.acquire(ctx, t.target(req))
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // a RoundTripper must, whatever happens
		}
		return nil, err
	}

	permit.Track(tries)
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
			x.permit.Report(o)
		}
		return nil, err
	}
	o.Status, o.Header, o.Size = resp.StatusCode, resp.Header, max(resp.ContentLength, 0)
	if ratelimit.BodyMayOrder(o.Status, o.Header, o.Time) {
		o.RetryAfter = ratelimit.WaitInBody(peek(resp))
	}
	x.permit.Report(o)
	resp.Request = req
	x.watch(ctx, resp)
	return resp, nil
}

// peek returns the start of a body, and leaves it to be read again.
func peek(resp *http.Response) []byte {
	const enough = 1 << 10
	if resp.Body == nil || resp.Body == http.NoBody {
		return nil
	}
	buffered := bufio.NewReaderSize(resp.Body, enough)
	start, _ := buffered.Peek(enough) // the caller's read meets the same error
	resp.Body = struct {
		io.Reader
		io.Closer
	}{buffered, resp.Body}
	return start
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
	to := target{key: host, host: host, path: req.URL.Path}
	if key, ok := req.Context().Value(slotKey{}).(string); ok {
		to.key = key
	} else if t.Key != nil {
		to.key = t.Key(req)
	}
	return to
}
