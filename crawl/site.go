package crawl

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/web/robots"
)

const (
	// RFC 9309 lets a robots.txt be kept for a day.
	robotsLifetime = 24 * time.Hour

	// The URLs of a server that has been given up fail without a request for this long.
	downTime = 10 * time.Minute
)

// A site is one scheme, host and port: what a robots.txt speaks for, and what
// can be down. The scheduler's lock guards it.
type site struct {
	origin string
	host   *host

	rules      *robots.Rules
	rulesUntil time.Time // zero until robots.txt has been read
	parked     []*task   // waiting for robots.txt, which is being fetched
	fetching   *task     // that robots.txt

	served atomic.Bool // it has answered for a page, in this run or an earlier one

	down      *verdict
	downUntil time.Time
}

func (h *host) site(origin string) *site {
	if h.sites[origin] == nil {
		origin = strings.Clone(origin)
		h.sites[origin] = &site{origin: origin, host: h}
	}
	return h.sites[origin]
}

// park sets t aside until its site's robots.txt has been read.
func (s *scheduler) park(t *task) {
	site := t.site
	if site.fetching == nil {
		site.fetching = &task{url: site.origin + "/robots.txt", robotsFor: site, detail: detail{Start: t.Start}}
		s.adopt(t.host, site.fetching)
	}
	site.parked = append(site.parked, t)
	t.host.parked++
	if at := site.fetching.host; t.errand != nil && !site.fetching.forErrand.Swap(true) {
		s.after(0, func(now time.Time) { s.restage(now, at) }) // it may have been redirected to another slot
	}
}

// robotsRead ends a robots.txt task with the site's rules.
func (s *scheduler) robotsRead(now time.Time, t *task, rules *robots.Rules) {
	site, h := t.robotsFor, t.robotsFor.host
	site.rules, site.rulesUntil = rules, now.Add(robotsLifetime)
	var delay time.Duration
	for _, other := range h.sites {
		delay = max(delay, other.rules.CrawlDelay())
	}
	if delay != h.crawlDelay {
		h.crawlDelay = delay
		s.cfg.Throttle.SetCrawlDelay(h.key, delay)
	}
	s.unpark(now, t)
}

// robotsUnreachable ends a robots.txt task that has failed for good. RFC 9309
// then forbids the whole site, unless an earlier copy is at hand.
func (s *scheduler) robotsUnreachable(now time.Time, t *task, v verdict) {
	switch site := t.robotsFor; {
	case !site.rulesUntil.IsZero(), s.cfg.IgnoreRobots:
		site.rulesUntil = now.Add(downTime)
	case v.result == Deferred && s.cfg.durable():
		s.deferHost(now, site.host, v.err)
	default:
		s.giveUp(now, site, verdict{v.result, fmt.Errorf("robots.txt could not be read: %w", v.err)})
	}
	s.unpark(now, t)
}

func (s *scheduler) unpark(now time.Time, t *task) {
	site, h := t.robotsFor, t.robotsFor.host
	h.ready = slices.Concat(site.parked, h.ready)
	h.parked -= len(site.parked)
	site.parked, site.fetching = nil, nil
	s.closeTask(t, false)
	s.stage(now, h)
}

// redirectRobots moves a robots.txt task to the slot of its next hop.
func (s *scheduler) redirectRobots(now time.Time, t *task, key string) {
	s.closeTask(t, false)
	h := s.host(key)
	s.adopt(h, t)
	s.stage(now, h)
}

// giveUp fails a site's URLs for a while. With State or a Job, those of a site that
// used to work are kept for a later run.
func (s *scheduler) giveUp(now time.Time, site *site, v verdict) {
	if site.served.Load() && s.cfg.durable() {
		s.deferHost(now, site.host, v.err)
		return
	}
	site.down, site.downUntil = &v, now.Add(downTime)
}
