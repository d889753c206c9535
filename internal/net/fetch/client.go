// Package fetch makes single HTTP requests for the crawler, within limits on
// size, time and open connections. It follows no redirects and knows nothing
// of pacing.
//
// HTTP/1.1 is spoken here, on the caller's goroutine. That spares the two
// goroutines and two buffers that net/http keeps for each connection, and
// accepts the slightly broken headers that browsers accept. HTTP/2 and
// proxies go through net/http, on connections kept in the same pool.
package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/budget"
	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// Limits on one response.
const (
	MaxHeaderSize = 256 << 10

	// A body must bring DripBytes in each DripWindow.
	DripBytes  = 2 << 10
	DripWindow = 20 * time.Second
)

// MemoryBudget bounds the large bodies and the trees of all responses together.
const MemoryBudget = 96 << 20

// A LimitError reports a response past a limit. Asking again will not help.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// The limits that a response can pass.
const (
	ErrBodyTooLarge   LimitError = "body too large"
	ErrHeaderTooLarge LimitError = "response header larger than 256 KiB"
	ErrDrip           LimitError = "body too slow: under 2 KiB in 20 s"
	ErrNoRoom         LimitError = "no room for a large body in the temporary folder (TMPDIR)"
)

// Options configure a [Client].
type Options struct {
	Timeout     time.Duration
	MaxBodySize int64
	MaxIdle     int // connections kept open while no request uses them

	// Allow vets each address before it is dialled. Nil allows all.
	Allow func(ctx context.Context, host string, address netip.AddrPort) error

	// A nil field below means the system's own.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	Proxy   func(*url.URL) (*url.URL, error)
	TLS     *tls.Config

	// Transport, if set, carries the requests that it does not decline with [http.ErrSkipAltProtocol].
	Transport http.RoundTripper
}

// A Client is safe for concurrent use.
type Client struct {
	options   Options
	resolver  *resolver
	pool      *pool
	budget    *budget.Budget
	http1Only sync.Map // origins that have asked for it
}

// New returns a client, which must be closed.
func New(o Options) *Client {
	if o.Proxy == nil {
		o.Proxy = proxyFromEnvironment()
	}
	if o.Dial == nil {
		o.Dial = dialTCP
	}
	return &Client{options: o, resolver: newResolver(o.Resolve), pool: newPool(o.MaxIdle), budget: budget.New(MemoryBudget)}
}

// Close closes every connection, which fails the requests in progress.
func (c *Client) Close() { c.pool.close() }

// Sweep closes the connections that have been idle for long.
func (c *Client) Sweep(now time.Time) { c.pool.sweep(now) }

// Resolve returns the addresses of a host, from the cache that dialling uses.
func (c *Client) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	return c.resolver.lookup(ctx, host)
}

// A Field is one header line. Its name and value must be valid.
type Field struct{ Name, Value string }

// A Request is what to send.
type Request struct {
	Method string
	URL    string // normalised, without credentials or a fragment
	Header []Field
	Body   []byte
	Reads  bool // it changes nothing, whatever its method
	// Waiter, if set, is told when the request has its connection, and may hold it back.
	Waiter interface{ Connected(context.Context) }
	// Interruptible lets the context interrupt reading too, at a small cost.
	Interruptible bool
}

// splitURL cuts a normalised URL into scheme://authority, the authority alone,
// and the path with its query.
func splitURL(u string) (origin, authority, target string) {
	_, rest, _ := strings.Cut(u, "://")
	slash := strings.IndexByte(rest, '/')
	if slash < 0 {
		return u, rest, "/"
	}
	return u[:len(u)-len(rest)+slash], rest[:slash], rest[slash:]
}

// Do sends req and reads the response's header into resp, whose buffers it
// reuses. If it succeeds, the caller goes on with [Response.ReadBody].
// Ending ctx interrupts dialling and waiting; to
// interrupt reading as well, close the client.
func (c *Client) Do(ctx context.Context, req *Request, resp *Response) error {
	resp.reset(c)
	origin, _, _ := splitURL(req.URL)
	if c.options.Transport != nil {
		if err := c.vet(ctx, origin); err != nil {
			return err
		}
		if err := resp.exchange(ctx, nil, req); !errors.Is(err, http.ErrSkipAltProtocol) {
			return err
		}
	}
	err := c.send(ctx, origin, req, resp)
	// The request has not been acted on (RFC 9113, section 7). net/http has no typed error for it.
	if err != nil && strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") {
		c.http1Only.Store(strings.Clone(origin), true)
		c.pool.forget(origin)
		err = c.send(ctx, origin, req, resp)
	}
	return err
}

func (c *Client) send(ctx context.Context, origin string, req *Request, resp *Response) error {
	// A kept connection may have been closed by the server, and only a safe request can
	// be repeated when that shows. Any other takes only one that was in use just now.
	safe, maxIdle := req.Method == http.MethodGet || req.Reads || outcome.Idempotent(req.Method, req.SentHeader()), idleTimeout
	if !safe {
		maxIdle = freshIdle
	}
	if cn := c.kept(origin, resp.Started, maxIdle); cn != nil {
		req.connected(ctx)
		if err := resp.exchange(ctx, cn, req); !safe || !errors.As(err, new(staleError)) || ctx.Err() != nil {
			return err
		}
	}
	dialCtx, cancel := context.WithDeadline(ctx, resp.deadline)
	defer cancel()
	cn, err := c.connect(dialCtx, origin)
	if err != nil {
		resp.Latency = time.Since(resp.Started)
		return err
	}
	req.connected(ctx)
	return resp.exchange(ctx, cn, req)
}

func (r *Request) connected(ctx context.Context) {
	if r.Waiter != nil {
		r.Waiter.Connected(ctx)
	}
}

// kept returns a sound connection to origin from the pool, or nil.
func (c *Client) kept(origin string, now time.Time, maxIdle time.Duration) *conn {
	for {
		cn := c.pool.take(origin, now, maxIdle)
		if cn == nil || !cn.spoiled() {
			return cn
		}
		c.pool.put(cn, false, now)
	}
}

// staleError is a failure on a reused connection before any response.
type staleError struct{ error }

func (e staleError) Unwrap() error { return e.error }

// timeoutError is a net.Error, so that the throttle sees a time-out.
type timeoutError struct {
	waitingFor string
	after      time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %v waiting for %s", e.after, e.waitingFor)
}
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Temporary() bool      { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }
