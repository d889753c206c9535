package crawl

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/credentials"
	"github.com/autothrottle/autothrottle/internal/engine/fetcher"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/history"
	"github.com/autothrottle/autothrottle/internal/engine/linkcheck"
	"github.com/autothrottle/autothrottle/internal/engine/reader"
	"github.com/autothrottle/autothrottle/internal/engine/rendering"
	"github.com/autothrottle/autothrottle/internal/engine/retry"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/session"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/engine/trap"
	"github.com/autothrottle/autothrottle/internal/engine/worker"
	"github.com/autothrottle/autothrottle/internal/engine/writer"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/net/lag"
	"github.com/autothrottle/autothrottle/internal/redact"
)

const (
	// maxIdleConnections is enough for a few hundred busy hosts. With TLS, each holds some tens of kilobytes.
	maxIdleConnections = 2048
	// reservedFiles are left for look-ups, the state and the caller.
	reservedFiles = 2*fetch.MaxLookups + 64
)

var errOutOfTime = errors.New("out of time")

// A pipeline is the parts of one crawl. A URL moves through them one way, and its links return to the frontier:
//
//	frontier → scheduler → fetcher → retry → reader → writer
//
// A worker carries it from the scheduler to the writer, or back to the scheduler if it is to be requested again.
type pipeline struct {
	worker.Options
	client *fetch.Client
	check  *linkcheck.Check // nil outside a link check
}

func (c *Crawler) run(outer context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	urls, store, err := c.openFrontier(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, urls.Close()) }()
	past, err := history.Open(history.Options{
		Ctx: ctx, Dir: c.cfg.State, Store: store, Tally: &c.tally, Settings: c.shaping, HasFile: c.cfg.HasFile, OnPrune: c.cfg.OnPrune,
		Refresh: c.cfg.Refresh, RetryFailed: c.cfg.RetryFailed, Archive: c.cfg.OnExchange != nil, Dedupe: c.cfg.Dedupe,
	})
	if err != nil {
		return err
	}
	p := c.assemble(task.Stopper{Ctx: ctx, Cancel: cancel}, urls, past)
	defer p.client.Close()
	c.scheduler.Store(p.Scheduler)
	if err := c.seed(p); err != nil {
		return err
	}
	defer c.chooser.Report(p.Writer.Warn)
	defer c.pager.Report(p.Writer.Warn)

	if c.cfg.MaxTime > 0 {
		defer time.AfterFunc(c.cfg.MaxTime-c.tally.Summary().Elapsed, func() { cancel(errOutOfTime) }).Stop()
	}
	finished, left := p.crawl()
	refused := p.Session.Verdict()
	if finished && !p.Stopped() && refused == nil {
		p.Fail(past.Prune(p.Writer.Save))
	}
	stopped := context.Cause(ctx)
	if err = p.Writer.Close(finished && stopped == nil, left); err == nil && p.check != nil {
		err = p.check.Report(c.cfg.OnBadLink)
	}
	if p.Writer.Credentials.SignedOut() {
		c.tally.Shortfall(ShortfallSignedOut, 0)
	}
	if errors.Is(stopped, errOutOfTime) {
		c.tally.Shortfall(ShortfallTime, c.tally.Summary().Queued)
		return redact.Error(err)
	}
	if stopped != nil && outer.Err() != nil && errors.Is(stopped, context.Cause(outer)) {
		return cmp.Or(err, outer.Err())
	}
	return redact.Error(cmp.Or(stopped, err, refused, p.Writer.StartError()))
}

// openFrontier returns the frontier, which is the store unless there is a Job.
func (c *Crawler) openFrontier(ctx context.Context) (urls frontier.Frontier, store *frontier.Store, err error) {
	switch {
	case c.cfg.Job != nil:
		urls, err = c.cfg.Job.Join(ctx, c.settings())
	case c.cfg.State != "":
		store, err = frontier.Open(c.cfg.State)
		urls = store
	default:
		store = frontier.Temporary()
		urls = store
	}
	if c.cfg.Dedupe {
		urls = trap.Dedupe(urls)
	}
	return urls, store, err
}

