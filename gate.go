package autothrottle

import (
	"context"
	"time"

	"github.com/autothrottle/autothrottle/internal/pace/quota"
)

// A Gate is a second door, shared with other processes, that a request passes
// after its own slot has let it go. Package redisgate has one.
//
// A Gate reads a slot's pace with [Throttle.Status], and keeps it in step with
// the other processes through [Throttle.Observe], [Throttle.Follow] and
// [Throttle.Restore].
type Gate interface {
	// Enter blocks until a request for key may leave, or ctx is done.
	Enter(ctx context.Context, t *Throttle, key string) (Pass, error)
}

// A Pass is one request's place behind a [Gate].
type Pass interface {
	// InFlight counts the requests in flight in all processes, this one included.
	InFlight() int
	// Report is called at most once, before Release.
	Report(Decision)
	// Release is called once.
	Release()
}

// Wait takes a permit from [Throttle.TryAcquire] through the Throttle's [Gate].
// Without a gate, or once through, it returns nil at once. On an error the
// permit has been released.
func (p *Permit) Wait(ctx context.Context) error {
	if p.slot == nil || p.throttle.gate == nil || p.pass != nil {
		return nil
	}
	pass, err := p.throttle.gate.Enter(ctx, p.throttle, p.slot.key)
	if err != nil {
		p.Release()
		return err
	}
	now := time.Now()
	p.pass, p.waited, p.sent = pass, p.waited+now.Sub(p.sent), now
	p.ahead = pass.InFlight() - 1
	return nil
}

// Observe shows key's slot a request that another process made, with Sent and
// Time on this process's clock. OnDecision is not called.
func (t *Throttle) Observe(key string, o Observation) {
	o.complete()
	o.readBody()
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slot(o.Time, key)
	s.observe(&o, quota.Request{Path: o.Path}, asker{awaited: true})
	t.serve(s)
}

// Follow gives key's slot a pace that another process chose, within its own
// limits. Its policy has no say until [Throttle.Restore] brings a pace.
func (t *Throttle) Follow(now time.Time, key string, p Pace) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slot(now, key)
	s.following = true
	s.setPace(p)
	t.serve(s)
}
