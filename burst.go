package autothrottle

import (
	"context"
	"time"
)

// A burst is a few requests that [Adaptive] sends at once, to see how they slow each
// other. That shows only if they arrive together, so those that have a connection
// wait for those that must open one.
type burst struct {
	connecting int
	ready      chan struct{} // closed when none is; nil unless one waits
}

// joinBurst counts a request that leaves now, if it is part of a burst. One that must keep a gap is not.
func (s *slot) joinBurst() bool {
	if s.adaptive == nil || s.gated || !s.adaptive.policy.Bursting() {
		return false
	}
	if floor, _ := s.floor(); floor > 0 || s.pace.Delay > 0 {
		return false
	}
	s.burst.connecting++
	return true
}

// Connected may be called when the request has its connection, just before it is written.
// It returns at once unless [Adaptive] is sending a few requests together, and then waits
// until they all have theirs, for at most a second. [Transport] calls it by itself.
func (p *Permit) Connected(ctx context.Context) {
	if !p.inBurst {
		return
	}
	ready, patience := p.awaitBurst()
	if ready == nil {
		return
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-ready:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// awaitBurst returns what to wait for, or nil, and for how long.
func (p *Permit) awaitBurst() (<-chan struct{}, time.Duration) {
	const handshake = 3 // round trips, each shorter than an answer
	p.throttle.mu.Lock()
	defer p.throttle.mu.Unlock()
	if !p.connecting {
		return nil, 0
	}
	p.stopConnecting()
	b := &p.slot.burst
	if b.connecting > 0 && b.ready == nil {
		b.ready = make(chan struct{})
	}
	return b.ready, min(handshake*p.slot.usual, time.Second)
}

func (p *Permit) stopConnecting() {
	if !p.connecting {
		return
	}
	b := &p.slot.burst
	p.connecting = false
	if b.connecting--; b.connecting == 0 && b.ready != nil {
		close(b.ready)
		b.ready = nil
	}
}
