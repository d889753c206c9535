package autothrottle

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// An open body is looked at this often. If it is no download, it is parked:
	// a policy that allows one request would otherwise block for ever a caller
	// who makes a second before closing the first.
	bodyCheck = 500 * time.Millisecond
	// A body of unknown length is a stream once it is this old, and brings
	// fewer bytes than this between two checks.
	streamAge, trickle = 6 * bodyCheck, 8 << 10
)

// An exchange is one request under way. It stands in for the response's body,
// to release the permit at its end.
type exchange struct {
	left    time.Time
	written atomic.Int64 // nanoseconds after left
	trace   httptrace.ClientTrace

	answered time.Time // when the header of a success arrived
	cached   bool
	body     io.ReadCloser
	length   int64 // negative if unknown
	read     atomic.Int64
	reading  atomic.Bool
	cancel   context.CancelFunc
	unwatch  func() bool

	mu      sync.Mutex // once the caller has the body
	permit  Permit
	check   *time.Timer   // nil until the caller has the body
	checked int64         // bytes read by the last check
	age     time.Duration // of the body at the last check
}

// traced returns a context that notes when req has been written.
func (x *exchange) traced(ctx context.Context, req *http.Request) context.Context {
	x.trace.WroteHeaders = x.wrote
	if x.permit.inBurst {
		x.trace.GotConn = func(httptrace.GotConnInfo) { x.permit.Connected(ctx) }
	}
	if req.Body != nil && req.Body != http.NoBody {
		// A server may answer before it has the body. The end of the writing then starts nothing.
		var answered atomic.Bool
		x.trace.GotFirstResponseByte = func() { answered.Store(true) }
		x.trace.Got100Continue = func() { answered.Store(false) }
		x.trace.WroteRequest = func(httptrace.WroteRequestInfo) {
			if !answered.Load() {
				x.wrote()
			}
		}
	}
	return httptrace.WithClientTrace(ctx, &x.trace)
}

func (x *exchange) wrote() { x.written.Store(int64(time.Since(x.left))) }

func (x *exchange) watch(ctx context.Context, resp *http.Response) {
	// After a 101 the body is a connection in another protocol, and no longer a request.
	if resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	x.body, x.length, resp.Body = resp.Body, resp.ContentLength, x
	// HTTP/2 does not use NoBody. A hand-made response may just not state its length.
	if resp.Request.Method == http.MethodHead || x.length == 0 && resp.ProtoMajor >= 2 {
		x.release()
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.check = time.AfterFunc(bodyCheck, x.checkBody)
	if ctx.Done() != nil {
		x.unwatch = context.AfterFunc(ctx, x.release)
	}
}

func (x *exchange) checkBody() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.permit.slot == nil {
		return
	}
	got := x.read.Load() - x.checked
	x.checked, x.age = x.checked+got, x.age+bodyCheck
	unread := got == 0 && !x.reading.Load()
	if stream := x.length <= 0 && x.age >= streamAge && got < trickle; unread || stream {
		x.permit.park()
		return
	}
	x.check.Reset(bodyCheck)
}

func (x *exchange) Read(p []byte) (int, error) {
	x.reading.Store(true)
	n, err := x.body.Read(p)
	x.reading.Store(false)
	read := x.read.Add(int64(n))
	whole := err == io.EOF || x.length > 0 && read >= x.length // a decoder stops there, and never sees the EOF
	if whole && !x.answered.IsZero() {
		x.mu.Lock()
		x.permit.received(read, x.answered, x.cached)
		x.mu.Unlock()
	}
	if err != nil {
		x.finish()
	} else if whole {
		x.release()
	}
	return n, err
}

func (x *exchange) Close() error {
	defer x.finish()
	return x.body.Close()
}

func (x *exchange) release() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.check != nil {
		x.check.Stop()
	}
	x.permit.Release()
}

func (x *exchange) finish() {
	if x.unwatch != nil {
		x.unwatch()
	}
	x.release()
	if x.cancel != nil {
		x.cancel()
	}
}
