package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/sim"
	"github.com/autothrottle/autothrottle/throttletest"
)

const (
	// maxRequests keeps one simulated crawl to some seconds of work.
	maxRequests = 10_000_000
	// projectEvery is how many responses pass between estimates of a crawl's total.
	projectEvery = 100_000
	// siteName is the slot's key where there is only one host.
	siteName = "site"
)

// A trial is one crawl with one set of settings.
type trial struct {
	name     string
	policy   string
	settings autothrottle.Settings
	hosts    []sim.Host
	// duration is zero to crawl until the pages run out. realDuration, if set,
	// replaces it on sockets.
	duration, realDuration time.Duration
	// skip is the warm-up, in whole seconds, that the figures leave out.
	skip    time.Duration
	timeout time.Duration

	needsSockets   bool
	newConnections bool // one for each request
}

func site(server throttletest.Config) []sim.Host {
	return []sim.Host{{Name: siteName, Server: server}}
}

// caseName names the figures of one of the trial's hosts.
func (t trial) caseName(h sim.Host) string {
	if h.Name == siteName {
		return t.name
	}
	return joinNames(t.name, h.Name)
}

// An attempt is a trial run one way, with one seed.
type attempt struct {
	trial
	real   bool
	seed   uint64
	report *report.Run // may be nil
	// observe, unless nil, is given every decision.
	observe func(autothrottle.Decision)
	// published, unless nil, is what the trial should reproduce.
	published *published

	misses   [][]Check // the failed checks of each run that was then repeated
	meters   map[string]*meter
	measured []Measurement // one for each host
}

func (a *attempt) run(ctx context.Context) error {
	hosts := make([]sim.Host, len(a.hosts))
	a.measured, a.meters = nil, make(map[string]*meter, len(hosts))
	for i, h := range a.hosts {
		h.Server.Seed = a.seed + uint64(i)
		hosts[i], a.meters[h.Name] = h, &meter{config: h.Server}
	}
	a.timeout = cmp.Or(a.timeout, sim.DefaultTimeout)
	crawl := a.simulate
	if a.real {
		crawl, a.duration = a.crawlSockets, cmp.Or(a.realDuration, a.duration)
	}
	elapsed, err := crawl(ctx, hosts)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		a.measured = append(a.measured, a.meters[h.Name].measurement(a.caseName(h), a.skip, elapsed))
	}
	if a.report != nil {
		a.report.End(elapsed)
	}
	return nil
}

// throttleConfig meters the decisions of a crawl that begins at start.
func (a *attempt) throttleConfig(start time.Time) autothrottle.Config {
	steady := start.Add(a.skip)
	if a.report != nil {
		a.report.Begin(start, a.skip)
	}
	return autothrottle.Config{
		Settings: a.settings,
		Rand:     rand.NewPCG(a.seed, 0),
		OnDecision: func(d autothrottle.Decision) {
			a.meters[d.Key].record(&d, !d.Time.Before(steady))
			if a.observe != nil {
				a.observe(d)
			}
		},
	}
}

func (a *attempt) simulate(ctx context.Context, hosts []sim.Host) (time.Duration, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	config := a.throttleConfig(sim.Epoch)
	record, responses := config.OnDecision, 0
	config.OnDecision = func(d autothrottle.Decision) {
		record(d)
		if responses++; responses%projectEvery == 0 && a.headsPastLimit(responses, d.Time.Sub(sim.Epoch)) {
			stop(sim.ErrTooManyRequests)
		}
	}
	result, err := sim.Run(ctx, sim.Config{
		Throttle: config, Hosts: hosts, Duration: a.duration, Timeout: a.timeout, MaxRequests: maxRequests,
	})
	if errors.Is(cmp.Or(context.Cause(ctx), err), sim.ErrTooManyRequests) {
		return 0, fmt.Errorf("%s would make more than %d million requests; shorten the duration", a.name, maxRequests/1_000_000)
	}
	if err != nil {
		return 0, err
	}
	// A client that was sent away still has the whole run to answer for.
	elapsed := cmp.Or(a.duration, result.Elapsed)
	for _, h := range result.Hosts {
		m := a.meters[h.Name]
		m.server, m.deferred = h.Between(a.skip, elapsed+1).Stats, h.Deferred
		// The model cannot know how long a client holds on to a request that hangs.
		m.server.Peak = max(m.server.Peak, m.mostInFlight)
	}
	return elapsed, nil
}

// headsPastLimit projects the pace so far to the server's next change, or to the end.
func (a *attempt) headsPastLimit(responses int, elapsed time.Duration) bool {
	until := a.duration
	for _, p := range slices.Backward(a.hosts[0].Server.Phases) {
		if p.At > elapsed {
			until = p.At
		}
	}
	return float64(responses)*until.Seconds() > maxRequests*elapsed.Seconds()
}
