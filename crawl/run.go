package crawl

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/net/lag"
)

const (
	// maxIdleConnections is enough for a few hundred busy hosts. With TLS,
	// each holds some tens of kilobytes.
	maxIdleConnections = 2048
	// reservedFiles are left for look-ups, the state and the caller.
	reservedFiles = 2*fetch.MaxLookups + 64
)

// A stopper lets any part end the crawl, and see that it has ended.
type stopper struct {
	ctx    context.Context // ends with the caller's, or with the first failure
	cancel context.CancelCauseFunc
}

// fail stops the crawl if err is not nil, and reports whether it was.
func (s stopper) fail(err error) bool {
	if err != nil {
		s.cancel(err)
	}
	return err != nil
}

// An assembly is the parts of one crawl, joined. No part knows it, and each has
// its own lock or none. A URL moves through them one way:
//
//	frontier → scheduler → fetcher → judge → reader → ledger → frontier
//
// A worker carries it from the scheduler to the ledger, or back to the scheduler
// if it is to be asked for again.
type assembly struct {
	stopper
	scheduler *scheduler
	fetcher   *fetcher
	ledger    *ledger
	seeder    *seeder
}

func (c *Crawler) run(outer context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	st, err := c.openStorage(ctx)
	if err != nil {
		return err
	}
	a := c.assemble(stopper{ctx, cancel}, st)
	defer func() {
		a.fetcher.client.Close()
		if closeErr := st.frontier.Close(); err == nil {
			err = closeErr
		}
	}()
	c.tally.update(func(s *Summary) { s.Earlier, s.Unanswered = st.pass.Pages, st.pass.Unanswered })
	c.scheduler.Store(a.scheduler)
	if err := c.begin(a, st); err != nil {
		return err
	}
	defer c.chooser.report(a.ledger.warn)
	return a.crawl(outer)
}

func (c *Crawler) assemble(stop stopper, st storage) *assembly {
	cfg := &c.cfg
	st.frontier = deduping(cfg, st.frontier)
	jar := newCookies(stop, cfg, st.frontier)
	client, resolve, maxWorkers := c.connect(stop.ctx)
	keys := &slotKeys{grouping: cfg.GroupBy, resolve: resolve}
	total := bandwidth.New(cfg.MaxBandwidth)

	ledger := &ledger{stopper: stop, cfg: cfg, frontier: st.frontier, tally: &c.tally, pass: st.pass, savedPass: st.saved, cookies: jar}
	if cfg.checksLinks() {
		ledger.links = newLinkReport(st.store)
	}
	judge := &judge{cfg: cfg, tally: &c.tally, warn: ledger.warn}
	fetcher := &fetcher{
		ctx: stop.ctx, stop: stop.cancel, cfg: cfg, client: client, headers: c.headers, cookies: jar,
		lag: lag.NewMeter(), bandwidth: total, tally: &c.tally, judge: judge,
	}
	reading := readerParts{
		stopper: stop, cfg: cfg, frontier: st.frontier, scope: c.scope, keys: keys, tally: &c.tally,
		kept: new(kept), copies: new(trap.Copies), mentioned: new(trap.Copies), chooser: c.chooser, listed: &listedPages{listed: map[string]bool{}}, warn: ledger.warn,
	}
	stages := stages{
		stopper: stop, cfg: cfg, fetcher: fetcher, judge: judge, ledger: ledger, keys: keys, holds: st.frontier.Holds, files: c.folderClient(),
		redirects: &redirects{ctx: stop.ctx, frontier: st.frontier, scope: c.scope},
		memory:    &memory{ctx: stop.ctx, frontier: st.frontier, refreshing: st.pass.Refresh, rereading: st.pass.Reread, archiving: cfg.OnExchange != nil},
	}
	scheduler := newScheduler(schedulerParts{
		stopper: stop, cfg: cfg, frontier: st.frontier, judge: judge, tally: &c.tally, bandwidth: total,
		maxWorkers: maxWorkers, backlogged: ledger.backlogged, onNote: c.scope.applyNote, inFolder: c.scope.folder.Holds,
		newWorker: func() func(*task) step { return (&worker{stages: stages, reader: newReader(reading)}).run },
	}, st.pass)
	ledger.hosts, judge.backlog, stages.slotFreed = scheduler, scheduler.backlog, scheduler.slotFreed
	reading.errands = &errands{ctx: stop.ctx, folder: c.scope.folder, keys: keys, desk: scheduler}

	return &assembly{
		stopper: stop, scheduler: scheduler, fetcher: fetcher, ledger: ledger,
		seeder: &seeder{ctx: stop.ctx, frontier: st.frontier, scope: c.scope, keys: keys, tally: &c.tally},
	}
}

