package health

import (
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

const (
	// Callers sit out a restart, and are turned away once a host has been down this long.
	// One that refuses everything is given the longest usual window.
	callersPatience = 10 * time.Second
	// What the last probe found is not relied on so long after the next was due.
	staleAfter = time.Minute
	// A control is sent again after so long, as the host may have been on its way down.
	betweenControls = giveUpAfter / 3
)

const robotsPath = "/robots.txt"

// An Outage is a spell so long that callers should not wait for its end.
type Outage struct {
	Refusing bool // the host answers, but only with refusals that name no time
	Since    time.Time
	Err      error // of the latest probe, if it drew no response
}

// Outage returns the outage that a request for path would meet at now.
func (h *Host) Outage(path string, now time.Time) (Outage, bool) {
	if h.trouble == nil || !h.unavailable() {
		return Outage{}, false
	}
	s := &h.spell
	if !s.manyPaths && path != "" && s.firstPath != "" && path != s.firstPath || now.Sub(s.latest) > s.pause+staleAfter {
		return Outage{}, false
	}
	return Outage{Refusing: h.state != Down, Since: s.first, Err: s.err}, true
}

func (t *trouble) unavailable() bool {
	s := &t.spell
	switch {
	case s.attempts < closedAfter:
		return false
	case t.state == Down:
		return s.latest.Sub(s.first) >= callersPatience
	}
	return t.state == Limited && !s.named && !s.kind.Suspect() && s.latest.Sub(s.first) > longestWindow
}

// Closed reports whether the host's next request is a probe, which any request can be.
func (h *Host) Closed() bool {
	return h.trouble != nil && (h.state == Down || h.spell.attempts >= closedAfter && h.spell.kind.Refusal())
}

// probeGap shortens the pause before the next probe for those who need to see the host come back.
func (c *advisor) probeGap(doubling time.Duration) time.Duration {
	switch lasted := c.At.Sub(c.spell.first); {
	case c.Awaited:
		return min(doubling, max(2*time.Second, lasted/30))
	case c.waitingOut():
		return min(doubling, max(8*time.Second, lasted/4), max(c.r.Patience-lasted, firstProbe))
	}
	return doubling
}

// mayBeOutage reports whether the asker would wait if the whole host answered as it has now.
func (c *advisor) mayBeOutage() bool {
	k := c.Event.Kind
	return c.r.Patience > 0 && (c.lastServed != "" || c.r.ServedEarlier) &&
		(k == outcome.Unreachable || k == outcome.Unavailable || k == outcome.Dropped || k == outcome.Stalled || k == outcome.Refused && !c.Declined)
}

func (c *advisor) waitingOut() bool {
	return (c.spell.controlFailed || c.spell.behindCache) && c.mayBeOutage()
}

// seemsCached reports whether a host is down although its control is served: all else has failed for as long as would
// end the site. A cache answers for its server with an error or not at all, so dropped connections are the URLs' own.
func (c *advisor) seemsCached() bool {
	s := &c.spell
	return s.manyURLs && !s.controlFailed && !s.controlAsked.IsZero() && c.At.Sub(s.first) >= giveUpAfter && c.Event.Kind != outcome.Dropped
}

// waitOut keeps a crawl's URL for after an outage. Only a control can tell an outage from
// URLs that are broken. failures is how many retries the URL had used before this attempt.
func (c *advisor) waitOut(failures int) {
	s, m := &c.spell, c.m
	canAsk := (c.r.CanControl || c.r.ServedEarlier && c.Path != robotsPath) && !c.r.Control
	switch {
	case !c.mayBeOutage() || c.GiveUp:
	case c.waitingOut():
		m.failures, m.refusals = failures, min(m.refusals, lastRefusals)
		c.Do, c.Hopeless = Again, false
		c.Control = c.Control || canAsk && !s.behindCache && c.r.Alone && !c.Event.Kind.Suspect() // the URLs that are left may be broken as well
	case canAsk && c.At.Sub(s.controlAsked) >= betweenControls &&
		(s.attempts >= closedAfter || s.attempts > 0 && m.troubles > 1 && m.passedOver == 0):
		s.controlAsked, c.Control = c.At, true
	}
}

// isControl reports whether the request's failure shows that the fault is the host's. No page
// may be sent before robots.txt has been read, so a repeat of that stands in for one.
func (c *advisor) isControl() bool {
	return c.r.Control || c.r.ServedEarlier && c.Path == robotsPath && c.m.troubles > 1
}

// servesOnlyControl reports whether an answer is that of a control that waitOut has asked for. It does not
// end the spell: a cache may serve one page while all the others fail.
func (c *advisor) servesOnlyControl() bool {
	settlesTrial := slices.ContainsFunc(c.signals[:], func(s signal) bool { return s.rested })
	return c.r.Control && !c.spell.controlAsked.IsZero() && !c.spell.controlFailed && !settlesTrial
}
