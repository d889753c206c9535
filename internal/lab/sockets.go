package lab

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

// crawlSockets is the counterpart of simulate: real servers on loopback, asked
// through the production Transport.
func (a *attempt) crawlSockets(parent context.Context, hosts []sim.Host) (time.Duration, error) {
	clients := make([]*client, len(hosts))
	for i, h := range hosts {
		h.Server.Socket.Unrecorded = true
		server, err := throttletest.Start(h.Server)
		if err != nil {
			return 0, err
		}
		defer server.Close()
		base := server.Client().Transport.(*http.Transport)
		base.MaxIdleConnsPerHost, base.DisableKeepAlives = maxConcurrency, a.newConnections
		clients[i] = &client{host: h, server: server, base: base, timeout: a.timeout}
	}

	start := time.Now()
	throttle, err := autothrottle.New(a.throttleConfig(start))
	if err != nil {
		return 0, err
	}
	// The end is a cancellation, since a deadline would reach the policy as time-outs.
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	if a.duration > 0 {
		defer time.AfterFunc(a.duration, cancel).Stop()
	}
	var crawls sync.WaitGroup
	for _, c := range clients {
		c.throttle = throttle
		throttle.SetCrawlDelay(c.host.Name, c.host.Server.CrawlDelay)
		crawls.Go(func() { c.crawl(autothrottle.WithKey(ctx, c.host.Name)) })
	}
	crawls.Wait()

	elapsed := cmp.Or(a.duration, time.Since(start))
	for _, c := range clients {
		m := a.meters[c.host.Name]
		m.server, m.deferred = c.server.StatsBetween(a.skip, elapsed), c.deferred.Load()
		m.exchange = time.Duration(c.busy.Load() / max(c.exchanges.Load(), 1))
	}
	return elapsed, parent.Err()
}

// A client crawls one host.
type client struct {
	host     sim.Host
	server   *throttletest.Server
	base     http.RoundTripper
	throttle *autothrottle.Throttle
	timeout  time.Duration

	deferred        atomic.Bool
	exchanges, busy atomic.Int64 // whole exchanges, and their nanoseconds
}

// crawl fetches the first page alone. It then keeps one request waiting at the
// slot, so that pages leave in order, as a scripted server needs.
func (c *client) crawl(ctx context.Context) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	pages := c.host.Server.Site.Pages
	for n := 0; (pages == 0 || n < pages) && ctx.Err() == nil && !c.deferred.Load(); n++ {
		left := make(chan struct{})
		leave := sync.OnceFunc(func() { close(left) })
		fetches.Go(func() {
			defer leave()
			// Any other failure has reached the meter as a decision.
			if _, paused := errors.AsType[*autothrottle.PausedError](c.fetch(ctx, n, leave)); paused {
				c.deferred.Store(true)
			}
		})
		<-left
		if n == 0 {
			fetches.Wait()
		}
	}
}

// fetch gets page n, and calls leave when the slot lets the request go.
func (c *client) fetch(ctx context.Context, n int, leave func()) error {
	if c.host.Exempt != nil && c.host.Exempt(n) {
		ctx = autothrottle.WithExempt(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server.URL+c.host.Server.Site.Path(n), nil)
	if err != nil {
		return err
	}
	var left time.Time
	transport := &autothrottle.Transport{
		Throttle: c.throttle, Timeout: c.timeout,
		Base: roundTripper(func(r *http.Request) (*http.Response, error) {
			left = time.Now()
			leave()
			return c.base.RoundTrip(r)
		}),
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	c.exchanges.Add(1)
	c.busy.Add(int64(time.Since(left)))
	return nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
