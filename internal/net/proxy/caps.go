package proxy

import (
	"context"
	"io"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
)

// Caps are the user's limits that the throttle does not keep. Zero means no limit.
type Caps struct {
	// Concurrency counts the requests to all hosts, from before they wait for their
	// turn: one that was held up after it could leave too close to the next.
	Concurrency int
	// MaxWait and MaxWaiting bound the wait for these caps.
	MaxWait    time.Duration
	MaxWaiting int

	// In bytes a second. HostBandwidth may be nil.
	Bandwidth     int64
	HostBandwidth func(key string) int64
}

const (
	allHosts = "all hosts"
	// With more hosts than this, the bandwidth limits of idle ones are dropped.
	maxMeteredHosts = 1000
)

// A limiter keeps the Caps.
type limiter struct {
	Caps
	places  chan struct{}
	waiting atomic.Int64
	total   *bandwidth.Limit
	bound   atomic.Bool // a cap has made something wait

	mu    sync.Mutex
	hosts map[string]*bandwidth.Limit
}

func newLimiter(c Caps) *limiter {
	return &limiter{Caps: c, places: make(chan struct{}, c.Concurrency), total: bandwidth.New(c.Bandwidth), hosts: map[string]*bandwidth.Limit{}}
}

// enter waits for a place, which the caller must leave, and until the bytes so far are paid for.
func (l *limiter) enter(ctx context.Context, key string) error {
	free := l.total.FreeAt()
	if own := l.host(key).FreeAt(); own.After(free) {
		free = own
	}
	if l.MaxWait > 0 && time.Until(free) > l.MaxWait {
		return &autothrottle.PausedError{Key: key, Until: free, Reason: "the bandwidth cap"}
	}
	if err := l.pause(ctx, time.Until(free)); err != nil || l.Concurrency == 0 {
		return err
	}
	select {
	case l.places <- struct{}{}:
		return nil
	default:
	}
	l.bound.Store(true)
	defer l.waiting.Add(-1)
	if waiting := l.waiting.Add(1); l.MaxWaiting > 0 && waiting > int64(l.MaxWaiting) {
		return &autothrottle.QueueFullError{Key: allHosts, MaxWaiting: l.MaxWaiting}
	}
	var tooLong <-chan time.Time
	if l.MaxWait > 0 {
		tooLong = time.After(l.MaxWait)
	}
	select {
	case l.places <- struct{}{}:
		return nil
	case <-tooLong:
		return &autothrottle.PausedError{Key: allHosts, Until: time.Now(), Reason: "the concurrency cap"}
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *limiter) leave() {
	if l.Concurrency > 0 {
		<-l.places
	}
}

func (l *limiter) pause(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	l.bound.Store(true)
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *limiter) host(key string) *bandwidth.Limit {
	if l.HostBandwidth == nil || l.HostBandwidth(key) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hosts[key] == nil {
		if len(l.hosts) >= maxMeteredHosts {
			maps.DeleteFunc(l.hosts, func(_ string, b *bandwidth.Limit) bool { return time.Since(b.FreeAt()) > time.Second })
		}
		l.hosts[key] = bandwidth.New(l.HostBandwidth(key))
	}
	return l.hosts[key]
}

// A meteredBody counts an answer's bytes, and holds them to the bandwidth caps.
type meteredBody struct {
	io.ReadCloser
	proxy *Proxy
	ctx   context.Context //nolint:containedctx // Read takes none
	key   string
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.proxy.counts.bytes.Add(int64(n))
	caps := b.proxy.caps
	if left := caps.pause(b.ctx, max(caps.total.Charge(n), caps.host(b.key).Charge(n))); left != nil {
		return 0, left
	}
	return n, err
}
