package health

import (
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A spell is the requests that have drawn no answer since the last that did.
type spell struct {
	attempts      int // requests that were in flight together are one
	first, latest time.Time
	kind          outcome.Kind // of the latest attempt
	firstPath     string
	manyURLs      bool
	limited       bool          // the host was known to have a limit when it began
	pause         time.Duration // that followed the latest attempt
	unreached     int           // requests that did not reach the server
	standIns      int           // other callers' requests that were let through to serve as controls
	probes        int           // attempts since it was found to be down
	manyPaths     bool          // unlike manyURLs, it is not set by several requests for one path
	named         bool          // the latest attempt was told how long to wait
	redirected    bool          // and was at the end of a redirect
	err           error         // of the latest attempt
	controlAsked  time.Time     // when the latest control was
	controlFailed bool
	behindCache   bool // see [advisor.seemsCached]
}

const (
	// The pause after a refusal that names no time. It doubles through a spell.
	firstBackoff = 250 * time.Millisecond

	// One request's refusals hold up other callers for no longer than this.
	pauseForOne = time.Second

	// After so many refusals that each came alone, the next lone one causes no pause.
	manyLone = 2

	// After so many requests that do not reach it, a host gets single probes, ever further apart.
	downAfter  = 5
	firstProbe = 500 * time.Millisecond

	// A host is given up after this many attempts and this long, at more than one URL.
	lastAttempt = 6
	giveUpAfter = time.Minute

	// After so many attempts the host is closed, and not just short of a token.
	closedAfter = 3
	// A closure is an outage, not a limit, if the host had been content with the
	// pace for a while, or if it outlasts the usual window of a minute. But an
	// outage that soon comes again is a window after all.
	contentAfter, longestWindow, betweenOutages = 10 * time.Second, 62 * time.Second, 15 * time.Minute
)

// attempt adds the event to the spell. It reports false for a request that was
// already in flight at the latest attempt, and so says nothing new.
func (c *advisor) attempt() bool {
	s := &c.spell
	if s.attempts == 0 {
		if c.Sent.Before(s.latest) {
			return false
		}
		s.first, s.firstPath, s.limited = c.At, c.Path, c.heard && c.AtLimit
	}
	s.manyURLs = s.manyURLs || c.Path != s.firstPath && !c.r.Redirected || c.m.troubles == 1 && s.attempts > 0 && c.followed
	s.manyPaths = s.manyPaths || c.Path != s.firstPath
	c.Failing = s.manyURLs
	if c.Sent.Before(s.latest) {
		return false
	}
	s.attempts++
	c.Shut = s.attempts >= closedAfter
	c.heard = c.heard || c.CountsAs == outcome.Refused
	s.latest, s.kind, s.named, s.err = c.At, c.Event.Kind, c.Event.Wait > 0, c.Err
	s.controlFailed, s.redirected = s.controlFailed || c.isControl(), c.r.Redirected
	s.behindCache = s.behindCache || c.seemsCached()
	longest := giveUpAfter
	if c.waitingOut() {
		longest = c.r.Patience
	}
	if lasted := c.At.Sub(s.first); (s.manyURLs || c.waitingOut()) && s.attempts >= lastAttempt && lasted >= longest {
		c.GiveUp, c.Lasted = true, lasted
		if c.r.Crawling { // that site is given up, and the slot's other sites start afresh
			*s = spell{latest: s.latest}
			return false
		}
	}
	return true
}

func (c *advisor) pause(state State, length time.Duration) {
	c.state, c.spell.pause = state, min(length, c.maxPause)
	c.Pause = c.spell.pause
}

func doubled(first time.Duration, times int) time.Duration { return first << min(times, 20) }

// backoff is the pause after an outright refusal.
func (c *advisor) backoff() time.Duration {
	doublings := c.spell.attempts - 1
	if c.Event.Kind == outcome.Unavailable || doublings == 0 && c.lone >= manyLone && c.density < dense && !c.AtLimit {
		doublings-- // a lone 503 may be any passing fault, and so may a 429 where they always come alone
	}
	if c.Event.Wait > 0 || doublings < 0 {
		return 0
	}
	pause := max(doubled(firstBackoff, doublings), 2*c.spell.pause)
	if c.spell.attempts >= closedAfter && c.proven {
		pause = max(pause, c.silence/2) // it needed that long before, so shorter pauses would only be refused
	}
	switch lasted := c.At.Sub(c.spell.first); {
	case c.wasOutage():
		return c.probeGap(pause)
	case c.Awaited && lasted > longestWindow: // no usual window or ban is this long, so long silences will not end it
		return min(pause, lasted/8)
	}
	return pause
}

// spareOthers leaves a long back-off to the request, if no other has been refused: its URL
// may be at fault. The next caller shows which it is, and if refused too, the host pauses in full.
func (c *advisor) spareOthers() {
	alone := c.Awaited && c.followed && !c.spell.manyURLs && c.m.refusals >= c.spell.attempts
	if alone && c.Pause > pauseForOne && (c.Do == End || !c.unavailable()) {
		c.After, c.Pause = c.Pause, pauseForOne
	}
}

// unreachable takes a request that did not reach the server.
func (c *advisor) unreachable() {
	s := &c.spell
	// The last retries of a few broken pages would pass for a dead server.
	if c.m.troubles > 1 && c.r.Alone && c.lastServed != "" && !c.waitingOut() {
		c.CountsAs = outcome.Ignored
		return
	}
	isNew := c.attempt()
	if s.unreached++; s.unreached < downAfter || s.probes == 0 && !c.At.After(c.busyUntil) {
		return
	}
	if c.CountsAs = outcome.Ignored; isNew {
		c.pause(Down, c.probeGap(doubled(firstProbe, s.probes)))
		s.probes++
	}
}

// shortenSpell takes an answer that was overtaken by the spell's latest attempt. If its
// request left during the spell, the host is serving, and the attempts before do not add up.
func (c *advisor) shortenSpell() {
	s := &c.spell
	if s.attempts > 1 && !c.Sent.Before(s.first) && !s.kind.Suspect() && s.kind != outcome.Challenged {
		if c.Revived = s.probes > 0; c.state == Down {
			c.state = Healthy
		}
		*s = spell{attempts: 1, first: s.latest, latest: s.latest, kind: s.kind, limited: c.heard && c.AtLimit}
	}
}

func (c *advisor) endSpell() {
	s := c.spell
	if s.attempts == 1 && s.kind.Refusal() {
		c.lone++
	} else if s.attempts >= closedAfter {
		c.lone = 0
	}
	c.Revived = s.probes > 0
	switch {
	case s.attempts >= closedAfter && c.wasOutage():
		c.outageEnd, c.Revived = c.At, true
		c.signals[s.kind].belief = unknown
		c.retract()
	case c.wasOnePath():
		c.retract()
	case s.attempts >= closedAfter:
		c.silence = s.pause
	}
	c.spell, c.state = spell{latest: s.latest}, Healthy
}

// wasOnePath reports whether the spell was one path refused again and again, and the first other path is served.
func (c *advisor) wasOnePath() bool {
	s := &c.spell
	return c.Awaited && s.attempts >= closedAfter && s.kind.Refusal() && !s.named && !s.redirected && !s.manyPaths && c.Path != s.firstPath
}

// wasOutage reports whether the spell is better explained by an outage than by a limit.
func (c *advisor) wasOutage() bool {
	s := &c.spell
	if s.kind != outcome.Unavailable && s.kind != outcome.Dropped && s.kind != outcome.Stalled {
		return false
	}
	content := !s.limited && (c.since.After(s.first) || s.first.Sub(c.since) > contentAfter)
	return (content || s.latest.Sub(s.first) > longestWindow) && (c.outageEnd.IsZero() || s.first.Sub(c.outageEnd) > betweenOutages)
}
