package crawl

import (
	"fmt"
	"time"
)

const (
	// The slot pauses after a refusal. The URL itself waits only a little, so
	// that it is in line when the pause ends, until it looks like one that is
	// always refused.
	refusalBackoff = 250 * time.Millisecond
	quickRefusals  = 5

	// When only refused URLs are left, each further try would double the wait
	// for a few pages. They are given up after this long, and this many refusals
	// in a row or half of MaxRefusals.
	lastRefusals = 5
	lastPatience = 12 * time.Second
)

// refused asks again without using up a retry.
func (w *worker) refused(t *task) {
	w.scheduler.noteFailure(t, w.response.Started, verdict{Throttled, statusError(t.Status)})
	if !w.scheduler.noteRefusal(t) {
		w.end(t, t.refusedVerdict())
		return
	}
	wait := refusalBackoff
	if t.refusals > quickRefusals {
		wait = min(wait*time.Duration(t.refusals), 2*time.Second)
	}
	w.ledger.archive(w.exchange)
	w.scheduler.again(t, wait)
}

func (t *task) refusedVerdict() verdict {
	if t.refusals == 1 {
		return verdict{Throttled, fmt.Errorf("refused: %w", statusError(t.Status))}
	}
	return verdict{Throttled, fmt.Errorf("refused %d times: %w", t.refusals, statusError(t.Status))}
}

// noteRefusal reports whether t is worth another try.
func (s *scheduler) noteRefusal(t *task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, h, o := time.Now(), t.host, &t.site.outage
	if t.refusals++; t.refusals == 1 {
		t.firstRefused = now
		h.refused++
	}
	// A URL not yet tried goes first. Otherwise a few that are always refused
	// would take every turn, and pass for a server that is down.
	if h.failing && len(h.ready) < maxBackingOff {
		s.take(h)
	}
	nothingElse := t.robotsFor != nil || h.refused == h.open && s.frontier.Waiting(h.key) == 0
	tried := o.attempts >= lastRefusals || t.refusals >= MaxRefusals/2
	if nothingElse && tried && max(now.Sub(o.first), now.Sub(t.firstRefused)) >= lastPatience {
		o.hopeless = true
	}
	return t.refusals < MaxRefusals && !o.hopeless
}
