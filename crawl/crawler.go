package crawl

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/fetch"
	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/trap"
	"github.com/autothrottle/autothrottle/internal/weburl"
)

// agent is the product token that robots.txt and robots meta tags know us by.
const agent = "autothrottle"

const (
	// maxIdleConnections is enough for a few hundred busy hosts. With TLS,
	// each holds some tens of kilobytes.
	maxIdleConnections = 2048
	// reservedFiles are left for look-ups, the state and the caller.
	reservedFiles = 2*fetch.MaxLookups + 64
)

// A Crawler runs one crawl.
type Crawler struct {
	cfg     Config
	starts  []string // canonical
	scope   *scope
	headers *headers

	started atomic.Bool
	running atomic.Pointer[run]
}

// New checks cfg, and returns a [*ConfigError] if it is invalid. It touches
// neither the network nor the disk.
func New(cfg Config) (*Crawler, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.fillDefaults()
	c := &Crawler{cfg: cfg, starts: make([]string, len(cfg.Start))}
	c.scope, c.headers = newScope(&c.cfg), newHeaders(&c.cfg)
	for i, typed := range cfg.Start {
		u, err := weburl.ParseTyped(typed)
		if err != nil {
			return nil, &ConfigError{"Start", fmt.Sprintf("has a bad URL, %s: %v", quoteTyped(typed), err)}
		}
		c.starts[i] = u
		c.scope.add(weburl.Host(u))
		c.headers.trust(weburl.Origin(u), weburl.Credentials(typed))
	}
	return c, nil
}

// Run crawls until nothing is left, a callback or the state fails, or ctx
// ends. In the last case it drops the requests in flight, saves its progress
// and returns ctx's error. Pages that fail are no error of Run's, unless every
// start URL does: see [ErrNoStart]. A Crawler runs once.
func (c *Crawler) Run(ctx context.Context) (Summary, error) {
	if c.started.Swap(true) {
		return Summary{}, errors.New("a Crawler runs only once")
	}
	r := newRun(ctx, c)
	defer r.cancel(nil)
	c.running.Store(r)
	err := r.open()
	if err == nil {
		err = r.crawl()
	}
	r.client.Close()
	r.scheduler.end()
	if r.frontier != nil {
		if closeErr := r.frontier.Close(); err == nil {
			err = closeErr
		}
	}
	return c.Progress().Summary, err
}

// Progress may be called from any goroutine, callbacks included, before,
// during and after Run.
func (c *Crawler) Progress() Progress {
	if r := c.running.Load(); r != nil {
		return r.scheduler.progress()
	}
	return Progress{}
}

// A run is what the parts of a running crawl share. The scheduler hands tasks
// to workers, and workers hand results to the ledger. Locks are taken in the
// order ledger, scheduler, frontier.
type run struct {
	*Crawler
	outer  context.Context
	ctx    context.Context // ends with outer, or with the first failure
	cancel context.CancelCauseFunc

	frontier   frontier.Frontier
	store      *frontier.Store // the frontier, unless there is a Job
	refreshing bool
	rereading  bool // a refresh that makes no conditional requests

	client    *fetch.Client
	cookies   fetch.Jar
	handovers handovers
	copies    trap.Copies
	keys      *slotKeys
	lag       *lagMeter
	bandwidth *bandwidth
	scheduler *scheduler
	ledger    *ledger
	tally     tally
}

func newRun(ctx context.Context, c *Crawler) *run {
	r := &run{Crawler: c, outer: ctx, lag: newLagMeter(), bandwidth: newBandwidth(c.cfg.MaxBandwidth)}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.tally.began = time.Now()

	files := fetch.OpenFileLimit()
	sockets := max(files-reservedFiles, files/4, 2)
	workers := min(c.cfg.Concurrency, max(sockets*3/4, 1))
	guard := newGuard(c.starts)
	options := fetch.Options{
		Timeout: c.cfg.Timeout, MaxBodySize: c.cfg.MaxBodySize, MaxIdle: min(sockets-workers, max(maxIdleConnections, workers)),
		Resolve: c.cfg.Network.Resolve, Dial: c.cfg.Network.Dial, Proxy: c.cfg.Network.Proxy, TLS: c.cfg.Network.TLS,
	}
	if !c.cfg.AllowPrivate {
		options.Allow = guard.allow
	}
	r.client = fetch.New(options)
	guard.resolve = func(host string) []netip.Addr {
		addresses, _ := r.client.Resolve(r.ctx, host)
		return addresses
	}
	r.keys = &slotKeys{grouping: c.cfg.GroupBy, resolve: guard.resolve}
	r.scheduler, r.ledger = newScheduler(r, workers), &ledger{run: r}
	return r
}

// fail stops the crawl if err is not nil, and reports whether it was.
func (r *run) fail(err error) bool {
	if err != nil {
		r.cancel(err)
	}
	return err != nil
}

func (r *run) crawl() error {
	// Closing the connections is what interrupts the workers' reads.
	defer context.AfterFunc(r.ctx, r.client.Close)()

	var helpers sync.WaitGroup
	done := make(chan struct{})
	helpers.Go(func() { r.lag.measure(done) })
	helpers.Go(func() { r.keepHouse(done) })
	finished := r.scheduler.drive()
	close(done)
	helpers.Wait()

	stopped := context.Cause(r.ctx)
	interrupted := stopped != nil && r.outer.Err() != nil && errors.Is(stopped, context.Cause(r.outer))
	err := r.ledger.close(finished && stopped == nil)
	switch {
	case stopped != nil && !interrupted:
		return stopped
	case err != nil:
		return err
	case interrupted:
		return r.outer.Err()
	}
	return r.ledger.startError()
}

// keepHouse saves progress that no finished page would, such as a pause.
func (r *run) keepHouse(done <-chan struct{}) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case now := <-tick.C:
			r.client.Sweep(now)
		case <-r.scheduler.saveSoon:
		}
		r.ledger.checkpoint()
	}
}
