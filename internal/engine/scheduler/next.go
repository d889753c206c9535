package scheduler

import (
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

const (
	// maxHeld bounds a host's held answers. Past it the oldest stands: a dozen later ones have been tested since.
	maxHeld = 128
	// targetPoll is how long a task waits before it looks again at where it was redirected to.
	targetPoll = 100 * time.Millisecond
)

// takeBack frees t's worker, and does with t what comes next.
func (s *Scheduler) takeBack(now time.Time, t *task.Task, hadTurn bool, next task.Next) {
	h := s.hostOf(t)
	s.busy--
	if h.working--; t.Kind == task.Queued {
		h.carried--
		h.rendered = t.Rendered || h.rendered && next.Action != task.Done // one that is not finished says nothing
	}
	if hadTurn {
		s.markUnsaved(h)
		s.wake(now, h.Key)
	} else {
		h.chores--
		t.State = task.New
	}
	s.updateOrigin(now, h, next.Host)
	s.apply(now, h, t, next)
	s.updateHost(h, t, next.Host) // last, so that a control goes ahead of t
	s.applyChanges(now)
	s.stage(now, h)
}

func (s *Scheduler) apply(now time.Time, h *host, t *task.Task, next task.Next) {
	switch next.Action {
	case task.Done:
	case task.Read, task.End: // never a queued task, which the worker has had written
		if t.Kind == task.Robots {
			s.finishRobots(now, t, next)
		} else {
			s.close(h, t, false)
		}
	case task.Again:
		if next.Wait == 0 {
			h.ready = append(h.ready, t)
		} else {
			s.backOff(h, next.Wait, func() { h.ready = append(h.ready, t) })
		}
		if next.First {
			h.putFirst(len(h.ready) - 1)
		}
	case task.Move: // only robots.txt: a queued task moves through the frontier
		s.close(h, t, false)
		to := s.host(next.Key)
		s.adopt(to, t)
		s.stage(now, to)
	case task.Hold:
		if h.held = append(h.held, t); len(h.held) > maxHeld {
			s.addChore(h, shift(&h.held), task.Held)
		}
	case task.AwaitTarget:
		s.backOff(h, targetPoll, func() { s.addChore(h, t, task.AwaitingTarget) })
	case task.Defer:
		h.ready = append(h.ready, t)
		s.deferHost(now, h, next.Ending.Err)
	case task.GiveBack:
		if t.Kind == task.Robots {
			s.finishRobots(now, t, next)
		} else {
			s.giveBack(h, t)
		}
	}
}

func (s *Scheduler) backOff(h *host, wait time.Duration, then func()) {
	h.backingOff++
	s.after(wait, func(now time.Time) {
		h.backingOff--
		then()
		s.stage(now, h)
	})
}

func (s *Scheduler) updateHost(h *host, t *task.Task, news task.HostNews) {
	if news.Paused {
		signal(s.SaveSoon)
	}
	if news.Served {
		h.control = frontier.Request{URL: news.URL, Referrer: news.Referrer}
	}
	if t.Kind == task.Control {
		h.controlling = false
	}
	if news.Release {
		h.ready, h.held = append(h.ready, h.held...), nil
	}
	control := h.control
	if control.URL == "" {
		control.URL = h.earlierControl
	}
	if news.SendControl && news.OriginDown == nil && !h.controlling && control.URL != "" {
		h.controlling = true
		s.adopt(h, &task.Task{Kind: task.Control, State: task.Cleared, URL: control.URL, Entry: control})
		h.putFirst(len(h.ready) - 1)
	}
}

// giveBack returns an unfinished task to the frontier.
func (s *Scheduler) giveBack(h *host, t *task.Task) {
	if t.Status != 0 && h.deferred != nil {
		s.left.LastStatus[t.Entry.URL] = t.Status
	}
	s.Fail(s.Frontier.Return(t.Entry))
	s.close(h, t, false)
}

// close forgets t. isPage says that it counts against the page limits.
func (s *Scheduler) close(h *host, t *task.Task, isPage bool) {
	if h.open--; t.Leads {
		h.leading--
	}
	s.Closed(t)
	if s.open--; s.open == 0 {
		signal(s.drained)
		if !s.Frontier.Ready(h.Key) { // a checkpoint lets idle keys go and others in, but a list need not have one for each page
			signal(s.SaveSoon)
		}
	}
	switch t.Kind {
	case task.Errand:
		s.errands--
	case task.Queued:
		s.release(h, t, isPage)
	}
}

// Finished closes a queued task whose output has been written, with the URLs that it has found.
func (s *Scheduler) Finished(t *task.Task, hasRecord bool, found []frontier.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hostOf(t)
	if hasRecord {
		h.records++
	}
	s.close(h, t, !t.Entry.NotPage)
	s.markUnsaved(h)
	for i := range found {
		if found[i].Priority > 0 {
			s.makeWay(found[i].Key, found[i].Priority)
		}
	}
}

// makeWay gives back the tasks that were taken before a more urgent request came.
func (s *Scheduler) makeWay(key string, priority int) {
	h := s.hosts[key]
	if h == nil {
		return
	}
	if h.assetsTaken = false; h.resting != nil {
		return
	}
	h.ready = slices.DeleteFunc(h.ready, func(t *task.Task) bool {
		yields := t.Kind == task.Queued && t.Status == 0 && !t.Attempts.Troubled() && t.Entry.Priority < priority
		if yields {
			s.giveBack(h, t)
		}
		return yields
	})
	s.stage(time.Now(), h)
}

// StandAside lends page's worker to errands while open runs, so that they can
// leave even if every worker has a page in the browser.
func (s *Scheduler) StandAside(page *task.Task, open func()) {
	count := func(by int) {
		s.change(func(now time.Time) {
			h := s.hostOf(page)
			s.aside, h.aside = s.aside+by, h.aside+by
			h.rendered = h.rendered || page.Rendered // now, as its links are queued before its worker is back
			s.wake(now, h.Key)
		})
	}
	count(1)
	defer count(-1)
	open()
}

// RunErrand sends t ahead of new pages, and returns when it is done or abandoned.
func (s *Scheduler) RunErrand(t *task.Task) {
	var h *host
	key := s.Keys.Of(t.URL)
	t.Awaited.Store(true)
	s.change(func(now time.Time) {
		h = s.host(key)
		s.adopt(h, t)
		s.errands++
		s.stage(now, h)
	})
	select {
	case <-t.Waiter.Done:
	case <-t.Waiter.Ctx.Done():
		s.change(func(now time.Time) { s.restage(now, h) }) // which drops it, however long its host is paused
	}
}
