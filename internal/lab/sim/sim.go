// Package sim crawls modelled servers in virtual time. The throttle, the advice
// on asking again and the choice of the next host are the production code;
// only the clock and the network are replaced.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/engine/schedule"
	"github.com/autothrottle/autothrottle/throttletest"
)

const (
	// DefaultTimeout is the client's time-out unless Config says otherwise.
	DefaultTimeout = 30 * time.Second
	// MinLatency is the least that any request takes. Without it, a server of
	// no latency would answer for ever while the clock stood still.
	MinLatency = 50 * time.Microsecond

	// forever ends a crawl that was given no duration and cannot finish.
	forever = 1000 * 24 * time.Hour
	// maxRefusals is the crawler's bound for one page.
	maxRefusals = 20
	// defaultMaxWait is how long the crawler waits out an outage.
	defaultMaxWait = 10 * time.Minute
	// eventsPerCheck is how often the context is looked at.
	eventsPerCheck = 1 << 12
)

// Epoch is when every run starts. It is a fixed date that carries a monotonic
// reading, because arithmetic on such times is several times cheaper.
var Epoch = func() time.Time {
	now := time.Now()
	return now.Add(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).Sub(now))
}()

// ErrTooManyRequests ends a run that passes Config.MaxRequests.
var ErrTooManyRequests = errors.New("too many requests")

// Config describes one crawl.
type Config struct {
	// Throttle configures the client. Its OnDecision sees every decision, and
	// its Rand defaults to a source made from Seed.
	Throttle autothrottle.Config
	Hosts    []Host
	// Duration ends the run. Zero runs until every host is out of pages.
	Duration time.Duration
	// Timeout runs from a request leaving to the end of its body.
	Timeout time.Duration
	// Retries is how often a page is asked for again after a failure that may
	// pass. Refusals do not count.
	Retries int
	// MaxRequests, unless zero, bounds the work of a run.
	MaxRequests int
	// Seed fixes the jitter. Each server has a seed of its own.
	Seed uint64
}

// Host is one server and what the client wants from it. As in a crawl, the
// first page is fetched alone, and the rest are known once it has arrived.
type Host struct {
	// Name is the slot's key. It defaults to "host1", "host2" and so on.
	Name string
	// Server's Site.Pages is how many pages are fetched. Zero means no end.
	Server throttletest.Config
	// Path returns the path of the nth page. It defaults to Server.Site.Path.
	Path func(n int) string
	// Exempt, if set, says whether the nth page is kept from the policy.
	Exempt func(n int) bool
}

type run struct {
	Config
	queue    *schedule.Queue
	hosts    map[string]*host
	flights  flights
	requests int
	now      time.Duration
	clock    time.Time // Epoch + now
}

// Run crawls the hosts. The same Config always gives the same Result.
func Run(ctx context.Context, c Config) (*Result, error) {
	if c.Throttle.Rand == nil {
		c.Throttle.Rand = rand.NewPCG(c.Seed, math.MaxUint32)
	}
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	throttle, err := autothrottle.New(c.Throttle)
	if err != nil {
		return nil, err
	}
	r := &run{Config: c, queue: schedule.New(throttle), hosts: make(map[string]*host, len(c.Hosts)), clock: Epoch}
	result := &Result{}
	for i, described := range c.Hosts {
		h, err := newHost(i, described, c.Duration)
		if err != nil {
			return nil, err
		}
		if r.hosts[h.Name] != nil {
			return nil, fmt.Errorf("two hosts are named %q", h.Name)
		}
		r.hosts[h.Name], result.Hosts = h, append(result.Hosts, h.result)
		throttle.SetCrawlDelay(h.Name, h.Server.CrawlDelay)
		r.offer(h)
	}
	if err := r.loop(ctx, cmp.Or(c.Duration, forever)); err != nil {
		return nil, err
	}
	result.Elapsed = r.now
	for _, h := range result.Hosts {
		h.elapsed = r.now
		h.server.Advance(r.now)
	}
	return result, nil
}

func (r *run) loop(ctx context.Context, end time.Duration) error {
	for events := 0; ; events++ {
		if events%eventsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if r.MaxRequests > 0 && r.requests > r.MaxRequests {
			return ErrTooManyRequests
		}
		next, landing := r.flights.next()
		due, queued := r.queue.Due()
		if !landing && !queued {
			return nil
		}
		// A reply goes before a request of the same instant, which it may re-time.
		if queued {
			if at := due.Sub(Epoch); !landing || at < next {
				next, landing = at, false
			}
		}
		if next >= end {
			r.now = end
			return nil
		}
		if next > r.now {
			r.now, r.clock = next, Epoch.Add(next)
		}
		if landing {
			r.land(r.flights.pop())
		} else if grant, ok := r.queue.Next(r.clock); ok {
			r.send(&grant)
		}
	}
}

// offer tells the queue whether h has a page to ask for.
func (r *run) offer(h *host) {
	switch has := h.hasWork(); {
	case has && h.queued:
		r.queue.Wake(r.clock, h.Name)
	case has:
		r.queue.Add(r.clock, h.Name)
		h.queued = true
	case h.queued:
		r.queue.Remove(h.Name)
		h.queued = false
	}
}

func (r *run) send(grant *schedule.Grant) {
	h := r.hosts[grant.Key]
	if grant.Err != nil {
		h.result.Deferred = true
		r.offer(h)
		return
	}
	r.requests++
	f := r.flights.new()
	f.host, f.permit, f.page = h, grant.Permit, h.take()
	tries := &f.page.tries
	tries.Crawling, tries.MaxRefusals, tries.Patience = true, maxRefusals, cmp.Or(r.Throttle.MaxWait, defaultMaxWait)
	if !tries.Control {
		tries.Retries = r.Retries
	}
	f.permit.Track(tries)
	f.setReply(h.result.server.Serve(r.now, f.page.path), r.Timeout)
	r.flights.push(r.now+f.reply.Latency, f)
	r.offer(h)
}

// land handles the arrival of a reply's headers or of the end of its body.
func (r *run) land(f *flight) {
	h := f.host
	if f.resting {
		r.askAgain(f)
		r.offer(h)
		return
	}
	if more := h.result.server.Overrun(r.now, &f.reply); more > 0 { // later requests shared its core
		before := f.reply.Latency - more
		f.setReply(f.reply, r.Timeout)
		r.flights.push(r.now+f.reply.Latency-before, f)
		return
	}
	if f.reply.Body > 0 && !f.reading { // as the crawler does, it reports once it has the body
		f.reading = true
		r.flights.push(r.now+f.reply.Body, f)
		return
	}
	outcome := autothrottle.Outcome{
		Time: r.clock.Add(-f.reply.Body), Latency: f.reply.Latency, Transfer: f.reply.Body,
		Status: f.reply.Status, Header: f.reply.Header, Err: f.err,
		Path: f.page.path, Size: int64(h.Server.Site.PageSize), Exempt: h.Exempt != nil && h.Exempt(f.page.number),
	}
	h.describe(&f.page)
	f.permit.Done(outcome)
	switch again, wait := h.finish(r.now, f, &outcome), f.page.tries.Advice.After; {
	case !again:
		r.flights.free(f)
	case wait > 0:
		f.resting = true
		r.flights.push(r.now+wait, f)
	default:
		r.askAgain(f)
	}
	r.offer(h)
}

func (r *run) askAgain(f *flight) {
	f.host.queueAgain(f.page)
	f.resting = false
	r.flights.free(f)
}
