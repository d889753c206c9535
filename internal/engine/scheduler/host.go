package scheduler

import (
	"container/list"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/net/bandwidth"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A host takes no more from the frontier while it has this many tasks set aside, so that a backlog costs no memory.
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

// A host is the work of one slot.
type host struct {
	task.Host
	ours     bool // the frontier lets this process fetch from it
	restored bool // its saved state has been read
	unsaved  bool
	resting  *list.Element // in Scheduler.dormant
	origins  map[string]*origin
	pages    map[string]*pageCount // by host name, where there is a page limit

	ready                      []*task.Task // the first has been vetted
	held                       []*task.Task // their answers may be the start of a ban
	open                       int          // tasks, wherever they are
	working                    int          // tasks with a worker
	carried                    int          // those of them that came from the frontier
	aside                      int          // those of them that are in the browser
	leading                    int          // sitemaps that its pages wait for
	backingOff, parked, chores int
	rendered                   bool // its last page went to the browser

	control         frontier.Request // a URL that it has served
	earlierControl  string           // one that it served in an earlier run
	controlling     bool
	awaitsBandwidth bool
	assetsTaken     bool  // only pages wait in the frontier
	deferred        error // why its URLs are left for a later run
	crawlDelay      time.Duration
	records         int
}

// hostOf is safe because a host is not forgotten while it has a task open or with a worker.
func (s *Scheduler) hostOf(t *task.Task) *host { return s.hosts[t.Host.Key] }

// host returns key's host, new or woken if need be.
func (s *Scheduler) host(key string) *host {
	h := s.hosts[key]
	if h == nil {
		h = &host{origins: map[string]*origin{}}
		h.Key, h.Bandwidth = strings.Clone(key), bandwidth.New(s.HostBandwidth(key))
		s.hosts[h.Key] = h
	}
	if h.resting != nil {
		s.dormant.Remove(h.resting)
		h.resting = nil
	}
	return h
}

// stage puts h in the queue if it has a task to send, and otherwise takes it out.
// Tasks are vetted before they get a permit, so one that needs no request costs its host no turn.
func (s *Scheduler) stage(now time.Time, h *host) {
	for len(h.ready) > 0 || s.take(h) {
		urgent := s.errands > 0 && h.putFirst(slices.IndexFunc(h.ready, func(t *task.Task) bool { return t.Awaited.Load() }))
		if !urgent {
			s.preferUntried(h)
		}
		if s.vet(now, h, h.ready[0]) {
			if s.waitsForBandwidth(now, h) {
				break
			}
			in, out := s.queue, s.urgent
			if urgent {
				in, out = out, in
			}
			in.Add(now, h.Key)
			out.Remove(h.Key)
			return
		}
		shift(&h.ready)
	}
	if len(h.ready)+h.working+h.backingOff == 0 { // no further answer can cast doubt on the held ones
		for _, t := range h.held {
			s.addChore(h, t, task.Held)
		}
		h.held = nil
	}
	s.queue.Remove(h.Key)
	s.urgent.Remove(h.Key)
	if !h.ours && h.open == 0 && h.working == 0 && h.resting == nil {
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

// preferUntried keeps a few URLs that are always refused from taking every turn.
func (s *Scheduler) preferUntried(h *host) {
	if !h.ready[0].Attempts.Advice.Yield {
		return
	}
	i := slices.IndexFunc(h.ready, func(t *task.Task) bool { return !t.Attempts.Troubled() })
	if i < 0 && len(h.ready) < maxBackingOff && s.take(h) {
		i = len(h.ready) - 1
	}
	h.putFirst(i)
}

func (s *Scheduler) waitsForBandwidth(now time.Time, h *host) bool {
	if free := h.Bandwidth.FreeAt(); free.After(now) && !h.awaitsBandwidth {
		h.awaitsBandwidth = true
		s.after(free.Sub(now), func(now time.Time) {
			h.awaitsBandwidth = false
			s.restage(now, h)
		})
	}
	return h.awaitsBandwidth
}

// restage is stage for a host that may have been forgotten meanwhile.
func (s *Scheduler) restage(now time.Time, h *host) {
	if s.hosts[h.Key] == h {
		s.stage(now, h)
	}
}

func (s *Scheduler) rest(h *host) {
	delete(s.starved, h)
	h.resting = s.dormant.PushFront(h)
	if s.dormant.Len() > maxDormant {
		oldest, _ := s.dormant.Remove(s.dormant.Back()).(*host)
		delete(s.hosts, oldest.Key)
		if oldest.crawlDelay > 0 {
			s.Throttle.SetCrawlDelay(oldest.Key, 0) // lets the slot be dropped
		}
	}
}

// take moves one request from the frontier to h, if both are willing.
func (s *Scheduler) take(h *host) bool {
	switch {
	case !h.ours, h.leading > 0, h.backingOff >= maxBackingOff, h.Failing.Load() && h.backingOff >= maxBackingOffFailing,
		h.parked >= maxParked, h.chores >= maxChores, (h.aside > 0 || h.rendered) && h.carried >= maxRendering:
		return false
	case s.atPageLimit() && (!s.Scope.Assets || h.assetsTaken):
		s.starved[h] = true
		return false
	}
	entry, ok, err := s.Frontier.Take(h.Key)
	if s.Fail(err) || !ok {
		return false
	}
	t, err := task.FromEntry(entry)
	if s.Fail(err) {
		return false
	}
	if s.atPageLimit() && t.Asset == 0 {
		h.assetsTaken, s.starved[h] = true, true
		s.Fail(s.Frontier.Return(entry))
		return false
	}
	if t.Leads = s.Dates && t.Sitemap > 0; t.Leads {
		h.leading++
	}
	s.reserved++
	s.adopt(h, t)
	return true
}

func (s *Scheduler) adopt(h *host, t *task.Task) {
	t.Host = &h.Host
	h.ready = append(h.ready, t)
	h.open++
	s.open++
}

// vet reports whether t may be sent. If not, it has been put somewhere else.
func (s *Scheduler) vet(now time.Time, h *host, t *task.Task) bool {
	origin := h.origin(t.URL)
	ending, givenUp := s.GivenUp(t)
	switch {
	case t.Abandoned():
		s.end(h, t, "", nil)
	case t.Kind == task.Queued && s.Scope.Folder.Holds(t.URL):
		s.addChore(h, t, task.InFolder)
	case t.Kind == task.Queued && (!h.ours || h.deferred != nil && s.Durable):
		s.giveBack(h, t)
	case s.Narrowed && t.Kind == task.Queued && t.Hops == 0 && !t.Start && !s.Scope.Keeps([]byte(t.URL), t.Entry.Depth, t.Detail):
		s.end(h, t, "", nil)
	case h.deferred != nil:
		s.end(h, t, result.Deferred, h.deferred)
	case now.Before(origin.downUntil):
		if origin.answered && origin.down.Result == result.Broken && t.Kind == task.Queued {
			s.Tally.Shortfall(result.ShortfallDown, 1)
		}
		s.end(h, t, origin.down.Result, origin.down.Err)
	case givenUp:
		s.end(h, t, ending.Result, ending.Err)
	case t.State == task.Cleared || t.Kind == task.Robots:
		return true
	case t.Overlong:
		s.end(h, t, result.Broken, weburl.ErrTooLong)
	case s.ReadRobots && !now.Before(origin.rulesUntil):
		s.park(h, origin, t)
	case !origin.rules.Allowed(weburl.Target(weburl.WithoutRoute(t.URL))):
		s.end(h, t, result.Forbidden, result.ErrDisallowed)
	case !s.charge(h, t):
		s.Tally.Cut(result.LimitHostPages, 1)
		s.end(h, t, "", nil)
	case s.TrustDates && t.Dated != 0 && !t.DateTried:
		t.DateTried = true
		s.addChore(h, t, task.Dated)
	default:
		t.State = task.Cleared
		return true
	}
	return false
}

// end has a worker finish t without a request.
func (s *Scheduler) end(h *host, t *task.Task, r result.Result, err error) {
	t.Ending = task.Ending{Result: r, Err: err}
	s.addChore(h, t, task.Ended)
}

func (s *Scheduler) addChore(h *host, t *task.Task, state task.State) {
	t.State = state
	h.chores++
	s.chores = append(s.chores, t)
}

// deferHost leaves a host's URLs for a later run.
func (s *Scheduler) deferHost(now time.Time, h *host, cause error) {
	if h.deferred == nil {
		h.deferred = fmt.Errorf("deferred: %w", cause)
		if s.Durable {
			s.left.Causes[h.Key] = h.deferred
			s.Fail(s.Frontier.Defer(h.Key))
		}
		s.markUnsaved(h)
	}
	s.stage(now, h)
}

// Backlog returns how many tasks a slot has open, how many URLs wait behind them, and whether it could send a control.
func (s *Scheduler) Backlog(key string) (open, waiting int, hasControl bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[key]
	return h.open, s.Frontier.Waiting(key), h.control.URL != ""
}

// ServedEarlier reports whether t's origin has answered before, with something to test it by:
// robots.txt, if t is that, and else a page of an earlier run that may still be requested.
func (s *Scheduler) ServedEarlier(t *task.Task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, name := s.hostOf(t), weburl.Origin(t.URL)
	origin, u := h.origins[name], h.earlierControl
	switch {
	case origin == nil || !origin.answered:
		return false
	case t.Kind == task.Robots:
		return true
	}
	return u != "" && weburl.Origin(u) == name && s.Scope.Contains([]byte(u)) && origin.rules.Allowed(weburl.Target(weburl.WithoutRoute(u)))
}

// StillOurs reports whether the job has left t's host to this process. An errand goes to
// any host, for a page that is ours. It is asked just before each request, and takes no lock.
func (s *Scheduler) StillOurs(t *task.Task) bool {
	return !s.Shared || t.Kind == task.Control || t.Awaited.Load() || s.Frontier.Holds(t.Entry.Key)
}
