package crawl

import (
	"cmp"
	"container/list"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A host takes no more from the frontier while it has this many tasks set
// aside, so that a backlog costs no memory.
const (
	maxBackingOff        = 256
	maxBackingOffFailing = 8 // an outage should use up few URLs' retries
	maxParked            = 16
	maxChores            = 16
)

// maxRendering is how many of a host's pages may be in a browser, or on their way
// to it, before it takes no more. That leaves some tabs to other hosts, and spares
// the server a burst of requests for pages that would only wait.
const maxRendering = 4

// maxDormant is how many hosts without work keep their robots.txt.
const maxDormant = 5000

// A host is the work of one slot. The scheduler's lock guards it.
type host struct {
	key       string
	held      bool // the frontier lets this process fetch from it
	restored  bool
	unsaved   bool
	resting   *list.Element // in scheduler.dormant
	sites     map[string]*site
	budgets   map[string]*pageBudget // by host name, where there is a page limit
	bandwidth *bandwidth.Limit

	ready                      []*task      // the first has been vetted
	open                       int          // tasks, wherever they are
	working                    int          // tasks with a worker
	inFlight                   atomic.Int32 // those of them with a permit, which a worker releases without the lock
	backingOff, parked, chores int
	carried                    int  // URLs of the frontier with a worker
	aside                      int  // those of them that are open, and wait for errands
	rendered                   bool // the last of them was
	hostStanding
	doubts
	throttledByBandwidth bool
	assetsTaken          bool  // only pages wait in the frontier
	deferred             error // why its URLs are left for a later run
	crawlDelay           time.Duration
	records              int
}

func (s *scheduler) host(key string) *host {
	h := s.hosts[key]
	if h == nil {
		rate := cmp.Or(s.cfg.Hosts[key].MaxBandwidth, s.cfg.MaxHostBandwidth)
		h = &host{key: strings.Clone(key), sites: map[string]*site{}, bandwidth: bandwidth.New(rate)}
		s.hosts[h.key] = h
	}
	if h.resting != nil {
		s.dormant.Remove(h.resting)
		h.resting = nil
	}
	return h
}

// stage puts h in the queue if it has a task to send, and otherwise takes it
// out. Tasks are vetted before they get a permit, so one that needs no request
// costs its host no turn.
func (s *scheduler) stage(now time.Time, h *host) {
	for len(h.ready) > 0 || s.take(h) {
		urgent := s.errands > 0 && h.putFirst(slices.IndexFunc(h.ready, (*task).urgent))
		if !urgent {
			s.preferUntried(h)
		}
		if s.vet(now, h.ready[0]) {
			if s.waitsForBandwidth(now, h) {
				break
			}
			in, out := s.queue, s.urgent
			if urgent {
				in, out = out, in
			}
			in.Add(now, h.key)
			out.Remove(h.key)
			return
		}
		shift(&h.ready)
	}
	s.letStand(h)
	s.queue.Remove(h.key)
	s.urgent.Remove(h.key)
	if !h.held && h.open == 0 && h.working == 0 && h.resting == nil {
		s.rest(h)
	}
}

// putFirst moves the ready task at i to the front, and reports whether there is one.
func (h *host) putFirst(i int) bool {
	if i > 0 {
		t := h.ready[i]
		copy(h.ready[1:], h.ready[:i])
		h.ready[0] = t
	}
	return i >= 0
}

// preferUntried puts a URL that has not been in trouble before one that is to yield.
func (s *scheduler) preferUntried(h *host) {
	if !h.ready[0].attempts.Advice.Yield {
		return
	}
	i := slices.IndexFunc(h.ready, func(t *task) bool { return !t.attempts.Troubled() })
	if i < 0 && len(h.ready) < maxBackingOff && s.take(h) {
		i = len(h.ready) - 1
	}
	h.putFirst(i)
}

func (s *scheduler) waitsForBandwidth(now time.Time, h *host) bool {
	if free := h.bandwidth.FreeAt(); free.After(now) && !h.throttledByBandwidth {
		h.throttledByBandwidth = true
		s.after(free.Sub(now), func(now time.Time) {
			h.throttledByBandwidth = false
			s.restage(now, h)
		})
	}
	return h.throttledByBandwidth
}

// restage is stage for a host that may have been forgotten meanwhile.
func (s *scheduler) restage(now time.Time, h *host) {
	if s.hosts[h.key] == h {
		s.stage(now, h)
	}
}

func (s *scheduler) rest(h *host) {
	delete(s.starved, h)
	h.resting = s.dormant.PushFront(h)
	if s.dormant.Len() > maxDormant {
		oldest, _ := s.dormant.Remove(s.dormant.Back()).(*host)
		delete(s.hosts, oldest.key)
		if oldest.crawlDelay > 0 {
			s.cfg.Throttle.SetCrawlDelay(oldest.key, 0) // lets the slot be dropped
		}
	}
}

// take moves one request from the frontier to h, if both are willing.
func (s *scheduler) take(h *host) bool {
	switch {
	case !h.held, h.backingOff >= maxBackingOff, h.failing.Load() && h.backingOff >= maxBackingOffFailing,
		h.parked >= maxParked, h.chores >= maxChores, (h.aside > 0 || h.rendered) && h.carried >= maxRendering:
		return false
	case s.budgetSpent() && !s.takesOnlyAssets(h):
		s.starved[h] = true
		return false
	}
	entry, ok, err := s.frontier.Take(h.key)
	if s.fail(err) || !ok {
		return false
	}
	t, err := newTask(entry)
	if s.fail(err) {
		return false
	}
	if s.budgetSpent() && t.Asset == 0 {
		h.assetsTaken, s.starved[h] = true, true
		s.fail(s.frontier.Return(entry))
		return false
	}
	s.reserved++
	s.adopt(h, t)
	return true
}

func (s *scheduler) adopt(h *host, t *task) {
	t.host = h
	h.ready = append(h.ready, t)
	h.open++
	s.open++
}

// vet reports whether t may be sent. If not, it has been put somewhere else.
func (s *scheduler) vet(now time.Time, t *task) bool {
	h := t.host
	if t.site == nil {
		t.site = h.site(weburl.Origin(t.url))
	}
	switch {
	case t.errand != nil && t.errand.abandoned():
		s.settle(t, dropped)
	case t.queued() && s.inFolder(t.url):
		s.settle(t, fromFolder)
	case t.queued() && (!h.held || h.deferred != nil && s.cfg.durable()):
		s.giveBack(t)
	case h.deferred != nil:
		s.settle(t, &verdict{Deferred, h.deferred})
	case now.Before(t.site.downUntil):
		s.settle(t, t.site.down)
	case t.vetted && s.judge.hasGivenUp(t):
		s.settle(t, new(t.refusedVerdict()))
	case t.vetted || t.robotsFor != nil:
		return true
	case t.Overlong:
		s.settle(t, &verdict{Broken, weburl.ErrTooLong})
	case (!s.cfg.IgnoreRobots || s.cfg.Sitemaps) && !now.Before(t.site.rulesUntil):
		s.park(t)
	case !t.site.rules.Allowed(weburl.Target(weburl.WithoutRoute(t.url))):
		s.settle(t, &verdict{Forbidden, ErrDisallowed})
	case !s.charge(t):
		s.tally.cut(LimitHostPages, 1)
		s.settle(t, dropped)
	default:
		t.vetted = true
		return true
	}
	return false
}

// dropped ends a task without a record.
var dropped = new(verdict)

func (s *scheduler) settle(t *task, v *verdict) {
	t.verdict = v
	t.host.chores++
	s.chores = append(s.chores, t)
}

// giveBack returns an unfinished task to the frontier.
func (s *scheduler) giveBack(t *task) {
	if t.Status != 0 && t.host.deferred != nil {
		s.left.lastStatus[t.entry.URL] = t.Status
	}
	s.fail(s.frontier.Return(t.entry))
	s.closeTask(t, false)
}

// closeTask forgets t. isPage says that it counts against the page budgets.
func (s *scheduler) closeTask(t *task, isPage bool) {
	t.host.open--
	s.judge.forget(t)
	if t.errand != nil {
		s.errands--
	}
	if t.verdict != nil {
		t.host.chores--
	}
	if s.open--; s.open == 0 {
		signal(s.drained)
		signal(s.saveSoon) // which lets idle keys go, and others in
	}
	if !t.queued() {
		return
	}
	s.reserved--
	if isPage {
		s.pages++
	}
	if t.budget != nil && isPage {
		t.budget.finished++
	} else if t.budget != nil {
		t.budget.charged--
	}
}

// finished closes a task whose result has been written.
func (s *scheduler) finished(t *task, r *result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.record != nil {
		t.host.records++
	}
	s.closeTask(t, !t.entry.NotPage)
	s.markUnsaved(t.host)
	for i := range r.found {
		if found := &r.found[i]; found.Priority > 0 {
			s.yield(time.Now(), found.Key, found.Priority)
		}
	}
}

// again sends t once more, after a wait.
func (s *scheduler) again(t *task, wait time.Duration) {
	h := t.host
	if wait == 0 {
		h.ready = append(h.ready, t)
		return
	}
	h.backingOff++
	s.after(wait, func(now time.Time) {
		h.backingOff--
		h.ready = append(h.ready, t)
		s.stage(now, h)
	})
}

// yield gives back a task that was staged before a more urgent request came.
func (s *scheduler) yield(now time.Time, key string, priority int) {
	h := s.hosts[key]
	if h == nil {
		return
	}
	if h.assetsTaken = false; h.resting != nil {
		return
	}
	h.ready = slices.DeleteFunc(h.ready, func(t *task) bool {
		untouched := t.queued() && t.Status == 0 && !t.attempts.Troubled()
		if untouched && t.entry.Priority < priority {
			s.giveBack(t)
			return true
		}
		return false
	})
	s.stage(now, h)
}

// deferHost leaves a host's URLs for a later run.
func (s *scheduler) deferHost(now time.Time, h *host, cause error) {
	if h.deferred == nil {
		h.deferred = fmt.Errorf("deferred: %w", cause)
		if s.cfg.durable() {
			s.left.causes[h.key] = h.deferred
			s.fail(s.frontier.Defer(h.key))
		}
		s.markUnsaved(h)
	}
	s.stage(now, h)
}
