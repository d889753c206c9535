package crawl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/robots"
)

const (
	// RFC 9309 lets a robots.txt be kept for a day.
	robotsLifetime = 24 * time.Hour

	// A server is given up when attempts at more than one URL have failed, one
	// after another, this often and for this long. Its URLs then fail without
	// a request for downTime.
	deadAttempts = 8
	deadAfter    = time.Minute
	downTime     = 10 * time.Minute
)

// A site is one scheme, host and port: what a robots.txt speaks for, and what
// can be down. The scheduler's lock guards it.
type site struct {
	origin string
	host   *host

	rules      *robots.Rules
	rulesUntil time.Time // zero until robots.txt has been read
	parked     []*task   // waiting for robots.txt, which is being fetched

	served bool // it has answered for a page, in this run or an earlier one
	outage outage

	answers  int // to requests for pages, in this run
	refusing refusing

	down      *verdict
	downUntil time.Time
}

// An outage is the failures since a site's last good answer.
type outage struct {
	attempts      int
	first, latest time.Time
	firstURL      string
	manyURLs      bool
	hopeless      bool // the URLs that have been refused are not asked for again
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
	if len(t.site.parked) == 0 {
		s.adopt(t.host, &task{url: t.site.origin + "/robots.txt", robotsFor: t.site, detail: detail{Start: t.Start}})
	}
	t.site.parked = append(t.site.parked, t)
	t.host.parked++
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
	site.parked = nil
	s.closeTask(t, false)
	s.stage(now, h)
}

// robotsAbandoned ends a robots.txt task whose host has passed to another worker.
func (s *scheduler) robotsAbandoned(now time.Time, t *task) {
	site := t.robotsFor
	for _, waiting := range site.parked {
		s.giveBack(waiting)
	}
	site.host.parked -= len(site.parked)
	site.parked = nil
	s.unpark(now, t)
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
	if site.served && s.cfg.durable() {
		s.deferHost(now, site.host, v.err)
		return
	}
	site.down, site.downUntil, site.outage = &v, now.Add(downTime), outage{}
	site.host.failing = false
}

// noteAnswer records that t's site is alive.
func (s *scheduler) noteAnswer(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.robotsFor == nil {
		t.site.served = true
		t.site.answers++
	}
	if t.refusals > 0 {
		t.site.refusing = forNow
	}
	t.site.outage, t.host.failing = outage{}, false
}

// noteFailure records that a request sent at a time drew no real answer.
func (s *scheduler) noteFailure(t *task, sent time.Time, v verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, o := time.Now(), &t.site.outage
	if o.attempts == 0 {
		o.first, o.firstURL = now, t.url
	}
	o.manyURLs = o.manyURLs || t.url != o.firstURL
	if !sent.Before(o.latest) { // requests that were in flight together are one attempt
		o.attempts++
		o.latest = now
	}
	t.host.failing = o.manyURLs
	if o.manyURLs && o.attempts >= deadAttempts && now.Sub(o.first) >= deadAfter {
		v.err = fmt.Errorf("server given up after failing for %v: %w", now.Sub(o.first).Round(time.Second), v.err)
		s.giveUp(now, t.site, v)
	}
}
