package health

import (
	"slices"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// A signal is what has been found out about one suspect kind, or about challenges.
//
// A lone one is asked again after a rest. When they come densely, the whole host
// rests first. If the URL is then served, the signal is this host's refusal. If it
// is not, while a URL that used to be served still is, the signal is the URL's own.
type signal struct {
	belief    belief
	everLimit bool // it has proved to be a limit at some time
	seen      int  // URLs that have drawn it while it was not taken for a refusal
	rested    bool // a URL has drawn it again after the host's rest, and a control is awaited
	ownRun    int  // the longest run of URLs that drew it for their own sake
}

type belief uint8

const (
	unknown belief = iota
	onTrial        // taken for a refusal, until an experiment shows what it is
	aLimit         // taken for a refusal
	theURLs        // taken at face value, with a sample asked again
	lasting        // taken at face value, as waiting has not helped
)

const (
	// rest lets a limit of one request a second, the strictest that is common, admit the next.
	rest = 1500 * time.Millisecond
	// A caller who waits for a response is not kept much longer than this, and only once.
	patience = 55 * time.Second
	// Where the signal is the URLs' own, one in so many is still asked again, and
	// so many in a row call for a control.
	sampled, longRun = 8, 8
	// With no control, a run must be this many times as long as one that proved to be the URLs' own.
	beyondOwnRun = 3
	// After a trial's first rest, the requests of so many other callers stand in for a control.
	standIns, standInTime = 3, 500 * time.Millisecond
	// So many in a row are worth a trial, even if all are in one folder.
	largestArea = 64
	// A URL is not held again after so many attempts.
	lastDoubt = 6
)

// suspect takes a suspect or a challenge, as a refusal or at face value, by what is believed of its kind.
func (c *advisor) suspect(s *signal) {
	kind, m := c.Event.Kind, c.m
	if c.r.Hasty && kind == outcome.Challenged && c.lastServed == "" {
		c.accept()
		return
	}
	if m.doubted = kind; c.unbroken == 0 {
		c.runBegan = c.Path
	}
	if c.r.Crawling || !c.overtaken() { // repeats that fall due together are no run, if others were served since
		c.unbroken++
	}
	if m.troubles == 1 || kind == outcome.Stalled { // stalled requests are so slow that their repeats must count too
		c.density++
	}
	if s.belief == lasting && c.state != Blocked && c.spell.attempts == 0 {
		s.belief = theURLs // the host has answered since
	}
	if s.belief == theURLs && (kind == outcome.Dropped || kind == outcome.Stalled) && c.unbroken == 1 && c.density <= 1 {
		s.belief = unknown // an earlier finding does not carry over, as no sample of these is repeated
	}
	switch {
	case c.r.Control:
		c.uphold(s) // it was served before, so this is not about the URL
	case c.worthTrial(s) && c.mayBeLimit():
		s.belief = onTrial
		c.Release = true
	}
	if s.belief == onTrial || s.belief == aLimit {
		c.asRefusal(s)
	} else {
		c.asOwn(s)
	}
}

// overtaken reports whether a request that left after this URL was first turned away has been answered.
func (c *advisor) overtaken() bool { return c.m.troubles > 1 && !c.answeredFrom.Before(c.m.first) }

func (c *advisor) worthTrial(s *signal) bool {
	if s.belief == theURLs {
		// A bucket lets some through, so its refusals make no run.
		return !c.r.CanControl && (c.unbroken >= max(longRun, beyondOwnRun*s.ownRun) || s.everLimit && c.density >= longRun)
	}
	return s.belief == unknown && (c.density >= dense || c.Event.Kind == outcome.Challenged)
}

// mayBeLimit is false of a 403 from a host that has never served us. Where no control
// can tell, it is also false of a few in one part of the site, while another was being served.
func (c *advisor) mayBeLimit() bool {
	if c.Event.Kind == outcome.Challenged || c.r.CanControl {
		return true
	}
	here := section(c.Path)
	closedArea := here != section(c.lastServed) && here == section(c.runBegan) && c.unbroken < largestArea
	return c.lastServed != "" && (c.Event.Kind != outcome.Forbidden || !closedArea)
}

// section is a path's top folder.
func section(path string) string {
	if top, _, nested := strings.Cut(strings.TrimPrefix(path, "/"), "/"); nested {
		return top
	}
	return ""
}

// uphold finds that the signal is how this host refuses.
func (c *advisor) uphold(s *signal) {
	c.Release = s.belief != aLimit
	*s = signal{belief: aLimit, everLimit: true}
}

// acquit finds that the signal is no limit, and ends any pause for it.
func (c *advisor) acquit(s *signal, b belief) {
	if s.belief == onTrial || s.belief == aLimit {
		c.retract()
		c.spell, c.state = spell{latest: c.spell.latest}, Healthy
	}
	if !s.everLimit {
		s.ownRun = max(s.ownRun, c.unbroken)
	}
	s.belief, s.rested, c.density, c.unbroken = b, false, 0, 0
}

func (c *advisor) controlServed() {
	for i := range c.signals {
		if s := &c.signals[i]; s.rested {
			c.acquit(s, theURLs)
		}
	}
}

// asRefusal takes the signal for a refusal, and runs the trial that may show otherwise.
func (c *advisor) asRefusal(s *signal) {
	m, a, spell := c.m, &c.Advice, &c.spell
	isNew, repeat := !c.Sent.Before(spell.latest), m.troubles > 1
	switch {
	case !isNew:
	case c.lastServed == "" && !c.mayBeOutage() && spell.attempts+1 >= closedAfter:
		// With nothing ever served, it is the whole site that turns us away.
		a.GiveUp, a.Lasted = spell.manyURLs, c.At.Sub(spell.first)
		fallthrough
	case repeat && c.isOwn(s):
		c.acquit(s, theURLs)
		c.accept()
		return
	}
	if !c.r.Crawling && spell.attempts > 0 && c.At.Sub(spell.first) >= patience-rest {
		c.acquit(s, lasting)
		c.state = Blocked
		c.accept()
		return
	}
	m.refusals++
	c.CountsAs, a.Refused, a.Do = outcome.Refused, true, Again
	if m.refusals >= c.r.MaxRefusals {
		a.Do = End
	}
	// The experiment is on one URL, which must be the first to go after each rest.
	a.First, a.Yield = isNew && c.r.CanControl, repeat && !c.r.CanControl && c.r.Crawling
	if a.First && repeat && spell.pause >= min(rest, c.maxPause) && !s.rested {
		s.rested, a.Control, c.CountsAs = true, true, outcome.Ignored // the control follows at once
		return
	}
	switch {
	case isNew && spell.attempts == 0 && c.overtaken():
		a.First = true
	case s.belief == onTrial && !c.r.Crawling:
		// After the rest a few other callers go first, to serve as controls. This request
		// follows them closely, since only its own repeat can end the trial.
		a.First, a.After = true, rest+standInTime
		if isNew && spell.attempts == 1 && m.troubles <= 2 && spell.standIns < standIns {
			spell.standIns++
			c.CountsAs = outcome.Ignored
			return
		}
	case c.Crowded && !c.r.Crawling:
		// Only its repeat can show that the pace was cut for nothing, so that must not wait out the whole queue.
		a.First, a.After = true, rest+standInTime
	}
	if m.passedOver > 0 && !spell.manyURLs && !c.r.Crawling {
		c.CountsAs = outcome.Ignored
	}
	if c.attempt() {
		state := Limited
		if s.rested = false; s.belief == onTrial {
			state = Testing
		}
		c.pause(state, c.nextSilence(s))
	}
}

// isOwn reports whether, with no control to tell, a URL that has been asked again
// is turned away for its own sake.
func (c *advisor) isOwn(s *signal) bool {
	switch m := c.m; {
	case c.r.CanControl:
		return false
	case c.overtaken() && c.spell.attempts > 0 && c.spell.pause >= min(rest, c.maxPause):
		return s.belief == onTrial || c.spell.pause >= min(c.silence, c.maxPause) || m.passedOver >= ownRefusals
	}
	// There is no other URL to compare with. It is the URL's own if two rests have not helped,
	// the last as long as any that has reopened the host before.
	alone := !c.spell.manyURLs && (s.belief == aLimit || c.Event.Kind == outcome.Challenged)
	return alone && c.spell.attempts >= 2 && c.spell.pause >= min(c.silence, c.maxPause)
}

// Some bans start afresh with each request, so these grow faster than a back-off, and
// each outlasts a usual length of ban: 1 s, 3 s, 10 s, 30 s, a minute, five.
var silences = [...]time.Duration{rest, 4 * time.Second, 11 * time.Second, 32 * time.Second, 65 * time.Second, 5*time.Minute + 10*time.Second}

// nextSilence is the pause after a signal that is taken for a refusal.
func (c *advisor) nextSilence(s *signal) time.Duration {
	spell := &c.spell
	longer, _ := slices.BinarySearch(silences[:], spell.pause+1)
	length := silences[min(longer, len(silences)-1)]
	switch {
	case spell.attempts == 1 && c.overtaken() && !c.r.CanControl: // a full rest, to see if it is the URL's own
	case spell.attempts == 1 && s.belief == aLimit && (c.Event.Kind == outcome.Dropped || c.Event.Kind == outcome.Stalled):
		length = 0 // a lone one may be any passing fault
	case spell.attempts == 1 && s.belief == aLimit:
		length = firstBackoff
	case spell.attempts >= closedAfter:
		length = max(length, c.silence)
	}
	if !c.r.Crawling {
		length = min(length, spell.first.Add(patience).Sub(c.At))
	}
	return length
}

// asOwn takes the signal at face value, but for the repeats that would show otherwise.
func (c *advisor) asOwn(s *signal) {
	kind, m, a := c.Event.Kind, c.m, &c.Advice
	if kind == outcome.Dropped || kind == outcome.Stalled {
		c.faceValue()
		if m.troubles == 1 && !c.r.Crawling && a.Do == Accept && s.belief != lasting && c.lastServed != "" {
			a.Do, a.After = Again, rest
		}
		return
	}
	c.accept()
	switch {
	case s.belief == lasting, m.troubles >= lastDoubt:
	case m.troubles == 1:
		a.Do, a.After, a.First = Again, rest, !c.r.Crawling && (s.belief != unknown || c.density < 2)
		if s.seen++; c.r.CanControl && !c.r.Alone && !s.everLimit && s.seen%sampled != 1 {
			a.Do, a.After = Hold, 0
		}
	case c.r.CanControl:
		// It may have met a limit twice by chance, so its answer is held back too.
		a.Do, a.Control = Hold, m.passedOver == 0 && c.r.Alone
		if m.passedOver > 0 {
			s.belief = theURLs
		}
	case s.everLimit && c.density >= dense: // it may have met the limit twice
		a.Do, a.After = Again, rest
	default:
		s.belief = theURLs
	}
	a.Control = a.Control || c.unbroken%longRun == 0 && c.r.CanControl
}

// accept lets the signal stand as the URL's answer.
func (c *advisor) accept() {
	c.Do = Accept
	if c.Event.Kind != outcome.Forbidden {
		c.CountsAs = outcome.Ignored
	}
}
