package adaptive

import "time"

// Inherit has a new policy take over what one with other settings has learned. That one must not be used again.
func (p *Policy) Inherit(now time.Time, old *Policy) {
	if old.epoch.IsZero() {
		return
	}
	p.epoch, p.lastAt = old.epoch, old.lastAt
	if w := &old.window; w.cap == p.window.cap && w.politeness == p.window.politeness && w.blind == p.window.blind {
		p.window = *w
	} else { // what latency showed was weighed on other terms
		pace := old.pace
		if pace.Delay <= old.minDelay { // it was set, not learned
			pace.Delay = 0
		}
		p.Resume(now, pace)
	}
	p.refusals, p.failures = old.refusals, old.failures
	p.choose()
}