// assemble makes each part from its share of the Config and from parts that were made before it.
func (c *Crawler) assemble(stop task.Stopper, urls frontier.Frontier, past *history.History) *pipeline {
	cfg, tally := &c.cfg, &c.tally
	durable, shared, archive := cfg.State != "" || cfg.Job != nil, cfg.Job != nil, cfg.OnExchange != nil
	p := &pipeline{Options: worker.Options{Stopper: stop, History: past, SlowReading: cfg.OnPage != nil || cfg.Renderer != nil}}

	// No part knows of link checks. One is another goal, a wider reach, and the options below that mention checks.
	newGoal, reach := func(*reader.Reader) reader.Goal { return reader.Collect{NoFollow: cfg.NoFollow} }, scope.Nowhere
	checks := cfg.OnBadLink != nil
	if checks {
		p.check = linkcheck.New(past.Store, cfg.Fragments)
		if newGoal, reach = p.check.NewGoal, scope.Anywhere; cfg.SkipOutside {
			reach = scope.OwnHosts
		}
	}

	within := scope.New(scope.Options{
		Starts: c.starts, Folder: c.folder, Include: cfg.Include, Exclude: cfg.Exclude, Subdomains: cfg.Subdomains, NoParent: cfg.NoParent,
		NoFollow: cfg.NoFollow, MaxDepth: cfg.MaxDepth, Assets: cfg.Assets, Reach: reach, Announce: urls.Announce,
	})
	hostHeaders := map[string]http.Header{}
	for name, host := range cfg.Hosts {
		hostHeaders[name] = host.Header
	}
	keeper := credentials.New(credentials.Options{
		Stopper: stop, Frontier: urls, Durable: durable, Scope: within, LoginURL: cfg.Login.URL, LoginUser: cfg.Login.User,
		Typed: cfg.Start, Header: cfg.Header, HostHeaders: hostHeaders, Cookies: cfg.Cookies, Jar: cfg.Jar, FollowActions: cfg.FollowActions,
	})
	client, keys, workers := c.connect(stop.Ctx)
	total, targets := bandwidth.New(cfg.MaxBandwidth), new(retry.Targets)
	p.client = client
	start := task.Detail{Start: true, Own: c.post}
	if c.pager != nil {
		start.Paging = new(task.Paging)
	}

	p.Scheduler = scheduler.New(scheduler.Options{
		Stopper: stop, Frontier: urls, Throttle: cfg.Throttle, Scope: within, Keys: keys, Tally: tally, Start: start,
		Workers: workers, Bandwidth: total, MaxPages: cfg.MaxPages, Pass: past.Began.Number, Pages: past.Began.Pages,
		Dates: cfg.State != "" && cfg.Sitemaps, TrustDates: cfg.TrustLastmod, Narrowed: past.Began.Narrowed, More: past.Sweep,
		HostBandwidth: func(key string) int64 { return cmp.Or(cfg.Hosts[key].MaxBandwidth, cfg.MaxHostBandwidth) },
		MaxHostPages:  func(name string) int { return cmp.Or(cfg.Hosts[name].MaxPages, cfg.MaxHostPages) },
		ReadRobots:    !cfg.IgnoreRobots || cfg.Sitemaps, ObeyRobots: !cfg.IgnoreRobots, Durable: durable, Shared: shared,
		GivenUp: retry.GivenUp, Closed: targets.Forget,
	})
	p.Writer = writer.New(writer.Options{
		Stopper: stop, Frontier: urls, Scheduler: p.Scheduler, History: past, Credentials: keeper, Tally: tally, Durable: durable, Shared: shared,
		OnRecord: cfg.onRecord, OnExchange: cfg.OnExchange, OnWarning: cfg.OnWarning, Checkpoint: cfg.Checkpoint,
	})
	p.Fetcher = fetcher.New(fetcher.Options{
		Stopper: stop, Client: client, Files: c.folderClient(), Credentials: keeper, Lag: lag.NewMeter(), Bandwidth: total, Tally: tally,
		UserAgent: cfg.UserAgent, Archive: archive, NoAdjust: cfg.NoAdjust,
		Accepted: cfg.AcceptStatuses, RefusalStatuses: cfg.RefusalStatuses, RefusalText: cfg.RefusalText,
	})
	p.Session = session.New(session.Options{
		Stopper: stop, Keeper: keeper, Scheduler: p.Scheduler, History: past, Login: session.Login(cfg.Login), Targets: targets, Warn: p.Writer.Warn,
	})
	patience := func(key string) time.Duration {
		if status, _ := cfg.Throttle.Status(key); !checks { // a check reports a server that is down
			return status.Settings.MaxWait
		}
		return 0
	}
	p.Retry = retry.New(retry.Options{
		Stopper: stop, Frontier: urls, Scope: within, Targets: targets, Tally: tally,
		KeyOf: keys.Of, Acts: keeper.Acts, SignsIn: p.Session.SawRedirect, Backlog: p.Scheduler.Backlog, Warn: p.Writer.Warn,
		Retries: cfg.Retries, Patience: patience, ServedEarlier: p.Scheduler.ServedEarlier,
		Accepted: cfg.AcceptStatuses, Hasty: checks, Routes: cfg.Renderer != nil,
	})
	p.Browser = rendering.New(rendering.Options{
		Stopper: stop, Renderer: cfg.Renderer, Scheduler: p.Scheduler, Credentials: keeper, Folder: c.folder, Tally: tally,
		All: cfg.RenderAll, Assets: cfg.Assets, Archive: archive, Timeout: cfg.Timeout, MaxSize: cfg.MaxBodySize,
	})
	obeyTags := !cfg.IgnoreRobots && !cfg.IgnoreRobotsTags
	p.Readers = reader.Share(reader.Options{
		Stopper: stop, Frontier: urls, Scope: within, History: past, Credentials: keeper, ShowsSignIn: p.Session.ShowsForm, Browser: p.Browser, Tally: tally,
		KeyOf: keys.Of, Warn: p.Writer.Warn, NewGoal: newGoal,
		Chooser: c.chooser, Pager: c.pager, FollowNext: cfg.FollowNext, ObeyNoFollow: obeyTags && !checks, IgnoreTraps: cfg.IgnoreTraps, Sitemaps: cfg.Sitemaps,
		Resources: cfg.Assets || checks, Targets: cfg.Fragments, ObeyNoIndex: obeyTags, Dedupe: cfg.Dedupe, Hints: !checks,
		Aliases: cfg.aliases(), Accepted: cfg.AcceptStatuses, Archive: archive, Compare: cfg.State != "", SkipMedia: cfg.SkipMedia,
		OnPage: c.onPage(), DedupeBy: c.dedupeBy(), OnBody: cfg.onBody(),
	})
	return p
}