// connect returns the crawl's client, and how many workers the limit on open files allows.
func (c *Crawler) connect(ctx context.Context) (client *fetch.Client, resolve func(host string) []netip.Addr, workers int) {
	files := fetch.OpenFileLimit()
	sockets := max(files-reservedFiles, files/4, 2)
	workers = min(c.cfg.Concurrency, max(sockets*3/4, 1))
	network := c.cfg.Network
	options := fetch.Options{
		Timeout: c.cfg.Timeout, MaxBodySize: c.cfg.MaxBodySize, MaxIdle: min(sockets-workers, max(maxIdleConnections, workers)),
		Resolve: network.Resolve, Dial: network.Dial, Proxy: network.Proxy, TLS: network.TLS, Transport: network.Transport,
	}
	resolve = func(host string) []netip.Addr {
		addresses, _ := client.Resolve(ctx, host)
		return addresses
	}
	if !c.cfg.AllowPrivate {
		options.Allow = guard.New(c.starts, resolve).Allow
	}
	client = fetch.New(options)
	return client, resolve, workers
}

// begin lets the caller open its output, and queues the first URLs.
func (c *Crawler) begin(a *assembly, st storage) error {
	if c.cfg.Resume != nil {
		if err := c.cfg.Resume(st.mark); err != nil {
			return err
		}
	}
	if c.cfg.RetryFailed {
		a.scheduler.catchUp()
		if err := a.retryFailed(st); err != nil {
			return err
		}
	} else if c.cfg.Refresh && !st.pass.Refresh {
		a.ledger.warn("the crawl was not finished, so it goes on; refresh it afterwards")
	}
	starts, err := c.startURLs()
	if err != nil {
		return err
	}
	if err := a.seeder.addStarts(starts); err != nil || !st.pass.Refresh || st.pass.Seeded {
		return err
	}
	a.scheduler.catchUp() // the notes widen the scope to where the start URLs led
	if err := a.seeder.addEarlier(st.store); err != nil {
		return err
	}
	a.ledger.seeded()
	return nil
}

func (a *assembly) crawl(outer context.Context) error {
	// Closing the connections is what interrupts the workers' reads.
	defer context.AfterFunc(a.ctx, a.fetcher.client.Close)()

	var helpers sync.WaitGroup
	done := make(chan struct{})
	helpers.Go(func() { a.fetcher.lag.Measure(done) })
	helpers.Go(func() { a.keepHouse(done) })
	finished, left := a.scheduler.drive()
	close(done)
	helpers.Wait()

	stopped := context.Cause(a.ctx)
	interrupted := stopped != nil && outer.Err() != nil && errors.Is(stopped, context.Cause(outer))
	err := a.ledger.close(finished && stopped == nil, left)
	switch {
	case stopped != nil && !interrupted:
		return stopped
	case err != nil:
		return err
	case interrupted:
		return outer.Err()
	}
	return a.ledger.startError()
}

// keepHouse saves progress that no finished page would, such as a pause.
func (a *assembly) keepHouse(done <-chan struct{}) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case now := <-tick.C:
			a.fetcher.client.Sweep(now)
		case <-a.scheduler.saveSoon:
		}
		a.ledger.checkpoint()
	}
}
