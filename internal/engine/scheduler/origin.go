package scheduler

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/robots"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	// RFC 9309 lets a robots.txt be kept for a day.
	robotsLifetime = 24 * time.Hour
	// The URLs of an origin that has been given up fail without a request for this long.
	downTime = 10 * time.Minute
)

// An origin is one scheme, host and port: what a robots.txt speaks for, and what can be down.
type origin struct {
	rules      *robots.Rules
	rulesUntil time.Time    // zero until robots.txt has been read
	parked     []*task.Task // waiting for robots.txt
	fetching   *task.Task   // that robots.txt

	answered  bool // for a page, in this run or an earlier one
	down      task.Ending
	downUntil time.Time
}

// origin returns the origin of a URL.
func (h *host) origin(u string) *origin {
	name := weburl.Origin(u)
	found := h.origins[name]
	if found == nil {
		found = new(origin)
		h.origins[strings.Clone(name)] = found
	}
	return found
}

// park sets t aside until its origin's robots.txt has been read.
func (s *Scheduler) park(h *host, origin *origin, t *task.Task) {
	if origin.fetching == nil {
		u := weburl.Origin(t.URL) + "/robots.txt"
		origin.fetching = &task.Task{Kind: task.Robots, URL: u, Entry: frontier.Request{Key: h.Key, URL: u}, Detail: task.Detail{Start: t.Start}}
		s.adopt(h, origin.fetching)
	}
	origin.parked = append(origin.parked, t)
	h.parked++
	if at := s.hostOf(origin.fetching); t.Kind == task.Errand && !origin.fetching.Awaited.Swap(true) {
		s.after(0, func(now time.Time) { s.restage(now, at) }) // it may have been redirected to another slot
	}
}

// finishRobots closes a robots.txt task, and lets the tasks that waited for it go on.
// If it has failed, RFC 9309 forbids the whole origin, unless an earlier copy is at hand.
func (s *Scheduler) finishRobots(now time.Time, t *task.Task, next task.Next) {
	h := s.hosts[t.Entry.Key]
	origin := h.origin(t.Entry.URL)
	waiting := origin.parked
	h.parked -= len(waiting)
	origin.parked, origin.fetching = nil, nil
	switch {
	case next.Action == task.GiveBack:
		waiting = slices.DeleteFunc(waiting, func(parked *task.Task) bool {
			if parked.Kind == task.Queued {
				s.giveBack(h, parked)
			}
			return parked.Kind == task.Queued
		})
	case next.Action == task.Read && s.ObeyRobots:
		origin.rules, origin.rulesUntil = next.Rules, now.Add(robotsLifetime)
		s.setCrawlDelay(h)
	case next.Action == task.Read:
		origin.rulesUntil = now.Add(robotsLifetime)
	case !origin.rulesUntil.IsZero(), !s.ObeyRobots:
		origin.rulesUntil = now.Add(downTime)
	case next.Ending.Result == result.Deferred && s.Durable:
		s.deferHost(now, h, next.Ending.Err)
	case t.URL == t.Entry.URL && unreachable(next.Ending.Err):
		s.giveUp(now, h, origin, next.Ending)
	default:
		s.giveUp(now, h, origin, task.Ending{Result: next.Ending.Result, Err: fmt.Errorf("robots.txt could not be read: %w", next.Ending.Err)})
	}
	h.ready = slices.Concat(waiting, h.ready)
	if s.close(s.hostOf(t), t, false); s.Dates && len(next.Rules.Sitemaps()) > 0 {
		s.makeWay(h.Key, task.SitemapPriority)
	}
	s.stage(now, h)
}

// unreachable reports whether err says that no request can be sent, whatever its URL.
func unreachable(err error) bool {
	operation, _ := errors.AsType[*net.OpError](err)
	_, unknown := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return unknown || untrusted || operation != nil && operation.Op == "dial"
}

func (s *Scheduler) setCrawlDelay(h *host) {
	var delay time.Duration
	for _, origin := range h.origins {
		delay = max(delay, origin.rules.CrawlDelay())
	}
	if delay != h.crawlDelay {
		h.crawlDelay = delay
		s.Throttle.SetCrawlDelay(h.Key, delay)
	}
}

func (s *Scheduler) updateOrigin(now time.Time, h *host, news task.HostNews) {
	if news.Answered {
		h.origin(news.URL).answered = true
	}
	if news.OriginDown != nil {
		s.giveUp(now, h, h.origin(news.URL), *news.OriginDown)
	}
}

// giveUp fails an origin's URLs for a while. If there will be a later run, those of an origin that used to work are kept for it.
func (s *Scheduler) giveUp(now time.Time, h *host, origin *origin, ending task.Ending) {
	if origin.answered && s.Durable {
		s.deferHost(now, h, ending.Err)
		return
	}
	origin.down, origin.downUntil = ending, now.Add(downTime)
}
