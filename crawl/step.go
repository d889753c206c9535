package crawl

import (
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/web/robots"
)

// A step is what a worker asks the scheduler to do with the task that it hands
// back. The zero value asks nothing: the ledger has the task, or the crawl has stopped.
type step struct {
	move  move
	wait  time.Duration // for askAgain
	first bool          // for askAgain: ahead of the rest
	cause verdict       // for deferHost and robotsFailed
	rules *robots.Rules // for robotsRead; nil if the site has none
	key   string        // for robotsMoved

	paused bool // the slot has begun a pause that is worth saving
	hostRuling
}

type move uint8

const (
	askAgain     move = iota + 1
	deferHost         // the host has ordered too long a wait
	hostLost          // the host has passed to another worker of the job
	robotsRead        // robots.txt has its answer
	robotsFailed      // or never will
	robotsMoved       // or redirects, perhaps to another slot
	errandDone        // its page has the answer, or it was a control
	withhold          // its answer is in doubt
	awaitTarget       // another task is on its way to where it has been redirected
)

func (s *scheduler) apply(now time.Time, t *task, next step) {
	if next.paused {
		signal(s.saveSoon)
	}
	if next.siteDown != nil {
		s.giveUp(now, next.site, *next.siteDown)
	}
	defer s.heed(t, t.host, next.hostRuling) // last, so that a control goes ahead of t
	if next.move != 0 && t.verdict == awaitsTarget {
		t.verdict = nil
		t.host.chores--
	}
	switch next.move {
	case askAgain:
		if s.again(t, next.wait); next.first {
			t.host.putFirst(len(t.host.ready) - 1)
		}
	case deferHost:
		s.again(t, 0)
		s.deferHost(now, t.host, next.cause.err)
	case hostLost:
		s.abandon(now, t)
	case robotsRead:
		s.robotsRead(now, t, next.rules)
	case robotsFailed:
		s.robotsUnreachable(now, t, next.cause)
	case robotsMoved:
		s.redirectRobots(now, t, next.key)
	case withhold:
		s.withhold(t)
	case awaitTarget:
		t.host.backingOff++
		s.after(targetPoll, func(time.Time) {
			t.host.backingOff--
			s.settle(t, awaitsTarget)
		})
	case errandDone:
		s.closeTask(t, false)
	}
}

// abandon gives back t or, if it fetches robots.txt, the URLs that wait for it.
func (s *scheduler) abandon(now time.Time, t *task) {
	site := t.robotsFor
	if site == nil {
		s.giveBack(t)
		return
	}
	site.parked = slices.DeleteFunc(site.parked, func(waiting *task) bool {
		if waiting.queued() {
			site.host.parked--
			s.giveBack(waiting)
		}
		return waiting.queued()
	})
	s.unpark(now, t)
}