// connect returns the crawl's client, its slots' names, and how many workers the limit on open files allows.
func (c *Crawler) connect(ctx context.Context) (client *fetch.Client, keys scheduler.Keys, workers int) {
	files := fetch.OpenFileLimit()
	sockets := max(files-reservedFiles, files/4, 2)
	workers = min(c.cfg.Concurrency, max(sockets*3/4, 1))
	network := c.cfg.Network
	options := fetch.Options{
		Timeout: c.cfg.Timeout, MaxBodySize: c.cfg.MaxBodySize, MaxIdle: min(sockets-workers, max(maxIdleConnections, workers)),
		Resolve: network.Resolve, Dial: network.Dial, Proxy: network.Proxy, TLS: network.TLS, Transport: network.Transport,
	}
	resolve := func(host string) []netip.Addr {
		addresses, _ := client.Resolve(ctx, host)
		return addresses
	}
	if !c.cfg.AllowPrivate {
		options.Allow = guard.New(c.starts, resolve).Allow
	}
	client = fetch.New(options)
	return client, [...]scheduler.Keys{ByDomain: scheduler.ByDomain(), ByIP: scheduler.ByAddress(resolve)}[c.cfg.GroupBy], workers
}

// seed lets the caller open its output, and queues the first URLs.
func (c *Crawler) seed(p *pipeline) error {
	retry := p.History.Retries()
	c.pass.Store(&Pass{Refresh: p.History.Began.Refresh, Intact: p.History.Began.Intact, Retry: retry})
	if c.cfg.Resume != nil {
		if err := c.cfg.Resume(p.History.Mark()); err != nil {
			return err
		}
	}
	starts, err := c.startURLs(p.Scheduler.Scope)
	if err != nil {
		return err
	}
	if c.cfg.State != "" && !retry {
		p.Writer.Save() // before any output, so that a kill is always cut back to here
	}
	if err = p.History.Seed(p.Scheduler, p.Writer.Credentials, starts, p.Writer.Warn); err == nil && retry {
		p.Writer.Save() // no sooner, or a kill would leave the failures neither in the output nor in the queue
	}
	return err
}

// crawl runs the workers until they stop. Meanwhile it saves the progress that no finished page would, such as a pause.
func (p *pipeline) crawl() (finished bool, left scheduler.Deferred) {
	defer context.AfterFunc(p.Ctx, p.client.Close)() // closing the connections is what interrupts the workers' reads
	var helpers sync.WaitGroup
	defer helpers.Wait()
	done := make(chan struct{})
	defer close(done)
	helpers.Go(func() { p.Fetcher.Lag.Measure(done) })
	helpers.Go(func() {
		for tick := time.Tick(time.Second); ; p.Writer.Save() {
			select {
			case <-done:
				return
			case now := <-tick:
				p.client.Sweep(now)
			case <-p.Scheduler.SaveSoon:
			}
		}
	})
	return p.Scheduler.Run(func() scheduler.Worker { return worker.New(&p.Options) }, p.Writer.Backlogged)
}
