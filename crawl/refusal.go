package crawl

import (
	"fmt"
	"slices"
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

	// A URL passed over this often is refused for its own sake.
	ownRefusals = 2
)

// refusing is what a site's refusals have turned out to mean.
type refusing uint8

const (
	unproven  refusing = iota
	forNow             // a refused URL was served later, as under a rate limit
	somePages          // none ever was, though other URLs are
)

// isNews reports whether the policy should hear that t has been refused, or has failed.
func (s *scheduler) isNews(t *task, refused bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused {
		// A second refusal of one URL may be that URL's own. If it is not, others will say so.
		return t.refusals == 0 && t.site.refusing != somePages
	}
	// The last retries of a few broken pages would pass for a dead server.
	return t.failures == 0 || !t.site.served || s.frontier.Waiting(t.host.key) > 0
}

// judgeRefusal takes back a rate limit that was learned from pages that are always refused.
func (s *scheduler) judgeRefusal(now time.Time, t *task) {
	if t.refusals > 1 && t.site.answers > t.answersBefore {
		t.passedOver++
	}
	t.answersBefore = t.site.answers
	if t.passedOver < ownRefusals || t.site.refusing != unproven {
		return
	}
	t.site.refusing = somePages
	if state, _ := s.cfg.Throttle.Save(t.host.key); state.Limit > 0 {
		state.Limit, state.Delay = 0, min(state.Delay, refusalBackoff)
		s.cfg.Throttle.Restore(now, t.host.key, state)
	}
}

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
	s.judgeRefusal(now, t)
	nothingElse := t.robotsFor != nil || h.refused == h.open && s.frontier.Waiting(h.key) == 0
	tried := o.attempts >= lastRefusals || t.refusals >= MaxRefusals/2
	if nothingElse && tried && max(now.Sub(o.first), now.Sub(t.firstRefused)) >= lastPatience {
		o.hopeless = true
	}
	return t.refusals < MaxRefusals && !o.hopeless
}

// preferUntried puts a URL that has not been refused before one that has been
// refused again, if h is failing or that one looks always refused. Otherwise a
// few of those would take every turn, and pass for a server that is down.
func (s *scheduler) preferUntried(h *host) {
	next := h.ready[0]
	if next.refusals < 2 || !h.failing && (next.passedOver == 0 || next.site == nil || next.site.refusing != somePages) {
		return
	}
	i := slices.IndexFunc(h.ready, func(t *task) bool { return t.refusals == 0 })
	if i < 0 && len(h.ready) < maxBackingOff && s.take(h) {
		i = len(h.ready) - 1
	}
	if i > 0 {
		untried := h.ready[i]
		copy(h.ready[1:], h.ready[:i])
		h.ready[0] = untried
	}
}
